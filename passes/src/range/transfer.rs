//! What each instruction says about the integer that it makes.

use kcc_ir::{Axis, Function, InstData, Op, Position, Prim, Type, Value};

use super::facts::Facts;
use super::interval::Interval;
use super::poly::Poly;
use crate::contract::Limits;
use crate::flow::{operands, size_of};

/// How far a clamp may move a value for the result still to be tied to it.
const NEAR: i128 = 64;

/// Records the interval of an instruction's integer result, and its polynomial or the facts that bound it.
pub fn define(facts: &mut Facts, func: &Function, limits: &Limits, inst: &InstData) {
    let result = inst.results[0];
    let ty = func.ty(result);
    let (interval, poly) = match inst.op {
        Op::Prim(Prim::Sub) if rounds_down(facts, func, &inst.args) => (
            Interval::new(0, facts.interval(inst.args[0]).hi),
            Some(facts.difference(inst.args[0], inst.args[1])),
        ),
        Op::Prim(prim) => primitive(facts, prim, &inst.args, result, ty),
        Op::Cast if !func.ty(inst.args[0]).is_float() => {
            (facts.interval(inst.args[0]), Some(facts.poly(inst.args[0])))
        }
        Op::Position(position, axis) => (limits.position(position, axis), None),
        Op::LaneId => (Interval::new(0, 63), None),
        Op::SharedBytes => (Interval::new(0, u32::MAX.into()), None),
        _ => return,
    };
    // Anything else has wrapped, or may have.
    if interval.fits(ty) {
        facts.define(result, interval, poly);
    }
}

/// Whether a difference is `x - x % m`, with `x` not negative and `m` positive.
fn rounds_down(facts: &Facts, func: &Function, args: &[Value]) -> bool {
    matches!(operands(func, args[1], Prim::Mod), Some(&[x, m])
        if x == args[0] && facts.interval(x).lo >= 0 && facts.interval(m).lo > 0)
}

fn primitive(
    facts: &mut Facts,
    prim: Prim,
    args: &[Value],
    result: Value,
    ty: Type,
) -> (Interval, Option<Poly>) {
    let (x, y) = (args[prim.typed_operand()], args[args.len() - 1]);
    let (a, b) = (facts.interval(x), facts.interval(y));
    let shift = (b.lo == b.hi && (0..ty.bits().into()).contains(&b.lo)).then(|| 1i128 << b.lo);
    let own = Poly::atom(result);
    let interval = match (prim, shift) {
        (Prim::Add, _) => return (a.plus(b), Some(facts.poly(x).plus(&facts.poly(y)))),
        (Prim::Sub, _) => return (a.plus(b.negated()), Some(facts.difference(x, y))),
        (Prim::Neg, _) => return (a.negated(), Some(facts.poly(x).negated())),
        (Prim::Mul, _) => return (a.times(b), facts.poly(x).times(&facts.poly(y))),
        (Prim::Shl, Some(factor)) => {
            return (a.times(Interval::point(factor)), facts.poly(x).times(&Poly::constant(factor)));
        }
        (Prim::Shr, Some(factor)) => {
            quotient(facts, result, x, Poly::constant(factor), Interval::point(factor))
        }
        (Prim::FloorDiv, _) if b.lo > 0 => {
            let divisor = facts.poly(y).atoms().next().filter(|&atom| facts.poly(y) == Poly::atom(atom));
            for limit in divisor.map_or(Vec::new(), |divisor| facts.quotient_limits(x, divisor)) {
                facts.bound(result, limit.minus(&own).offset(-1));
            }
            quotient(facts, result, x, facts.poly(y), b)
        }
        (Prim::Mod, _) if b.lo > 0 => {
            facts.bound(result, facts.poly(y).minus(&own).offset(-1));
            Interval::new(0, b.hi - 1)
        }
        (Prim::Shr, None) if a.lo >= 0 => Interval::new(0, a.hi),
        (Prim::FloorDiv | Prim::Mod, _) if a.lo >= 0 && b.lo >= 0 => Interval::new(0, a.hi),
        (Prim::And, _) if a.lo >= 0 || b.lo >= 0 => {
            let masks = [(x, a), (y, b)].into_iter().filter(|mask| mask.1.lo >= 0);
            masks.fold(Interval::new(0, i128::from(u64::MAX)), |range, (mask, bits)| {
                facts.bound(result, facts.poly(mask).minus(&own));
                range.within(Interval::new(0, bits.hi))
            })
        }
        (Prim::Or | Prim::Xor, _) if a.lo >= 0 && b.lo >= 0 => {
            Interval::new(0, (a.hi.max(b.hi) as u128 + 1).next_power_of_two() as i128 - 1)
        }
        (Prim::Min | Prim::Max, _) => extreme(facts, prim == Prim::Min, result, [x, y]),
        (Prim::Abs, _) => Interval::new(0, a.hi.max(-a.lo)),
        (Prim::Select, _) => a.hull(b),
        (Prim::Popc | Prim::Clz | Prim::Ctz, _) => Interval::new(0, ty.bits().into()),
        _ => Interval::default(),
    };
    (interval, None)
}

