//! A file as statements that are cut apart by their tokens but not yet parsed.

use super::ast::{Name, Stmt};
use super::build::normalise;
use super::token::{Tok, Token};
use crate::diagnostic::Diagnostic;
use kcc_ir::{FileId, SourceFile, Span};
use std::ops::Range;
use std::sync::Arc;

pub(crate) struct Outline {
    file: FileId,
    source: Arc<SourceFile>,
    tokens: Vec<Token>,
}

/// The tokens of one logical line or compound statement, with its decorators.
pub(crate) type Piece = Range<usize>;

/// What a piece is, as far as its first tokens tell.
pub(crate) enum Sketch {
    Def(Name),
    Class(Name),
    Import,
    /// Any other statement with a block.
    Compound,
    Simple,
}

impl Outline {
    pub fn new(file: FileId, source: Arc<SourceFile>) -> Result<Self, Diagnostic> {
        let tokens = super::layout::tokenize(file, &source.text, 0..source.text.len())?;
        Ok(Self { file, source, tokens })
    }

    pub fn parse(&self, piece: &Piece) -> Result<Vec<Stmt>, Diagnostic> {
        super::parse_tokens(self.file, &self.source.text, &self.tokens[piece.clone()])
    }

    pub fn top_level(&self) -> Vec<Piece> {
        self.split(0..self.tokens.len())
    }

    /// The statements in the indented blocks of `piece`.
    pub fn inside(&self, piece: &Piece) -> Vec<Piece> {
        let (mut pieces, mut depth, mut start) = (Vec::new(), 0, 0);
        for at in piece.clone() {
            match (self.tokens[at].kind, depth) {
                (Tok::Indent, 0) => (depth, start) = (1, at + 1),
                (Tok::Indent, _) => depth += 1,
                (Tok::Dedent, 1) => {
                    depth = 0;
                    pieces.extend(self.split(start..at));
                }
                (Tok::Dedent, _) => depth -= 1,
                _ => {}
            }
        }
        pieces
    }

    fn split(&self, block: Range<usize>) -> Vec<Piece> {
        let (mut pieces, mut depth, mut start, mut line) = (Vec::new(), 0, block.start, block.start);
        for at in block.clone() {
            match self.tokens[at].kind {
                Tok::Indent => depth += 1,
                Tok::Dedent => depth -= 1,
                Tok::Newline => {}
                _ => continue,
            }
            let decorator = self.tokens[std::mem::replace(&mut line, at + 1)].kind == Tok::At;
            let continued =
                || decorator || matches!(self.tokens[at + 1].kind, Tok::Indent | Tok::Elif | Tok::Else);
            if depth == 0 && (at + 1 == block.end || !continued()) {
                pieces.push(std::mem::replace(&mut start, at + 1)..at + 1);
            }
        }
        pieces
    }

    pub fn text(&self, span: Span) -> &str {
        &self.source.text[span.start as usize..span.end as usize]
    }

    fn text_of(&self, token: &Token) -> &str {
        &self.source.text[token.start as usize..token.end as usize]
    }

    /// The lines of `piece` up to its first block: decorators, then the heading.
    fn lines(&self, piece: &Piece) -> impl Iterator<Item = &[Token]> {
        self.tokens[piece.clone()].split_inclusive(|token| token.kind == Tok::Newline)
    }

    fn heading(&self, piece: &Piece) -> &[Token] {
        self.lines(piece).find(|line| line[0].kind != Tok::At).unwrap_or_default()
    }

    pub fn sketch(&self, piece: &Piece) -> Sketch {
        match self.heading(piece) {
            [first, name, ..] if first.kind == Tok::Def => Sketch::Def(normalise(self.text_of(name))),
            [first, name, ..] if first.kind == Tok::Class => Sketch::Class(normalise(self.text_of(name))),
            [first, ..] if matches!(first.kind, Tok::Import | Tok::From) => Sketch::Import,
            _ if self.tokens[piece.end - 1].kind == Tok::Dedent => Sketch::Compound,
            _ => Sketch::Simple,
        }
    }

