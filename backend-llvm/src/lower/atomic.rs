//! Atomic operations. What the hardware lacks is a loop round a compare-and-swap.

use inkwell::IntPredicate as Int;
use inkwell::llvm_sys::LLVMAtomicOrdering::{self, *};
use kcc_ir::{AtomicOp, InstData, Order, Prim, Scope, Space, Type};

use super::memory::{of_memory, to_memory};
use super::{Lower, cast, prim};
use crate::{Atomic, Code, Error, Result, Val};

impl Atomic<'_> {
    pub fn acquires(&self) -> bool {
        matches!(self.order, Order::Acquire | Order::AcqRel)
    }

    pub fn releases(&self) -> bool {
        matches!(self.order, Order::Release | Order::AcqRel)
    }

    /// LLVM's name for the order of an operation that reads and writes.
    pub fn ordering(&self) -> LLVMAtomicOrdering {
        match self.order {
            Order::Relaxed => LLVMAtomicOrderingMonotonic,
            Order::Acquire => LLVMAtomicOrderingAcquire,
            Order::Release => LLVMAtomicOrderingRelease,
            Order::AcqRel => LLVMAtomicOrderingAcquireRelease,
        }
    }

    fn read_ordering(&self) -> LLVMAtomicOrdering {
        if self.acquires() { LLVMAtomicOrderingAcquire } else { LLVMAtomicOrderingMonotonic }
    }
}

impl<'c> Lower<'_, '_, 'c> {
    pub(super) fn atomic(
        &self,
        inst: &InstData,
        op: AtomicOp,
        order: Order,
        scope: Scope,
    ) -> Result<Vec<Val<'c>>> {
        let (guard, address, values) = (self.get(inst.args[0]), self.address(inst.args[1]), &inst.args[2..]);
        if matches!(address.space, Space::Local | Space::Constant) {
            return Err(Error::at(inst.span, "atomic operations need a global or shared array"));
        }
        let ty = self.func.ty(*values.first().unwrap_or_else(|| &inst.results[0]));
        let used = inst.results.iter().any(|&old| self.used.contains(old));
        // No thread outside the block can see shared memory, but an order also covers other memory.
        let scope =
            if address.space == Space::Shared && order == Order::Relaxed { Scope::Block } else { scope };
        let atomic = Atomic { op, order, scope, ty, guard, address, used };
        Ok(perform(self.code, &atomic, &self.get_all(values)).into_iter().collect())
    }
}

/// Gives the old value, except of a store.
pub fn perform<'c>(code: &Code<'c>, atomic: &Atomic<'c>, values: &[Val<'c>]) -> Option<Val<'c>> {
    let ty = atomic.ty;
    let bits = |at: usize| to_memory(code, values[at], ty);
    let guarded = |old: &dyn Fn() -> Val<'c>| {
        of_memory(code, code.guarded(atomic.guard, code.int_type(8 * ty.size()), old), ty)
    };
    Some(match atomic.op {
        AtomicOp::Store => {
            code.only_if(atomic.guard, || store(code, atomic, bits(0)));
            return None;
        }
        AtomicOp::Load => guarded(&|| load(code, atomic)),
        AtomicOp::Cas => guarded(&|| swap(code, atomic, bits(0), bits(1))),
        AtomicOp::Sub => {
            let negated = in_arithmetic_type(code, ty, Prim::Neg, values);
            return perform(code, &Atomic { op: AtomicOp::Add, ..*atomic }, &[negated]);
        }
        _ => code
            .target
            .atomic(code, atomic, values[0])
            .unwrap_or_else(|| guarded(&|| update(code, atomic, values[0]))),
    })
}

fn load<'c>(code: &Code<'c>, atomic: &Atomic<'c>) -> Val<'c> {
    let size = atomic.ty.size();
    let value = code.load(code.int_type(8 * size), code.pointer(atomic.address), size);
    code.make_atomic(value, atomic.read_ordering(), code.target.scope_name(atomic.scope));
    value
}

fn store<'c>(code: &Code<'c>, atomic: &Atomic<'c>, bits: Val<'c>) {
    let ordering = if atomic.releases() { LLVMAtomicOrderingRelease } else { LLVMAtomicOrderingMonotonic };
    let store = code.store(code.pointer(atomic.address), bits, atomic.ty.size());
    code.make_atomic(store, ordering, code.target.scope_name(atomic.scope));
}

fn swap<'c>(code: &Code<'c>, atomic: &Atomic<'c>, expected: Val<'c>, new: Val<'c>) -> Val<'c> {
    let (operands, orders) =
        ([code.pointer(atomic.address), expected, new], [atomic.ordering(), atomic.read_ordering()]);
    code.compare_exchange(operands, orders, code.target.scope_name(atomic.scope))
}

/// Retries a compare-and-swap until no other thread has got in first; gives the old bits.
fn update<'c>(code: &Code<'c>, atomic: &Atomic<'c>, value: Val<'c>) -> Val<'c> {
    let first = load(code, &Atomic { order: Order::Relaxed, ..*atomic });
    code.repeat(&[first], |carried| {
        let old = carried[0];
        let new = to_memory(code, combine(code, atomic, of_memory(code, old, atomic.ty), value), atomic.ty);
        // Most contenders for a minimum or maximum change nothing, and need only have read it.
        let may_skip = atomic.order == Order::Relaxed && matches!(atomic.op, AtomicOp::Min | AtomicOp::Max);
        let needed = if may_skip { code.icmp(Int::NE, new, old) } else { code.bool(true) };
        let seen = code.when(needed, vec![old], || vec![swap(code, atomic, old, new)]);
        (code.icmp(Int::NE, seen[0], old), seen)
    })[0]
}

/// What an update stores.
fn combine<'c>(code: &Code<'c>, atomic: &Atomic<'c>, old: Val<'c>, value: Val<'c>) -> Val<'c> {
    let ty = atomic.ty;
    let prim = match atomic.op {
        AtomicOp::Add => Prim::Add,
        AtomicOp::Min if ty.is_float() => Prim::FMin,
        AtomicOp::Max if ty.is_float() => Prim::FMax,
        AtomicOp::Min => Prim::Min,
        AtomicOp::Max => Prim::Max,
        AtomicOp::And => Prim::And,
        AtomicOp::Or => Prim::Or,
        AtomicOp::Xor => Prim::Xor,
        AtomicOp::Inc => {
            return code.select(
                code.icmp(Int::UGE, old, value),
                code.int(ty, 0),
                code.add(old, code.int(ty, 1)),
            );
        }
        AtomicOp::Dec => {
            // Zero wraps round to the greatest number.
            return code.intrinsic("llvm.umin", &[code.sub(old, code.int(ty, 1)), value]);
        }
        _ => return value,
    };
    in_arithmetic_type(code, ty, prim, &[old, value])
}

/// Applies an operation, in `f32` if the type is a 16-bit float.
fn in_arithmetic_type<'c>(code: &Code<'c>, ty: Type, op: Prim, args: &[Val<'c>]) -> Val<'c> {
    let wide = if matches!(ty, Type::F16 | Type::Bf16) { Type::F32 } else { ty };
    let args: Vec<_> = args.iter().map(|&arg| cast::convert(code, arg, ty, wide)).collect();
    cast::convert(code, prim::apply(code, op, wide, &args), wide, ty)
}
