//! Finds the carried values that are only ever combined with something, as in `s += x`, and gives each one
//! variable however many branches and inner loops it goes through.

use kcc_ir::{Function, InstData, Op, Prim, Region, Terminator, Value};

use super::Lifter;
use crate::tree::{Expr, Mode};

/// The operations whose order does not matter.
pub fn regroups(prim: Prim) -> bool {
    use Prim::*;
    matches!(prim, Add | Mul | Min | Max | FMin | FMax | And | Or | Xor)
}

impl Lifter<'_> {
    pub(super) fn find_accumulator(&mut self, body: Region, param: Value, position: usize, place: &Expr) {
        let mut chain = Chain { func: self.func, values: vec![param], uses: 0, left: Vec::new() };
        let closes = chain.around_loop(body, param, position).is_some() && chain.left.is_empty();
        let uses: usize = chain.values.iter().filter_map(|value| self.uses.get(value)).sum();
        if closes
            && uses == chain.uses
            && chain.values.iter().all(|value| !self.accumulators.contains_key(value))
        {
            self.accumulators.extend(chain.values.into_iter().map(|value| (value, place.clone())));
        }
    }

    /// One link of an accumulator.
    pub(super) fn accumulate(&mut self, prim: Prim, inst: &InstData) {
        let place = self.accumulators[&inst.results[0]].clone();
        let other = usize::from(self.accumulators.get(&inst.args[0]) == Some(&place));
        let value = self.get(inst.args[other]);
        let (prim, value) = if prim == Prim::Sub { (Prim::Add, -&value) } else { (prim, value) };
        self.store(&place, value, Mode::Update(prim));
        self.values.insert(inst.results[0], place);
    }
}

/// Follows a value through a loop's body. If these are all the uses of its values, it is an accumulator.
struct Chain<'a> {
    func: &'a Function,
    values: Vec<Value>,
    uses: usize,
    /// The regions that leave a block which has not ended yet, each with the latest value there.
    left: Vec<(Region, Value)>,
}

impl Chain<'_> {
    fn around_loop(&mut self, body: Region, param: Value, position: usize) -> Option<()> {
        let last = self.through(body, param)?;
        self.uses += 1;
        matches!(&self.func[body].terminator, Terminator::Yield(next) if next[position] == last).then_some(())
    }

    /// The latest value at the end of a region.
    fn through(&mut self, region: Region, mut latest: Value) -> Option<Value> {
        let func = self.func;
        for inst in func[region].insts.iter().map(|&inst| &func[inst]) {
            let position = inst.args.iter().position(|&arg| arg == latest);
            let next = match (&inst.op, position) {
                (Op::Prim(prim), Some(at)) if regroups(*prim) || (*prim == Prim::Sub && at == 0) => {
                    self.uses += 1;
                    inst.results[0]
                }
                (Op::For(_), Some(at @ 3..)) => {
                    let (param, pending) = (func[inst.regions[0]].params[at - 2], self.left.len());
                    self.values.push(param);
                    self.uses += 1;
                    self.around_loop(inst.regions[0], param, at - 3)
                        .filter(|()| self.left.len() == pending)?;
                    inst.results[at - 3]
                }
                (Op::If | Op::Block, None) => self.joined(inst, latest)?,
                _ => latest,
            };
            self.values.extend((next != latest).then_some(next));
            latest = next;
        }
        if matches!(func[region].terminator, Terminator::Leave(..) | Terminator::Exit) {
            self.left.push((region, latest));
        }
        Some(latest)
    }

    /// The latest value after an `if` or a block.
    fn joined(&mut self, inst: &InstData, before: Value) -> Option<Value> {
        let func = self.func;
        let mut arrivals = Vec::new();
        for &region in &inst.regions {
            let last = self.through(region, before)?;
            arrivals
                .extend(matches!(func[region].terminator, Terminator::Yield(_)).then_some((region, last)));
        }
        let ends_here = |(region, _): &mut (Region, Value)| matches!(func[*region].terminator, Terminator::Leave(block, _) if block == inst.regions[0]);
        arrivals.extend(self.left.extract_if(.., ends_here));
        let carries =
            |at: usize| arrivals.iter().all(|&(region, last)| func[region].terminator.args()[at] == last);
        match (0..inst.results.len()).find(|&at| !arrivals.is_empty() && carries(at)) {
            Some(at) => {
                self.uses += arrivals.len();
                Some(inst.results[at])
            }
            None => arrivals.iter().all(|arrival| arrival.1 == before).then_some(before),
        }
    }
}
