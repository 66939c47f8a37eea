//! Lets loads go ahead of the `f64` maths functions before them. Those have branches, which `ptxas` moves no load
//! across, so each would add a wait for memory.
//!
//! Preserves: the order of effects. Only pure instructions move, and only later in their own region.

use kcc_ir::{
    Effect, Function, FunctionKind, Inst, InstData, LaunchBounds, Lowering, Op, Region, Type, Value,
};
use rustc_hash::FxHashSet;

use crate::flow;

/// These have 128 registers each.
const RESIDENT_THREADS: u32 = 512;

/// How many loads may pass one function, since each holds a register meanwhile.
const MOST_LOADS: usize = 8;

pub fn run(func: &mut Function) {
    let inner = func.walk(func.body).flat_map(|inst| func[inst].regions.iter().copied());
    for region in inner.chain([func.body]).collect::<Vec<Region>>() {
        if let Some(order) = reordered(func, &func[region].insts) {
            func.regions[region].insts = order;
            make_room(func);
        }
    }
}

/// Steps between barriers wait on each other, so they gain little from more resident threads, for the sake of
/// which `ptxas` would spill the loaded values.
fn make_room(func: &mut Function) {
    let steps = |inst: &InstData| flow::is_loop(&inst.op) && flow::synchronises(func, inst.regions[0]);
    if flow::contains(func, func.body, steps)
        && let FunctionKind::Kernel(bounds @ LaunchBounds { min_blocks: None, .. }) = &mut func.kind
        && let Some(block) = bounds.block
    {
        bounds.min_blocks = Some((RESIDENT_THREADS / block.iter().product::<u32>()).clamp(1, 16));
    }
}

fn has_branches(func: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Prim(prim) if prim.info().lowering == Lowering::Library)
        && func.ty(inst.args[0]) == Type::F64
}

/// `None` if no load would move.
fn reordered(func: &Function, insts: &[Inst]) -> Option<Vec<Inst>> {
    let (mut order, mut held, mut held_values) = (Vec::new(), Vec::new(), FxHashSet::<Value>::default());
    let (mut passed, mut any_passed) = (0, false);
    for &inst in insts {
        let data = &func[inst];
        let needs_held = data.args.iter().any(|arg| held_values.contains(arg));
        if data.regions.is_empty()
            && data.op.effect() == Effect::Pure
            && (needs_held || has_branches(func, data))
        {
            held.push(inst);
            held_values.extend(&data.results);
            continue;
        }
        let is_load = matches!(data.op, Op::Load(_));
        if needs_held || !data.regions.is_empty() || (is_load && passed == MOST_LOADS) {
            order.append(&mut held);
            held_values.clear();
            passed = 0;
        } else if is_load && !held.is_empty() {
            (passed, any_passed) = (passed + 1, true);
        }
        order.push(inst);
    }
    order.append(&mut held);
    any_passed.then_some(order)
}
