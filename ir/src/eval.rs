//! The meanings of the op table's rows, on bit patterns. Folding and the interpreter both use them.
//!
//! `F32` operations are computed in `f64` and rounded. For `+ - * /` and `sqrt` that is exactly the `f32`
//! result, because `f64` has more than twice the precision.

use std::f64::consts::PI;

use crate::{Const, Type};

type Args = [u64; 3];

#[inline(always)]
fn real(ty: Type, bits: u64) -> f64 {
    Const { ty, bits }.as_float()
}

#[inline(always)]
fn whole(ty: Type, bits: u64) -> i128 {
    Const { ty, bits }.as_int()
}

#[inline(always)]
pub fn int(op: impl Fn(i64, i64) -> i64) -> impl Fn(Type, Args) -> u64 {
    #[inline(always)]
    move |ty, [a, b, _]| ty.wrap(op(a as i64, b as i64) as u64)
}

#[inline(always)]
pub fn float1(op: impl Fn(f64) -> f64) -> impl Fn(Type, Args) -> u64 {
    #[inline(always)]
    move |ty, [a, ..]| Const::float(ty, op(real(ty, a))).bits
}

#[inline(always)]
pub fn float2(op: impl Fn(f64, f64) -> f64) -> impl Fn(Type, Args) -> u64 {
    #[inline(always)]
    move |ty, [a, b, _]| Const::float(ty, op(real(ty, a), real(ty, b))).bits
}

#[inline(always)]
pub fn number(
    ints: impl Fn(i64, i64) -> i64,
    floats: impl Fn(f64, f64) -> f64,
) -> impl Fn(Type, Args) -> u64 {
    #[inline(always)]
    move |ty, args| if ty.is_float() { float2(&floats)(ty, args) } else { int(&ints)(ty, args) }
}

#[inline(always)]
pub fn compare(
    ints: impl Fn(i128, i128) -> bool,
    floats: impl Fn(f64, f64) -> bool,
) -> impl Fn(Type, Args) -> u64 {
    #[inline(always)]
    move |ty, [a, b, _]| {
        u64::from(if ty.is_float() {
            floats(real(ty, a), real(ty, b))
        } else {
            ints(whole(ty, a), whole(ty, b))
        })
    }
}

#[inline(always)]
pub fn select(_: Type, [condition, a, b]: Args) -> u64 {
    if condition != 0 { a } else { b }
}

#[inline]
pub fn abs(ty: Type, args: Args) -> u64 {
    if ty.is_float() { float1(f64::abs)(ty, args) } else { ty.wrap(whole(ty, args[0]).unsigned_abs() as u64) }
}

#[inline]
pub fn min(ty: Type, args @ [a, b, _]: Args) -> u64 {
    if ty.is_float() {
        float2(libm::fminimum)(ty, args)
    } else {
        std::cmp::min_by_key(a, b, |&bits| whole(ty, bits))
    }
}

#[inline]
pub fn max(ty: Type, args @ [a, b, _]: Args) -> u64 {
    if ty.is_float() {
        float2(libm::fmaximum)(ty, args)
    } else {
        std::cmp::max_by_key(a, b, |&bits| whole(ty, bits))
    }
}

#[inline]
fn div_mod(ty: Type, [a, b, _]: Args) -> (u64, u64) {
    if b == 0 {
        return (0, 0);
    }
    if !ty.is_signed() {
        return (a / b, a % b);
    }
    let (a, b) = (ty.extend(a), ty.extend(b));
    let (quotient, rest) = (a.wrapping_div(b), a.wrapping_rem(b));
    let rounded_up = rest != 0 && (rest < 0) != (b < 0);
    if rounded_up { ((quotient - 1) as u64, (rest + b) as u64) } else { (quotient as u64, rest as u64) }
}

#[inline]
pub fn floor_div(ty: Type, args: Args) -> u64 {
    ty.wrap(div_mod(ty, args).0)
}

#[inline]
pub fn floor_mod(ty: Type, args: Args) -> u64 {
    ty.wrap(div_mod(ty, args).1)
}

