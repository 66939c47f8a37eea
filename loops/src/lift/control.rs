//! Branches, loops and early exits.

use itertools::Itertools;
use kcc_ir::{ForInfo, InstData, Op, Region, Terminator, Type, Value};

use super::Lifter;
use super::rotation::Rotation;
use crate::error::Result;
use crate::tree::{Body, Expr, Frame, Head, Mode, Stmt, What};

/// The variables that leaving a block sets.
pub(super) struct Exit {
    left: Expr,
    results: Vec<Expr>,
}

impl Lifter<'_> {
    pub(super) fn block(&mut self, region: Region, results: &[Value]) -> Result<()> {
        let (left, results) = (self.hold(&false.into()), self.variables(results));
        self.blocks.insert(region, Exit { left, results: results.clone() });
        self.region(region, 0, &results)
    }

    /// Lifts a region from one of its instructions on. What it yields goes to the `results`.
    fn region(&mut self, region: Region, from: usize, results: &[Expr]) -> Result<()> {
        let func = self.func;
        for (at, &inst) in func[region].insts.iter().enumerate().skip(from) {
            let inst = &func[inst];
            self.span = inst.span;
            match &inst.op {
                Op::If if !inst.regions.iter().all(|&arm| self.falls_through(arm)) => {
                    return self.branch_with_rest(inst, region, at + 1, results);
                }
                Op::If => self.branch(inst)?,
                Op::For(info) => {
                    if let (turns, Some(rotation)) = self.counted(info, inst)? {
                        let rest = (&inst.results[..], &func[region].insts[at + 1..]);
                        return self.after_rotation(rotation, &turns, rest, &mut |this| {
                            this.rest(&inst.regions, region, at + 1, results)
                        });
                    }
                }
                Op::Loop => {
                    let head = Head::new(self.cx.new_var(""), 0, i64::MAX, inst.span);
                    self.repeat(head, inst, &inst.args, &func[inst.regions[0]].params)?;
                }
                Op::Block => self.block(inst.regions[0], &inst.results)?,
                _ => self.simple(inst)?,
            }
            let ends = if inst.op == Op::Block { Some(inst.regions[0]) } else { None };
            if let Some(left) = self.has_left(&inst.regions, ends) {
                return self.unless(&left, region, at + 1, results);
            }
        }
        self.terminator(region, results);
        Ok(())
    }

    fn falls_through(&self, region: Region) -> bool {
        matches!(self.func[region].terminator, Terminator::Yield(_))
    }

    /// Whether control has left these regions for a block outside them, if it can.
    fn has_left(&self, regions: &[Region], own: Option<Region>) -> Option<Expr> {
        let inner = regions.iter().flat_map(|&region| self.func.regions_under(region)).collect_vec();
        let targets = inner.iter().filter_map(|&region| self.target(region)).unique();
        let outside = targets.filter(|block| Some(*block) != own && !inner.contains(block));
        outside.map(|block| self.blocks[&block].left.clone()).reduce(|a, b| a.or(b))
    }

    /// The block that a region's terminator leaves.
    fn target(&self, region: Region) -> Option<Region> {
        match self.func[region].terminator {
            Terminator::Leave(block, _) => Some(block),
            Terminator::Exit => Some(self.func.body),
            _ => None,
        }
    }

    fn terminator(&mut self, region: Region, results: &[Expr]) {
        let values = self.get_all(self.func[region].terminator.args());
        let exit = self.target(region).map(|block| &self.blocks[&block]);
        let left = exit.map(|exit| (exit.left.clone(), true.into()));
        let places = exit.map_or(results, |exit| &exit.results).to_vec();
        for (place, value) in places.into_iter().zip(values).chain(left).filter(|pair| pair.0 != pair.1) {
            self.store(&place, value, Mode::Assign);
        }
    }

    /// The statements that `lift` makes inside one more frame.
    pub(super) fn nested(
        &mut self,
        frame: Frame,
        lift: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Body> {
        let (outer, span) = (std::mem::take(&mut self.out), self.span);
        self.path.push(frame);
        lift(self)?;
        self.path.pop();
        self.span = span;
        Ok(std::mem::replace(&mut self.out, outer))
    }

    /// The rest of a region, which runs only if control has not left it.
    fn unless(&mut self, left: &Expr, region: Region, from: usize, results: &[Expr]) -> Result<()> {
        let staying = self.hold(&!left);
        let rest = self.nested(Frame::If(staying.clone()), |this| this.region(region, from, results))?;
        self.out.extend(Stmt::when(staying, rest));
        Ok(())
    }

    /// The rest of a region, after some regions that may have left it.
    fn rest(&mut self, before: &[Region], region: Region, from: usize, results: &[Expr]) -> Result<()> {
        match self.has_left(before, None) {
            Some(left) => self.unless(&left, region, from, results),
            None => self.region(region, from, results),
        }
    }

    fn arms(
        &mut self,
        inst: &InstData,
        mut lift: impl FnMut(&mut Self, Region) -> Result<()>,
    ) -> Result<What> {
        let condition = self.get(inst.args[0]);
        let yes = self.nested(Frame::If(condition.clone()), |this| lift(this, inst.regions[0]))?;
        let no = self.nested(Frame::If(!&condition), |this| lift(this, inst.regions[1]))?;
        Ok(What::If { condition, yes, no })
    }

    fn branch(&mut self, inst: &InstData) -> Result<()> {
        let start = self.out.len();
        let results = self.variables(&inst.results);
        let branch = self.arms(inst, |this, arm| this.region(arm, 0, &results))?;
        // Arms that only compute are an expression at once, so that proofs see through `and` and `or`.
        if let What::If { condition, yes, no } = &branch
            && [yes, no].iter().all(|arm| arm.len() == results.len())
            && inst.regions.iter().all(|&arm| self.only_computes(arm))
            && inst.results.iter().all(|result| !self.accumulators.contains_key(result))
        {
            self.out.truncate(start);
            let [yes, no] = [0, 1].map(|arm| self.get_all(self.func[inst.regions[arm]].terminator.args()));
            for (&result, (yes, no)) in inst.results.iter().zip(yes.into_iter().zip(no)) {
                let is_logic = yes.ty == Type::Bool && !yes.loads && !no.loads;
                self.bind(
                    result,
                    if is_logic { condition.select(yes, no) } else { condition.choose(yes, no) },
                );
            }
            return Ok(());
        }
        self.push(branch);
        Ok(())
    }

    fn only_computes(&self, region: Region) -> bool {
        self.func.regions_under(region).all(|inner| self.falls_through(inner))
    }

    /// An `if` with an arm that leaves takes the rest of the region into its other arm.
    fn branch_with_rest(
        &mut self,
        inst: &InstData,
        region: Region,
        rest: usize,
        results: &[Expr],
    ) -> Result<()> {
        let branch = self.arms(inst, |this, arm| {
            if !this.falls_through(arm) {
                return this.region(arm, 0, &[]);
            }
            let own = this.variables(&inst.results);
            this.region(arm, 0, &own)?;
            this.rest(&[arm], region, rest, results)
        })?;
        self.push(branch);
        Ok(())
    }

    /// Gives the number of iterations too.
    fn counted(&mut self, info: &ForInfo, inst: &InstData) -> Result<(Expr, Option<Rotation>)> {
        let [start, stop, step] = [0, 1, 2].map(|at| self.get(inst.args[at]).cast(Type::I64));
        let var = self.cx.new_var(info.name.as_deref().unwrap_or(""));
        let (lo, hi, index) = match step.as_int() {
            Some(1) => (start, stop, var.into()),
            _ => (0.into(), iterations(&start, &stop, &step), start + Expr::from(var) * step),
        };
        if self.is_modest(&lo) && self.is_modest(&hi) {
            self.modest.insert(var);
        }
        let params = &self.func[inst.regions[0]].params;
        self.bind(params[0], Expr::cast(&index, self.func.ty(params[0])));
        let head = Head { unroll: info.unroll, trusted: info.parallel, ..Head::new(var, lo, hi, inst.span) };
        Ok((head.count().greatest(0), self.repeat(head, inst, &inst.args[3..], &params[1..])?))
    }

    fn repeat(
        &mut self,
        head: Head,
        inst: &InstData,
        initial: &[Value],
        carried: &[Value],
    ) -> Result<Option<Rotation>> {
        let region = inst.regions[0];
        let rotation = self.rotation(region, initial, carried);
        let still = [Vec::new()];
        let phases = rotation.as_ref().map_or(&still[..], |rotation| &rotation.0);
        let is_given = |at: usize| {
            self.func[region].terminator.args().get(at) == Some(&carried[at])
                || phases[0].iter().any(|moving| moving.0 == at)
        };
        let given = (0..carried.len()).map(is_given).collect_vec();
        let mut places = Vec::new();
        for (at, (&first, &param)) in initial.iter().zip(carried).enumerate() {
            let first = self.get(first);
            let place = match self.accumulators.get(&param) {
                Some(place) => place.clone(),
                None if given[at] => first,
                None => {
                    let place = self.hold(&first);
                    self.find_accumulator(region, param, at, &place);
                    place
                }
            };
            self.values.extend(inst.results.get(at).map(|&result| (result, place.clone())));
            places.push(place);
        }
        let body = self.nested(Frame::Loop(head.clone()), |this| {
            for (at, (&param, place)) in carried.iter().zip(&places).enumerate() {
                let is_live = given[at] || this.accumulators.contains_key(&param);
                let now = if is_live { place.clone() } else { this.hold(place) };
                this.values.insert(param, now);
            }
            this.each_turn(&head.offset(), (0, phases.len()), &mut |this, turn| {
                let mut places = places.clone();
                for ((at, now), (_, next)) in phases[turn].iter().zip(&phases[(turn + 1) % phases.len()]) {
                    this.values.insert(carried[*at], now.clone());
                    places[*at] = next.clone();
                }
                this.region(region, 0, &places)
            })?;
            if let Some(left) = this.has_left(&[region], None) {
                this.push(What::Break(left));
            }
            Ok(())
        })?;
        self.out.push(head.around(body));
        Ok(rotation)
    }
}

/// The length of `range(start, stop, step)`, or less if it is empty.
fn iterations(start: &Expr, stop: &Expr, step: &Expr) -> Expr {
    let up = (stop - start - 1).floor_div(step) + 1;
    let down = (start - stop - 1).floor_div(-step) + 1;
    Expr::from(0).lt(step).select(up, step.lt(0).select(down, 0))
}
