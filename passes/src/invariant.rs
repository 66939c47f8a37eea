//! Marks the loads that no write can reach, so that they may be issued ahead of earlier stores.
//!
//! That needs arguments that do not overlap, so it is done only where some load does follow a store.
//! Ensures: the contract keeps each marked load's array apart from those that are written.

use cranelift_entity::EntitySet;
use itertools::{Itertools, iproduct};
use kcc_ir::{Expr, Function, HostOp, Inst, InstData, Op, Space};

use crate::contract::Contract;
use crate::dense::{Array, arrays};
use crate::flow::{self, Root};

/// Each launch tests this many pairs of arrays at most.
const MOST_PAIRS: usize = 24;

pub fn run(func: &mut Function, contract: &mut Contract) {
    if flow::contains(func, func.body, |inst| inst.op.is_foreign()) {
        return;
    }
    let slots = flow::written_slots(func);
    let (written, read): (Vec<Array>, Vec<Array>) =
        arrays(func).partition(|array| slots.contains(&array.data));
    let source =
        |inst: &InstData| match (&inst.op, inst.args.get(1).and_then(|&pointer| flow::root(func, pointer))) {
            (Op::Load(_), Some(Root::Slot(slot))) => read.iter().position(|array| array.data == slot),
            _ => None,
        };
    let late = after_a_write(func);
    let loads = func.walk(func.body).filter_map(|inst| Some((inst, source(&func[inst])?))).collect_vec();
    let wanted = loads.iter().filter(|load| late.contains(load.0)).map(|load| load.1).unique().collect_vec();
    // A raw pointer has no known end.
    if written.len() < slots.len() || wanted.len() * written.len() > MOST_PAIRS {
        return;
    }
    for (&at, other) in iproduct!(&wanted, &written) {
        let before = |a: &Array, b: &Array| a.end().op(HostOp::Le, Expr::Slot(b.data as u32));
        contract.require(before(&read[at], other).op(HostOp::Or, before(other, &read[at])));
    }
    for (inst, _) in loads.into_iter().filter(|load| wanted.contains(&load.1)) {
        if let Op::Load(access) = &mut func.insts[inst].op {
            access.invariant = true;
        }
    }
}

/// The instructions that may run after the thread has written global memory.
fn after_a_write(func: &Function) -> EntitySet<Inst> {
    fn visit(func: &Function, region: kcc_ir::Region, mut written: bool, late: &mut EntitySet<Inst>) -> bool {
        let writes = |inst: &InstData| {
            let space = flow::written_pointer(inst).and_then(|pointer| func.ty(pointer).space());
            matches!(space, Some(Space::Global | Space::Generic))
        };
        for &inst in &func[region].insts {
            let data = &func[inst];
            if written {
                late.insert(inst);
            }
            let before =
                written || (flow::is_loop(&data.op) && flow::contains(func, data.regions[0], writes));
            written |= writes(data);
            data.regions.iter().for_each(|&inner| written |= visit(func, inner, before, late));
        }
        written
    }
    let mut late = EntitySet::new();
    visit(func, func.body, false, &mut late);
    late
}
