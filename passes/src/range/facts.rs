//! What is known of integers at one place in a function, and a prover over that.
//!
//! A fact or a goal is a polynomial that is not negative. The prover removes one atom at a time by adding a
//! multiple of a fact, as Fourier and Motzkin do, within a small budget. "Not proved" is always a safe answer.

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use kcc_ir::{Function, Op, Prim, Type, Value};
use rustc_hash::FxHashMap;

use super::interval::Interval;
use super::poly::Poly;
use crate::flow;

/// How many facts about one atom are tried, latest first.
const FACTS_TRIED: usize = 6;
const MAX_DEPTH: u32 = 7;
const MAX_STEPS: u32 = 96;
/// A numeric bound past this is a limit of the machine, not something that the program relies on.
const MEANINGFUL_BOUND: i128 = 1 << 22;

enum Undo {
    Fact(Value),
    Interval(Value, Interval),
}

pub struct Facts<'a> {
    func: &'a Function,
    /// For integers that are exactly some polynomial in earlier atoms, with no wrapping.
    polys: SecondaryMap<Value, Option<Poly>>,
    intervals: SecondaryMap<Value, Interval>,
    about: SecondaryMap<Value, Vec<Poly>>,
    /// Each entry has a number of its own, and the last one's names the assumptions in force.
    log: Vec<(Undo, u32)>,
    logged: u32,
    /// Under some assumptions, the greatest constant with which a goal's other terms were not proved. A tile's
    /// edge tests ask nearly the same many times over, and a search that fails spends its whole budget.
    failed: RefCell<FxHashMap<(u32, Poly), i128>>,
}

/// The state of one attempt at a proof.
struct Search<'s> {
    steps: u32,
    /// The atoms that may remain in a sufficient condition.
    available: &'s dyn Fn(Value) -> bool,
    sufficient: Vec<Poly>,
}

impl<'a> Facts<'a> {
    pub fn new(func: &'a Function) -> Self {
        let (polys, intervals, about, log, logged, failed) = Default::default();
        Facts { func, polys, intervals, about, log, logged, failed }
    }

    pub fn poly(&self, value: Value) -> Poly {
        match self.func.as_int(value) {
            Some(constant) => Poly::constant(constant),
            None => self.polys[value].clone().unwrap_or_else(|| Poly::atom(value)),
        }
    }

    /// `a - b`.
    pub fn difference(&self, a: Value, b: Value) -> Poly {
        self.poly(a).minus(&self.poly(b))
    }

    pub fn interval(&self, value: Value) -> Interval {
        let of_type = || Interval::of(self.func.ty(value)).within(self.intervals[value]);
        self.func.as_int(value).map_or_else(of_type, Interval::point)
    }

    pub fn interval_of(&self, poly: &Poly) -> Interval {
        poly.terms().iter().fold(Interval::point(0), |sum, (atoms, coefficient)| {
            sum.plus(
                atoms
                    .iter()
                    .fold(Interval::point(*coefficient), |product, &atom| product.times(self.interval(atom))),
            )
        })
    }

    /// Records what a value is, for wherever it is visible.
    pub fn define(&mut self, value: Value, interval: Interval, poly: Option<Poly>) {
        self.intervals[value] = interval;
        self.polys[value] = poly.filter(Poly::is_small);
    }

    /// Narrows a value's interval, for wherever it is visible.
    pub fn restrict(&mut self, value: Value, to: Interval) {
        self.intervals[value] = self.interval(value).within(to);
    }

    /// Records a fact that bounds one atom, for wherever the atom is visible.
    pub fn bound(&mut self, atom: Value, fact: Poly) {
        self.about[atom].push(fact);
    }

    /// The operands of the `max` (`from_below`) or `min` that made a value, which bound it.
    pub fn limits_of(&self, value: Value, from_below: bool) -> Vec<Poly> {
        let operands = flow::operands(self.func, value, if from_below { Prim::Max } else { Prim::Min });
        operands.into_iter().flatten().map(|&operand| self.poly(operand)).collect()
    }

    /// The `n` for which the facts here say that `dividend < n * divisor`.
    pub fn quotient_limits(&self, dividend: Value, divisor: Value) -> Vec<Poly> {
        let limit = |fact: &Poly| {
            let (times, rest) = fact.plus(&self.poly(dividend)).offset(1).split(divisor)?;
            rest.terms().is_empty().then_some(times)
        };
        let atoms = self.poly(dividend).atoms().max();
        atoms
            .iter()
            .flat_map(|&atom| self.about[atom].iter().rev().take(FACTS_TRIED))
            .filter_map(limit)
            .collect()
    }

