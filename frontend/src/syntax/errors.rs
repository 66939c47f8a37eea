//! Words a parser's error, with the kernel language's form of what Python or C would have accepted.

use super::build::Build;
use super::token::{Tok, Token};
use crate::diagnostic::{Code, Diagnostic, abridge};
use itertools::Itertools;
use lalrpop_util::ParseError;

pub(super) fn explain(build: &Build, tokens: &[Token], error: ParseError<u32, Tok, &str>) -> Diagnostic {
    let (start, kind, end, expected) = match error {
        ParseError::UnrecognizedToken { token: (start, kind, end), expected } => (start, kind, end, expected),
        ParseError::ExtraToken { token: (start, kind, end) } => (start, kind, end, Vec::new()),
        ParseError::UnrecognizedEof { location, expected } => (location, Tok::Dedent, location, expected),
        ParseError::InvalidToken { location } => (location, Tok::Invalid, location, Vec::new()),
        ParseError::User { .. } => unreachable!("no action of the grammar fails"),
    };
    let span = build.span(start, end);
    let text = build.slice_of(start, end);
    let expected = expected.iter().map(|name| name.trim_matches('"')).collect_vec();
    if expected == ["indent"] {
        return Diagnostic::new(Code::Indentation, "expected an indented block", span);
    }
    if kind == Tok::Indent {
        return Diagnostic::new(Code::Indentation, "unexpected indentation", span);
    }
    let before = &tokens[..tokens.partition_point(|token| token.start < start)];
    let line = before.rsplit(|token| matches!(token.kind, Tok::Newline | Tok::Indent | Tok::Dedent)).next();
    let opener = line.and_then(<[_]>::first).map_or("", |token| build.slice_of(token.start, token.end));
    if let Some((what, help)) = unsupported(text, opener) {
        return Diagnostic::new(Code::Unsupported, format!("{what} cannot be used in a kernel"), span)
            .help(help);
    }
    if kind == Tok::Invalid && text.ends_with(['"', '\'']) {
        return Diagnostic::new(Code::Syntax, "this string is never closed", span);
    }
    let found = match kind {
        Tok::Newline => "the end of the line".into(),
        Tok::Dedent => "the end of the block".into(),
        _ => format!("`{}`", abridge(&text.escape_debug().to_string())),
    };
    let message = match wanted(&expected) {
        Some(wanted) => format!("expected {wanted}, found {found}"),
        None => format!("did not expect {found} here"),
    };
    let error = Diagnostic::new(Code::Syntax, message, span);
    let previous = before.last().map_or("", |token| build.slice_of(token.start, token.end));
    match borrowed_from_c(previous, text, opener) {
        Some(help) => error.help(help),
        None => error,
    }
}

/// The likeliest thing that is missing.
fn wanted(expected: &[&str]) -> Option<String> {
    if expected.contains(&"number") {
        return Some("an expression".into());
    }
    if expected.contains(&"name") {
        return Some("a name".into());
    }
    let closer =
        [")", "]", "newline", ":", "else", "in"].into_iter().find(|closer| expected.contains(closer));
    match closer.or(expected.iter().exactly_one().ok().copied())? {
        "newline" => Some("the end of the line".into()),
        token => Some(format!("`{token}`")),
    }
}

fn unsupported(token: &str, opener: &str) -> Option<(&'static str, &'static str)> {
    Some(match (token, opener) {
        ("try" | "except" | "finally", _) => {
            ("exceptions", "test the condition with `if`, or use `assert` to fault")
        }
        ("with", _) => ("`with`", "write the statements of its body directly"),
        ("yield", _) => {
            ("`yield`", "pass a generator expression to `sum`, `prod`, `min`, `max`, `any` or `all`")
        }
        ("async" | "await", _) => ("coroutines", "use a plain function"),
        ("del", _) => ("`del`", "remove it: a variable costs nothing after its last use"),
        ("nonlocal", _) => ("`nonlocal`", "return the new value, or keep it in a `local` array"),
        ("{", _) => ("dictionaries and sets", "use a tuple, a `@struct class` or a `constant` table"),
        ("@", _) if !opener.is_empty() => {
            ("the `@` operator", "write `sum(a[i, p] * b[p, j] for p in range(k))`")
        }
        ("**", "def") => ("`**` parameters", "name each keyword parameter"),
        (_, "match") => ("`match`", "use `if` and `elif`"),
        (_, "class") => ("base classes", "write `@struct class Name:` and list every field"),
        _ => return None,
    })
}

fn borrowed_from_c(previous: &str, token: &str, opener: &str) -> Option<&'static str> {
    Some(match (previous, token, opener) {
        ("&", "&", _) => "write `and`",
        ("|", "|", _) => "write `or`",
        (_, "!", _) => "write `not`",
        (_, "?", _) => "write `a if condition else b`",
        (_, "//", "") => "a comment starts with `#`",
        ("else", "if", _) => "write `elif`",
        ("+" | "-", "" | ";", _) => "there is no `++` or `--`; write `+= 1` or `-= 1`",
        (_, "=", "if" | "elif" | "while" | "assert") => "compare with `==`",
        _ => return None,
    })
}
