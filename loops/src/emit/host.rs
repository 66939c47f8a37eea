//! The expressions that the host can work out.

use kcc_ir::{Expr as Host, HostOp, Op, Prim, Type};

use crate::tree::{Expr, Kind, Var};

/// A plan's expressions share no parts, so they must stay small.
const MAX_SIZE: u32 = 600;

/// Whether the host can work a value out, given the variables in it.
pub fn is_on_host(expr: &Expr) -> bool {
    on_host(expr, &|_| Some(0)).is_some()
}

/// An integer or a truth, extended to 64 bits. `vars` gives the plan's variable for each that the host has.
pub fn on_host(expr: &Expr, vars: &dyn Fn(Var) -> Option<u32>) -> Option<Host> {
    let ty = expr.ty;
    if expr.loads || expr.checks || expr.size > MAX_SIZE || !(ty.is_int() || ty == Type::Bool) {
        return None;
    }
    let args: Vec<Host> = expr.args.iter().map(|arg| on_host(arg, vars)).collect::<Option<_>>()?;
    let wrap = |value: Host| if ty.size() == 8 { value } else { Host::Wrap(ty, Box::new(value)) };
    let arg = |at: usize| args[at].clone();
    Some(match &expr.kind {
        Kind::Const(bits) => Host::Const(ty.extend(*bits)),
        Kind::Slot { index, .. } => wrap(Host::Slot(*index)),
        Kind::Var(var) => Host::Var(vars(*var)?),
        Kind::Sum { factors, constant } => {
            let terms = args.into_iter().zip(factors).map(|(atom, &factor)| atom.op(HostOp::Mul, factor));
            terms.fold(Host::Const(0), |all, term| all.op(HostOp::Add, term)).op(HostOp::Add, *constant)
        }
        Kind::Fits => arg(0).op(HostOp::Lt, arg(1)),
        Kind::Op(Op::Cast) if ty == Type::Bool => arg(0).op(HostOp::Ne, 0),
        Kind::Op(Op::Cast | Op::Bitcast) => wrap(arg(0)),
        Kind::Choose | Kind::Op(Op::Prim(Prim::Select)) => {
            let unless = arg(0).op(HostOp::Xor, 1).op(HostOp::Mul, arg(2));
            arg(0).op(HostOp::Mul, arg(1)).op(HostOp::Add, unless)
        }
        Kind::Op(Op::Prim(Prim::Not)) => wrap(arg(0).op(HostOp::Xor, -1)),
        Kind::Op(Op::Prim(Prim::Neg)) => wrap(Host::Const(0).op(HostOp::Sub, arg(0))),
        Kind::Op(Op::Prim(Prim::Abs)) if ty.is_signed() => {
            wrap(Host::Const(0).op(HostOp::Sub, arg(0)).op(HostOp::Max, arg(0)))
        }
        Kind::Op(Op::Prim(prim)) => {
            use HostOp::{Add, And, Eq, Mul, Ne, Or, Sub, Xor};
            let op = HostOp::from_prim(*prim)?;
            // The host's integers are signed.
            let is_exact =
                expr.args[0].ty != Type::U64 || matches!(op, Add | Sub | Mul | And | Or | Xor | Eq | Ne);
            let value = is_exact.then(|| arg(0).op(op, arg(1)))?;
            if ty == Type::Bool { value } else { wrap(value) }
        }
        _ => return None,
    })
}