    /// A mark for [`Facts::forget`].
    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Drops what was assumed since the mark.
    pub fn forget(&mut self, mark: usize) {
        for (undo, _) in self.log.drain(mark..).rev() {
            match undo {
                Undo::Fact(atom) => drop(self.about[atom].pop()),
                Undo::Interval(value, interval) => self.intervals[value] = interval,
            }
        }
    }

    fn record(&mut self, undo: Undo) {
        self.logged += 1;
        self.log.push((undo, self.logged));
    }

    fn tighten(&mut self, value: Value, to: Interval) {
        let narrower = self.interval(value).within(to);
        let wider = std::mem::replace(&mut self.intervals[value], narrower);
        self.record(Undo::Interval(value, wider));
    }

    /// Assumes `a + gap <= b`.
    fn assume_order(&mut self, a: Value, gap: i128, b: Value) {
        let any = Interval::default();
        self.tighten(a, Interval::new(any.lo, self.interval(b).hi - gap));
        self.tighten(b, Interval::new(self.interval(a).lo + gap, any.hi));
        let fact = self.difference(b, a).offset(-gap);
        for atom in fact.atoms().unique() {
            self.about[atom].push(fact.clone());
            self.record(Undo::Fact(atom));
        }
    }

    /// Assumes that a condition with no conjuncts has a value. Says whether the facts now say all that it does.
    pub fn assume(&mut self, condition: Value, holds: bool) -> bool {
        self.tighten(condition, Interval::point(holds.into()));
        let Some((prim, [a, b])) = flow::comparison(self.func, condition) else { return false };
        if let Prim::Lt | Prim::Le = prim {
            let (low, high) = if holds { (a, b) } else { (b, a) };
            self.assume_order(low, ((prim == Prim::Lt) == holds).into(), high);
            return true;
        }
        if (prim == Prim::Eq) == holds {
            self.assume_order(a, 0, b);
            self.assume_order(b, 0, a);
        } else {
            let mut orders = [(a, b), (b, a)].into_iter();
            let Some((low, high)) = orders.find(|&(low, high)| self.proves(&self.difference(high, low)))
            else {
                return false;
            };
            self.assume_order(low, 1, high);
        }
        // What a remainder says of its dividend is no inequality.
        let is_remainder = |value| {
            [Prim::And, Prim::Mod].iter().any(|&prim| flow::operands(self.func, value, prim).is_some())
        };
        !is_remainder(a) && !is_remainder(b)
    }

    /// `poly >= 0` as a comparison of two polynomials, neither of which overflows `i64` here.
    pub fn as_comparison(&self, poly: &Poly) -> Option<(Poly, Prim, Poly)> {
        let fits = |side: &Poly| self.interval_of(side).fits(Type::I64);
        let (less, more) = poly.sides();
        let constant = poly.constant_term().abs();
        let moved = (less.clone().offset(-constant), Prim::Le, more.clone().offset(-constant));
        let strict = (less.clone().offset(-1), Prim::Lt, more.clone());
        [(less, Prim::Le, more), strict, moved].into_iter().find(|(less, _, more)| fits(less) && fits(more))
    }

    /// The value of a condition, if the facts settle it.
    pub fn decide(&self, condition: Value, depth: u32) -> Option<bool> {
        let known = self.interval(condition);
        if known.lo == known.hi {
            return Some(known.lo == 1);
        }
        let (inst, depth) = (self.func.producer(condition)?, depth.checked_sub(1)?);
        let Op::Prim(prim) = inst.op else { return None };
        match (prim, &inst.args[..]) {
            (Prim::Not, &[inner]) => self.decide(inner, depth).map(|holds| !holds),
            (Prim::And | Prim::Or, &[a, b]) => {
                let (settling, both) =
                    (Some(prim == Prim::Or), [self.decide(a, depth), self.decide(b, depth)]);
                if both.contains(&settling) { settling } else { both[0].and(both[1]) }
            }
            (Prim::Lt | Prim::Le, &[a, b]) if self.func.ty(a).is_int() => {
                self.sign(self.difference(b, a).offset(-i128::from(prim == Prim::Lt)))
            }
            (Prim::Eq | Prim::Ne, &[a, b]) if self.func.ty(a).is_int() => {
                let gaps = [self.difference(a, b), self.difference(b, a)];
                let equal = gaps[0].terms().is_empty();
                (equal || gaps.into_iter().any(|gap| self.proves(&gap.offset(-1))))
                    .then_some(equal == (prim == Prim::Eq))
            }
            _ => None,
        }
    }

