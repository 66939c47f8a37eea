//! Turns a loop's small branches around loads into guards, so that unrolling can put the loads in flight together.
//! Preserves: every access and fault, and their order.

use kcc_ir::{Function, Inst, InstData, Op, Rewrite, Rewriter, Values};
use rustc_hash::FxHashSet;

use crate::slope::global_access;
use crate::{cost, flow, mask};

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
        && arms().all(|arm| mask::covers_all(func, arm))
        && arms().any(|arm| flow::contains(func, arm, loads))
        && arms().map(|arm| cost::size(func, arm)).sum::<u64>() <= LARGEST
}

struct Predicate<'a> {
    r: Rewriter<'a>,
    chosen: FxHashSet<Inst>,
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
            mask::emit(&mut self.r, data.regions[0], condition),
            mask::emit(&mut self.r, data.regions[1], negated),
        );
        let results: Values =
            yes.into_iter().zip(no).map(|(yes, no)| self.r.b.select(condition, yes, no)).collect();
        self.r.bind_all(&data.results, &results);
    }
}
