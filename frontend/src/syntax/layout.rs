//! The indentation layer: turns physical lines into logical lines and blocks.

use super::token::{Tok, Token};
use crate::diagnostic::{Code, Diagnostic};
use crate::limits;
use kcc_ir::{FileId, Span};
use logos::Logos;
use std::ops::Range;

/// An indentation, measured with tabs 8 and 1 columns wide. The two must agree on every order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Indentation {
    wide: usize,
    narrow: usize,
}

impl Indentation {
    fn of(line: &str) -> Self {
        line.bytes().take_while(|byte| b" \t\x0c".contains(byte)).fold(Self::default(), |so_far, byte| {
            match byte {
                b' ' => Self { wide: so_far.wide + 1, narrow: so_far.narrow + 1 },
                b'\t' => Self { wide: so_far.wide / 8 * 8 + 8, narrow: so_far.narrow + 1 },
                _ => Self::default(),
            }
        })
    }
}

struct Layout {
    file: FileId,
    tokens: Vec<Token>,
    blocks: Vec<Indentation>,
    brackets: Vec<Token>,
}

/// The tokens of `text[range]`, with `Newline` only at the end of logical lines, and `Indent` and `Dedent`.
pub(super) fn tokenize(file: FileId, text: &str, range: Range<usize>) -> Result<Vec<Token>, Diagnostic> {
    let mut layout = Layout { file, tokens: Vec::new(), blocks: Vec::new(), brackets: Vec::new() };
    let mut line_start = Some(range.start);
    for (kind, bytes) in Tok::lexer(&text[range.clone()]).spanned() {
        let (start, end) = (range.start + bytes.start, range.start + bytes.end);
        let token = Token { kind: kind.unwrap_or(Tok::Invalid), start: start as u32, end: end as u32 };
        match token.kind {
            Tok::Comment => {}
            Tok::Newline if !layout.brackets.is_empty() => {}
            Tok::Newline => {
                if line_start.replace(end).is_none() {
                    layout.mark(Tok::Newline);
                }
            }
            _ => {
                if let Some(line) = line_start.take() {
                    layout.indent(Indentation::of(&text[line..start]), token)?;
                }
                layout.push(token)?;
            }
        }
    }
    if let Some(&open) = layout.brackets.last() {
        return Err(layout.error(Code::Syntax, "this bracket is never closed", open));
    }
    if line_start.is_none() {
        layout.mark(Tok::Newline);
    }
    while layout.blocks.pop().is_some() {
        layout.mark(Tok::Dedent);
    }
    Ok(layout.tokens)
}

impl Layout {
    fn error(&self, code: Code, message: impl Into<String>, at: Token) -> Diagnostic {
        Diagnostic::new(code, message, Span { file: self.file, start: at.start, end: at.end })
    }

    /// Adds a token of no width just after the last one.
    fn mark(&mut self, kind: Tok) {
        let at = self.tokens.last().map_or(0, |token| token.end);
        self.tokens.push(Token { kind, start: at, end: at });
    }

    fn push(&mut self, token: Token) -> Result<(), Diagnostic> {
        match token.kind {
            Tok::OpenParen | Tok::OpenBracket | Tok::OpenBrace => self.brackets.push(token),
            Tok::CloseParen | Tok::CloseBracket | Tok::CloseBrace => drop(self.brackets.pop()),
            _ => {}
        }
        if self.brackets.len() > limits::NESTING {
            let message = format!("brackets nest deeper than the limit of {}", limits::NESTING);
            return Err(self.error(Code::Limit, message, token));
        }
        self.tokens.push(token);
        Ok(())
    }

    /// Opens or closes blocks before `first`, the first token of a logical line.
    fn indent(&mut self, line: Indentation, first: Token) -> Result<(), Diagnostic> {
        let current = |layout: &Self| layout.blocks.last().copied().unwrap_or_default();
        if line.wide > current(self).wide && line.narrow > current(self).narrow {
            if self.blocks.len() == limits::NESTING {
                let message = format!("blocks nest deeper than the limit of {}", limits::NESTING);
                return Err(self.error(Code::Limit, message, first));
            }
            self.blocks.push(line);
            self.tokens.push(Token { kind: Tok::Indent, start: first.start, end: first.start });
        }
        while line.wide < current(self).wide {
            self.blocks.pop();
            self.mark(Tok::Dedent);
        }
        if line == current(self) {
            return Ok(());
        }
        let error =
            self.error(Code::Indentation, "this line's indentation matches no enclosing block", first);
        let has_tabs = |indentation: &Indentation| indentation.wide != indentation.narrow;
        if has_tabs(&line) || self.blocks.iter().any(has_tabs) {
            return Err(error.help("indent with tabs or with spaces, not both"));
        }
        Err(error)
    }
}
