//! The types that numbers compute in, under each dialect's rules.

use super::frame::Dialect;
use super::value::Val;
use super::{Lower, Res};
use crate::Code;
use kcc_ir::{Prim, Type, Value};
use num_traits::ToPrimitive;

/// A real number, as promotion sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    /// With the type that it has alone.
    WeakInt(Type),
    WeakFloat,
    Typed(Type),
}

impl Number {
    pub fn ty(self) -> Type {
        match self {
            Number::WeakInt(ty) | Number::Typed(ty) => ty,
            Number::WeakFloat => Type::F64,
        }
    }

    /// A result that was computed in this type.
    pub fn val(self, value: Value) -> Val {
        if self == Number::WeakFloat { Val::Weak(value) } else { Val::Scalar(value) }
    }
}

/// The type that a narrow one computes in.
pub(crate) fn widen(ty: Type) -> Type {
    match ty {
        Type::F16 | Type::Bf16 => Type::F32,
        _ if ty.size() < 4 => Type::I32,
        _ => ty,
    }
}

impl Dialect {
    /// The type of arithmetic on two numbers, if every weak integer fits it.
    pub fn promote(self, a: Number, b: Number) -> Number {
        use Number::{Typed, WeakFloat, WeakInt};
        match (self, a, b) {
            (Dialect::Numba, ..) => Typed(numba(a.ty(), b.ty())),
            (Dialect::Cupy, ..) => Typed(widen_half(std::cmp::max_by_key(a.ty(), b.ty(), cupy_rank))),
            (_, Typed(a), Typed(b)) => Typed(typed(a, b)),
            (_, Typed(ty), _) | (_, _, Typed(ty)) if ty.is_float() => Typed(widen(ty)),
            (_, WeakFloat, _) | (_, _, WeakFloat) => WeakFloat,
            (_, Typed(ty), WeakInt(_)) | (_, WeakInt(_), Typed(ty)) => Typed(widen(ty)),
            (_, WeakInt(a), WeakInt(b)) => Typed(typed(a, b)),
        }
    }
}

fn widen_half(ty: Type) -> Type {
    if ty.is_float() { widen(ty) } else { ty }
}

pub(crate) fn typed(a: Type, b: Type) -> Type {
    let either = |ty| a == ty || b == ty;
    match () {
        _ if either(Type::F64) => Type::F64,
        _ if a.is_float() || b.is_float() => Type::F32,
        _ if either(Type::U64) => Type::U64,
        _ if either(Type::I64) => Type::I64,
        _ if !either(Type::U32) => Type::I32,
        _ if a.is_signed() || b.is_signed() => Type::I64,
        _ => Type::U32,
    }
}

/// Integers compute in 64 bits, and a float must hold the other operand exactly.
fn numba(a: Type, b: Type) -> Type {
    match (a.is_float() || b.is_float(), a.is_unsigned() && b.is_unsigned()) {
        (true, _) if [a, b].iter().all(|&ty| ty == Type::F32 || ty.size() < 4) => Type::F32,
        (true, _) => Type::F64,
        (_, true) => Type::U64,
        _ => Type::I64,
    }
}

/// CuPy takes the later of two types in one order, much as C does.
fn cupy_rank(ty: &Type) -> (bool, u32, bool) {
    (ty.is_float(), ty.bits(), ty.is_unsigned())
}

impl Lower {
    pub fn number(&self, val: &Val) -> Option<Number> {
        let number = match val {
            Val::Int(value) if value.to_i64().is_none() && value.to_u64().is_some() => {
                Number::WeakInt(Type::U64)
            }
            Val::Int(value) if self.env.dialect == Dialect::Cupy && value.to_i32().is_some() => {
                Number::WeakInt(Type::I32)
            }
            Val::Int(_) => Number::WeakInt(Type::I64),
            Val::Float(_) if self.env.dialect == Dialect::Cupy => Number::Typed(Type::F32),
            Val::Float(_) | Val::Weak(_) => Number::WeakFloat,
            Val::Scalar(value) => Number::Typed(self.b.ty(*value)),
            _ => return None,
        };
        Some(if self.env.dialect == Dialect::Kcc { number } else { Number::Typed(number.ty()) })
    }

    pub fn real_type(&self, val: &Val) -> Option<Type> {
        self.number(val).map(Number::ty)
    }

    /// The type that an operation on all these real numbers computes in.
    pub fn common(&mut self, vals: &[&Val]) -> Res<Number> {
        let mut numbers = Vec::new();
        for val in vals {
            numbers.push(self.number(val).map_or_else(|| self.expected("a real number", val), Ok)?);
        }
        // Weak integers and narrow types go last, so that they do not widen before the deciding operand is seen.
        numbers.sort_by_key(|it| (matches!(it, Number::WeakInt(_)), !it.ty().is_float(), it.ty().size() < 4));
        let mut common = numbers.iter().fold(numbers[0], |all, &each| self.env.dialect.promote(all, each));
        for val in vals {
            if let (Val::Int(value), Number::Typed(ty)) = (val, common)
                && ty.is_int()
                && !value.to_i128().is_some_and(|value| (ty.range().0..=ty.range().1).contains(&value))
            {
                if value.to_i64().is_none() && value.to_u64().is_none() {
                    return self.too_large(val);
                }
                if self.env.dialect == Dialect::Kcc {
                    common = Number::Typed(typed(ty, self.real_type(val).unwrap_or(ty)));
                }
            }
        }
        Ok(common)
    }

