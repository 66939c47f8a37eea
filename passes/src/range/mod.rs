//! Range analysis. A pass keeps a [`Ranges`] in step with its walk, and asks it what holds where it stands.

mod facts;
mod interval;
mod poly;
mod transfer;

use cranelift_entity::{EntitySet, SecondaryMap};
use kcc_ir::{Axis, Function, Inst, InstData, Op, Position, Prim, Region, Rewrite, Terminator, Value};
use rustc_hash::FxHashMap;

pub use facts::Facts;
pub use interval::Interval;
pub use poly::Poly;

use crate::contract::{Contract, Limits, SMALL};
use crate::flow;
use kcc_ir::Host;

/// A condition that is known to have a value here.
#[derive(Clone, Copy)]
pub struct Guard {
    pub condition: Value,
    pub holds: bool,
    /// Whether the facts say all that it does.
    pub is_understood: bool,
}

pub struct Ranges<'a> {
    func: &'a Function,
    pub facts: Facts<'a>,
    pub host: Host<'a>,
    pub positional: EntitySet<Value>,
    pub guards: Vec<Guard>,
    limits: Limits,
    /// Launch-invariant divisors, which a variant requires to be positive and small.
    divisors: EntitySet<Value>,
    positions: FxHashMap<(Position, Axis), Value>,
    /// For the result of a branch, the hull of what its arms have yielded.
    yielded: SecondaryMap<Value, Option<Interval>>,
}

/// A place to go back to, with [`Ranges::forget`].
pub struct Mark(usize, usize);

impl<'a> Ranges<'a> {
    pub fn new(func: &'a Function, contract: &mut Contract) -> Self {
        let mut ranges = Ranges {
            func,
            facts: Facts::new(func),
            host: Host::new(func, &contract.launch),
            positional: flow::positional(func),
            guards: Vec::new(),
            limits: contract.limits,
            divisors: EntitySet::new(),
            positions: FxHashMap::default(),
            yielded: SecondaryMap::new(),
        };
        if contract.is_variant {
            ranges.require_divisors(contract);
        }
        for (&param, &range) in func.params().iter().zip(&contract.ranges) {
            ranges.facts.define(param, range, None);
            ranges.limit_divisor(param);
        }
        ranges
    }

    fn require_divisors(&mut self, contract: &mut Contract) {
        for inst in self.func.walk(self.func.body).map(|inst| &self.func[inst]) {
            if let (Op::Prim(Prim::FloorDiv | Prim::Mod), &[dividend, divisor]) = (&inst.op, &inst.args[..])
                && self.positional.contains(dividend)
                && self.func.as_const(divisor).is_none()
                && self.host.knows(divisor)
                && self.divisors.insert(divisor)
            {
                contract.require_within(self.host.expr(divisor), 1, SMALL);
            }
        }
    }

    fn limit_divisor(&mut self, value: Value) {
        if self.divisors.contains(value) {
            self.facts.restrict(value, Interval::new(1, SMALL.into()));
        }
    }

    /// The value of a position that the walk has passed.
    pub fn position(&self, position: Position, axis: Axis) -> Option<Value> {
        self.positions.get(&(position, axis)).copied()
    }

    /// Passes an instruction, whose regions have been walked.
    pub fn step(&mut self, inst: &InstData) {
        if inst.op == Op::If {
            return self.join(inst);
        }
        let &[result] = &inst.results[..] else { return };
        if self.func.ty(result).is_int() {
            transfer::define(&mut self.facts, self.func, &self.limits, inst);
            if let Op::Position(position, axis) = inst.op {
                self.relate(result, position, axis);
            }
            self.limit_divisor(result);
        }
    }

    /// Passes an instruction whose result is known to be an earlier value.
    pub fn equate(&mut self, result: Value, earlier: Value) {
        self.facts.define(result, self.facts.interval(earlier), Some(self.facts.poly(earlier)));
    }

