//! Takes checks out of a kernel: by proof, else to the launcher, else to a test ahead of their loop.
//!
//! Requires: `simplify` has just run.
//! Preserves: every fault. A launch that fails a moved check runs the general entry, and a loop that fails one
//! runs a checked copy.
//! Also settles the comparisons that the ranges decide, and leaves their branches for `simplify`.

use itertools::Itertools;
use kcc_ir::{
    Expr, ForInfo, Function, HostOp, Inst, InstData, Op, Prim, Region, Rewrite, Rewriter, Terminator, Type,
    Unroll, Value,
};
use rustc_hash::FxHashSet;

use crate::contract::Contract;
use crate::range::{Poly, Ranged, Ranges};
use crate::{cost, flow};

/// The most ways in which the host may show one thing.
const ALTERNATIVES: usize = 3;
/// Each launch pays for these, so further checks stay in the kernel.
const MOST_HOISTED: usize = 96;
/// The largest loop that gets a checked copy.
const VERSIONED_COST: u64 = 200;

/// How far checks may move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Nowhere,
    Anywhere,
}

pub fn run(func: &Function, contract: &mut Contract, reach: Reach) -> Function {
    let ranges = Ranges::new(func, contract);
    let hoists = contract.is_variant && reach == Reach::Anywhere;
    let (hoisted, checked_at_once) = (hoists.then(Vec::new), checked_at_once(func));
    let mut pass = Prove { r: Rewriter::new(func), ranges, reach, hoisted, ahead: None, checked_at_once };
    pass.body();
    for hoisted in pass.hoisted.into_iter().flatten() {
        let all = hoisted.unless.into_iter().chain(hoisted.tests.into_iter().map(|test| test.1));
        contract.require(all.fold(Expr::Const(0), |any, test| any.op(HostOp::Or, test)));
    }
    pass.r.b.func
}

/// The indices that are checked in the region that makes them, and so under the same guards.
fn checked_at_once(func: &Function) -> FxHashSet<Value> {
    let regions = func.walk(func.body).flat_map(|inst| &func[inst].regions).chain([&func.body]);
    let indices = |&region: &Region| {
        let insts = func[region].insts.iter().map(|&inst| &func[inst]);
        let made: FxHashSet<Value> = insts.clone().flat_map(|inst| inst.results.iter().copied()).collect();
        let checks = insts.filter(|inst| matches!(inst.op, Op::Bounds(_)));
        checks.map(|check| check.args[1]).filter(move |index| made.contains(index))
    };
    regions.flat_map(indices).collect()
}

/// `x` and `x + n`, for an index that counts from the end as Numba's do: `x + n if x < 0 else x`.
fn from_end(func: &Function, index: Value) -> Option<(Value, Value)> {
    let &[is_negative, wrapped, given] = flow::operands(func, index, Prim::Select)? else { return None };
    let &[tested, zero] = flow::operands(func, is_negative, Prim::Lt)? else { return None };
    (tested == given && func.as_int(zero) == Some(0)).then_some((given, wrapped))
}

/// A condition for the host: one of the tests passes, or one of `unless` shows that the check is never reached.
struct Hoisted {
    tests: Vec<(Poly, Expr)>,
    unless: Vec<Expr>,
}

impl Hoisted {
    /// Takes in a condition that differs only in its constants, if `other` is one.
    fn absorb(&mut self, other: &Hoisted) -> bool {
        let gap = |(own, new): (&(Poly, Expr), &(Poly, Expr))| new.0.minus(&own.0).as_constant();
        let gaps: Option<Vec<i128>> = self.tests.iter().zip(&other.tests).map(gap).collect();
        let Some(gaps) =
            gaps.filter(|_| self.unless == other.unless && self.tests.len() == other.tests.len())
        else {
            return false;
        };
        if gaps.iter().all(|&gap| gap <= 0) {
            self.tests.clone_from(&other.tests);
            return true;
        }
        gaps.iter().all(|&gap| gap >= 0)
    }
}

/// The tests to make ahead of the loop that is being copied.
struct Ahead {
    inside: FxHashSet<Value>,
    tests: Vec<(Poly, Prim, Poly)>,
}

/// What would show one of a check's two inequalities.
enum Proof {
    Done,
    OnHost(Hoisted),
    BeforeLoop((Poly, Prim, Poly)),
}

struct Prove<'a> {
    r: Rewriter<'a>,
    ranges: Ranges<'a>,
    reach: Reach,
    hoisted: Option<Vec<Hoisted>>,
    ahead: Option<Ahead>,
    checked_at_once: FxHashSet<Value>,
}