    /// As [`Lower::common`], for an operation that gives a float.
    pub fn common_float(&mut self, vals: &[&Val]) -> Res<Number> {
        if !vals.iter().all(|val| self.is_integer(val)) {
            return self.common(vals);
        }
        Ok(if self.env.dialect == Dialect::Kcc { Number::WeakFloat } else { Number::Typed(Type::F64) })
    }

    fn too_large<T>(&mut self, val: &Val) -> Res<T> {
        let error = self.error(Code::Overflow, format!("{} is too large to fit in 64 bits", self.show(val)));
        self.fail(error.help("make it a float, or mask it with `& (2**64 - 1)`"))
    }

    /// Converts a real number. An integer wraps.
    pub fn scalar(&mut self, val: &Val, to: Type) -> Res<Value> {
        let value = match val {
            Val::Scalar(value) | Val::Weak(value) => *value,
            Val::Float(value) => self.b.float(Type::F64, *value),
            Val::Int(value) => match (value.to_i64(), value.to_u64()) {
                (Some(small), _) => self.b.i64(small),
                (_, Some(large)) => self.b.int(Type::U64, large as i64),
                _ if to.is_float() || to == Type::Bool => {
                    self.b.float(Type::F64, value.to_f64().unwrap_or(f64::NAN))
                }
                _ => return self.too_large(val),
            },
            _ => return self.expected("a real number", val),
        };
        Ok(self.b.cast(value, to))
    }

    /// Converts an operand to the type that its operation computes in.
    pub fn operand(&mut self, val: &Val, to: Number) -> Res<Value> {
        match (val, self.env.dialect) {
            (Val::Weak(value), _) if to == Number::Typed(Type::F32) => self.note_hidden_f64(*value),
            (Val::Float(_), Dialect::Cupy) => {
                return self.scalar(val, Type::F32).map(|it| self.b.cast(it, to.ty()));
            }
            _ => {}
        }
        self.scalar(val, to.ty())
    }

    /// An integer, as the nearest `I64`.
    pub fn saturated(&mut self, val: &Val, what: &str) -> Res<Value> {
        match val {
            Val::Int(value) => {
                self.integer(&Val::Int(value.clone().clamp(i64::MIN.into(), i64::MAX.into())), what)
            }
            &Val::Scalar(value) if self.b.ty(value) == Type::U64 => {
                let most = self.b.int(Type::U64, i64::MAX);
                let value = self.b.binary(Prim::Min, value, most);
                Ok(self.b.cast(value, Type::I64))
            }
            _ => self.integer(val, what),
        }
    }

    /// An integer that must fit in an `I64`.
    pub fn exact(&mut self, val: &Val, what: &str) -> Res<Value> {
        let (value, message) =
            (self.integer(val, what)?, format!("{what} is 2**63 or more, which no `int` holds"));
        if self.known_int(val).is_some_and(|known| known > i64::MAX.into()) && matches!(val, Val::Int(_)) {
            return self.refuse(Code::Overflow, message);
        } else if self.real_type(val) == Some(Type::U64) && !self.leave_to_launch(val, &message) {
            let zero = self.b.i64(0);
            let fits = self.b.binary(Prim::Le, zero, value);
            self.check(fits, &message, &[]);
        }
        Ok(value)
    }

    /// An integer, as an `I64`. A `u64` wraps.
    pub fn integer(&mut self, val: &Val, what: &str) -> Res<Value> {
        if self.is_integer(val) {
            return self.scalar(val, Type::I64);
        }
        self.usable(val)?;
        let error =
            self.error(Code::Type, format!("{what} must be an integer, not `{}`", self.describe(val)));
        self.fail(if val.is_real() {
            error.help("divide with `//`, or convert with `int(...)`")
        } else {
            error
        })
    }

    /// Applies a row of the op table in a given type.
    pub fn apply(&mut self, prim: Prim, vals: &[&Val], common: Number) -> Res<Val> {
        let args = vals.iter().map(|val| self.operand(val, common)).collect::<Res<Vec<_>>>()?;
        // Weak constants fold in full, the maths functions too, and stay compile-time values.
        let known =
            args.iter().map(|&arg| self.b.func.as_const(arg).map(|it| it.bits)).collect::<Option<Vec<_>>>();
        let is_weak = |val: &&Val| matches!(val, Val::Int(_) | Val::Float(_));
        if let Some(mut bits) = known.filter(|_| common == Number::WeakFloat && vals.iter().all(is_weak))
            && prim.info().result.at(Type::F64) == Type::F64
        {
            bits.resize(3, 0);
            return Ok(Val::Float(f64::from_bits(prim.eval(Type::F64, [bits[0], bits[1], bits[2]]))));
        }
        let result = self.b.prim(prim, &args);
        Ok(if self.b.ty(result) == Type::Bool { Val::Scalar(result) } else { common.val(result) })
    }

    /// Whether a value counts as true, as a `Bool`.
    pub fn truth(&mut self, val: &Val) -> Res<Value> {
        let known = match val {
            Val::Complex(parts) => {
                let (real, imaginary) = (self.truth(&parts[0])?, self.truth(&parts[1])?);
                return Ok(self.b.binary(Prim::Or, real, imaginary));
            }
            _ if val.is_real() => return self.scalar(val, Type::Bool),
            Val::None => false,
            Val::Str(text) => !text.is_empty(),
            Val::Tuple(tuple) => !tuple.items.is_empty(),
            Val::Type(_) | Val::Function(_) | Val::Builtin(_) | Val::Method(_) | Val::Module(_) => true,
            _ => return self.expected("a condition", val),
        };
        Ok(self.b.bool(known))
    }
}
