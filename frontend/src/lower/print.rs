//! Values as the text of `print` and of faults.

use super::value::Val;
use super::{Lower, Res};
use crate::{Code, limits};
use kcc_ir::{Message, Op, Piece, Style, Type, Value};

/// A message, and the run-time values that it takes.
#[derive(Default)]
struct Line {
    pieces: Vec<Piece>,
    values: Vec<Value>,
}

impl Line {
    fn text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => *last += text,
            _ => self.pieces.push(Piece::Text(text.into())),
        }
    }
}

impl Lower {
    /// A compile-time value as `print` writes it.
    pub fn text(&self, val: &Val) -> String {
        match val {
            Val::Str(text) => text.to_string(),
            Val::Int(value) => value.to_string(),
            _ => self.show(val),
        }
    }

    /// An f-string, which is a plain string if all its parts are known.
    pub fn format(&mut self, parts: Vec<Val>) -> Res<Val> {
        if !parts.iter().all(|part| self.is_constant(part)) {
            return Ok(Val::Format(parts.into()));
        }
        let mut line = Line::default();
        parts.iter().try_for_each(|part| self.write_value(&mut line, part))?;
        let bits: Vec<u64> =
            line.values.iter().filter_map(|&value| self.b.func.as_const(value)).map(|it| it.bits).collect();
        let text = Message(line.pieces).render(&bits);
        if text.len() > limits::ITEMS {
            self.over_limit("bytes in a string", limits::ITEMS)
        } else {
            Ok(Val::Str(text.into()))
        }
    }

    /// The part of an f-string for a field that has a format.
    pub fn styled(&mut self, val: &Val, style: Style) -> Res<Val> {
        if let Val::Str(text) = val
            && let Some(padded) = style.text(text)
        {
            return Ok(Val::Str(padded.into()));
        }
        let ty = match (self.real_type(val), val) {
            _ if !val.is_real() => {
                return self.expected(&format!("a real number for the format `{style}`"), val);
            }
            _ if style.is_for_floats() => Type::F64,
            (Some(Type::U64), _) => Type::U64,
            (_, Val::Int(value)) if *value > i64::MAX.into() => Type::U64,
            _ if self.is_integer(val) => Type::I64,
            _ if style.kind.is_some() => {
                return self.expected(&format!("an integer for the format `{style}`"), val);
            }
            (own, _) => own.unwrap_or(Type::F64),
        };
        Ok(Val::Styled(self.scalar(val, ty)?, style))
    }

    fn write_value(&mut self, line: &mut Line, val: &Val) -> Res {
        let (open, items) = match val {
            Val::Scalar(value) | Val::Weak(value) if !self.is_constant(val) => {
                line.pieces.push(Piece::Value(self.b.ty(*value)));
                line.values.push(*value);
                return Ok(());
            }
            &Val::Styled(value, style) => {
                line.pieces.push(Piece::Styled(self.b.ty(value), style));
                line.values.push(value);
                return Ok(());
            }
            Val::Complex(_) => {
                self.harden(val)?.leaves(&mut line.values);
                line.pieces.extend(line.values.last().map(|&part| Piece::Complex(self.b.ty(part))));
                return Ok(());
            }
            Val::Format(parts) => {
                return parts.iter().try_for_each(|part| self.nested(|this| this.write_value(line, part)));
            }
            Val::Tuple(_) | Val::Vec(_) => (String::new(), self.collect(val)?),
            Val::Struct(class, fields) => (class.layout.name.clone(), fields.to_vec()),
            Val::Array(_) | Val::Flat(_) | Val::Iterator(_) => {
                let error = self.error(Code::Type, format!("`{}` cannot be printed", self.describe(val)));
                return self.fail(error.help("print its items, one by one"));
            }
            _ => {
                line.text(&self.text(val));
                return Ok(());
            }
        };
        line.text(&format!("{open}("));
        for (at, item) in items.iter().enumerate() {
            line.text(if at > 0 { ", " } else { "" });
            if let Val::Struct(class, _) = val {
                line.text(&format!("{}=", class.layout.fields[at].name));
            }
            self.write_value(line, item)?;
        }
        line.text(if items.len() == 1 && open.is_empty() { ",)" } else { ")" });
        Ok(())
    }

    pub fn print(&mut self, vals: &[Val], separator: &str) -> Res {
        let mut line = Line::default();
        for (at, val) in vals.iter().enumerate() {
            line.text(if at > 0 { separator } else { "" });
            self.write_value(&mut line, val)?;
        }
        let site = self.site(Message(line.pieces));
        self.b.emit(Op::Print(site), &line.values, &[]);
        Ok(())
    }

    /// A fault has room for two integers. A `?` stands for any other run-time value.
    pub fn fault_unless(&mut self, condition: Value, heading: String, detail: Option<&Val>) -> Res {
        let (mut whole, mut line) = (Line::default(), Line::default());
        whole.text(&heading);
        detail.map_or(Ok(()), |detail| self.write_value(&mut whole, detail))?;
        let mut values = whole.values.into_iter();
        for piece in whole.pieces {
            let taken: Vec<Value> = values.by_ref().take(Message(vec![piece.clone()]).arity()).collect();
            match piece {
                Piece::Text(text) => line.text(&text),
                Piece::Value(ty) | Piece::Styled(ty, _) if ty.is_int() && line.values.len() < 2 => {
                    line.pieces.push(piece);
                    line.values.push(self.b.cast(taken[0], Type::I64));
                }
                _ => line.text("?"),
            }
        }
        if self.b.func.as_int(condition) == Some(0) && line.values.is_empty() {
            self.warn_of_fault(Message(line.pieces.clone()).render(&[]));
        }
        let site = self.site(Message(line.pieces));
        self.b.emit(Op::Assert(site), &[&[condition], &line.values[..]].concat(), &[]);
        Ok(())
    }
}