    /// Whether a polynomial is surely not negative (`true`) or surely negative (`false`).
    pub fn sign(&self, poly: Poly) -> Option<bool> {
        if self.proves(&poly) { Some(true) } else { self.proves(&poly.negated().offset(-1)).then_some(false) }
    }

    pub fn proves(&self, goal: &Poly) -> bool {
        let (range, constant) = (self.interval_of(goal), goal.constant_term());
        if range.lo >= 0 || range.hi < 0 {
            return range.lo >= 0;
        }
        let key = (self.log.last().map_or(0, |entry| entry.1), goal.clone().offset(-constant));
        if self.failed.borrow().get(&key).is_some_and(|&most| constant <= most) {
            return false;
        }
        let mut search = Search { steps: 0, available: &|_| false, sufficient: Vec::new() };
        let is_proved = self.reduce(goal, MAX_DEPTH, false, &mut search);
        self.failed.borrow_mut().extend((!is_proved).then_some((key, constant)));
        is_proved
    }

    /// Conditions on the available atoms alone, any one of which implies the goal here.
    pub fn sufficient(&self, goal: &Poly, available: &dyn Fn(Value) -> bool) -> Vec<Poly> {
        let mut search = Search { steps: 0, available, sufficient: Vec::new() };
        if self.reduce(goal, MAX_DEPTH, true, &mut search) {
            vec![Poly::default()]
        } else {
            search.sufficient
        }
    }

    /// Tries to prove a goal. While `tight`, no step has relied on the mere range of a type, so what remains
    /// of the goal is likely to hold in a correct program.
    fn reduce(&self, goal: &Poly, depth: u32, mut tight: bool, search: &mut Search) -> bool {
        let range = self.interval_of(goal);
        if range.lo >= 0 || range.hi < 0 {
            return range.lo >= 0;
        }
        let next = goal.atoms().filter(|&atom| !(search.available)(atom)).max();
        if next.is_none() && std::mem::take(&mut tight) && !search.sufficient.contains(goal) {
            search.sufficient.push(goal.clone());
        }
        search.steps += 1;
        let Some(atom) =
            next.or_else(|| goal.atoms().max()).filter(|_| depth > 0 && search.steps < MAX_STEPS)
        else {
            return false;
        };
        let Some((factor, rest)) = goal.split(atom) else { return false };
        let Some((rising, size)) = self.magnitude(factor.clone()) else { return false };

        let without_atom = |fact: &Poly| {
            let (_, scale) = self.magnitude(fact.split(atom)?.0).filter(|own| own.0 == rising)?;
            // Between integers `goal >= 0` is `goal + 1 > 0`, which loses nothing when it is scaled.
            let smaller = goal.clone().offset(1).times(&scale)?.minus(&fact.times(&size)?).offset(-1);
            // Undoing `i // n * n` forgets the rounding, and would ask for up to `n` more than a program needs.
            let is_quotient = flow::operands(self.func, atom, Prim::FloorDiv).is_some();
            let rounds = is_quotient && scale.as_constant().is_none() && size.as_constant().is_none();
            Some((smaller, tight && !rounds))
        };
        // The fact that cancels most is the one that a correct program relies on.
        let smaller = self.about[atom].iter().rev().take(FACTS_TRIED).filter_map(without_atom);
        let mut smaller = smaller.sorted_by_key(|each| each.0.atoms().count());
        if smaller.any(|(goal, tight)| self.reduce(&goal, depth - 1, tight, search)) {
            return true;
        }
        // A `min` or `max` is one of its operands, so what holds of both holds of it.
        let cases = self.limits_of(atom, !rising);
        let mut holds = |case: &Poly| {
            factor.times(case).is_some_and(|term| self.reduce(&term.plus(&rest), depth - 1, false, search))
        };
        if !cases.is_empty() && cases.iter().all(&mut holds) {
            return true;
        }
        let (own, of_type) = (self.interval(atom), Interval::of(self.func.ty(atom)));
        let (worst, limit) = if rising { (own.lo, of_type.lo) } else { (own.hi, of_type.hi) };
        let tight = tight && (worst == 0 || (worst != limit && worst.abs() < MEANINGFUL_BOUND));
        factor
            .times(&Poly::constant(worst))
            .is_some_and(|term| self.reduce(&term.plus(&rest), depth - 1, tight, search))
    }

    /// Whether a polynomial is never negative, and its absolute value, if it has one sign.
    fn magnitude(&self, poly: Poly) -> Option<(bool, Poly)> {
        let range = self.interval_of(&poly);
        if range.lo >= 0 { Some((true, poly)) } else { (range.hi <= 0).then(|| (false, poly.negated())) }
    }
}
