//! Arithmetic and bitwise operators.

use super::frame::Dialect;
use super::number::{Number, widen};
use super::types::Ty;
use super::value::Val;
use super::{Lower, Res};
use crate::Code;
use crate::syntax::ast::{BinaryOp, UnaryOp};
use kcc_ir::{Prim, Type, Value};
use num_traits::ToPrimitive;

/// The largest constant exponent of a float that becomes multiplications.
const SMALL_POWER: u128 = 8;

/// By [`BinaryOp`], without their underscores.
pub(super) const OPERATOR_METHODS: [&str; 12] =
    ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"];

impl Lower {
    pub fn binary(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Res<Val> {
        if let Some(folded) = self.fold(op, a, b)? {
            return Ok(folded);
        }
        let both_weak = [a, b].iter().all(|val| matches!(val, Val::Int(_) | Val::Float(_)));
        match (a, b) {
            // Python itself computes these, in every dialect.
            _ if both_weak => self.in_kcc(|this| this.real_binary(op, a, b)),
            _ if a.is_real() && b.is_real() => self.real_binary(op, a, b),
            _ if a.is_number() && b.is_number() => self.complex_binary(op, a, b),
            (Val::Vec(_), _) | (_, Val::Vec(_)) => {
                self.lanewise(&[a, b], &mut |this, x| this.binary(op, x[0], x[1]))
            }
            (Val::Array(array), _) if !array.bounded && matches!(op, BinaryOp::Add | BinaryOp::Sub) => {
                let by = self.integer(b, "a pointer's offset")?;
                let by = if op == BinaryOp::Sub { self.b.prim(Prim::Neg, &[by]) } else { by };
                Ok(array.advanced(by).into())
            }
            _ => self.operator_method(op, a, b),
        }
    }

    fn operator_method(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Res<Val> {
        for (prefix, own, other) in [("", a, b), ("r", b, a)] {
            if let Some(method) = self.method(own, &format!("__{prefix}{}__", OPERATOR_METHODS[op as usize]))
            {
                return self.call_with(&method, [other.clone()]);
            }
        }
        self.unsupported_operands(op.symbol(), a, b)
    }

    pub fn unsupported_operands<T>(&mut self, symbol: &str, a: &Val, b: &Val) -> Res<T> {
        self.usable(a)?;
        self.usable(b)?;
        let message =
            format!("`{symbol}` does not apply to `{}` and `{}`", self.describe(a), self.describe(b));
        let error = self.error(Code::Type, message);
        let has_array = matches!(a, Val::Array(_)) || matches!(b, Val::Array(_));
        self.fail(if has_array {
            error.help("operators work on elements: index the array, as in `a[i]`")
        } else {
            error
        })
    }

    /// Applies a function of scalars to each lane. A scalar beside a vector goes to every lane.
    pub fn lanewise(
        &mut self,
        vals: &[&Val],
        each: &mut dyn FnMut(&mut Self, &[&Val]) -> Res<Val>,
    ) -> Res<Val> {
        let Some(count) =
            vals.iter().find_map(|val| if let Val::Vec(lanes) = val { Some(lanes.len()) } else { None })
        else {
            return each(self, vals);
        };
        let mut all = Vec::new();
        for val in vals {
            all.push(
                self.lanes(val, count)
                    .map_or_else(|| self.expected(&format!("{count} lanes or a scalar"), val), Ok)?,
            );
        }
        let mut results = Vec::new();
        for lane in 0..count {
            results.push(each(self, &all.iter().map(|lanes| &lanes[lane]).collect::<Vec<_>>())?);
        }
        let lane =
            self.real_type(&results[0]).map_or_else(|| self.expected("a real number", &results[0]), Ok)?;
        self.convert(&Val::tuple(results), &Ty::Vec(lane, count as u32))
    }

    fn real_binary(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Res<Val> {
        use BinaryOp::*;
        let integers = self.is_integer(a) && self.is_integer(b);
        let bools = [a, b].iter().all(|val| self.real_type(val) == Some(Type::Bool));
        let common = match op {
            And | Or | Xor | Shl | Shr if !integers => return self.unsupported_operands(op.symbol(), a, b),
            Shl | Shr => return self.shift(op, a, b),
            Pow => return self.power(a, b),
            And | Or | Xor if bools => Number::Typed(Type::Bool),
            Div => self.common_float(&[a, b])?,
            _ if bools && self.env.dialect == Dialect::Cupy => Number::Typed(Type::I32),
            _ => self.common(&[a, b])?,
        };
        if matches!(op, FloorDiv | Mod) && !integers {
            let operands = [self.retyped(a, common)?, self.retyped(b, common)?];
            return self.call_library(
                "numbers",
                if op == Mod { "float_mod" } else { "float_floordiv" },
                operands,
            );
        }
        if matches!(op, FloorDiv | Mod) {
            self.check_division(a, b, common)?;
        }
        let prim = match op {
            Add => Prim::Add,
            Sub => Prim::Sub,
            Mul => Prim::Mul,
            Div => Prim::Div,
            FloorDiv => Prim::FloorDiv,
            Mod => Prim::Mod,
            And => Prim::And,
            Or => Prim::Or,
            _ => Prim::Xor,
        };
        let result = self.apply(prim, &[a, b], common)?;
        self.note_widening(op, a, b, &result);
        self.keep_half(result, &[a, b])
    }

    /// Numba and CuPy round arithmetic on two halves to a half.
    fn keep_half(&mut self, result: Val, operands: &[&Val]) -> Res<Val> {
        let halves = operands.iter().all(|val| self.real_type(val) == Some(Type::F16));
        if halves && self.env.dialect != Dialect::Kcc {
            self.convert(&result, &Ty::Scalar(Type::F16))
        } else {
            Ok(result)
        }
    }

    /// An operand in the type of its operation. A weak constant stays one if that type is weak.
    pub fn retyped(&mut self, val: &Val, to: Number) -> Res<Val> {
        match val {
            Val::Int(_) | Val::Float(_) if to == Number::WeakFloat => {
                self.apply(Prim::Mul, &[val, &Val::Float(1.0)], to)
            }
            _ => self.operand(val, to).map(|value| to.val(value)),
        }
    }

    fn check_division(&mut self, a: &Val, b: &Val, common: Number) -> Res {
        let divisor = self.operand(b, common)?;
        let zero = self.b.zero(common.ty());
        let nonzero = self.b.binary(Prim::Ne, divisor, zero);
        self.check(nonzero, "integer division by zero", &[]);
        for val in [a, b] {
            if common.ty() == Type::U64
                && self.env.dialect == Dialect::Kcc
                && self.real_type(val).is_some_and(Type::is_signed)
            {
                let (value, zero) = (self.scalar(val, Type::I64)?, self.b.i64(0));
                let fits = self.b.binary(Prim::Le, zero, value);
                self.check(fits, "`//` and `%` cannot mix a `u64` with the negative number {}", &[value]);
            }
        }
        Ok(())
    }

    fn shift(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Res<Val> {
        let ty = self.common(&[a, if self.env.dialect == Dialect::Cupy { b } else { a }])?.ty();
        let (ty, own) =
            (if ty == Type::Bool { Type::I32 } else { ty }, self.real_type(b).unwrap_or(Type::I64));
        let count = match self.known_int(b) {
            _ if !self.is_constant(b) => {
                let mut count = self.scalar(b, own)?;
                if own.size() > ty.size() {
                    // Narrowing must not bring a large count back into range.
                    let unsigned = Type::int(own.bits(), false);
                    let (wide, most) = (self.b.cast(count, unsigned), self.b.int(unsigned, ty.bits().into()));
                    count = self.b.binary(Prim::Min, wide, most);
                }
                self.b.cast(count, ty)
            }
            Some(count @ 0..64) => self.b.int(ty, count as i64),
            _ => self.b.int(ty, 64),
        };
        let value = self.scalar(a, ty)?;
        let result =
            Val::Scalar(self.b.binary(if op == BinaryOp::Shl { Prim::Shl } else { Prim::Shr }, value, count));
        self.note_widening(op, a, b, &result);
        Ok(result)
    }

    fn power(&mut self, base: &Val, exponent: &Val) -> Res<Val> {
        let (known, whole) = (self.known_int(exponent), self.is_integer(base) && self.is_integer(exponent));
        // A typed exponent faults when negative, whether or not it happens to be known.
        let is_integer = whole && !matches!(exponent, Val::Int(_) if known.is_some_and(|it| it < 0));
        let common = match self.env.dialect {
            _ if is_integer => self.common(&[base, exponent])?,
            Dialect::Numba if self.is_integer(exponent) => self.common_float(&[base])?,
            _ => self.common_float(&[base, exponent])?,
        };
        let common = if common.ty() == Type::Bool { Number::Typed(Type::I32) } else { common };
        let known = if let Val::Float(value) = exponent {
            value.to_i128().filter(|it| *it as f64 == *value)
        } else {
            known
        };
        match known {
            _ if matches!((base, exponent), (Val::Int(_) | Val::Float(_), Val::Int(_) | Val::Float(_))) => {}
            Some(count) if is_integer && count >= 0 || !is_integer && count.unsigned_abs() <= SMALL_POWER => {
                let (base, one) = (self.operand(base, common)?, self.scalar(&1.into(), common.ty())?);
                let product = self.multiply_out(base, count.unsigned_abs()).unwrap_or(one);
                return Ok(common.val(if count < 0 {
                    self.b.binary(Prim::Div, one, product)
                } else {
                    product
                }));
            }
            _ if is_integer => {
                let operands = [self.retyped(base, common)?, self.harden(exponent)?];
                return self.call_library("numbers", "integer_power", operands);
            }
            _ if matches!(exponent, Val::Float(0.5)) => return self.apply(Prim::Sqrt, &[base], common),
            _ => {}
        }
        self.apply(Prim::Pow, &[base, exponent], common)
    }

    /// `None` for an exponent of 0.
    fn multiply_out(&mut self, base: Value, exponent: u128) -> Option<Value> {
        (0..exponent.checked_ilog2()?).rev().try_fold(base, |product, bit| {
            let square = self.b.binary(Prim::Mul, product, product);
            Some(if exponent >> bit & 1 == 1 { self.b.binary(Prim::Mul, square, base) } else { square })
        })
    }

    fn complex_binary(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Res<Val> {
        let name = match op {
            BinaryOp::Add => "add",
            BinaryOp::Sub => "subtract",
            BinaryOp::Mul => "multiply",
            BinaryOp::Div => "divide",
            BinaryOp::Pow => "power",
            _ => return self.unsupported_operands(op.symbol(), a, b),
        };
        let common = self.common_complex(&[a, b])?;
        let second = if op == BinaryOp::Pow && self.is_integer(b) {
            b.clone()
        } else {
            self.retyped_number(b, common)?
        };
        let first = self.retyped_number(a, common)?;
        self.call_library("complex", name, [first, second])
    }

    /// The type of the parts of an operation on complex numbers.
    pub fn common_complex(&mut self, vals: &[&Val]) -> Res<Number> {
        let reals: Vec<Val> = vals.iter().map(|val| self.parts(val)[0].clone()).collect();
        self.common_float(&reals.iter().collect::<Vec<_>>())
    }

    pub fn retyped_number(&mut self, val: &Val, to: Number) -> Res<Val> {
        let Val::Complex(parts) = val else { return self.retyped(val, to) };
        Ok(Val::complex(self.retyped(&parts[0], to)?, self.retyped(&parts[1], to)?))
    }

    pub fn unary(&mut self, op: UnaryOp, val: &Val) -> Res<Val> {
        match (op, val) {
            (UnaryOp::Not, _) => self.truth(val).map(|truth| Val::Scalar(self.b.not(truth))),
            (UnaryOp::Plus, Val::Int(_) | Val::Float(_)) => Ok(val.clone()),
            (UnaryOp::Minus, Val::Int(value)) => Ok(Val::Int(-value)),
            (UnaryOp::Minus, Val::Float(value)) => Ok(Val::Float(-value)),
            (UnaryOp::Invert, Val::Int(value)) => Ok(Val::Int(!value)),
            (_, Val::Vec(_)) => self.lanewise(&[val], &mut |this, lane| this.unary(op, lane[0])),
            (UnaryOp::Invert, &Val::Scalar(value)) if self.b.ty(value) == Type::Bool => {
                Ok(Val::Scalar(self.b.not(value)))
            }
            (UnaryOp::Invert, _) if !self.is_integer(val) => self.expected("an integer", val),
            (_, Val::Complex(parts)) => {
                Ok(Val::complex(self.unary(op, &parts[0])?, self.unary(op, &parts[1])?))
            }
            _ => {
                if let Some(method) =
                    self.method(val, if op == UnaryOp::Minus { "__neg__" } else { "__pos__" })
                {
                    return self.call_with(&method, []);
                }
                let common = match self.number(val) {
                    Some(Number::Typed(ty)) => Number::Typed(widen(ty)),
                    _ => self.common(&[val])?,
                };
                match op {
                    UnaryOp::Plus => self.retyped(val, common),
                    _ => self.apply(if op == UnaryOp::Minus { Prim::Neg } else { Prim::Not }, &[val], common),
                }
            }
        }
    }
}
