//! Turns `while i < n: ...; i += step` into a `for` loop, which range analysis and unrolling understand.
//!
//! The `for` loop runs the body with the test true. One more copy, with the test false, leaves.
//! Requires: `simplify` has just run.
//! Preserves: the iterations and their order.

use kcc_ir::{Const, ForInfo, Function, Inst, InstData, Op, Prim, Region, Rewrite, Rewriter, Type, Value};
use rustc_hash::FxHashMap;

use crate::contract::Contract;
use crate::range::{Ranged, Ranges};
use crate::{flow, unroll};

/// `None` if no loop is turned.
pub fn run(func: &Function, contract: &mut Contract) -> Option<Function> {
    if !flow::contains(func, func.body, |inst| inst.op == Op::Loop) {
        return None;
    }
    let ranges = Ranges::new(func, contract);
    let mut pass =
        Counted { r: Rewriter::new(func), ranges, joins: flow::joins(func), known: FxHashMap::default() };
    pass.body();
    (!pass.known.is_empty()).then_some(pass.r.b.func)
}

struct Counter {
    /// Its position among the carried values.
    at: usize,
    test: Value,
    stop: Value,
    step: Value,
}

struct Counted<'a> {
    r: Rewriter<'a>,
    ranges: Ranges<'a>,
    joins: FxHashMap<Value, Vec<Value>>,
    /// The value of each turned loop's test, in the copy that is being made.
    known: FxHashMap<Value, bool>,
}

impl Counted<'_> {
    /// What is added to a carried value on every path to `next`.
    fn step(&self, carried: Value, next: Value, depth: u32) -> Option<Value> {
        if let Some(&[a, b]) = flow::operands(self.r.old, next, Prim::Add) {
            return [(a, b), (b, a)].into_iter().find(|pair| pair.0 == carried).map(|pair| pair.1);
        }
        self.r.old.producer(next).filter(|inst| matches!(inst.op, Op::If | Op::Block) && depth > 0)?;
        let mut steps = self.joins.get(&next)?.iter().map(|&source| self.step(carried, source, depth - 1));
        let first = steps.next()??;
        steps.all(|step| step == Some(first)).then_some(first)
    }

    fn counter(&self, body: Region) -> Option<Counter> {
        let (old, facts) = (self.r.old, &self.ranges.facts);
        // A copy of an inner loop for each outer one would multiply.
        if flow::contains(old, body, |inst| inst.op == Op::Loop) {
            return None;
        }
        let inside = flow::defined_in(old, body);
        old[body].insts.iter().filter_map(|&inst| old[inst].results.first()).find_map(|&test| {
            let (Prim::Lt, [index, stop]) = flow::comparison(old, test)? else { return None };
            let at = old[body].params.iter().position(|&param| param == index)?;
            let step = self.step(index, *old[body].terminator.args().get(at)?, 4)?;
            let (ty, steps) = (old.ty(index), facts.interval(step));
            let is_range =
                matches!(ty, Type::I32 | Type::I64) && !inside.contains(&stop) && !inside.contains(&step);
            let cannot_wrap = steps.lo > 0 && facts.interval(stop).hi - 1 + steps.hi <= ty.range().1;
            let ends = || !unroll::may_yield(old, body, test, Const::bool(false));
            (is_range && cannot_wrap && ends()).then_some(Counter { at, test, stop, step })
        })
    }

    fn turn(&mut self, inst: &InstData, counter: &Counter) {
        let (old, body) = (self.r.old, inst.regions[0]);
        let (initial, types) = (self.r.get_all(&inst.args), self.r.types(&inst.args));
        let range = [initial[counter.at], self.r.get(counter.stop), self.r.get(counter.step)];

        let region = self.r.open_with(body, &[]);
        let index = self.r.b.add_param(region, types[counter.at]);
        let mut carried: Vec<Value> = types.iter().map(|&ty| self.r.b.add_param(region, ty)).collect();
        carried[counter.at] = index;
        self.r.bind_all(&old[body].params, &carried);
        self.known.insert(counter.test, true);
        self.inside(inst, 0, |this| this.fill(region, body));
        let new =
            self.r.b.append(Op::For(ForInfo::default()), &[&range[..], &initial].concat(), &[region], &types);

        self.r.bind_all(&old[body].params, &self.r.b.func[new].results.clone());
        self.known.insert(counter.test, false);
        self.inside(inst, 0, |this| this.splice(body));
    }
}

impl<'a> Ranged<'a> for Counted<'a> {
    fn ranges(&mut self) -> &mut Ranges<'a> {
        &mut self.ranges
    }
}

impl<'a> Rewrite<'a> for Counted<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        match (&data.op, data.results.first().and_then(|result| self.known.get(result))) {
            (_, Some(&holds)) => {
                let value = self.r.b.bool(holds);
                self.r.bind(data.results[0], value);
            }
            (Op::Loop, _) if let Some(counter) = self.counter(data.regions[0]) => self.turn(data, &counter),
            _ => self.copy_ranged(inst),
        }
        self.ranges.step(data);
    }
}
