//! Barriers and operations across lanes.
//!
//! A wave's lanes run in lock step, so a mask only filters results: no lane is waited for.

use kcc_backend_llvm::inkwell::IntPredicate as Int;
use kcc_backend_llvm::inkwell::llvm_sys::LLVMAtomicOrdering::*;
use kcc_backend_llvm::inkwell::llvm_sys::LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd;
use kcc_backend_llvm::{Code, Target, Val};
use kcc_ir::{Barrier, Shuffle, Space};

use crate::Gfx;

/// A barrier instruction does not wait for memory, so it stands between two fences.
pub fn fenced(code: &Code, barrier: &str, scope: &str) {
    code.fence(LLVMAtomicOrderingRelease, scope);
    code.call_void(barrier, &[]);
    code.fence(LLVMAtomicOrderingAcquire, scope);
}

/// Counts in a word of shared memory.
pub fn barrier_vote<'c>(code: &Code<'c>, gfx: Gfx, kind: Barrier, vote: Val<'c>) -> Val<'c> {
    let name = format!("{}$votes", code.function().get_name().to_string_lossy());
    let word = code.module.get_global(&name).unwrap_or_else(|| code.global(&name, Space::Shared, 4, None));
    word.set_alignment(4);
    let word = word.as_pointer_value().into();
    // Every thread clears it, since any of them may have returned.
    code.store(word, code.i32(0), 4);
    gfx.barrier(code);
    let counted = code.resize(if kind == Barrier::And { code.not(vote) } else { vote }, 32, false);
    code.atomic_update(LLVMAtomicRMWBinOpAdd, [word, counted], LLVMAtomicOrderingMonotonic, "workgroup");
    gfx.barrier(code);
    let count = code.load(code.int_type(32), word, 4);
    gfx.barrier(code);
    match kind {
        Barrier::And => code.icmp_with(Int::EQ, count, 0),
        Barrier::Or => code.icmp_with(Int::NE, count, 0),
        _ => count,
    }
}

pub fn shuffle<'c>(code: &Code<'c>, gfx: Gfx, kind: Shuffle, [word, lane, width]: [Val<'c>; 3]) -> Val<'c> {
    let (own, lane) = (gfx.lane_id(code), code.and(lane, code.i32((gfx.warp_size() - 1).into())));
    let first = code.and(own, code.neg(width));
    let unless_past = |source| code.select(code.icmp(Int::SLT, source, code.add(first, width)), source, own);
    let source = match kind {
        Shuffle::Index => code.or(first, code.and(lane, code.sub(width, code.i32(1)))),
        Shuffle::Up => {
            let source = code.sub(own, lane);
            code.select(code.icmp(Int::SLT, source, first), own, source)
        }
        Shuffle::Down => unless_past(code.add(own, lane)),
        Shuffle::Xor => unless_past(code.xor(own, lane)),
    };
    code.call("llvm.amdgcn.ds.bpermute", code.int_type(32), &[code.shl(source, code.i32(2)), word])
}

pub fn ballot<'c>(code: &Code<'c>, gfx: Gfx, vote: Val<'c>) -> Val<'c> {
    let lanes = gfx.warp_size();
    code.resize(code.call(&format!("llvm.amdgcn.ballot.i{lanes}"), code.int_type(lanes), &[vote]), 64, false)
}

/// Takes one distinct value at a time. Every lane stays to the end, so each vote sees them all.
pub fn match_any<'c>(code: &Code<'c>, gfx: Gfx, value: Val<'c>) -> Val<'c> {
    let active = gfx.active_mask(code);
    code.repeat(&[active, active], |carried| {
        let (unmatched, peers) = (carried[0], carried[1]);
        let leader = code.resize(code.intrinsic("llvm.cttz", &[unmatched, code.bool(true)]), 32, false);
        let matches = code.icmp(Int::EQ, value, code.intrinsic("llvm.amdgcn.readlane", &[value, leader]));
        let group = ballot(code, gfx, matches);
        let unmatched = code.and(unmatched, code.not(group));
        (code.icmp_with(Int::NE, unmatched, 0), vec![unmatched, code.select(matches, group, peers)])
    })[1]
}
