//! The op table's rows. LLVM leaves undefined much that they define, so those cases are steered round.

use inkwell::llvm_sys::{self, core};
use inkwell::values::{AsValueRef, BasicValue, InstructionOpcode as Opcode};
use inkwell::{FloatPredicate as Float, IntPredicate as Int};
use kcc_ir::{Lowering, Prim, Type, Value};

use super::Lower;
use crate::code::built;
use crate::{Code, Val};

/// How far back to look for the other half of a `divmod`.
const RECENT_DIVISIONS: usize = 16;

impl<'c> Lower<'_, '_, 'c> {
    pub(super) fn prim(&mut self, prim: Prim, args: &[Value]) -> Val<'c> {
        let ty = self.func.ty(args[prim.typed_operand()]);
        match prim {
            Prim::FloorDiv => self.div_mod([args[0], args[1]], ty)[0],
            Prim::Mod => self.div_mod([args[0], args[1]], ty)[1],
            _ => apply(self.code, prim, ty, &self.get_all(args)),
        }
    }

    fn div_mod(&mut self, operands: [Value; 2], ty: Type) -> [Val<'c>; 2] {
        let mut recent = self.divisions.iter().rev().take(RECENT_DIVISIONS);
        if let Some(&(_, results)) = recent.find(|&&(earlier, _)| earlier == operands) {
            return results;
        }
        let (code, [a, b]) = (self.code, operands.map(|value| self.get(value)));
        let results = match self.func.as_int(operands[1]) {
            Some(divisor @ 1..) => divide_by_constant(code, ty, a, divisor as u64),
            None if ty.bits() == 64 => divide_wide(code, ty, a, b),
            _ => divide(code, ty, a, b),
        };
        self.divisions.push((operands, results));
        results
    }
}

