//! Python's tokens. They hold no text: a token is a kind and a place in the source.

use super::ast::{BinaryOp, CompareOp};
use logos::{Lexer, Logos};

/// A token and its bytes in the source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Tok,
    pub start: u32,
    pub end: u32,
}

/// The kinds of token. Operators of one precedence share a kind, which keeps the parser small.
#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\x0c]+|\\\n")]
pub(crate) enum Tok {
    #[regex(r"[A-Za-z_\u{80}-\u{10ffff}][A-Za-z0-9_\u{80}-\u{10ffff}]*")]
    Name,
    #[regex(r"[0-9]|\.[0-9]", number)]
    Number,
    #[regex(r#"([rRbBuUfFtT]|[rR][bBfFtT]|[bBfFtT][rR])?["']"#, string)]
    String,
    #[token("#", comment)]
    Comment,
    #[token("\n")]
    Newline,
    Indent,
    Dedent,
    /// Text that is no token. It is an error only in code that is parsed.
    Invalid,

    #[token("and")]
    And,
    #[token("as")]
    As,
    #[token("assert")]
    Assert,
    #[token("break")]
    Break,
    #[token("class")]
    Class,
    #[token("continue")]
    Continue,
    #[token("def")]
    Def,
    #[token("elif")]
    Elif,
    #[token("else")]
    Else,
    #[token("for")]
    For,
    #[token("from")]
    From,
    #[token("global")]
    Global,
    #[token("if")]
    If,
    #[token("import")]
    Import,
    #[token("in")]
    In,
    #[token("is")]
    Is,
    #[token("lambda")]
    Lambda,
    #[token("not")]
    Not,
    #[token("or")]
    Or,
    #[token("pass")]
    Pass,
    #[token("raise")]
    Raise,
    #[token("return")]
    Return,
    #[token("while")]
    While,
    #[token("None")]
    None,
    #[token("True", |_| true)]
    #[token("False", |_| false)]
    Bool(bool),
    /// A Python keyword that has no meaning in a kernel.
    #[regex("async|await|del|except|finally|nonlocal|try|with|yield")]
    Reserved,

    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[token(";")]
    Semicolon,
    #[token(".")]
    Dot,
    #[token("...")]
    Ellipsis,
    #[token("->")]
    Arrow,
    #[token("=")]
    Assign,
    #[token(":=")]
    Walrus,
    #[token("@")]
    At,
    #[token("*")]
    Star,
    #[token("**")]
    Power,
    #[token("~")]
    Tilde,
    #[token("|")]
    Pipe,
    #[token("^")]
    Caret,
    #[token("&")]
    Ampersand,
    #[token("+", |_| BinaryOp::Add)]
    #[token("-", |_| BinaryOp::Sub)]
    Sign(BinaryOp),
    #[token("/", |_| BinaryOp::Div)]
    #[token("//", |_| BinaryOp::FloorDiv)]
    #[token("%", |_| BinaryOp::Mod)]
    Divide(BinaryOp),
    #[token("<<", |_| BinaryOp::Shl)]
    #[token(">>", |_| BinaryOp::Shr)]
    Shift(BinaryOp),
    #[token("==", |_| CompareOp::Eq)]
    #[token("!=", |_| CompareOp::Ne)]
    #[token("<", |_| CompareOp::Lt)]
    #[token("<=", |_| CompareOp::Le)]
    #[token(">", |_| CompareOp::Gt)]
    #[token(">=", |_| CompareOp::Ge)]
    Compare(CompareOp),
    #[regex(r"(\+|-|\*|\*\*|/|//|%|<<|>>|&|\||\^)=", augmented)]
    Augmented(BinaryOp),
}

fn augmented(lexer: &mut Lexer<Tok>) -> Option<BinaryOp> {
    let symbol = lexer.slice().trim_end_matches('=');
    BinaryOp::ALL.into_iter().find(|op| op.symbol() == symbol)
}

fn comment(lexer: &mut Lexer<Tok>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find('\n').unwrap_or(rest.len()));
}

/// Takes everything that could belong to a number, so that `1_` or `0x` is one bad literal.
fn number(lexer: &mut Lexer<Tok>) {
    let rest = lexer.remainder();
    let hexadecimal = lexer.slice() == "0" && rest.starts_with(['x', 'X']);
    let mut seen_point = lexer.slice().starts_with('.');
    let mut previous = b'0';
    let length = rest.bytes().enumerate().position(|(at, byte)| {
        let belongs = match byte {
            b'.' => !std::mem::replace(&mut seen_point, true),
            b'+' | b'-' => !hexadecimal && matches!(previous, b'e' | b'E'),
            // Python lets a keyword follow a number directly, as in `1if x else 2`.
            b'a'..=b'z' if !hexadecimal && at > 0 || byte != b'o' => {
                hexadecimal
                    || !["if", "else", "and", "or", "in", "for"].iter().any(|k| rest[at..].starts_with(k))
            }
            _ => byte.is_ascii_alphanumeric() || byte == b'_',
        };
        previous = byte;
        !belongs
    });
    lexer.bump(length.unwrap_or(rest.len()));
}

fn string(lexer: &mut Lexer<Tok>) -> bool {
    let start = lexer.span().start;
    let text = &lexer.source().as_bytes()[start..];
    let opening = lexer.slice().len();
    let length = string_length(text, 0);
    lexer.bump(length.map_or(0, |length| length - opening));
    length.is_some()
}

/// The length of the string literal, prefix included, that `text` starts with.
fn string_length(text: &[u8], depth: usize) -> Option<usize> {
    let prefix = text.iter().position(|byte| matches!(byte, b'"' | b'\''))?;
    let formatted = text[..prefix].iter().any(|byte| b"fFtT".contains(byte));
    let triple = text[prefix..].starts_with(&[text[prefix]; 3]);
    let quote = &text[prefix..prefix + if triple { 3 } else { 1 }];
    let mut at = prefix + quote.len();
    while !text.get(at..)?.starts_with(quote) {
        at += match text[at..] {
            [b'\\', b'{' | b'}', ..] => 1,
            [b'\\', ..] | [b'{', b'{', ..] => 2,
            [b'{', ..] if formatted => field_extent(&text[at..], depth + 1)?.0,
            [b'\n', ..] if !triple => return None,
            _ => 1,
        };
    }
    Some(at + quote.len())
}

/// The length of the `{...}` field of an f-string, which may itself hold strings with any quotes, and where the
/// colon of its format is.
pub(super) fn field_extent(text: &[u8], depth: usize) -> Option<(usize, Option<usize>)> {
    if depth > crate::limits::NESTING {
        return None;
    }
    let (mut open, mut at, mut format_at) = (0usize, 0, None);
    loop {
        let in_format = format_at.is_some();
        match *text.get(at)? {
            b'{' => open += 1,
            b'(' | b'[' if !in_format => open += 1,
            b'}' if open == 1 => return Some((at + 1, format_at)),
            b'}' => open -= 1,
            b')' | b']' if !in_format && open > 1 => open -= 1,
            b':' if open == 1 && !in_format => format_at = Some(at),
            b'"' | b'\'' if !in_format || open > 1 => {
                at -= usize::from(matches!(text[at - 1], b'f' | b'F'));
                at += string_length(&text[at..], depth)? - 1;
            }
            _ => {}
        }
        at += 1;
    }
}
