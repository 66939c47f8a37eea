//! Turns early returns and `continue`s into plain branches: `if c: leave; rest` becomes `if c: {} else: rest`.
//!
//! Ensures: a block whose every `Leave` could be so turned is gone. Merging threads and unrolling can then
//! treat the code as branches that join.

use kcc_ir::{Function, FunctionKind, Inst, Op, Region, Rewrite, Rewriter, Terminator, Value};
use rustc_hash::FxHashSet;

use crate::flow;

/// Each early exit nests the rest one deeper, so only this many in a row are turned.
const MAX_NESTING: u32 = 24;

pub fn run(func: &Function) -> Function {
    let mut pass = Structure { r: Rewriter::new(func), still_left: FxHashSet::default(), nesting: 0 };
    // A thread that has exited releases the others, so where they wait for it the exit stays where it is.
    if matches!(func.kind, FunctionKind::Kernel(_)) && !flow::synchronises(func, func.body) {
        let end = pass.tail(func.body, 0, Goal { block: None, results: &[] });
        pass.r.b.terminate(end);
    } else {
        pass.body();
    }
    pass.r.b.func
}

/// Where code in tail position goes when it ends: out of a block, or out of the kernel.
#[derive(Clone, Copy)]
struct Goal<'a> {
    block: Option<Region>,
    results: &'a [Value],
}

struct Structure<'a> {
    r: Rewriter<'a>,
    /// The new blocks that some `Leave` still names.
    still_left: FxHashSet<Region>,
    nesting: u32,
}

impl<'a> Structure<'a> {
    fn reaches(&self, region: Region, goal: Goal) -> bool {
        match self.r.old[region].terminator {
            Terminator::Yield(_) => true,
            Terminator::Leave(block, _) => goal.block == Some(block),
            Terminator::Exit => goal.block.is_none(),
            Terminator::Unreachable => false,
        }
    }

    /// Emits a region from one of its instructions on. A `Yield` that comes back stands for reaching the goal.
    fn tail(&mut self, region: Region, from: usize, goal: Goal<'a>) -> Terminator {
        let old = self.r.old;
        for (at, &inst) in old[region].insts.iter().enumerate().skip(from) {
            self.r.b.span = old[inst].span;
            if self.nesting < MAX_NESTING && self.can_absorb_rest(region, at) {
                return self.absorb_rest(region, at, goal);
            }
            self.inst(inst);
        }
        if self.reaches(region, goal) {
            return Terminator::Yield(self.r.get_all(old[region].terminator.args()));
        }
        self.terminator(region)
    }

    /// Whether an `if` can take what follows it into its arms without copying any instruction.
    fn can_absorb_rest(&self, region: Region, at: usize) -> bool {
        let old = self.r.old;
        let data = &old[old[region].insts[at]];
        let is_last = at + 1 == old[region].insts.len();
        data.op == Op::If
            && (data.regions.iter().any(|&arm| !flow::falls_through(old, arm))
                || (is_last
                    && data.results.is_empty()
                    && old[region].terminator.args().is_empty()
                    && flow::falls_through(old, region)))
    }

    fn absorb_rest(&mut self, region: Region, at: usize, goal: Goal<'a>) -> Terminator {
        let old = self.r.old;
        let data = &old[old[region].insts[at]];
        let nothing_follows = at + 1 == old[region].insts.len()
            && matches!(&old[region].terminator, Terminator::Yield(values) if *values == data.results);
        let condition = self.r.get(data.args[0]);
        self.nesting += 1;
        let arms = [data.regions[0], data.regions[1]].map(|arm| {
            let new = self.r.open(arm);
            let outer = self.r.b.switch_to(new);
            let end = if nothing_follows || !flow::falls_through(old, arm) {
                self.tail(arm, 0, goal)
            } else {
                let yielded = self.splice(arm);
                self.r.bind_all(&data.results, yielded.args());
                self.tail(region, at + 1, goal)
            };
            self.r.b.terminate(end);
            self.r.b.switch_to(outer);
            new
        });
        self.nesting -= 1;
        self.r.b.span = data.span;
        let types = self.r.types(goal.results);
        let branch = self.r.b.append(Op::If, &[condition], &arms, &types);
        Terminator::Yield(self.r.b.func[branch].results.clone())
    }
}

impl<'a> Rewrite<'a> for Structure<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        if data.op != Op::Block {
            return self.copy(inst);
        }
        let body = self.r.open(data.regions[0]);
        let outer = self.r.b.switch_to(body);
        let end =
            self.tail(data.regions[0], 0, Goal { block: Some(data.regions[0]), results: &data.results });
        self.r.b.terminate(end.clone());
        self.r.b.switch_to(outer);
        self.r.b.span = data.span;
        match end {
            Terminator::Yield(values) if !self.still_left.contains(&body) => {
                let insts = std::mem::take(&mut self.r.b.func.regions[body].insts);
                self.r.b.func.regions[outer].insts.extend(insts);
                self.r.bind_all(&data.results, &values);
            }
            _ => self.r.finish(Op::Block, &[], &[body], &data.results),
        }
    }

    fn terminator(&mut self, region: Region) -> Terminator {
        let end = self.r.terminator(region);
        if let Terminator::Leave(block, _) = end {
            self.still_left.insert(block);
        }
        end
    }
}
