//! Turns a loop's small branches around loads into guards, so that unrolling can put the loads in flight together.

use kcc_ir::{Effect, Function, Inst, InstData, Op, Prim, Region, Rewrite, Rewriter, Value, Values};
use rustc_hash::FxHashSet;

use crate::slope::global_access;
use crate::{cost, flow};

/// The most that both arms may cost, since every thread then does both.
const LARGEST: u64 = 16;

/// `None` if there is no such branch.
pub fn run(func: &Function) -> Option<Function> {
    let loops = func.walk(func.body).map(|inst| &func[inst]).filter(|inst| matches!(inst.op, Op::For(_)));
    let inside = loops.flat_map(|inst| func[inst.regions[0]].insts.iter().copied());
    let chosen: FxHashSet<Inst> = inside.filter(|&inst| is_small_load(func, &func[inst])).collect();
    if chosen.is_empty() {
        return None;
    }
    let mut pass = Predicate { r: Rewriter::new(func), chosen };
    pass.body();
    Some(pass.r.b.func)
}

fn is_small_load(func: &Function, branch: &InstData) -> bool {
    let arms = || branch.regions.iter().copied();
    let loads = |inst: &InstData| matches!(inst.op, Op::Load(_)) && global_access(func, inst).is_some();
    branch.op == Op::If
        && arms().all(|arm| can_guard(func, arm))
        && arms().any(|arm| flow::contains(func, arm, loads))
        && arms().map(|arm| cost::size(func, arm)).sum::<u64>() <= LARGEST
}

struct Predicate<'a> {
    r: Rewriter<'a>,
    chosen: FxHashSet<Inst>,
}

/// Whether guards can switch all of a region off.
pub fn can_guard(func: &Function, region: Region) -> bool {
    let is_guardable = |inst: &InstData| {
        inst.op.effect() == Effect::Pure || inst.op.is_guarded() && inst.op.effect() != Effect::Sync
    };
    flow::falls_through(func, region) && func[region].insts.iter().all(|&inst| is_guardable(&func[inst]))
}

/// Emits a region for the threads in which `mask` holds; returns what it yields in those.
pub fn guarded(r: &mut Rewriter, region: Region, mask: Value) -> Values {
    let (old, span) = (r.old, r.b.span);
    for data in old[region].insts.iter().map(|&inst| &old[inst]) {
        let (mut args, types) = (r.get_all(&data.args), r.types(&data.results));
        r.b.span = data.span;
        if data.op.is_guarded() {
            args[0] = r.b.binary(Prim::And, mask, args[0]);
        }
        let results = r.b.emit(data.op.clone(), &args, &types);
        r.bind_all(&data.results, &results);
    }
    r.b.span = span;
    r.get_all(old[region].terminator.args())
}

impl<'a> Rewrite<'a> for Predicate<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        if !self.chosen.contains(&inst) {
            return self.copy(inst);
        }
        let data = &self.r.old[inst];
        let condition = self.r.get(data.args[0]);
        let negated = self.r.b.not(condition);
        let (yes, no) = (
            guarded(&mut self.r, data.regions[0], condition),
            guarded(&mut self.r, data.regions[1], negated),
        );
        let results: Values =
            yes.into_iter().zip(no).map(|(yes, no)| self.r.b.select(condition, yes, no)).collect();
        self.r.bind_all(&data.results, &results);
    }
}
