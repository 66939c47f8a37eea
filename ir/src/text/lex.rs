//! Reads tokens on demand, and the phrases that functions and plans share.

use std::str::FromStr;
use std::sync::Arc;

use crate::{
    ArrayType, FileId, Layout, Message, Param, ParamKind, Piece, Signature, Span, StructType, Type, ValueType,
};

/// The deepest nesting of brackets, which bounds the parser's stack.
const MAX_DEPTH: u32 = 400;

/// Text that is not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: u32,
    pub message: String,
}

pub(super) type Parsed<T = ()> = Result<T, ParseError>;

/// A place in the text, always at the start of a token.
pub(super) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    /// The end of the last token.
    end: usize,
    depth: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Cursor { text, at: 0, end: 0, depth: 0 };
        cursor.advance(0);
        cursor
    }

    fn advance(&mut self, bytes: usize) {
        self.end = self.at + bytes;
        let mut rest = self.text[self.end..].trim_start();
        while rest.starts_with('#') {
            rest = rest.split_once('\n').map_or("", |(_, later)| later).trim_start();
        }
        self.at = self.text.len() - rest.len();
    }

    /// The next token: a word or number, one other character, or nothing at the end.
    pub fn peek(&self) -> &'a str {
        let rest = &self.text[self.at..];
        let in_word = |letter: char| letter.is_alphanumeric() || "_.+-".contains(letter);
        let word = rest.find(|letter| !in_word(letter)).unwrap_or(rest.len());
        &rest[..word.max(rest.chars().next().map_or(0, char::len_utf8))]
    }

    pub fn start(&self) -> usize {
        self.at
    }

    /// From `start` to the end of the last token.
    pub fn span(&self, start: usize) -> Span {
        Span { file: FileId(0), start: start as u32, end: self.end as u32 }
    }

    pub fn error_at<T>(&self, at: usize, message: String) -> Parsed<T> {
        let before = &self.text[..at];
        let column = before.chars().rev().take_while(|&letter| letter != '\n').count() as u32 + 1;
        Err(ParseError { line: before.matches('\n').count() as u32 + 1, column, message })
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match self.peek() {
            "" => "the end".into(),
            token => format!("`{token:.40}`"),
        };
        self.error_at(self.at, format!("expected {what}, found {found}"))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    /// What `read` makes of the next token, if it makes anything of it.
    pub fn accept<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let token = self.peek();
        read(token).inspect(|_| self.advance(token.len()))
    }

    pub fn token<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.accept(read).map_or_else(|| self.expected(what), Ok)
    }

    pub fn word(&mut self) -> Parsed<&'a str> {
        let is_word =
            |token: &&str| token.starts_with(|first: char| first.is_alphanumeric() || "_-".contains(first));
        self.token("a name or a number", |token| Some(token).filter(is_word))
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.token("a number in range", |token| token.parse().ok())
    }

    /// A number after a sign such as `@`.
    pub fn id(&mut self, sign: &str) -> Parsed<u32> {
        self.expect(sign)?;
        self.token("a number in range", |token| token.parse().ok().filter(|&id| id != u32::MAX))
    }

    pub fn string(&mut self) -> Parsed<String> {
        let mut strings = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter();
        let Some(Ok(text)) = strings.next() else { return self.expected("a string") };
        self.advance(strings.byte_offset());
        Ok(text)
    }

    pub fn name(&mut self) -> Parsed<String> {
        if self.peek() == "\"" { self.string() } else { self.word().map(str::to_owned) }
    }

    pub fn open(&mut self, bracket: &str) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.error_at(self.at, format!("brackets are nested more than {MAX_DEPTH} deep"));
        }
        self.expect(bracket)
    }

    pub fn eat_close(&mut self, bracket: &str) -> bool {
        let found = self.eat(bracket);
        self.depth -= u32::from(found);
        found
    }

    pub fn close(&mut self, bracket: &str) -> Parsed {
        self.depth -= 1;
        self.expect(bracket)
    }

    /// Items between two brackets, with commas between them.
    pub fn list<T>(
        &mut self,
        brackets: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.open(open)?;
        let mut items = Vec::new();
        while !self.eat_close(close) {
            if !items.is_empty() && !self.eat(",") {
                return self.expected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Exactly `N` items in round brackets.
    pub fn tuple<T, const N: usize>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<[T; N]> {
        let start = self.at;
        self.list("()", item)?.try_into().or_else(|_| self.error_at(start, format!("expected a list of {N}")))
    }

    pub fn message(&mut self) -> Parsed<Message> {
        self.expect("[")?;
        let mut pieces = Vec::new();
        while !self.eat("]") {
            pieces.push(match self.accept(complex_part) {
                Some(part) => Piece::Complex(part),
                None if self.peek() == "\"" => Piece::Text(self.string()?),
                None => self.value_piece()?,
            });
        }
        Ok(Message(pieces))
    }

    fn value_piece(&mut self) -> Parsed<Piece> {
        let ty = self.token("a string or a type", Type::from_name)?;
        if !self.eat(":") {
            return Ok(Piece::Value(ty));
        }
        let start = self.at;
        self.string()?
            .parse()
            .map(|style| Piece::Styled(ty, style))
            .or_else(|why: &str| self.error_at(start, why.into()))
    }

    pub fn signature(&mut self) -> Parsed<Signature> {
        let params = self.list("()", |text| {
            let name = text.name()?;
            text.expect(":")?;
            Ok(Param { name, kind: text.param_kind()?, read_only: text.eat("read_only") })
        })?;
        Ok(Signature { params })
    }

    fn param_kind(&mut self) -> Parsed<ParamKind> {
        if self.eat("ptr") {
            self.expect("[")?;
            let element = self.value_type()?;
            return self.expect("]").map(|()| ParamKind::Pointer(element));
        }
        let element = self.value_type()?;
        if self.peek() != "[" {
            return Ok(ParamKind::Value(element));
        }
        let mut array = ArrayType { element, rank: 0, layout: Layout::Strided };
        self.list("[]", |text| {
            match text.token("`:`, `C` or `F`", |token| [":", "C", "F"].contains(&token).then_some(token))? {
                ":" => array.rank += 1,
                "C" => array.layout = Layout::C,
                _ => array.layout = Layout::F,
            }
            Ok(())
        })?;
        Ok(ParamKind::Array(array))
    }

    pub fn value_type(&mut self) -> Parsed<ValueType> {
        if self.eat("vec") {
            self.expect("[")?;
            let lane = self.token("a type", Type::from_name)?;
            self.expect(",")?;
            let lanes =
                self.token("1 to 16 lanes", |token| token.parse().ok().filter(|n| (1..=16).contains(n)))?;
            return self.expect("]").map(|()| ValueType::Vec(lane, lanes));
        }
        if self.eat("struct") {
            let name = self.name()?;
            let fields = self.list("()", |text| {
                let name = text.name()?;
                text.expect(":")?;
                Ok((name, text.value_type()?))
            })?;
            return Ok(ValueType::Struct(Arc::new(StructType::new(name, fields))));
        }
        self.token("a type", |token| {
            Type::from_name(token).map(ValueType::Scalar).or(complex_part(token).map(ValueType::Complex))
        })
    }
}

fn complex_part(name: &str) -> Option<Type> {
    match name {
        "c64" => Some(Type::F32),
        "c128" => Some(Type::F64),
        _ => None,
    }
}