impl Prove<'_> {
    /// Whether a check that the host made for every thread would refuse launches in which no thread fails it.
    fn is_sparsely_guarded(&self) -> bool {
        let Ranges { guards, positional, host, .. } = &self.ranges;
        // As in `t < lengths[b] - 1`, where only the data keeps `x[t + 1]` in range.
        let has_unknown_limit = |condition| {
            let mut sides = flow::comparison(self.r.old, condition).into_iter().flat_map(|(_, sides)| sides);
            sides.any(|side| !positional.contains(side) && !host.knows(side))
        };
        let mut guards = guards.iter().filter(|guard| positional.contains(guard.condition));
        guards.any(|guard| !guard.is_understood || has_unknown_limit(guard.condition))
    }

    /// The host's reasons why no thread gets here.
    fn unless(&self) -> Vec<Expr> {
        let Ranges { guards, host, .. } = &self.ranges;
        let known = guards.iter().filter(|guard| host.knows(guard.condition));
        known.map(|guard| host.expr(guard.condition).op(HostOp::Ne, i64::from(guard.holds))).collect()
    }

    fn on_host(&self, goal: &Poly) -> Option<Proof> {
        self.hoisted.as_ref().filter(|all| all.len() < MOST_HOISTED && !self.is_sparsely_guarded())?;
        let Ranges { facts, host, .. } = &self.ranges;
        let test = |poly: Poly| {
            let (less, prim, more) = facts.as_comparison(&poly)?;
            Some((poly, less.on_host(host).op(HostOp::from_prim(prim)?, more.on_host(host))))
        };
        let sufficient = facts.sufficient(goal, &|atom| host.knows(atom));
        let tests = sufficient
            .into_iter()
            .sorted_by_key(|poly| poly.atoms().count())
            .filter_map(test)
            .take(ALTERNATIVES)
            .collect_vec();
        (!tests.is_empty()).then(|| Proof::OnHost(Hoisted { tests, unless: self.unless() }))
    }

    fn before_loop(&self, goal: &Poly) -> Option<Proof> {
        let (ahead, facts) = (self.ahead.as_ref()?, &self.ranges.facts);
        let sufficient = facts.sufficient(goal, &|atom| !ahead.inside.contains(&atom));
        sufficient.iter().find_map(|poly| facts.as_comparison(poly)).map(Proof::BeforeLoop)
    }

    fn proof(&self, goal: &Poly) -> Option<Proof> {
        let done = self.ranges.facts.proves(goal).then_some(Proof::Done);
        done.or_else(|| self.on_host(goal)).or_else(|| self.before_loop(goal))
    }

    fn rely_on(&mut self, proof: Proof) {
        match (proof, &mut self.hoisted, &mut self.ahead) {
            (Proof::OnHost(new), Some(all), _) => {
                let absorbed = all.iter_mut().any(|old| old.absorb(&new));
                if !absorbed {
                    all.push(new);
                }
            }
            (Proof::BeforeLoop(test), _, Some(ahead)) if !ahead.tests.contains(&test) => {
                ahead.tests.push(test)
            }
            _ => {}
        }
    }

    /// Says whether an index check is no longer needed.
    fn discharge_bounds(&mut self, inst: &InstData) -> bool {
        let (mark, index) = (self.ranges.mark(), inst.args[1]);
        self.ranges.assume(inst.args[0], true);
        let facts = &self.ranges.facts;
        // `x + n` is the index only where `x` is negative, and then it is under `n`.
        let is_open = |&(given, wrapped): &(Value, Value)| {
            facts.poly(index) != facts.poly(given)
                && facts.difference(wrapped, given) == facts.poly(inst.args[2])
        };
        let (most, least) = from_end(self.r.old, index).filter(is_open).unwrap_or((index, index));
        let low =
            if facts.interval(index).lo >= 0 { Some(Proof::Done) } else { self.proof(&facts.poly(least)) };
        let both =
            low.and_then(|low| Some([low, self.proof(&facts.difference(inst.args[2], most).offset(-1))?]));
        self.ranges.forget(mark);
        both.map(|proofs| proofs.into_iter().for_each(|proof| self.rely_on(proof))).is_some()
    }

    fn discharge_assert(&mut self, condition: Value) -> bool {
        if let Some(holds) = self.decide(condition) {
            return holds;
        }
        let movable = self.hoisted.is_some() && self.ranges.host.knows(condition);
        if movable {
            let unless = [self.unless(), vec![self.ranges.host.expr(condition)]].concat();
            self.rely_on(Proof::OnHost(Hoisted { tests: Vec::new(), unless }));
        }
        movable
    }

    fn decide(&self, condition: Value) -> Option<bool> {
        self.ranges.facts.decide(condition, 4)
    }

    /// The operand that a `select` gives.
    fn choose(&mut self, inst: &InstData) -> Option<Value> {
        if let Some(holds) = self.decide(inst.args[0]) {
            return Some(inst.args[if holds { 1 } else { 2 }]);
        }
        let index = Some(inst.results[0]).filter(|index| self.checked_at_once.contains(index))?;
        let (given, _) = from_end(self.r.old, index)?;
        let goal = self.ranges.facts.poly(given);
        // A program that needs `-shift >= 0` means to count from the end.
        let is_likely = |(poly, _): &(Poly, Expr)| {
            poly.terms().iter().any(|(atoms, times)| !atoms.is_empty() && *times > 0)
        };
        let on_host = self.on_host(&goal);
        let likely =
            on_host.filter(|proof| matches!(proof, Proof::OnHost(all) if all.tests.iter().any(is_likely)));
        self.rely_on(likely?);
        Some(given)
    }

    /// The value that the ranges show a pure instruction to have.
    fn settle(&mut self, inst: &InstData) -> Option<Value> {
        let (Op::Prim(prim), old) = (&inst.op, self.r.old) else { return None };
        let (result, facts) = (inst.results[0], &self.ranges.facts);
        let operand = match prim {
            Prim::Lt | Prim::Le | Prim::Eq | Prim::Ne => {
                return self.decide(result).map(|holds| self.r.b.bool(holds));
            }
            Prim::Min | Prim::Max if old.ty(result).is_int() => {
                let mut orders = [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])].into_iter();
                let (low, high) = orders.find(|&(low, high)| facts.proves(&facts.difference(high, low)))?;
                if *prim == Prim::Min { low } else { high }
            }
            _ => return None,
        };
        Some(self.r.get(operand))
    }

    fn can_version(&self, inst: &InstData) -> bool {
        let (old, body) = (self.r.old, inst.regions[0]);
        self.reach == Reach::Anywhere
            && !flow::contains(old, body, |inner| flow::is_loop(&inner.op))
            && !flow::synchronises(old, body)
            && cost::size(old, body) <= VERSIONED_COST
    }

    /// A region that runs a copy of a loop and yields its results.
    fn copy_of_loop(&mut self, inst: &InstData, op: Op) -> Region {
        let region = self.r.b.new_region();
        let outer = self.r.b.switch_to(region);
        let args = self.r.get_all(&inst.args);
        self.rebuild(inst, op, &args);
        let results = self.r.get_all(&inst.results);
        self.r.b.terminate(Terminator::Yield(results));
        self.r.b.switch_to(outer);
        region
    }

    fn version(&mut self, inst: &InstData, info: &ForInfo) {
        self.ahead = Some(Ahead { inside: flow::defined_in(self.r.old, inst.regions[0]), tests: Vec::new() });
        let fast = self.copy_of_loop(inst, inst.op.clone());
        let tests = self.ahead.take().map_or(Vec::new(), |ahead| ahead.tests);
        let checked = if tests.is_empty() {
            self.r.b.new_region()
        } else {
            self.copy_of_loop(inst, Op::For(ForInfo { unroll: Unroll::By(1), ..info.clone() }))
        };
        let mut all = self.r.b.bool(true);
        for (less, prim, more) in tests {
            let (less, more) = (self.evaluate(&less), self.evaluate(&more));
            let test = self.r.b.binary(prim, less, more);
            all = self.r.b.binary(Prim::And, all, test);
        }
        self.r.finish(Op::If, &[all], &[fast, checked], &inst.results);
    }

    fn evaluate(&mut self, poly: &Poly) -> Value {
        let mut sum = self.r.b.i64(0);
        for (atoms, coefficient) in poly.terms() {
            let mut product = self.r.b.i64(*coefficient as i64);
            for &atom in atoms {
                let value = self.r.get(atom);
                let wide = self.r.b.cast(value, Type::I64);
                product = self.r.b.binary(Prim::Mul, product, wide);
            }
            sum = self.r.b.binary(Prim::Add, sum, product);
        }
        sum
    }
}

impl<'a> Ranged<'a> for Prove<'a> {
    fn ranges(&mut self) -> &mut Ranges<'a> {
        &mut self.ranges
    }
}

impl<'a> Rewrite<'a> for Prove<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        match &data.op {
            Op::Bounds(_) if self.discharge_bounds(data) => {
                let guard = self.r.get(data.args[0]);
                self.r.bind(data.results[0], guard);
            }
            Op::Assert(_) if self.discharge_assert(data.args[0]) => {}
            Op::If if let Some(holds) = self.decide(data.args[0]) => {
                let condition = self.r.b.bool(holds);
                self.rebuild(data, Op::If, &[condition]);
            }
            Op::Prim(Prim::Select) if let Some(operand) = self.choose(data) => {
                let value = self.r.get(operand);
                self.r.bind(data.results[0], value);
                if self.r.old.ty(operand).is_int() {
                    return self.ranges.equate(data.results[0], operand);
                }
            }
            Op::For(info) if self.can_version(data) => self.version(data, info),
            _ => match self.settle(data) {
                Some(value) => self.r.bind(data.results[0], value),
                None => self.copy_ranged(inst),
            },
        }
        self.ranges.step(data);
    }
}
