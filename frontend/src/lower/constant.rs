//! Exact arithmetic on weak constants, and the operators of strings and tuples.

use super::value::Val;
use super::{Lower, Res};
use crate::limits;
use crate::syntax::ast::BinaryOp;
use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

impl Lower {
    /// `None` if these are not such operands, or if the operation faults.
    pub fn fold(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Res<Option<Val>> {
        Ok(Some(match (op, a, b) {
            (_, Val::Int(a), Val::Int(b)) => return self.fold_integers(op, a, b),
            (BinaryOp::Add, Val::Str(a), Val::Str(b)) if a.len() + b.len() > limits::ITEMS => {
                return self.over_limit("bytes in a string", limits::ITEMS);
            }
            (BinaryOp::Add, Val::Str(a), Val::Str(b)) => Val::Str(format!("{a}{b}").into()),
            (BinaryOp::Add, Val::Tuple(_), Val::Tuple(_)) => self.tuple([a.items(), b.items()].concat())?,
            (BinaryOp::Mul, tuple @ Val::Tuple(_), times) | (BinaryOp::Mul, times, tuple @ Val::Tuple(_)) => {
                let times = self.int_in(times, "the number of copies", i64::MIN..=i64::MAX)?.max(0) as usize;
                if times > limits::ITEMS / tuple.items().len().max(1) {
                    return self.over_limit("items in a tuple", limits::ITEMS);
                }
                self.tuple(std::iter::repeat_n(tuple.items(), times).flatten().cloned().collect())?
            }
            _ => return Ok(None),
        }))
    }

    fn fold_integers(&mut self, op: BinaryOp, a: &BigInt, b: &BigInt) -> Res<Option<Val>> {
        use BinaryOp::*;
        let count = b.to_u64().unwrap_or(u64::MAX);
        let grows = match op {
            Pow if a.bits() > 1 && !b.is_negative() => (a.bits() - 1).saturating_mul(count),
            Shl if !a.is_zero() && !b.is_negative() => count,
            _ => 0,
        };
        if grows > limits::CONSTANT_BITS {
            return self.over_limit("bits in a constant", limits::CONSTANT_BITS);
        }
        let exact = match op {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            FloorDiv | Mod if b.is_zero() => return Ok(None),
            FloorDiv => a.div_floor(b),
            Mod => a.mod_floor(b),
            Div => return Ok(Some(Val::Float(quotient(a, b)))),
            Pow if b.is_negative() => return Ok(Some(Val::Float(float(a).powf(float(b))))),
            // Only -1, 0 and 1 get here with a huge exponent, of which only the parity counts.
            Pow => a.pow(u32::try_from(count).unwrap_or(2 + u32::from(b.is_odd()))),
            Shl if b.is_negative() || a.is_zero() => BigInt::ZERO,
            Shl => a << count,
            Shr => a >> count.min(a.bits() + 1),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
        };
        if exact.bits() > limits::CONSTANT_BITS {
            return self.over_limit("bits in a constant", limits::CONSTANT_BITS);
        }
        Ok(Some(Val::Int(exact)))
    }
}

fn float(value: &BigInt) -> f64 {
    value.to_f64().unwrap_or(if value.sign() == Sign::Minus { f64::NEG_INFINITY } else { f64::INFINITY })
}

/// Both are first brought within the range of `f64`.
fn quotient(a: &BigInt, b: &BigInt) -> f64 {
    let excess = a.bits().max(b.bits()).saturating_sub(1000);
    float(&(a >> excess)) / float(&(b >> excess))
}
