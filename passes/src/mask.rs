//! Runs code under a mask in place of a branch: every thread does the arithmetic, and guards switch off the rest.

use kcc_ir::{Builder, Effect, Function, InstData, Op, Prim, Region, Rewriter, Value, Values};

use crate::flow;

/// Whether a mask can keep an instruction from being seen.
pub fn covers(inst: &InstData) -> bool {
    match inst.op.effect() {
        Effect::Pure | Effect::Check => true,
        Effect::Read | Effect::Write => inst.op.is_guarded(),
        Effect::Control | Effect::Sync => false,
    }
}

/// Whether [`emit`] can take a region.
pub fn covers_all(func: &Function, region: Region) -> bool {
    flow::falls_through(func, region) && func[region].insts.iter().all(|&inst| covers(&func[inst]))
}

/// Changes an operation's operands, so that it does nothing where the mask is false.
pub fn apply(b: &mut Builder, op: &Op, mask: Value, args: &mut [Value]) {
    if op.is_guarded() {
        args[0] = b.binary(Prim::And, mask, args[0]);
    } else if let Op::Assert(_) = op {
        let idle = b.not(mask);
        args[0] = b.binary(Prim::Or, idle, args[0]);
    }
}

/// Emits a region for the threads in which `mask` holds; returns what it yields in those.
pub fn emit(r: &mut Rewriter, region: Region, mask: Value) -> Values {
    let (old, span) = (r.old, r.b.span);
    for data in old[region].insts.iter().map(|&inst| &old[inst]) {
        let (mut args, types) = (r.get_all(&data.args), r.types(&data.results));
        r.b.span = data.span;
        apply(&mut r.b, &data.op, mask, &mut args);
        let results = r.b.emit(data.op.clone(), &args, &types);
        r.bind_all(&data.results, &results);
    }
    r.b.span = span;
    r.get_all(old[region].terminator.args())
}
