//! The values of number and string literals.

use super::ast::{Expr, ExprKind, Stmt, StmtKind};
use super::build::Build;
use super::token::field_extent;
use crate::diagnostic::Code;
use crate::limits;
use num_bigint::BigInt;

pub(super) fn number(text: &str) -> Result<ExprKind, (Code, String)> {
    if text.len() as u64 > limits::CONSTANT_BITS / 4 {
        return Err((
            Code::Limit,
            format!("this number is longer than the limit of {} digits", limits::CONSTANT_BITS / 4),
        ));
    }
    let text = text.to_ascii_lowercase();
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| text.starts_with(prefix));
    let is_digit = |c: char| c.is_ascii_digit() || radix.is_some() && c.is_ascii_alphabetic();
    let separated = text
        .match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit));
    let plain = text.replace('_', "");
    let value = if let Some((_, radix)) = radix {
        BigInt::parse_bytes(&plain.as_bytes()[2..], radix).map(ExprKind::Int)
    } else if let Some(imaginary) = plain.strip_suffix('j') {
        imaginary.parse().ok().map(ExprKind::Imaginary)
    } else if plain.contains(['.', 'e']) {
        plain.parse().ok().map(ExprKind::Float)
    } else if plain.starts_with('0') && plain.contains(|c| matches!(c, '1'..='9')) {
        return Err((
            Code::Syntax,
            "an integer cannot start with 0; write `0o` before an octal number".into(),
        ));
    } else {
        plain.parse().ok().map(ExprKind::Int)
    };
    let hint = if plain.ends_with(['f', 'u', 'l']) {
        "; there are no suffixes, so write `f32(1.0)` or `u32(1)`"
    } else {
        ""
    };
    value.filter(|_| separated).ok_or_else(|| (Code::Syntax, format!("this is not a valid number{hint}")))
}

/// The text of the escape that `rest` starts with, after the backslash, and its length.
fn escape(rest: &str) -> Option<(Option<char>, usize)> {
    let code = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    let first = rest.chars().next()?;
    if let Some(at) = "\\'\"abfnrtv".find(first) {
        return Some(("\\'\"\x07\x08\x0c\n\r\t\x0b".chars().nth(at), 1));
    }
    let hexadecimal = |digits: usize| Some((Some(code(rest.get(1..=digits)?, 16)?), digits + 1));
    match first {
        '\n' => Some((None, 1)),
        'x' => hexadecimal(2),
        'u' => hexadecimal(4),
        'U' => hexadecimal(8),
        _ => {
            let length = rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
            Some((Some(code(&rest[..length], 8)?), length))
        }
    }
}

impl Build<'_> {
    /// Adjacent string literals, as one string or one f-string.
    pub(super) fn strings(&self, literals: Vec<(u32, u32)>) -> ExprKind {
        let (mut parts, mut text) = (Vec::new(), String::new());
        for &(start, end) in &literals {
            self.string(start, end, &mut parts, &mut text);
        }
        if parts.is_empty() {
            return ExprKind::Str(text.into());
        }
        parts.push(self.expr(literals[0].0, ExprKind::Str(text.into()), literals[0].1));
        ExprKind::Format(parts)
    }

    /// Adds one literal's characters to `text`, which moves to `parts` at each field.
    fn string(&self, start: u32, end: u32, parts: &mut Vec<Expr>, text: &mut String) {
        let quoted = self.slice_of(start, end).trim_start_matches(char::is_alphabetic);
        let prefix = self.slice_of(start, end - quoted.len() as u32);
        let (raw, formatted) = (prefix.contains(['r', 'R']), prefix.contains(['f', 'F']));
        let quotes = if quoted.starts_with("\"\"\"") || quoted.starts_with("'''") { 3 } else { 1 };
        let mut rest = &quoted[quotes..quoted.len() - quotes];
        while let Some(c) = rest.chars().next() {
            let at = end - (quotes + rest.len()) as u32;
            let (character, length) = match c {
                '\\' if !raw => escape(&rest[1..]).map_or((Some(c), 1), |(c, length)| (c, length + 1)),
                '{' | '}' if formatted && rest[1..].starts_with(c) => (Some(c), 2),
                '{' if formatted => {
                    let (length, format_at) = field_extent(rest.as_bytes(), 0).unwrap_or((rest.len(), None));
                    parts.push(self.expr(start, ExprKind::Str(std::mem::take(text).into()), end));
                    match self.field(at, at + length as u32, format_at) {
                        Ok(field) => parts.extend(field),
                        Err((code, message)) => self.fail(code, message, self.span(at, at + length as u32)),
                    }
                    (None, length)
                }
                _ => (Some(c), c.len_utf8()),
            };
            text.extend(character);
            rest = &rest[length..];
        }
    }

    /// The parts that the f-string field `{expression=!conversion:format}` at `start..end` stands for.
    fn field(&self, start: u32, end: u32, format_at: Option<usize>) -> Result<Vec<Expr>, (Code, String)> {
        let inner = self.slice_of(start + 1, end).strip_suffix('}').unwrap_or_default();
        let (head, format) = inner.split_at(format_at.map_or(inner.len(), |at| at - 1));
        let (head, is_converted) = match head.strip_suffix("!s").or(head.strip_suffix("!r")) {
            Some(head) => (head, true),
            None => (head, false),
        };
        let named = head.trim_end().strip_suffix('=');
        let source = named.unwrap_or(head);
        let range = start as usize + 1 + (source.len() - source.trim_start().len())
            ..start as usize + 1 + source.len();
        let statements = super::parse_range(self.file, self.text, range).unwrap_or_default();
        let Ok([Stmt { kind: StmtKind::Expr(mut value), .. }]) = <[_; 1]>::try_from(statements) else {
            return Err((Code::Syntax, "a field of an f-string must hold an expression".into()));
        };
        if is_converted {
            value = self.expr(start, ExprKind::Format(vec![value]), end);
        }
        if format.len() > 1 {
            let style = format[1..].parse().map_err(|why: &str| (Code::Unsupported, why.into()))?;
            value = self.expr(start, ExprKind::Styled(value.into(), style), end);
        }
        let name = named.map(|_| self.expr(start, ExprKind::Str(head.into()), end));
        Ok(name.into_iter().chain([value]).collect())
    }
}
