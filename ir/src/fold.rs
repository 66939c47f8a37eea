//! Constant folding and local identities. None changes a result: the only float identities are exact ones.

use smallvec::smallvec;

use crate::{Builder, Const, Lowering, Op, Prim, Type, Value, Values, cast};

/// What an instruction is worth without being added, if that is known.
pub(crate) fn simplify(b: &mut Builder, op: &Op, args: &[Value], types: &[Type]) -> Option<Values> {
    if op.is_guarded() && b.func.as_int(args[0]) == Some(0) {
        return Some(types.iter().map(|&ty| b.zero(ty)).collect());
    }
    let value = match *op {
        Op::Prim(prim) => constant(b, prim, args, types[0]).or_else(|| identity(b, prim, args))?,
        Op::Cast => convert(b, args[0], types[0])?,
        Op::Bitcast if b.ty(args[0]) == types[0] => args[0],
        Op::Bitcast => {
            let bits = b.func.as_const(args[0])?.bits;
            b.constant(Const { ty: types[0], bits })
        }
        Op::Element { offset: 0, .. } if args.len() == 1 => args[0],
        Op::Bounds(_) if (0..b.func.as_int(args[2])?).contains(&b.func.as_int(args[1])?) => args[0],
        Op::Assert(_) if b.func.as_int(args[0]) == Some(1) => return Some(Values::new()),
        _ => return None,
    };
    Some(smallvec![value])
}

fn constant(b: &mut Builder, prim: Prim, args: &[Value], ty: Type) -> Option<Value> {
    if prim.info().lowering == Lowering::Library {
        return None;
    }
    let mut bits = [0; 3];
    for (slot, &arg) in bits.iter_mut().zip(args) {
        *slot = b.func.as_const(arg)?.bits;
    }
    let bits = prim.eval(b.ty(args[prim.typed_operand()]), bits);
    Some(b.constant(Const { ty, bits }))
}

fn convert(b: &mut Builder, value: Value, to: Type) -> Option<Value> {
    let from = b.ty(value);
    if from == to {
        return Some(value);
    }
    if let Some(constant) = b.func.as_const(value) {
        return Some(b.constant(Const { ty: to, bits: cast(from, to, constant.bits) }));
    }
    let origin = b.func.producer(value).filter(|inst| inst.op == Op::Cast)?.args[0];
    let first = b.ty(origin);
    let lossless = if first.is_float() {
        from.is_float() && from.size() > first.size()
    } else {
        from.is_int() && from.range().0 <= first.range().0 && first.range().1 <= from.range().1
    };
    let low_bits_only = first.is_int() && from.is_int() && to.is_int() && to.size() <= from.size();
    (lossless || low_bits_only).then(|| b.cast(origin, to))
}

fn identity(b: &mut Builder, prim: Prim, args: &[Value]) -> Option<Value> {
    match (prim, args) {
        (Prim::Select, &[condition, yes, no]) => select(b, condition, yes, no),
        (Prim::Not, &[x]) => {
            b.func.producer(x).filter(|inst| inst.op == Op::Prim(prim)).map(|inst| inst.args[0])
        }
        (_, &[x, y]) if b.ty(x).is_float() => float_identity(b, prim, x, y),
        (_, &[x, y]) if x == y => same_operands(b, prim, x),
        (_, &[x, y]) if prim.is_commutative() && b.func.as_const(x).is_some() => with_constant(b, prim, y, x),
        (_, &[x, y]) => with_constant(b, prim, x, y),
        _ => None,
    }
}

fn select(b: &mut Builder, condition: Value, yes: Value, no: Value) -> Option<Value> {
    if let Some(taken) = b.func.as_int(condition) {
        return Some(if taken == 1 { yes } else { no });
    }
    if yes == no {
        return Some(yes);
    }
    if b.ty(yes) != Type::Bool {
        return None;
    }
    match (b.func.as_int(yes), b.func.as_int(no)) {
        (_, Some(0)) => Some(b.binary(Prim::And, condition, yes)),
        (Some(1), _) => Some(b.binary(Prim::Or, condition, no)),
        _ if no == condition => Some(b.binary(Prim::And, condition, yes)),
        _ if yes == condition => Some(b.binary(Prim::Or, condition, no)),
        _ => None,
    }
}

fn float_identity(b: &mut Builder, prim: Prim, x: Value, y: Value) -> Option<Value> {
    let divisor = b.func.as_const(y).filter(|_| prim == Prim::Div)?;
    // A power of two has an exact reciprocal, as long as that is in range.
    let reciprocal = Const::float(divisor.ty, divisor.as_float().recip());
    let power_of_two = divisor.as_float().is_normal() && divisor.as_float().to_bits() << 12 == 0;
    (power_of_two && reciprocal.as_float() * divisor.as_float() == 1.0).then(|| {
        let factor = b.constant(reciprocal);
        b.binary(Prim::Mul, x, factor)
    })
}

fn same_operands(b: &mut Builder, prim: Prim, x: Value) -> Option<Value> {
    match prim {
        Prim::And | Prim::Or | Prim::Min | Prim::Max => Some(x),
        Prim::Sub | Prim::Xor => Some(b.zero(b.ty(x))),
        Prim::Eq | Prim::Le => Some(b.bool(true)),
        Prim::Ne | Prim::Lt => Some(b.bool(false)),
        _ => None,
    }
}

fn with_constant(b: &mut Builder, prim: Prim, x: Value, y: Value) -> Option<Value> {
    use Prim::*;
    let Const { ty, bits } = b.func.as_const(y)?;
    let all_ones = bits == ty.wrap(u64::MAX);
    match (prim, bits) {
        (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | FloorDiv, 1) => Some(x),
        (Mul | And, 0) | (Mod, 1) => Some(b.zero(ty)),
        (And, _) if all_ones => Some(x),
        (Or, _) if all_ones => Some(y),
        (Ne, 0) | (Eq, 1) if ty == Type::Bool => Some(x),
        _ => None,
    }
}
