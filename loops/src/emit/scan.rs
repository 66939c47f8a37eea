//! A running reduction over a whole launch, in one pass: Merrill and Garland's decoupled look-back.
//!
//! A block publishes its own total, reads back through those of the blocks before it until it meets one that has
//! published a running total, and then publishes its own running total. Each word holds a state beside 32 bits of
//! the value, so no fence is needed.

use itertools::Itertools;
use kcc_ir::{AtomicOp, Axis, Op, Order, Prim, Scope, Shuffle, Type, Value};

use super::launch::Emitter;
use crate::map::identity;
use crate::tree::{Chain, Expr, Mode, Scan};

/// What a word's upper half says of its block. Zero is that it has published nothing.
const OWN: i64 = 1;
const RUNNING: i64 = 2;

/// The words that a block publishes for a total of this type.
pub fn words_of(ty: Type) -> i64 {
    ty.size().div_ceil(4).into()
}

fn unsigned(ty: Type) -> Type {
    if ty == Type::Bool { ty } else { Type::int(ty.bits(), false) }
}

impl Emitter<'_> {
    /// Blocks are numbered as they start, so those that one waits for are sure to be running.
    pub fn ticket(&mut self, chain: Chain, tiles: &Expr) -> Value {
        let [lane, warp] = [Axis::X, Axis::Y].map(|axis| Expr::thread(axis, self.block));
        let (leads, counter) = (self.evaluate(&(lane + warp).equals(0)), self.base(chain.links));
        let (one, always) = (self.b.int(Type::U64, 1), self.b.bool(true));
        let ticket = self.relaxed(AtomicOp::Add, &[leads, counter, one])[0];
        let alloc = self.partials(Type::U64, 1);
        let cell = self.address_of(alloc);
        self.b.store(leads, cell, ticket);
        self.barrier();
        let ticket = self.b.load(always, cell, Type::I64);
        // This changes nothing, but tells the passes its range.
        let (first, last) = (self.b.i64(0), self.evaluate(&(tiles - 1)));
        let ticket = self.b.binary(Prim::Min, ticket, last);
        self.b.binary(Prim::Max, ticket, first)
    }

    fn relaxed(&mut self, op: AtomicOp, args: &[Value]) -> kcc_ir::Values {
        let results = if op == AtomicOp::Store { &[][..] } else { &[Type::U64] };
        self.b.emit(Op::Atomic(op, Order::Relaxed, Scope::Device), args, results)
    }

    /// `op(earlier, value)` where the condition holds, and `value` elsewhere.
    fn prefixed(&mut self, op: Prim, exists: Expr, earlier: Value, value: Value) -> Value {
        let (exists, both) = (self.evaluate(&exists), self.b.binary(op, earlier, value));
        self.b.select(exists, both, value)
    }

    pub fn scan(&mut self, scan: &Scan) {
        let (lane, lanes) = (Expr::thread(Axis::X, self.block), i64::from(self.block[0]));
        let (op, mut in_warp) = (scan.op, Vec::new());
        let mut total = self.evaluate(&identity(op, scan.partials[0].ty));
        for partial in &scan.partials {
            let mut value = self.evaluate(partial);
            for distance in (0..lanes.ilog2()).map(|step| 1 << step) {
                let earlier = self.shuffle(Shuffle::Up, value, distance);
                value = self.prefixed(op, Expr::from(distance).le(&lane), earlier, value);
            }
            let earlier = self.shuffle(Shuffle::Up, value, 1);
            in_warp.push(self.prefixed(op, Expr::from(0).lt(&lane), earlier, total));
            let all = self.shuffle(Shuffle::Index, value, lanes - 1);
            total = self.b.binary(op, total, all);
        }
        let earlier = scan.chain.map(|chain| self.earlier_warps(chain, op, total));
        for (partial, own) in scan.partials.iter().zip(in_warp) {
            let value = earlier.map_or(own, |earlier| self.b.binary(op, earlier, own));
            self.store(partial, value, Mode::Assign);
        }
    }

    /// The reduction of the totals of all the launch's warps before this one.
    fn earlier_warps(&mut self, chain: Chain, op: Prim, total: Value) -> Value {
        let [lane, warp] = [Axis::X, Axis::Y].map(|axis| Expr::thread(axis, self.block));
        let (warps, ty) = (i64::from(self.block[1]), self.b.ty(total));
        let (nothing, always) = (self.evaluate(&identity(op, ty)), self.b.bool(true));
        // Each warp's total, and then that of the blocks before.
        let alloc = self.partials(ty, warps + 1);
        let (leads, own) = (self.evaluate(&lane.equals(0)), self.partial(alloc, ty, &warp));
        self.b.store(leads, own, total);
        self.barrier();
        let (mut in_block, mut total) = (nothing, nothing);
        for other in 0..warps {
            let pointer = self.partial(alloc, ty, &other.into());
            let part = self.b.load(always, pointer, ty);
            in_block = self.prefixed(op, Expr::from(other).lt(&warp), part, in_block);
            total = self.b.binary(op, total, part);
        }
        let (is_first, cell) = (self.evaluate(&warp.equals(0)), self.partial(alloc, ty, &warps.into()));
        self.when(is_first, |this| {
            this.publish(chain, leads, OWN, total);
            let earlier = this.look_back(chain, op, nothing);
            let running = this.b.binary(op, earlier, total);
            this.publish(chain, leads, RUNNING, running);
            this.b.store(leads, cell, earlier);
        });
        self.barrier();
        let earlier = self.b.load(always, cell, ty);
        self.b.binary(op, earlier, in_block)
    }

    /// The addresses of a block's words.
    fn links(&mut self, chain: Chain, ty: Type, tile: Value) -> Vec<Value> {
        let words = words_of(ty);
        let (base, term) = (self.base(chain.links), (tile, self.b.i64(words)));
        (1..=words).map(|word| self.b.element(base, &[term], 8, 8 * word)).collect()
    }

    /// `op(word, number)`.
    fn with_number(&mut self, op: Prim, word: Value, number: i64) -> Value {
        let number = self.b.int(self.b.ty(word), number);
        self.b.binary(op, word, number)
    }

    fn publish(&mut self, chain: Chain, guard: Value, state: i64, value: Value) {
        let (tile, ty) = (self.var(chain.tile), self.b.ty(value));
        let bits = self.b.bitcast(value, unsigned(ty));
        let bits = self.b.cast(bits, Type::U64);
        for (at, link) in (0..).zip(self.links(chain, ty, tile)) {
            let half = self.with_number(Prim::Shr, bits, 32 * at);
            let half = self.with_number(Prim::And, half, u32::MAX.into());
            let word = self.with_number(Prim::Or, half, state << 32);
            self.relaxed(AtomicOp::Store, &[guard, link, word]);
        }
    }

    /// What a block has published: whether it is anything, whether it is a running total, and the value.
    fn published(&mut self, chain: Chain, ty: Type, guard: Value, tile: Value) -> [Value; 3] {
        let (mut bits, mut states) = (self.b.zero(Type::U64), Vec::new());
        for (at, link) in (0..).zip(self.links(chain, ty, tile)) {
            let word = self.relaxed(AtomicOp::Load, &[guard, link])[0];
            states.push(self.with_number(Prim::Shr, word, 32));
            let half = self.with_number(Prim::And, word, u32::MAX.into());
            let half = self.with_number(Prim::Shl, half, 32 * at);
            bits = self.b.binary(Prim::Or, bits, half);
        }
        // Halves of different totals have no bit of their states in common.
        let state =
            states.into_iter().tree_reduce(|a, b| self.b.binary(Prim::And, a, b)).expect("it has a word");
        let bits = self.b.cast(bits, unsigned(ty));
        [
            self.with_number(Prim::Ne, state, 0),
            self.with_number(Prim::Eq, state, RUNNING),
            self.b.bitcast(bits, ty),
        ]
    }

    fn ballot(&mut self, vote: Value) -> Value {
        let everyone = self.every_lane();
        self.b.emit(Op::Ballot, &[everyone, vote], &[Type::U64])[0]
    }

    /// The total of the blocks before this one, of which each lane reads one at a time.
    fn look_back(&mut self, chain: Chain, op: Prim, nothing: Value) -> Value {
        let (lane, lanes) = (Expr::thread(Axis::X, self.block), i64::from(self.block[0]));
        let (first, lane) = (self.evaluate(&(Expr::from(chain.tile) - 1 - &lane)), self.evaluate(&lane));
        let (lane, sum) = (self.b.cast(lane, Type::U64), (chain.links, 0));
        self.cells.insert(sum, nothing);
        self.endless(&[first], &[sum], |this, exit, tile| {
            let is_past = this.with_number(Prim::Lt, tile[0], 0);
            let exists = this.b.not(is_past);
            let [is_ready, is_running, value] = this.published(chain, this.b.ty(nothing), exists, tile[0]);
            let is_late = this.b.not(is_ready);
            let (ends, is_late) =
                (this.b.binary(Prim::Or, is_past, is_running), this.b.binary(Prim::And, exists, is_late));
            let (ends, late) = (this.ballot(ends), this.ballot(is_late));
            // The lanes up to the first that ends the search.
            let below = this.with_number(Prim::Sub, ends, 1);
            let needed = this.b.binary(Prim::Xor, ends, below);
            let late = this.b.binary(Prim::And, late, needed);
            let is_whole = this.with_number(Prim::Eq, late, 0);

            let own = this.b.binary(Prim::Shr, needed, lane);
            let is_needed = this.with_number(Prim::Ne, own, 0);
            let counts =
                [exists, is_whole].into_iter().fold(is_needed, |a, b| this.b.binary(Prim::And, a, b));
            let more = this.b.binary(op, this.cells[&sum], value);
            let total = this.b.select(counts, more, this.cells[&sum]);
            this.cells.insert(sum, total);

            let has_end = this.with_number(Prim::Ne, ends, 0);
            let is_done = this.b.binary(Prim::And, has_end, is_whole);
            this.leave_if(is_done, exit, &[sum]);
            let further = this.with_number(Prim::Sub, tile[0], lanes);
            [this.b.select(is_whole, further, tile[0])][..].into()
        });
        let total = self.cells.remove(&sum).expect("the loop carried it");
        self.across_lanes(total, op, lanes)
    }
}