#[inline]
pub fn mul_hi(ty: Type, [a, b, _]: Args) -> u64 {
    ty.wrap((whole(ty, a).wrapping_mul(whole(ty, b)) >> ty.bits()) as u64)
}

#[inline]
pub fn shl(ty: Type, [a, count, _]: Args) -> u64 {
    if count < ty.bits().into() { ty.wrap(a << count) } else { 0 }
}

#[inline]
pub fn shr(ty: Type, [a, count, _]: Args) -> u64 {
    ty.wrap((whole(ty, a) >> count.min(64)) as u64)
}

#[inline]
pub fn popc(_: Type, [a, ..]: Args) -> u64 {
    a.count_ones().into()
}

#[inline]
pub fn clz(ty: Type, [a, ..]: Args) -> u64 {
    (a.leading_zeros() - (64 - ty.bits())).into()
}

#[inline]
pub fn ctz(ty: Type, [a, ..]: Args) -> u64 {
    a.trailing_zeros().min(ty.bits()).into()
}

#[inline]
pub fn brev(ty: Type, [a, ..]: Args) -> u64 {
    a.reverse_bits() >> (64 - ty.bits())
}

#[inline]
pub fn fma(ty: Type, args: Args) -> u64 {
    let [a, b, c] = args.map(|bits| real(ty, bits));
    if ty == Type::F32 {
        (a as f32).mul_add(b as f32, c as f32).to_bits().into()
    } else {
        a.mul_add(b, c).to_bits()
    }
}

pub fn next_after(ty: Type, args: Args) -> u64 {
    if ty == Type::F32 {
        float2(|a, b| libm::nextafterf(a as f32, b as f32).into())(ty, args)
    } else {
        float2(libm::nextafter)(ty, args)
    }
}

pub fn ldexp(ty: Type, [a, power, _]: Args) -> u64 {
    Const::float(ty, libm::ldexp(real(ty, a), power as i32)).bits
}

#[inline]
pub fn rsqrt(x: f64) -> f64 {
    1.0 / x.sqrt()
}

pub fn sinpi(x: f64) -> f64 {
    // Both reductions are exact, so multiples of a half give exact results.
    let turn = libm::remainder(x, 2.0);
    let folded = if turn.abs() > 0.5 { 1f64.copysign(turn) - turn } else { turn };
    if folded == 0.0 { 0f64.copysign(x) } else { libm::sin(PI * folded) }
}

pub fn cospi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0).abs();
    if turn < 0.25 { libm::cos(PI * turn) } else { libm::sin(PI * (0.5 - turn)) }
}

/// The meaning of [`Op::Cast`](crate::Op::Cast) between scalar types.
///
/// Integers wrap, and round once to floats. Floats truncate and saturate to integers, NaN giving 0. Anything
/// but zero is `true`.
#[inline(always)]
pub fn cast(from: Type, to: Type, bits: u64) -> u64 {
    if from.is_float() {
        let value = real(from, bits);
        return match to {
            Type::Bool => u64::from(value != 0.0),
            Type::U64 => value as u64,
            _ if to.is_float() => Const::float(to, value).bits,
            _ => saturate(to, value as i64),
        };
    }
    let extended = from.extend(bits);
    match to {
        Type::Bool => u64::from(bits != 0),
        Type::F64 => (if from.is_signed() { extended as f64 } else { bits as f64 }).to_bits(),
        _ if to.is_float() => Const::float(to, sticky(whole(from, bits))).bits,
        _ => to.wrap(extended as u64),
    }
}

#[inline(always)]
fn saturate(ty: Type, value: i64) -> u64 {
    let (least, greatest) = ty.range();
    ty.wrap(value.clamp(least as i64, greatest as i64) as u64)
}

/// An integer as an `f64` that rounds to any narrower float type as the integer itself would.
#[inline(always)]
fn sticky(value: i128) -> f64 {
    let size = value.unsigned_abs() as u64;
    let kept = if size >> 53 == 0 { size } else { size & !0x7ff | u64::from(size & 0x7ff != 0) << 11 };
    if value < 0 { -(kept as f64) } else { kept as f64 }
}
