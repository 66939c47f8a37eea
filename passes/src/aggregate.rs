//! Adds up what a thread, and then a warp, would add atomically to one place, and makes one atomic of it.
//!
//! Only additions whose old value nobody reads are joined. Integers are left to the vendors' compilers past the
//! thread, since they aggregate those across a warp themselves.
//! Preserves: each total, apart from the order in which floats are added.

use cranelift_entity::EntitySet;
use kcc_ir::{
    AtomicOp, Builder, Effect, Function, Inst, InstData, Op, Order, Position, Prim, Rewrite, Rewriter,
    Shuffle, Space, Terminator, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::flow;

/// `None` if there is nothing to join.
pub fn run(func: &Function, warp_size: u32) -> Option<Function> {
    let is_sum = |inst: &InstData| {
        matches!(inst.op, Op::Atomic(AtomicOp::Add, Order::Relaxed, _))
            && func.ty(inst.args[1]).space() == Some(Space::Global)
            && func.ty(inst.args[2]).size() >= 4
            && is_uniform(func, inst.args[1], 8)
    };
    if !flow::contains(func, func.body, is_sum) {
        return None;
    }
    let mut used = EntitySet::new();
    used.extend(func.walk(func.body).flat_map(|inst| func[inst].args.iter().copied()));
    used.extend(
        func.regions_under(func.body).flat_map(|region| func[region].terminator.args().iter().copied()),
    );

    let mut runs: FxHashMap<Inst, Vec<Inst>> = FxHashMap::default();
    for region in func.regions_under(func.body) {
        let mut last: Option<Inst> = None;
        for &inst in func[region].insts.iter().filter(|&&inst| func[inst].op.effect() != Effect::Pure) {
            let data = &func[inst];
            let joins = is_sum(data) && !used.contains(data.results[0]);
            let same = |earlier: &Inst| {
                let other = &func[*earlier];
                (&other.op, &other.args[..2], func.ty(other.args[2]))
                    == (&data.op, &data.args[..2], func.ty(data.args[2]))
            };
            if joins {
                let mut run = last
                    .filter(same)
                    .and_then(|earlier| runs.insert(earlier, Vec::new()))
                    .unwrap_or_default();
                run.push(inst);
                runs.insert(inst, run);
            }
            last = joins.then_some(inst);
        }
    }
    let mut pass = Aggregate { r: Rewriter::new(func), runs, warp_size };
    pass.body();
    Some(pass.r.b.func)
}

/// Whether a value is the same in all of a block's threads, whatever path they take.
fn is_uniform(func: &Function, value: Value, depth: u32) -> bool {
    let Some(inst) = func.producer(value) else {
        return func.as_const(value).is_some() || flow::slot(func, value).is_some();
    };
    let is_own = matches!(inst.op, Op::Position(Position::ThreadIdx | Position::GlobalId, _) | Op::LaneId);
    inst.op.effect() == Effect::Pure
        && !is_own
        && depth > 0
        && inst.args.iter().all(|&arg| is_uniform(func, arg, depth - 1))
}

struct Aggregate<'a> {
    r: Rewriter<'a>,
    /// The last of a run of additions has them all; the others have none.
    runs: FxHashMap<Inst, Vec<Inst>>,
    warp_size: u32,
}

/// Where the whole warp is here, leaves the sum with its first lane. Gives the guard and value for the atomic.
fn across_warp(b: &mut Builder, guard: Value, value: Value, warp_size: u32) -> [Value; 2] {
    let (ty, everyone) = (b.ty(value), b.int(Type::U64, (u64::MAX >> (64 - warp_size)) as i64));
    let here = b.emit(Op::ActiveMask, &[], &[Type::U64])[0];
    let is_whole = b.binary(Prim::Eq, here, everyone);
    let (together, alone) = (b.new_region(), b.yielding(&[guard, value]));
    let outer = b.switch_to(together);

    let (nothing, width) = (b.float(ty, -0.0), b.int(Type::I32, warp_size.into()));
    let mut sum = b.select(guard, value, nothing);
    for power in 0..warp_size.ilog2() {
        let distance = b.int(Type::I32, 1 << power);
        let other = b.emit(Op::Shuffle(Shuffle::Xor), &[everyone, sum, distance, width], &[ty])[0];
        sum = b.binary(Prim::Add, sum, other);
    }
    let (adding, nobody) = (b.emit(Op::Ballot, &[everyone, guard], &[Type::U64])[0], b.zero(Type::U64));
    let (lane, first) = (b.emit(Op::LaneId, &[], &[Type::I64])[0], b.i64(0));
    let tests = [b.binary(Prim::Ne, adding, nobody), b.binary(Prim::Eq, lane, first)];
    let leads = b.binary(Prim::And, tests[0], tests[1]);
    b.terminate(Terminator::Yield([leads, sum][..].into()));
    b.switch_to(outer);
    let results = b.branch(is_whole, together, alone);
    [results[0], results[1]]
}

impl<'a> Rewrite<'a> for Aggregate<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let Some(run) = self.runs.remove(&inst) else { return self.copy(inst) };
        let old = self.r.old;
        let terms: Vec<Value> = run.iter().map(|&each| self.r.get(old[each].args[2])).collect();
        let Some(sum) = terms.into_iter().reduce(|sum, term| self.r.b.binary(Prim::Add, sum, term)) else {
            return;
        };
        let (args, b) = (self.r.get_all(&old[inst].args[..2]), &mut self.r.b);
        let ty = b.ty(sum);
        let [guard, sum] =
            if ty.is_float() { across_warp(b, args[0], sum, self.warp_size) } else { [args[0], sum] };
        b.emit(old[inst].op.clone(), &[guard, args[1], sum], &[ty]);
    }
}
