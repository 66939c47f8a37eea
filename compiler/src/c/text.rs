//! Writing users' text and bytes into C, where they stay text.

use std::fmt::Write;

use itertools::Itertools;
use kcc_ir::{Message, Piece, Style, Type};

/// Replaces each `@name@` in a template. What is put in is not searched again.
pub fn fill(template: &str, parts: &[(&str, &str)]) -> String {
    let look_up = |name| parts.iter().find(|part| part.0 == name).expect("the template's parts are given").1;
    let pieces = template.split('@').enumerate();
    pieces.map(|(index, piece)| if index % 2 == 0 { piece } else { look_up(piece).trim_end() }).collect()
}

/// A string literal.
pub fn literal(text: &str) -> String {
    quote(text.as_bytes())
}

/// Adjacent string literals, one to a line. Compilers read these many times faster than a list of numbers.
pub fn long_literal(bytes: &[u8], by_line: bool) -> String {
    let lines = bytes.split_inclusive(|&byte| by_line && byte == b'\n').flat_map(|line| line.chunks(256));
    lines.chain(bytes.is_empty().then_some(bytes)).map(|line| format!("    {}", quote(line))).join("\n")
}

fn quote(bytes: &[u8]) -> String {
    let mut out = String::from('"');
    for (at, &byte) in bytes.iter().enumerate() {
        // Writing to a string cannot fail.
        let _ = match byte {
            b'\n' => write!(out, "\\n"),
            b'\t' => write!(out, "\\t"),
            // A question mark could start a trigraph.
            b'"' | b'\\' | b'?' => write!(out, "\\{}", byte as char),
            b' '..=b'~' => write!(out, "{}", byte as char),
            _ if bytes.get(at + 1).is_some_and(u8::is_ascii_digit) => write!(out, "\\{byte:03o}"),
            _ => write!(out, "\\{byte:o}"),
        };
    }
    out + "\""
}

/// A documentation comment that nothing in the text can end or continue.
pub fn comment(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let lines = text.lines().map(|line| {
        let mut safe = String::from(" * ");
        for c in line.chars().map(|c| if c.is_control() || reorders(c) { ' ' } else { c }) {
            if matches!((safe.chars().next_back(), c), (Some('*'), '/') | (Some('/'), '*') | (Some('?'), '?'))
            {
                safe.push(' ');
            }
            safe.push(c);
        }
        safe.trim_end().to_owned()
    });
    format!("/**\n{}\n */\n", lines.format("\n"))
}

/// A literal for `kcc_render`, in which `%` and two characters stand for a value: its class and its size.
/// A colon and a `kcc_style` may come before those two.
pub fn message(message: &Message) -> String {
    let class = |ty: Type| match ty {
        Type::Bool => 't',
        Type::Ptr(_) => 'p',
        Type::Bf16 => 'b',
        _ if ty.is_float() => 'f',
        _ if ty.is_signed() => 'i',
        _ => 'u',
    };
    let pieces = message.0.iter().map(|piece| match piece {
        Piece::Text(text) => text.replace('%', "%%").replace('\0', "\\0"),
        Piece::Value(ty) => format!("%{}{}", class(*ty), ty.size()),
        Piece::Styled(ty, Style { padding, plus, width, precision, kind }) => format!(
            "%:{}{}{width:02}{:02}{}{}{}",
            padding.unwrap_or('>'),
            if *plus { '+' } else { '-' },
            precision.unwrap_or(6),
            kind.unwrap_or('s'),
            class(*ty),
            ty.size()
        ),
        Piece::Complex(part) => format!("%c{}", part.size()),
    });
    literal(&pieces.collect::<String>())
}