    /// Ties a position to those that came before it.
    fn relate(&mut self, value: Value, position: Position, axis: Axis) {
        let poly = |position| self.position(position, axis).map(|other| self.facts.poly(other));
        let block = match self.func.bounds().block {
            Some(block) => Some(Poly::constant(block[axis as usize].into())),
            None => poly(Position::BlockDim),
        };
        let exact = || match position {
            Position::BlockDim => block,
            Position::GlobalSize => block?.times(&poly(Position::GridDim)?),
            Position::GlobalId => {
                Some(block?.times(&poly(Position::BlockIdx)?)?.plus(&poly(Position::ThreadIdx)?))
            }
            _ => None,
        };
        match (exact(), flow::size_of(position).and_then(poly)) {
            (Some(exact), _) => self.facts.define(value, self.facts.interval(value), Some(exact)),
            (None, Some(size)) => self.facts.bound(value, size.minus(&Poly::atom(value)).offset(-1)),
            (None, None) => {}
        }
        self.positions.insert((position, axis), value);
    }

    fn join(&mut self, branch: &InstData) {
        for &result in &branch.results {
            self.facts.define(result, self.yielded[result].unwrap_or_default(), None);
        }
        let [yes, no] = [0, 1].map(|arm| flow::falls_through(self.func, branch.regions[arm]));
        if yes != no {
            self.assume(branch.args[0], yes);
        }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.facts.mark(), self.guards.len())
    }

    /// Assumes that a condition has a value, until an earlier mark is forgotten.
    pub fn assume(&mut self, condition: Value, holds: bool) {
        for (condition, holds) in flow::conjuncts(self.func, condition, holds) {
            let is_understood = self.facts.assume(condition, holds);
            self.guards.push(Guard { condition, holds, is_understood });
        }
    }

    pub fn forget(&mut self, Mark(facts, guards): Mark) {
        self.facts.forget(facts);
        self.guards.truncate(guards);
    }

    /// Assumes what holds at the start of one of an instruction's regions.
    fn enter(&mut self, inst: &InstData, at: usize) -> Mark {
        let mark = self.mark();
        match inst.op {
            Op::If => self.assume(inst.args[0], at == 0),
            Op::For(_) => {
                let index = self.func[inst.regions[0]].params[0];
                transfer::define_index(&mut self.facts, index, [inst.args[0], inst.args[1], inst.args[2]]);
            }
            _ => {}
        }
        mark
    }

    fn leave(&mut self, inst: &InstData, at: usize, mark: Mark) {
        if let (Op::If, Terminator::Yield(values)) = (&inst.op, &self.func[inst.regions[at]].terminator) {
            for (&result, &value) in
                inst.results.iter().zip(values).filter(|pair| self.func.ty(*pair.0).is_int())
            {
                let range = self.facts.interval(value);
                self.yielded[result] = Some(self.yielded[result].map_or(range, |other| other.hull(range)));
            }
        }
        self.forget(mark);
    }
}

/// A pass that keeps its ranges in step. It calls [`Ranges::step`] for each instruction, and these for regions.
pub trait Ranged<'a>: Rewrite<'a> {
    fn ranges(&mut self) -> &mut Ranges<'a>;

    /// Runs `work` under what holds in one of an instruction's regions.
    fn inside<T>(&mut self, inst: &InstData, at: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.ranges().enter(inst, at);
        let result = work(self);
        self.ranges().leave(inst, at, mark);
        result
    }

    /// As [`Rewrite::copy`].
    fn copy_ranged(&mut self, inst: Inst) {
        let data = &self.rewriter().old[inst];
        if data.regions.is_empty() {
            return self.copy(inst);
        }
        let args = self.rewriter().get_all(&data.args);
        self.rebuild(data, data.op.clone(), &args);
    }

    /// Emits a structured instruction with new operands. The arm that a constant rules out is not walked.
    fn rebuild(&mut self, inst: &InstData, op: Op, args: &[Value]) {
        let dead = if op == Op::If { self.rewriter().b.func.as_int(args[0]) } else { None };
        let region = |(at, &region): (usize, &Region)| match dead {
            Some(dead) if dead == at as i128 => self.rewriter().b.new_region(),
            _ => self.inside(inst, at, |this| this.region(region)),
        };
        let regions: Vec<Region> = inst.regions.iter().enumerate().map(region).collect();
        self.rewriter().finish(op, args, &regions, &inst.results);
    }
}
