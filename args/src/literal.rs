//! Numbers on the command line, and whether a parameter's type can hold them.

use itertools::Itertools;
use kcc_ir::{Const, Type, ValueType};

/// A value written out: a number, a typed number, or the lanes or fields of a vector or struct.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// `True` or `False`.
    Bool(bool),
    /// A whole number.
    Int(i128),
    /// A hexadecimal bit pattern.
    Bits(u64),
    /// A real number.
    Float(f64),
    /// The real and imaginary parts.
    Complex(f64, f64),
    /// As in `u32:3`.
    Typed(ValueType, Box<Literal>),
    /// As in `(1, 2, 3)`.
    Tuple(Vec<Literal>),
}

const MAX_NESTING: usize = 32;

impl Literal {
    /// `None` if the text is no literal.
    pub fn parse(text: &str) -> Option<Literal> {
        Literal::parse_within(text, MAX_NESTING)
    }

    fn parse_within(text: &str, depth: usize) -> Option<Literal> {
        let (text, depth) = (text.trim(), depth.checked_sub(1)?);
        let parts = split_at_top_commas(text);
        if parts.len() > 1 {
            let given = parts.into_iter().filter(|part| !part.trim().is_empty());
            return given
                .map(|part| Literal::parse_within(part, depth))
                .collect::<Option<_>>()
                .map(Literal::Tuple);
        }
        if let Some(inside) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            return Literal::parse_within(inside, depth);
        }
        if let Some((name, value)) = text.split_once(':') {
            return Some(Literal::Typed(
                super::named_type(name)?,
                Box::new(Literal::parse_within(value, depth)?),
            ));
        }
        match text {
            "True" | "true" => Some(Literal::Bool(true)),
            "False" | "false" => Some(Literal::Bool(false)),
            _ => number(&text.to_ascii_lowercase()),
        }
    }

    /// The type that a generic parameter takes from this value. A tuple gives none.
    pub fn natural_type(&self) -> Option<ValueType> {
        Some(match self {
            Literal::Bool(_) => ValueType::Scalar(Type::Bool),
            Literal::Int(value) if *value > i64::MAX.into() => ValueType::Scalar(Type::U64),
            Literal::Int(_) | Literal::Bits(_) => ValueType::Scalar(Type::I64),
            Literal::Float(_) => ValueType::Scalar(Type::F64),
            Literal::Complex(..) => ValueType::Complex(Type::F64),
            Literal::Typed(ty, _) => ty.clone(),
            Literal::Tuple(_) => return None,
        })
    }

    /// The leaves of this value at a type, if the type can hold it. Floats may round, but not overflow.
    pub fn leaves(&self, ty: &ValueType) -> Option<Vec<Const>> {
        let each = |parts: &[Literal], types: Vec<ValueType>| {
            let leaves = parts.iter().zip(&types).map(|(part, ty)| part.leaves(ty));
            (parts.len() == types.len())
                .then(|| leaves.collect::<Option<Vec<_>>>())
                .flatten()
                .map(|all| all.concat())
        };
        match (self, ty) {
            (Literal::Typed(own, value), _) if own == ty => value.leaves(ty),
            (Literal::Typed(own, value), _) => Literal::of(&value.leaves(own)?).leaves(ty),
            (Literal::Tuple(parts), ValueType::Vec(lane, lanes)) => {
                each(parts, vec![ValueType::Scalar(*lane); *lanes as usize])
            }
            (Literal::Tuple(parts), ValueType::Struct(layout)) => {
                each(parts, layout.fields.iter().map(|field| field.ty.clone()).collect())
            }
            (_, ValueType::Struct(layout)) if layout.fields.len() == 1 => self.leaves(&layout.fields[0].ty),
            (_, ValueType::Struct(_)) | (Literal::Bits(_), ValueType::Complex(_)) => None,
            (_, ValueType::Vec(lane, lanes)) => Some(vec![self.scalar(*lane)?; *lanes as usize]),
            (Literal::Complex(real, imaginary), ValueType::Complex(part)) => {
                [real, imaginary].into_iter().map(|value| Literal::Float(*value).scalar(*part)).collect()
            }
            (_, ValueType::Complex(part)) => Some(vec![self.scalar(*part)?, Const::float(*part, 0.0)]),
            (_, ValueType::Scalar(scalar)) => Some(vec![self.scalar(*scalar)?]),
        }
    }

    /// The number that a scalar's or a complex number's leaves stand for.
    fn of(leaves: &[Const]) -> Literal {
        match leaves {
            [real, imaginary] => Literal::Complex(real.as_float(), imaginary.as_float()),
            _ if leaves[0].ty.is_float() => Literal::Float(leaves[0].as_float()),
            _ => Literal::Int(leaves[0].as_int()),
        }
    }

    fn scalar(&self, ty: Type) -> Option<Const> {
        match *self {
            Literal::Bool(value) => Literal::Int(value.into()).scalar(ty),
            Literal::Bits(bits) => (ty.wrap(bits) == bits).then_some(Const { ty, bits }),
            Literal::Int(value) if ty.is_float() => Literal::Float(value as f64).scalar(ty),
            Literal::Int(value) => {
                let (least, most) = ty.range();
                (least..=most).contains(&value).then(|| Const::int(ty, value as i64))
            }
            Literal::Float(value) if ty.is_float() => {
                Some(Const::float(ty, value)).filter(|held| held.as_float().is_finite() == value.is_finite())
            }
            // Past 2^53 the digits that were typed are already lost.
            Literal::Float(value) if value.fract() == 0.0 && value.abs() <= 2f64.powi(53) => {
                Literal::Int(value as i128).scalar(ty)
            }
            _ => None,
        }
    }
}

fn split_at_top_commas(text: &str) -> Vec<&str> {
    let mut depth = 0i64;
    let splits = |next: char| {
        depth += i64::from(next == '(') - i64::from(next == ')');
        next == ',' && depth == 0
    };
    text.split(splits).collect_vec()
}

/// A whole number, with Python's optional underscores.
pub(super) fn decimal(text: &str) -> Option<i128> {
    without_separators(text)?.parse().ok()
}

fn without_separators(text: &str) -> Option<String> {
    (!text.starts_with('_') && !text.ends_with('_')).then(|| text.replace('_', ""))
}

fn number(text: &str) -> Option<Literal> {
    let text = without_separators(text)?;
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().map(Literal::Bits);
    }
    for (prefix, radix, sign) in [("-0x", 16, -1), ("0b", 2, 1), ("0o", 8, 1)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return u64::from_str_radix(digits, radix)
                .ok()
                .map(|value| Literal::Int(sign * i128::from(value)));
        }
    }
    if let Some(parts) = text.strip_suffix('j') {
        let starts_imaginary = |&(at, _): &(usize, &str)| at > 0 && !parts[..at].ends_with('e');
        let (real_part, imaginary) = match parts.rmatch_indices(['+', '-']).find(starts_imaginary) {
            Some((at, _)) => parts.split_at(at),
            None => ("0", parts),
        };
        return Some(Literal::Complex(real(real_part.trim())?, real(&imaginary.replace(' ', ""))?));
    }
    text.parse().ok().map(Literal::Int).or_else(|| real(&text).map(Literal::Float))
}

/// Refuses digits that overflow, as `1e999` does.
fn real(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| !value.is_infinite() || text.contains("inf"))
}
