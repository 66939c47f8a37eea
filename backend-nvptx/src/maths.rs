//! Maths functions that are as accurate as libdevice's, and shorter.

use std::f32::consts::{LN_2, LOG2_E};

use kcc_backend_llvm::inkwell::FloatPredicate;
use kcc_backend_llvm::inkwell::values::InstructionOpcode::{FAdd, FMul, FSub};
use kcc_backend_llvm::{Code, Val, apply};
use kcc_ir::{Const, Prim, Type};

/// From here on `erfc` rounds to 0.
const ERFC_END: f32 = 10.0625;
const ROOT_PI: f32 = 1.772_453_9;
const CENTRE: f32 = 2.5;
/// The minimax polynomial in `a / (a + CENTRE)` for `exp(-a * a) / erfc(a) - ROOT_PI * a`, highest power first.
/// It is a small part of the sum wherever its argument's rounding would matter.
const ERFC: [f32; 11] = [
    0.773_245_7,
    -3.058_711_8,
    4.394_016_7,
    -2.436_537_5,
    0.374_925_94,
    -0.604_322_14,
    0.326_459_38,
    0.743_613_8,
    0.097_642_526,
    -1.610_187_9,
    1.0,
];
/// What `LN_2` lacks.
const LN_2_REST: f32 = -1.904_654_2e-9;
/// Both sides of the quotient are scaled by this power of two, since `ex2` flushes denormals.
const BOOST: f32 = 32.0;

/// Takes 32 instructions, where libdevice takes about 50.
pub fn erfc<'c>(code: &Code<'c>, x: Val<'c>) -> Val<'c> {
    let number = |value: f32| code.constant(Const::float(Type::F32, value.into()));
    let prim = |prim, args: &[Val<'c>]| apply(code, prim, Type::F32, args);
    let (fma, neg) = (|a, b, c| prim(Prim::Fma, &[a, b, c]), |a| prim(Prim::Neg, &[a]));
    let unit = |name, a| code.call(&format!("llvm.nvvm.{name}"), code.ty(Type::F32), &[a]);
    let scaled = |value: f32| number(value * BOOST.exp2());

    let a = prim(Prim::Min, &[prim(Prim::Abs, &[x]), number(ERFC_END)]);
    let q = code.binary(FMul, a, unit("rcp.approx.ftz.f", code.binary(FAdd, a, number(CENTRE))));
    let rest = ERFC[1..].iter().fold(scaled(ERFC[0]), |sum, &next| fma(sum, q, scaled(next)));
    let divisor = fma(a, scaled(ROOT_PI), rest);

    // `-a * a` is `power * ln(2) + lost`, where `power` is rounded so that adding the boost is exact.
    let square = code.binary(FMul, a, a);
    let power = code.binary(FSub, fma(square, number(-LOG2_E), number(BOOST)), number(BOOST));
    let lost = fma(power, number(-LN_2_REST), fma(power, number(-LN_2), neg(square)));
    let lost = code.binary(FAdd, lost, fma(neg(a), a, square));
    let decay = unit("ex2.approx.ftz.f32", code.binary(FAdd, power, number(BOOST)));

    let inverse = unit("rcp.approx.ftz.f", divisor);
    let near = code.binary(FMul, decay, inverse);
    let tail = fma(near, code.binary(FAdd, lost, fma(neg(divisor), inverse, number(1.0))), near);
    code.select(code.fcmp(FloatPredicate::OLT, x, number(0.0)), code.binary(FSub, number(2.0), tail), tail)
}