/// Any row but `FloorDiv` and `Mod`.
pub fn apply<'c>(code: &Code<'c>, prim: Prim, ty: Type, args: &[Val<'c>]) -> Val<'c> {
    if let Some(better) = code.target.prim(code, prim, ty, args) {
        return better;
    }
    match (prim, prim.info().lowering) {
        (Prim::Select, _) => code.select(args[0], args[1], args[2]),
        (Prim::RsqrtNormal, _) => apply(code, Prim::Rsqrt, ty, args),
        (Prim::Sqrt, Lowering::Intrinsic(name)) => approximate(code, code.intrinsic(name, args)),
        (_, Lowering::Intrinsic(name)) => code.intrinsic(name, args),
        (_, Lowering::Library) => code.call(&code.target.maths_function(code, prim, ty), code.ty(ty), args),
        (_, Lowering::Native) if ty.is_float() => float(code, prim, args),
        (_, Lowering::Native) => int(code, prim, ty, args),
    }
}

fn with_flags(value: Val<'_>, flags: u32, allowed: bool) -> Val<'_> {
    if allowed && value.as_instruction_value().is_some() {
        // SAFETY: the value is a floating-point instruction.
        unsafe { core::LLVMSetFastMathFlags(value.as_value_ref(), flags) };
    }
    value
}

fn approximate<'c>(code: &Code<'c>, value: Val<'c>) -> Val<'c> {
    let flags = llvm_sys::LLVMFastMathApproxFunc | llvm_sys::LLVMFastMathAllowReciprocal;
    with_flags(value, flags, code.is_fast() && value.get_type() == code.ty(Type::F32))
}

fn float<'c>(code: &Code<'c>, prim: Prim, args: &[Val<'c>]) -> Val<'c> {
    let (a, b) = (args[0], args[args.len() - 1]);
    let fusable =
        |opcode| with_flags(code.binary(opcode, a, b), llvm_sys::LLVMFastMathAllowContract, code.fuses());
    match prim {
        Prim::Add => fusable(Opcode::FAdd),
        Prim::Sub => fusable(Opcode::FSub),
        Prim::Mul => fusable(Opcode::FMul),
        Prim::Div => approximate(code, code.binary(Opcode::FDiv, a, b)),
        Prim::Neg => built(code.builder.build_float_neg(a.into_float_value(), "")).into(),
        Prim::Abs => code.intrinsic("llvm.fabs", args),
        Prim::Min => code.intrinsic("llvm.minimum", args),
        Prim::Max => code.intrinsic("llvm.maximum", args),
        Prim::Eq => code.fcmp(Float::OEQ, a, b),
        Prim::Ne => code.fcmp(Float::UNE, a, b),
        Prim::Lt => code.fcmp(Float::OLT, a, b),
        Prim::Le => code.fcmp(Float::OLE, a, b),
        _ => unreachable!("{prim:?} takes no floats"),
    }
}

fn int<'c>(code: &Code<'c>, prim: Prim, ty: Type, args: &[Val<'c>]) -> Val<'c> {
    let (a, b, signed, bits) = (args[0], args[args.len() - 1], ty.is_signed(), ty.bits());
    let total = |name| code.intrinsic(name, &[a, code.bool(false)]);
    let shifted = |opcode| {
        // Without the mask, LLVM 22 leaves the test to PTX's shift, which sees only 32 bits of the count.
        let count = if bits == 64 { code.and(b, code.int(ty, 63)) } else { b };
        code.select(code.icmp_with(Int::ULT, b, bits.into()), code.binary(opcode, a, count), code.int(ty, 0))
    };
    match prim {
        Prim::Add => code.add(a, b),
        Prim::Sub => code.sub(a, b),
        Prim::Mul => code.mul(a, b),
        Prim::Neg => code.neg(a),
        Prim::Abs if signed => total("llvm.abs"),
        Prim::Abs => a,
        Prim::Min => code.intrinsic(if signed { "llvm.smin" } else { "llvm.umin" }, args),
        Prim::Max => code.intrinsic(if signed { "llvm.smax" } else { "llvm.umax" }, args),
        Prim::MulHi => {
            let product = code.mul(code.resize(a, 2 * bits, signed), code.resize(b, 2 * bits, signed));
            code.resize(code.lshr(product, code.int_like(product, bits.into())), bits, false)
        }
        Prim::And => code.and(a, b),
        Prim::Or => code.or(a, b),
        Prim::Xor => code.xor(a, b),
        Prim::Not => code.not(a),
        Prim::Shl => shifted(Opcode::Shl),
        Prim::Shr if signed => {
            let most = i64::from(bits - 1);
            code.ashr(a, code.select(code.icmp_with(Int::ULT, b, most), b, code.int(ty, most)))
        }
        Prim::Shr => shifted(Opcode::LShr),
        Prim::Clz => total("llvm.ctlz"),
        Prim::Ctz => total("llvm.cttz"),
        Prim::Eq => code.icmp(Int::EQ, a, b),
        Prim::Ne => code.icmp(Int::NE, a, b),
        Prim::Lt => code.icmp(if signed { Int::SLT } else { Int::ULT }, a, b),
        Prim::Le => code.icmp(if signed { Int::SLE } else { Int::ULE }, a, b),
        _ => unreachable!("{prim:?} takes no integers"),
    }
}

fn with_remainder<'c>(code: &Code<'c>, a: Val<'c>, b: Val<'c>, quotient: Val<'c>) -> [Val<'c>; 2] {
    [quotient, code.sub(a, code.mul(quotient, b))]
}

fn divide_by_constant<'c>(code: &Code<'c>, ty: Type, a: Val<'c>, divisor: u64) -> [Val<'c>; 2] {
    let b = code.int(ty, divisor as i64);
    if divisor.is_power_of_two() {
        let shift = if ty.is_signed() { Opcode::AShr } else { Opcode::LShr };
        let (count, low_bits) = (code.int(ty, divisor.ilog2().into()), code.int(ty, (divisor - 1) as i64));
        return [code.binary(shift, a, count), code.and(a, low_bits)];
    }
    if !ty.is_signed() {
        return with_remainder(code, a, b, code.binary(Opcode::UDiv, a, b));
    }
    // For a negative `a`, the floor of `a / b` is `!(!a / b)`.
    let sign = code.ashr(a, code.int(ty, (ty.bits() - 1).into()));
    with_remainder(code, a, b, code.xor(code.binary(Opcode::UDiv, code.xor(a, sign), b), sign))
}

fn divide<'c>(code: &Code<'c>, ty: Type, a: Val<'c>, b: Val<'c>) -> [Val<'c>; 2] {
    let (zero, one) = (code.int(ty, 0), code.int(ty, 1));
    // The divisors that LLVM leaves undefined are 0 and a signed -1, and for both the quotient is `a * b`.
    let awkward =
        if ty.is_signed() { code.icmp(Int::ULE, code.add(b, one), one) } else { code.icmp(Int::EQ, b, zero) };
    let divisor = code.select(awkward, one, b);
    let opcode = if ty.is_signed() { Opcode::SDiv } else { Opcode::UDiv };
    let [quotient, rest] = with_remainder(code, a, divisor, code.binary(opcode, a, divisor));
    let quotient = code.select(awkward, code.and(code.neg(a), b), quotient);
    if !ty.is_signed() {
        return [quotient, rest];
    }
    let rounded_up = code.and(code.icmp(Int::NE, rest, zero), code.icmp(Int::SLT, code.xor(rest, b), zero));
    [
        code.select(rounded_up, code.sub(quotient, one), quotient),
        code.select(rounded_up, code.add(rest, b), rest),
    ]
}

/// A 64-bit division takes over a hundred instructions, and its operands nearly always fit in 32 bits.
fn divide_wide<'c>(code: &Code<'c>, ty: Type, a: Val<'c>, b: Val<'c>) -> [Val<'c>; 2] {
    let (mut join, wide) = (code.new_join(), code.new_block());
    code.continue_if(code.icmp_with(Int::ULE, code.or(a, b), u32::MAX.into()), wide);
    let narrow = divide(code, Type::U32, code.resize(a, 32, false), code.resize(b, 32, false));
    code.jump(join.edge(code, narrow.map(|half| code.resize(half, 64, false)).into()));
    code.enter(wide);
    code.jump(join.edge(code, divide(code, ty, a, b).into()));
    let results = code.arrive(join).expect("both arms reach the join");
    [results[0], results[1]]
}
