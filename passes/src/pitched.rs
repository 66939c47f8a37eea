//! Assumes that every row of an array starts a multiple of 16 bytes after the first, so that accesses within a
//! row can be widened.
//! Ensures: the contract requires it, and each row's stride is masked, which shows `vectorise` that it is so.

use kcc_ir::{Expr, Function, HostOp, Layout, ParamKind, Prim, Rewrite, Rewriter};

use crate::contract::Contract;
use crate::flow;

pub fn run(func: &Function, contract: &mut Contract) -> Function {
    let (mut r, accessed) = (Rewriter::new(func), flow::accessed_slots(func));
    for (param, slots) in func.signature.params.iter().zip(func.signature.slot_ranges()) {
        let ParamKind::Array(array) = &param.kind else { continue };
        let (size, rank) = (array.element.size(), array.rank as usize);
        let pitches = match array.layout {
            _ if !accessed.contains(&slots.start) => continue,
            _ if rank < 2 || size >= 16 || !size.is_power_of_two() => continue,
            Layout::Strided => slots.start + 1 + rank..slots.end - 1,
            Layout::C => slots.end - 1..slots.end,
            Layout::F => slots.start + 1..slots.start + 2,
        };
        let elements = i64::from(16 / size);
        for slot in pitches {
            contract.require(Expr::Slot(slot as u32).op(HostOp::And, elements - 1).op(HostOp::Eq, 0));
            let (given, mask) = (r.b.func.params()[slot], r.b.i64(-elements));
            let rounded = r.b.binary(Prim::And, given, mask);
            r.bind(func.params()[slot], rounded);
        }
    }
    r.body();
    r.b.func
}
