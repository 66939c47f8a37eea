//! The Python literal that heads a `.npy` file.

use std::fmt::Write;

const MAX_NESTING: usize = 64;

/// A tuple, a list, or a dictionary's keys and values in turn, is `Items`.
#[derive(Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Integer(i128),
    Text(String),
    Items(Vec<Value>),
}

impl Value {
    /// Reads one value from the start of `rest`.
    pub fn parse(rest: &mut &str, depth: usize) -> Option<Value> {
        let mut letters = rest.trim_start().chars();
        match letters.next()? {
            open @ ('(' | '[' | '{') if depth < MAX_NESTING => {
                let (close, mut items) = ([')', ']', '}']["([{".find(open)?], Vec::new());
                *rest = letters.as_str().trim_start();
                while !rest.starts_with(close) {
                    items.push(Value::parse(rest, depth + 1)?);
                    let after = rest.trim_start();
                    *rest = if after.starts_with(close) {
                        after
                    } else {
                        after.strip_prefix([',', ':'])?.trim_start()
                    };
                }
                *rest = &rest[1..];
                Some(Value::Items(items))
            }
            quote @ ('\'' | '"') => {
                *rest = letters.as_str();
                text(rest, quote).map(Value::Text)
            }
            _ => {
                let all = rest.trim_start();
                *rest = all.trim_start_matches(|next: char| next.is_alphanumeric() || next == '-');
                match &all[..all.len() - rest.len()] {
                    "True" => Some(Value::Bool(true)),
                    "False" => Some(Value::Bool(false)),
                    // Python 2 ended long integers with an L.
                    digits => digits.trim_end_matches('L').parse().ok().map(Value::Integer),
                }
            }
        }
    }

    pub fn items(&self) -> Option<&[Value]> {
        if let Value::Items(items) = self { Some(items) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }
}

/// The rest of a string, with the escapes that Python's `repr` writes.
fn text(rest: &mut &str, quote: char) -> Option<String> {
    let (mut letters, mut text) = (rest.chars(), String::new());
    loop {
        text.push(match letters.next()? {
            last if last == quote => break,
            '\\' => match letters.next()? {
                kind @ ('x' | 'u' | 'U') => {
                    let digits: String = letters.by_ref().take(2 << "xuU".find(kind)?).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                other => "\\'\"\n\r\t".chars().nth("\\'\"nrt".find(other)?)?,
            },
            letter => letter,
        });
    }
    *rest = letters.as_str();
    Some(text)
}

/// A string's literal, in ASCII.
pub fn quoted(text: &str) -> String {
    let mut out = String::from("'");
    for letter in text.chars() {
        if letter.is_ascii_alphanumeric() || letter == '_' {
            out.push(letter);
        } else {
            let _ = write!(out, "\\U{:08x}", u32::from(letter));
        }
    }
    out + "'"
}