    pub fn span(&self, piece: &Piece) -> Span {
        let heading = self.heading(piece);
        let (first, last) = heading
            .first()
            .zip(heading.last())
            .unwrap_or((&self.tokens[piece.start], &self.tokens[piece.start]));
        Span { file: self.file, start: first.start, end: last.end }
    }

    /// The decorators of `piece`, each parsed as a statement. Those that do not parse are left out.
    pub fn decorators(&self, piece: &Piece) -> Vec<Stmt> {
        let lines = self.lines(piece).take_while(|line| line[0].kind == Tok::At);
        lines
            .flat_map(|line| {
                super::parse_tokens(self.file, &self.source.text, &line[1..]).unwrap_or_default()
            })
            .collect()
    }

    /// The names in `piece`, each with the token before it.
    fn names(&self, piece: &Piece) -> impl Iterator<Item = (Tok, &str)> {
        let pairs = self.tokens[piece.clone()].windows(2).filter(|pair| pair[1].kind == Tok::Name);
        pairs.map(|pair| (pair[0].kind, self.text_of(&pair[1])))
    }

    pub fn mentions(&self, piece: &Piece, name: &str) -> bool {
        self.names(piece).any(|(_, found)| found == name)
    }

    /// The names that `global` statements anywhere in `piece` declare.
    pub fn declared_global(&self, piece: &Piece) -> Vec<Name> {
        let mut declaring = false;
        let declared = self.names(piece).filter(|&(before, _)| {
            declaring = before == Tok::Global || declaring && before == Tok::Comma;
            declaring
        });
        declared.map(|(_, name)| normalise(name)).collect()
    }

    /// The name whose part `piece` changes, as `table[0] = 1` and `table.sort()` may.
    pub fn changed_in_place(&self, piece: &Piece) -> Option<Name> {
        match self.heading(piece) {
            [name, next, ..]
                if name.kind == Tok::Name && matches!(next.kind, Tok::OpenBracket | Tok::Dot) =>
            {
                Some(normalise(self.text_of(name)))
            }
            _ => None,
        }
    }

    /// The names that the heading of `piece` may bind: its targets, or the parameters of a `def`.
    pub fn bound_names(&self, piece: &Piece) -> Vec<Name> {
        let heading = self.heading(piece);
        let own_depth = i32::from(heading.first().is_some_and(|token| token.kind == Tok::Def));
        let (mut names, mut pending, mut depth) = (Vec::new(), Vec::new(), 0);
        for (at, token) in heading.iter().enumerate() {
            let before = at.checked_sub(1).map(|at| heading[at].kind);
            let after = heading.get(at + 1).map(|token| token.kind);
            match token.kind {
                Tok::OpenParen if own_depth == 0 && before.is_none() => {}
                Tok::OpenParen | Tok::OpenBracket | Tok::OpenBrace => depth += 1,
                Tok::CloseParen | Tok::CloseBracket | Tok::CloseBrace => depth = (depth - 1).max(0),
                _ if depth != own_depth => {}
                Tok::Name if own_depth == 1 || before == Some(Tok::As) => {
                    if matches!(before, Some(Tok::OpenParen | Tok::Comma | Tok::Star | Tok::Power | Tok::As))
                    {
                        names.push(token);
                    }
                }
                Tok::Name => {
                    let part = matches!(after, Some(Tok::Dot | Tok::OpenBracket | Tok::OpenParen));
                    let annotation = before == Some(Tok::Colon) && heading[0].kind == Tok::Name;
                    if !part && !annotation && before != Some(Tok::Dot) {
                        pending.push(token);
                    }
                }
                Tok::Assign | Tok::Augmented(_) => names.append(&mut pending),
                Tok::In if heading[0].kind == Tok::For => names.append(&mut pending),
                Tok::Colon if heading[0].kind != Tok::Name => pending.clear(),
                Tok::Semicolon | Tok::Lambda => pending.clear(),
                _ => {}
            }
        }
        names.into_iter().map(|token| normalise(self.text_of(token))).collect()
    }
}