/// `result = dividend // divisor`, for a positive divisor.
fn quotient(facts: &mut Facts, result: Value, dividend: Value, divisor: Poly, range: Interval) -> Interval {
    if let Some(whole) = divisor.times(&Poly::atom(result)) {
        let rest = facts.poly(dividend).minus(&whole);
        facts.bound(result, divisor.minus(&rest).offset(-1));
        facts.bound(result, rest);
    }
    facts.interval(dividend).corners(range, i128::div_euclid)
}

fn extreme(facts: &mut Facts, is_min: bool, result: Value, operands: [Value; 2]) -> Interval {
    let toward = |poly: Poly| if is_min { poly } else { poly.negated() };
    let own = Poly::atom(result);
    for operand in operands {
        facts.bound(result, toward(facts.poly(operand).minus(&own)));
    }
    // In a clamp such as `max(min(i, n - 1), 0)`, the inner limit still holds if it is past the outer one.
    for (inner, outer) in [(operands[0], operands[1]), (operands[1], operands[0])] {
        // `max(i - 1, 0)` is at most `i`, where that is not negative.
        let reach = facts.interval_of(&toward(facts.difference(inner, outer))).hi;
        if (0..=NEAR).contains(&reach) {
            facts.bound(result, toward(own.minus(&facts.poly(inner))).offset(reach));
        }
        for limit in facts.limits_of(inner, is_min) {
            if facts.proves(&toward(facts.poly(outer).minus(&limit))) {
                facts.bound(result, toward(own.minus(&limit)));
            }
        }
    }
    let [a, b] = operands.map(|operand| facts.interval(operand));
    a.corners(b, if is_min { i128::min } else { i128::max })
}

/// Records what a `for` loop says about its index.
pub fn define_index(facts: &mut Facts, index: Value, [start, stop, step]: [Value; 3]) {
    let [first, end, stride] = [start, stop, step].map(|value| facts.interval(value));
    let own = Poly::atom(index);
    let mut interval = first.hull(end);
    if stride.lo >= 0 {
        let exact = first.lo == first.hi && stride.lo == stride.hi && stride.lo > 0 && end.hi > first.lo;
        let last = if exact { end.hi - 1 - (end.hi - 1 - first.lo) % stride.lo } else { end.hi - 1 };
        interval = interval.within(Interval::new(first.lo, last));
        facts.bound(index, own.minus(&facts.poly(start)));
        if !exact || end.lo != end.hi {
            facts.bound(index, facts.poly(stop).minus(&own).offset(-1));
        }
    } else if stride.hi <= 0 {
        interval = interval.within(Interval::new(end.lo + 1, first.hi));
        facts.bound(index, facts.poly(start).minus(&own));
        facts.bound(index, own.minus(&facts.poly(stop)).offset(-1));
    }
    facts.define(index, interval, None);
}

impl Limits {
    fn position(&self, position: Position, axis: Axis) -> Interval {
        let [block, grid, threads] =
            [self.block, self.grid, self.threads].map(|most| i128::from(most[axis as usize]));
        let most = match size_of(position).unwrap_or(position) {
            Position::BlockDim => block,
            Position::GridDim => grid.min(threads),
            _ => threads.min(grid * block),
        };
        if size_of(position).is_some() { Interval::new(0, most - 1) } else { Interval::new(1, most) }
    }
}
