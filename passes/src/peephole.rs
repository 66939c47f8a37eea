//! Rewrites of one pure instruction that look at the instructions behind its operands. None changes a result.

use itertools::Either;
use kcc_ir::{Axis, Builder, Const, Function, Op, Position, Prim, Space, Type, Value, Values};

use crate::flow::operands;
use crate::simplify::Simplify;

pub fn rewrite(pass: &mut Simplify, op: &Op, args: &[Value], ty: Type) -> Option<Value> {
    if let Some(narrow) = in_single_precision(pass, op, args, ty) {
        return Some(narrow);
    }
    let Op::Prim(prim) = *op else { return None };
    let func = &pass.r.b.func;
    if let Some((position, axis)) = whole_grid_position(func, prim, args) {
        return Some(pass.pure(Op::Position(position, axis), &[], ty));
    }
    match (prim, args) {
        (Prim::Rsqrt, &[x]) if ty == Type::F32 && least(func, x, 8) >= Some(f32::MIN_POSITIVE.into()) => {
            Some(pass.pure(Op::Prim(Prim::RsqrtNormal), args, ty))
        }
        // Rounding toward minus infinity makes these right for negative values too.
        (Prim::FloorDiv | Prim::Mod, &[x, divisor]) => {
            let divisor =
                u64::try_from(func.as_int(divisor)?).ok().filter(|divisor| divisor.is_power_of_two())?;
            let (prim, operand) = if prim == Prim::Mod {
                (Prim::And, divisor - 1)
            } else {
                (Prim::Shr, divisor.ilog2().into())
            };
            let operand = pass.r.b.int(ty, operand as i64);
            Some(pass.pure(Op::Prim(prim), &[x, operand], ty))
        }
        (Prim::Add, &[x, last]) if ty.is_int() => {
            let (x, last) = if func.as_const(x).is_some() { (last, x) } else { (x, last) };
            let inner = operands(func, x, Prim::Add)?;
            let (base, sum) = (inner[0], func.as_int(inner[1])? + func.as_int(last)?);
            let sum = pass.r.b.int(ty, sum as i64);
            Some(pass.pure(op.clone(), &[base, sum], ty))
        }
        (Prim::Sub, &[x, amount]) if ty.is_int() => {
            let negated = -func.as_int(amount)?;
            let negated = pass.r.b.int(ty, negated as i64);
            Some(pass.pure(Op::Prim(Prim::Add), &[x, negated], ty))
        }
        _ => None,
    }
}

/// A comparison, or one operation that is then rounded to `f32`, of `f64`s that are `f32`s. Under Numba's rules any
/// literal makes these. Rounding twice is harmless, as an `f64` has over twice the digits.
fn in_single_precision(pass: &mut Simplify, op: &Op, args: &[Value], ty: Type) -> Option<Value> {
    let func = &pass.r.b.func;
    let (op, args) = match op {
        Op::Prim(Prim::Lt | Prim::Le | Prim::Eq | Prim::Ne) => (op, args),
        Op::Cast if ty == Type::F32 => func
            .producer(args[0])
            .filter(|inst| matches!(inst.op, Op::Prim(Prim::Add | Prim::Sub | Prim::Mul | Prim::Div)))
            .map(|inst| (&inst.op, &inst.args[..]))?,
        _ => return None,
    };
    let single = |&value: &Value| match func.as_const(value).map(|constant| constant.as_float()) {
        Some(number) => (f64::from(number as f32) == number).then_some(Either::Left(number)),
        None => {
            let widened = func.producer(value).filter(|inst| inst.op == Op::Cast)?.args[0];
            (func.ty(widened) == Type::F32).then_some(Either::Right(widened))
        }
    };
    let doubles = Some(args).filter(|args| func.ty(args[0]) == Type::F64)?;
    let (op, singles) = (op.clone(), [single(&doubles[0])?, single(&doubles[1])?]);
    let singles =
        singles.map(|each| each.right_or_else(|number| pass.r.b.constant(Const::float(Type::F32, number))));
    Some(pass.pure(op, &singles, ty))
}

/// What a load gives, if it reads a known place in a constant table.
pub fn table_entry(b: &mut Builder, op: &Op, args: &[Value], types: &[Type]) -> Option<Values> {
    let func = &b.func;
    let is_table = matches!(op, Op::Load(_)) && func.ty(args[1]).space() == Some(Space::Constant);
    let mut inst = func.producer(*args.get(1)?).filter(|_| is_table && func.as_int(args[0]) == Some(1))?;
    let mut at = 0i128;
    while let Op::Element { unit, offset } = inst.op {
        for term in inst.args[1..].chunks(2) {
            at = at.checked_add((func.as_int(term[0])? * func.as_int(term[1])?).checked_mul(unit.into())?)?;
        }
        (at, inst) = (at.checked_add(offset.into())?, func.producer(inst.args[0])?);
    }
    let Op::Address(table) = inst.op else { return None };
    let (ty, data) = (types[0], func.allocs[table].data.clone());
    let bytes = data.get(usize::try_from(at).ok()?..)?.get(..types.len() * ty.size() as usize)?;
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let constant = |bits| if ty == Type::Bool { Const::bool(bits != 0) } else { Const { ty, bits } };
    Some(bytes.chunks(ty.size() as usize).map(|bytes| b.constant(constant(bits(bytes)))).collect())
}

/// Recognises `blockIdx * blockDim + threadIdx` and `gridDim * blockDim`.
fn whole_grid_position(func: &Function, prim: Prim, args: &[Value]) -> Option<(Position, Axis)> {
    let position = |value| match func.producer(value)?.op {
        Op::Position(position, axis) => Some((position, axis)),
        _ => None,
    };
    let is_block = |value, axis: Axis| {
        let fixed = func.bounds().block.map(|block| block[axis as usize].into());
        position(value) == Some((Position::BlockDim, axis))
            || (fixed.is_some() && func.as_int(value) == fixed)
    };
    let times_block = |factors: &[Value], wanted| {
        [(factors[0], factors[1]), (factors[1], factors[0])].into_iter().find_map(|(count, size)| {
            position(count)
                .filter(|&(found, axis)| found == wanted && is_block(size, axis))
                .map(|found| found.1)
        })
    };
    match prim {
        Prim::Mul => Some((Position::GlobalSize, times_block(args, Position::GridDim)?)),
        Prim::Add => [(args[0], args[1]), (args[1], args[0])].into_iter().find_map(|(product, thread)| {
            let axis = times_block(operands(func, product, Prim::Mul)?, Position::BlockIdx)?;
            (position(thread)? == (Position::ThreadIdx, axis)).then_some((Position::GlobalId, axis))
        }),
        _ => None,
    }
}

/// A bound, not negative, that a float is at or above unless it is NaN.
fn least(func: &Function, value: Value, depth: u32) -> Option<f64> {
    if let Some(constant) = func.as_const(value) {
        return Some(constant.as_float()).filter(|&number| number >= 0.0);
    }
    let inst = func.producer(value)?;
    let below = |at: usize| least(func, inst.args[at], depth.checked_sub(1)?);
    match inst.op {
        Op::Prim(Prim::Mul) if inst.args[0] == inst.args[1] => Some(0.0),
        Op::Prim(Prim::Abs | Prim::Sqrt | Prim::Exp) => Some(0.0),
        Op::Prim(Prim::Add) => Some(below(0)?.max(below(1)?)),
        Op::Prim(Prim::Fma) if inst.args[0] == inst.args[1] => below(2),
        Op::Prim(Prim::Max | Prim::FMax) if func.as_const(inst.args[1]).is_some() => below(1),
        _ => None,
    }
}
