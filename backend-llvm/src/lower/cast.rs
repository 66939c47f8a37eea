//! Conversions between scalar types, each of which rounds once.

use inkwell::values::InstructionOpcode as Opcode;
use inkwell::{FloatPredicate, IntPredicate};
use kcc_ir::{Const, Type};

use crate::{Code, Val};

/// `Op::Cast`.
pub fn convert<'c>(code: &Code<'c>, value: Val<'c>, from: Type, to: Type) -> Val<'c> {
    let plain = |opcode| code.convert(opcode, value, code.ty(to));
    match (from, to) {
        _ if from == to => value,
        (Type::Ptr(_), _) => plain(Opcode::AddrSpaceCast),
        (Type::F16 | Type::Bf16, Type::F32) | (Type::F32, Type::F64) => plain(Opcode::FPExt),
        (Type::F16 | Type::Bf16, _) => through(code, value, [from, Type::F32, to]),
        (Type::F32 | Type::F64, Type::Bool) => {
            code.fcmp(FloatPredicate::UNE, value, code.ty(from).const_zero())
        }
        (Type::F32 | Type::F64, _) if to.is_float() => plain(Opcode::FPTrunc),
        (Type::F32 | Type::F64, _) => float_to_int(code, value, from, to),
        (_, Type::Bool) => code.icmp_with(IntPredicate::NE, value, 0),
        (_, Type::F32 | Type::F64) => plain(if from.is_signed() { Opcode::SIToFP } else { Opcode::UIToFP }),
        // An integer that `f32` cannot hold is infinite in `f16` either way.
        (_, Type::F16) => through(code, value, [from, Type::F32, to]),
        (_, Type::Bf16) if from.bits() < 32 => through(code, value, [from, Type::F32, to]),
        (_, Type::Bf16) => through(code, exact_in_f64(code, value, from), [from, Type::F64, to]),
        _ => code.resize(value, to.bits(), from.is_signed()),
    }
}

fn through<'c>(code: &Code<'c>, value: Val<'c>, [from, middle, to]: [Type; 3]) -> Val<'c> {
    convert(code, convert(code, value, from, middle), middle, to)
}

fn float_to_int<'c>(code: &Code<'c>, value: Val<'c>, from: Type, to: Type) -> Val<'c> {
    if to.bits() >= 32 {
        return code.target.float_to_int(code, value, from, to);
    }
    let (least, greatest) = to.range();
    let wide = code.target.float_to_int(code, value, from, Type::I32);
    let raised = code.intrinsic("llvm.smax", &[wide, code.i32(least as i64)]);
    code.resize(code.intrinsic("llvm.smin", &[raised, code.i32(greatest as i64)]), to.bits(), true)
}

/// Rounds an integer that `f64` cannot hold to an odd multiple of 2048, so that only a later rounding counts.
fn exact_in_f64<'c>(code: &Code<'c>, value: Val<'c>, ty: Type) -> Val<'c> {
    if ty.bits() < 64 {
        return value;
    }
    let low = code.int(ty, 0x7ff);
    let odd = code.and(code.or(value, code.add(code.and(value, low), low)), code.not(low));
    let size = code.intrinsic("llvm.fabs", &[convert(code, value, ty, Type::F64)]);
    let limit = code.constant(Const::float(Type::F64, (1u64 << 53) as f64));
    code.select(code.fcmp(FloatPredicate::OLT, size, limit), value, odd)
}
