//! Unrolls loops, wholly or in part.
//!
//! Preserves: the order of everything. No index that the source would not reach is used, and none wraps.

mod partial;
mod trips;

use kcc_ir::{Function, Inst, InstData, Op, Region, Rewrite, Rewriter, Space, Unroll, Value, Values};

pub use trips::may_yield;

use crate::{cost, flow};

/// The most code that unrolling may make of a function, even on request. Past it loops stay loops.
const BUDGET: u64 = 400_000;
/// The most that unrolling inner loops in part may make, which is past what the instruction cache holds.
const FOR_BATCHES: u64 = 12_000;
/// The largest loop that is unrolled wholly to keep a local array in registers.
const FOR_REGISTERS: u64 = 4096;
/// The largest loop that is unrolled wholly for its own sake.
const SMALL_LOOP: u64 = 320;

/// Each kind includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Which {
    /// What the source asks for.
    Requested,
    /// Loops whose unrolling turns what they count with into constants that matter.
    Revealing,
    /// Short loops of known length.
    Small,
    /// Inner loops, in part.
    Inner,
    /// With a loop's last iterations as one guarded batch.
    Guarded,
}

/// `None` if no loop is unrolled.
pub fn run(func: &Function, which: Which) -> Option<Function> {
    if !flow::contains(func, func.body, |inst| flow::is_loop(&inst.op)) {
        return None;
    }
    let budget = if which >= Which::Inner { FOR_BATCHES } else { BUDGET };
    let mut pass = Unroller { r: Rewriter::new(func), which, left: budget, depth: 0 };
    pass.body();
    (pass.left < budget).then_some(pass.r.b.func)
}

struct Unroller<'a> {
    r: Rewriter<'a>,
    which: Which,
    left: u64,
    /// How many loops are being copied around this point.
    depth: u32,
}

impl Unroller<'_> {
    /// Takes room for copies of a body from the budget.
    fn afford(&mut self, body: Region, copies: u64) -> bool {
        let left = self.left.checked_sub(copies.max(1).saturating_mul(cost::size(self.r.old, body) + 1));
        left.map(|left| self.left = left).is_some()
    }

    /// Emits one iteration; returns what it carries on.
    fn iteration(&mut self, body: Region, index: Option<Value>, carried: &[Value]) -> Values {
        let params: Values = index.into_iter().chain(carried.iter().copied()).collect();
        self.r.bind_all(&self.r.old[body].params, &params);
        let span = self.r.b.span;
        let next = self.splice(body).args().into();
        self.r.b.span = span;
        next
    }

    /// Emits the iterations at some constant indices.
    fn straight(&mut self, body: Region, indices: impl Iterator<Item = i128>, mut carried: Values) -> Values {
        let ty = self.r.old.ty(self.r.old[body].params[0]);
        for index in indices {
            let index = self.r.b.int(ty, index as i64);
            carried = self.iteration(body, Some(index), &carried);
        }
        carried
    }

    fn wants_all(&self, request: Unroll, body: Region, trips: u64) -> bool {
        let old = self.r.old;
        let within = |most: u64| trips <= most && trips * trips::unrolled_size(old, body) <= most;
        match request {
            Unroll::Full => true,
            Unroll::By(copies) => copies > 1 && trips <= copies.into(),
            Unroll::Auto => {
                (self.which >= Which::Revealing && indexes_local_memory(old, body) && within(FOR_REGISTERS))
                    || (self.which >= Which::Small && (trips <= 1 || within(SMALL_LOOP)))
            }
        }
    }

    fn counted(&mut self, inst: &InstData, request: Unroll) -> Option<Values> {
        let (body, args) = (inst.regions[0], self.r.get_all(&inst.args));
        let range = trips::Range::of(&self.r.b.func, &args);
        if let Some(range) = range.filter(|range| self.wants_all(request, body, range.trips)) {
            return self
                .afford(body, range.trips)
                .then(|| self.straight(body, range.from(0), args[3..].into()));
        }
        let copies = match request {
            Unroll::By(copies) => copies,
            Unroll::Auto if self.which >= Which::Inner => {
                partial::copies(self.r.old, body, range.map(|range| range.trips), self.depth > 0)
            }
            _ => 1,
        };
        (copies > 1).then(|| self.partly(inst, &args, copies, request == Unroll::Auto))?
    }

    /// Unrolls a `while` loop that constants alone bring to an end, such as one that halves a stride.
    fn simulated(&mut self, inst: &InstData) -> bool {
        let (old, body) = (self.r.old, inst.regions[0]);
        let mut carried = self.r.get_all(&inst.args);
        let Some(passes) = trips::simulate(&mut self.r, body, &carried) else { return false };
        let wanted = passes * trips::unrolled_size(old, body) <= 2 * SMALL_LOOP && self.afford(body, passes);
        for _ in (0..passes).filter(|_| wanted) {
            carried = self.iteration(body, None, &carried);
        }
        wanted
    }
}

fn indexes_local_memory(func: &Function, body: Region) -> bool {
    flow::contains(func, body, |inst| {
        matches!(inst.op, Op::Element { .. })
            && func.ty(inst.args[0]).space() == Some(Space::Local)
            && inst.args[1..].iter().any(|&term| func.as_const(term).is_none())
    })
}

impl<'a> Rewrite<'a> for Unroller<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.r.old;
        let data = &old[inst];
        let repeats = data.regions.first().is_some_and(|&body| flow::falls_through(old, body));
        match &data.op {
            Op::For(info) if repeats && let Some(results) = self.counted(data, info.unroll) => {
                self.r.bind_all(&data.results, &results);
            }
            Op::Loop if repeats && self.which >= Which::Revealing && self.simulated(data) => {}
            op => {
                self.depth += u32::from(flow::is_loop(op));
                self.copy(inst);
                self.depth -= u32::from(flow::is_loop(op));
            }
        }
    }
}
