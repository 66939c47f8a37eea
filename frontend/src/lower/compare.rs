//! Comparisons, `is` and `in`.

use super::frame::Dialect;
use super::value::Val;
use super::{Lower, Res};
use crate::syntax::ast::CompareOp;
use kcc_ir::{Prim, Type, Value};
use num_traits::ToPrimitive;

impl Lower {
    pub fn compare(&mut self, op: CompareOp, a: &Val, b: &Val) -> Res<Val> {
        use CompareOp::*;
        if let Some(result) = self.comparison_method(op, a, b) {
            return result;
        }
        let result = match op {
            Gt => return self.compare(Lt, b, a),
            Ge => return self.compare(Le, b, a),
            _ if !matches!(op, In | NotIn | Is | IsNot)
                && (matches!(a, Val::Vec(_)) || matches!(b, Val::Vec(_))) =>
            {
                return self.lanewise(&[a, b], &mut |this, lane| this.compare(op, lane[0], lane[1]));
            }
            Lt | Le | Ne if a.is_real() && b.is_real() => {
                return self.compare_reals(op, a, b).map(Val::Scalar);
            }
            Lt | Le if matches!((a, b), (Val::Tuple(_), Val::Tuple(_))) => {
                let or_equal = self.bool(op == Le);
                return self.call_library("reductions", "precedes", [a.clone(), b.clone(), or_equal]);
            }
            Lt | Le => return self.unsupported_operands(if op == Lt { "<" } else { "<=" }, a, b),
            Is | IsNot if a.is_number() && b.is_number() && self.real_type(a) != self.real_type(b) => {
                self.b.bool(false)
            }
            Eq | Ne | Is | IsNot => self.equal(a, b)?,
            In | NotIn => self.contains(b, a)?,
        };
        Ok(Val::Scalar(if matches!(op, Ne | IsNot | NotIn) { self.b.not(result) } else { result }))
    }

    /// The call of a struct's own method for a comparison, or of the other operand's mirrored one.
    fn comparison_method(&mut self, op: CompareOp, a: &Val, b: &Val) -> Option<Res<Val>> {
        let (own, mirrored) = match op {
            CompareOp::Eq => ("__eq__", "__eq__"),
            CompareOp::Ne => ("__ne__", "__ne__"),
            CompareOp::Lt => ("__lt__", "__gt__"),
            CompareOp::Le => ("__le__", "__ge__"),
            CompareOp::Gt => ("__gt__", "__lt__"),
            CompareOp::Ge => ("__ge__", "__le__"),
            _ => return None,
        };
        let (method, other) =
            self.method(a, own).zip(Some(b)).or_else(|| self.method(b, mirrored).zip(Some(a)))?;
        Some(self.call_with(&method, [other.clone()]))
    }

    fn contains(&mut self, items: &Val, wanted: &Val) -> Res<Value> {
        let found = match items {
            Val::Str(text) => {
                let part = self.string(wanted, "the left of `in`")?;
                self.bool(text.contains(&*part))
            }
            Val::Array(_) | Val::Flat(_) | Val::Iterator(_) => {
                self.call_library("reductions", "contains", [items.clone(), wanted.clone()])?
            }
            _ if let Some(method) = self.method(items, "__contains__") => {
                self.call_with(&method, [wanted.clone()])?
            }
            _ => {
                return self.collect(items)?.iter().try_fold(self.b.bool(false), |found, item| {
                    self.equal(wanted, item).map(|equal| self.b.binary(Prim::Or, found, equal))
                });
            }
        };
        self.truth(&found)
    }

    fn equal(&mut self, a: &Val, b: &Val) -> Res<Value> {
        self.usable(a)?;
        self.usable(b)?;
        if ![a, b].iter().any(|val| matches!(val, Val::None))
            && let Some(result) = self.comparison_method(CompareOp::Eq, a, b)
        {
            return self.truth(&result?);
        }
        let (first, second) = match (a, b) {
            _ if a.is_real() && b.is_real() => return self.compare_reals(CompareOp::Eq, a, b),
            _ if a.is_number() && b.is_number() => (self.parts(a).to_vec(), self.parts(b).to_vec()),
            (Val::Tuple(_), Val::Tuple(_)) if a.items().len() == b.items().len() => {
                (a.items().to_vec(), b.items().to_vec())
            }
            (Val::Struct(class, first), Val::Struct(other, second)) if class == other => {
                (first.to_vec(), second.to_vec())
            }
            (Val::Vec(first), Val::Vec(second)) if first.len() == second.len() => {
                [first, second].map(|lanes| lanes.iter().copied().map(Val::Scalar).collect()).into()
            }
            (Val::Array(_) | Val::Format(_), other) | (other, Val::Array(_) | Val::Format(_))
                if !matches!(other, Val::None) =>
            {
                return self.unsupported_operands("==", a, b);
            }
            _ => return Ok(self.b.bool(a.is(b))),
        };
        first.iter().zip(&second).try_fold(self.b.bool(true), |all, (a, b)| {
            self.equal(a, b).map(|equal| self.b.binary(Prim::And, all, equal))
        })
    }

    /// `op` is `Eq`, `Ne`, `Lt` or `Le`.
    fn compare_reals(&mut self, op: CompareOp, a: &Val, b: &Val) -> Res<Value> {
        let (prim, holds): (_, fn(std::cmp::Ordering) -> bool) = match op {
            CompareOp::Eq => (Prim::Eq, |order| order.is_eq()),
            CompareOp::Ne => (Prim::Ne, |order| order.is_ne()),
            CompareOp::Lt => (Prim::Lt, |order| order.is_lt()),
            _ => (Prim::Le, |order| order.is_le()),
        };
        let integers = self.is_integer(a) && self.is_integer(b);
        // A constant that no 64-bit type holds lies beyond every other operand.
        let beyond = |val: &Val| match val {
            Val::Int(value) if value.to_i64().is_none() && value.to_u64().is_none() => value.clone(),
            _ => 0.into(),
        };
        match (a, b) {
            (Val::Int(a), Val::Int(b)) => return Ok(self.b.bool(holds(a.cmp(b)))),
            _ if integers && beyond(a) != beyond(b) => {
                return Ok(self.b.bool(holds(beyond(a).cmp(&beyond(b)))));
            }
            _ => {}
        }
        let common = if self.is_constant(a) && self.is_constant(b) {
            self.in_kcc(|it| it.common(&[a, b]))
        } else {
            self.common(&[a, b])
        }?;
        let (x, y) = (self.operand(a, common)?, self.operand(b, common)?);
        let result = self.b.binary(prim, x, y);
        let is_signed = |val: &Val| self.real_type(val).is_some_and(Type::is_signed);
        if common.ty() != Type::U64 || self.env.dialect != Dialect::Kcc || is_signed(a) == is_signed(b) {
            return Ok(result);
        }
        let (signed, order) =
            if is_signed(a) { (a, std::cmp::Ordering::Less) } else { (b, std::cmp::Ordering::Greater) };
        let (signed, zero) = (self.scalar(signed, Type::I64)?, self.b.i64(0));
        let (negative, then) = (self.b.binary(Prim::Lt, signed, zero), self.b.bool(holds(order)));
        Ok(self.b.select(negative, then, result))
    }
}
