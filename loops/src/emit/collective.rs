//! What threads do together: barriers, reductions across a block, and atomic updates.

use itertools::Itertools;
use kcc_ir::{
    Alloc, AtomicOp, Axis, Barrier, Const, Op, Order, Position, Prim, Scope, Shuffle, Space, Type, Value,
};

use super::launch::Emitter;
use crate::map::identity;
use crate::tree::Expr;

/// A thread's number among those that differ along some axes, and how many they are.
fn rank(block: [u32; 3], axes: [bool; 3]) -> (Expr, i64) {
    let chosen = Axis::ALL.iter().filter(|&&axis| axes[axis as usize]);
    chosen.fold((0.into(), 1), |(rank, count): (Expr, i64), &axis| {
        (rank + Expr::thread(axis, block) * count, count * i64::from(block[axis as usize]))
    })
}

impl Emitter<'_> {
    pub fn barrier(&mut self) {
        self.b.emit(Op::Barrier(Barrier::Plain), &[], &[]);
    }

    pub fn shuffle(&mut self, how: Shuffle, value: Value, distance: i64) -> Value {
        let args = [
            self.every_lane(),
            value,
            self.b.int(Type::I32, distance),
            self.b.int(Type::I32, self.warp_size.into()),
        ];
        self.b.emit(Op::Shuffle(how), &args, &[self.b.ty(value)])[0]
    }

    pub fn every_lane(&mut self) -> Value {
        self.b.constant(Const { ty: Type::U64, bits: u64::MAX })
    }

    /// Reduces within each run of this many neighbouring lanes.
    pub fn across_lanes(&mut self, value: Value, op: Prim, lanes: i64) -> Value {
        (0..lanes.ilog2()).fold(value, |value, step| {
            let other = self.shuffle(Shuffle::Xor, value, 1 << step);
            self.b.binary(op, value, other)
        })
    }

    pub fn partials(&mut self, ty: Type, count: i64) -> Alloc {
        self.alloc("partials", Space::Shared, count as u64 * u64::from(ty.size()), ty.size())
    }

    pub fn partial(&mut self, alloc: Alloc, ty: Type, index: &Expr) -> Value {
        let (base, term) = (self.address_of(alloc), (self.evaluate(index), self.b.i64(1)));
        self.b.element(base, &[term], ty.size(), 0)
    }

    /// A loop's next iteration writes them again.
    fn release_partials(&mut self) {
        if self.repeats > 0 {
            self.barrier();
        }
    }

    /// Reduces over the threads that differ only along the axes. Each of them gets the same bits.
    pub fn combine(&mut self, mut value: Value, op: Prim, axes: [bool; 3]) -> Value {
        let ((member, members), (group, groups)) =
            (rank(self.block, axes), rank(self.block, axes.map(|on| !on)));
        // First within runs of neighbouring lanes.
        let leading = (0..3).take_while(|&axis| axes[axis] || self.block[axis] == 1);
        let lanes = 1
            << leading
                .map(|axis| self.block[axis])
                .product::<u32>()
                .trailing_zeros()
                .min(self.warp_size.ilog2());
        let ty = self.b.ty(value);
        value = self.across_lanes(value, op, lanes);
        let runs = members / lanes;
        if runs == 1 {
            return value;
        }

        let (alloc, always) = (self.partials(ty, runs * groups), self.b.bool(true));
        let slot = |this: &mut Self, run: Expr| this.partial(alloc, ty, &(run * groups + &group));
        let (leads, own) =
            (self.evaluate(&member.modulo(lanes).equals(0)), slot(self, member.floor_div(lanes)));
        self.b.store(leads, own, value);
        self.barrier();
        if self.is_elastic && axes[1] {
            // Only the launch knows how many warps there are, so each lane fetches one's.
            let lane = Expr::thread(Axis::X, self.block);
            let (own, warps) = (self.evaluate(&lane), self.b.position(Position::BlockDim, Axis::Y));
            let (exists, pointer) = (self.b.binary(Prim::Lt, own, warps), slot(self, lane));
            let (part, nothing) = (self.b.load(exists, pointer, ty), self.evaluate(&identity(op, ty)));
            self.release_partials();
            value = self.b.select(exists, part, nothing);
            return self.across_lanes(value, op, lanes);
        }
        let parts: Vec<Value> = (0..runs)
            .map(|run| {
                let pointer = slot(self, run.into());
                self.b.load(always, pointer, ty)
            })
            .collect();
        self.release_partials();
        parts.into_iter().tree_reduce(|a, b| self.b.binary(op, a, b)).unwrap_or(value)
    }

    /// `[guard, pointer, operand]`, on a place of this type.
    pub fn atomic(&mut self, op: Prim, [guard, pointer, operand]: [Value; 3], ty: Type) {
        let scope = if self.b.ty(pointer) == Type::Ptr(Space::Shared) { Scope::Block } else { Scope::Device };
        let atomic = |op| Op::Atomic(op, Order::Relaxed, scope);
        let native = match op {
            _ if ty == Type::Bool => None,
            Prim::Add => Some(AtomicOp::Add),
            // The device's own ignore NaN.
            Prim::Min | Prim::Max if ty.is_float() => None,
            Prim::Min | Prim::FMin => Some(AtomicOp::Min),
            Prim::Max | Prim::FMax => Some(AtomicOp::Max),
            Prim::And => Some(AtomicOp::And),
            Prim::Or => Some(AtomicOp::Or),
            Prim::Xor => Some(AtomicOp::Xor),
            _ => None,
        };
        if let Some(native) = native {
            let operand = self.b.cast(operand, ty);
            self.b.emit(atomic(native), &[guard, pointer, operand], &[ty]);
            return;
        }
        let word = Type::int(8 * ty.size(), false);
        let convert = |this: &mut Self, value, to| {
            if ty == Type::Bool { this.b.cast(value, to) } else { this.b.bitcast(value, to) }
        };
        self.when(guard, |this| {
            let always = this.b.bool(true);
            let first = this.b.emit(atomic(AtomicOp::Load), &[always, pointer], &[word]);
            this.endless(&first, &[], |this, exit, expected| {
                let old = convert(this, expected[0], ty);
                let new = this.updated(op, old, operand);
                let new = convert(this, new, word);
                let unchanged = this.b.binary(Prim::Eq, new, expected[0]);
                this.leave_if(unchanged, exit, &[]);
                let seen = this.b.emit(atomic(AtomicOp::Cas), &[always, pointer, expected[0], new], &[word]);
                let swapped = this.b.binary(Prim::Eq, seen[0], expected[0]);
                this.leave_if(swapped, exit, &[]);
                seen
            });
        });
    }
}
