//! How often a loop runs, where constants decide it.

use kcc_ir::{Const, Function, Lowering, Op, Prim, Region, Rewriter, Terminator, Value, cast};
use rustc_hash::FxHashMap;

use super::SMALL_LOOP;
use crate::{cost, flow};

const MOST_PASSES: u64 = 33;

/// A `range` of constants.
#[derive(Clone, Copy)]
pub struct Range {
    pub start: i128,
    pub step: i128,
    pub trips: u64,
}

impl Range {
    /// From a `For`'s operands.
    pub fn of(func: &Function, args: &[Value]) -> Option<Range> {
        let (start, stop, step) = (func.as_int(args[0])?, func.as_int(args[1])?, func.as_int(args[2])?);
        let distance = ((stop - start) * step.signum()).max(0) as u128;
        Some(Range { start, step, trips: distance.div_ceil(step.unsigned_abs().max(1)) as u64 })
    }

    pub fn index(self, trip: u64) -> i128 {
        self.start + self.step * i128::from(trip)
    }

    /// The indices from one trip on.
    pub fn from(self, first: u64) -> impl Iterator<Item = i128> {
        (first..self.trips).map(move |trip| self.index(trip))
    }
}

/// The size of a region once its own short loops are unrolled. Any other loop makes it too large to copy.
pub fn unrolled_size(func: &Function, region: Region) -> u64 {
    let size = |inst: &kcc_ir::InstData| {
        let inner: u64 = inst.regions.iter().map(|&inner| unrolled_size(func, inner)).sum();
        match inst.op {
            Op::For(_) => Range::of(func, &inst.args)
                .map_or(inner + SMALL_LOOP, |range| inner.saturating_mul(range.trips)),
            Op::Loop => inner + SMALL_LOOP,
            _ => inner + cost::of(func, inst),
        }
    };
    func[region].insts.iter().map(|&inst| size(&func[inst]).min(1 << 32)).sum::<u64>().clamp(1, 1 << 32)
}

/// How often a `Loop`'s body is entered, at most, given the new values that it starts from.
pub fn simulate(r: &mut Rewriter, body: Region, initial: &[Value]) -> Option<u64> {
    let old = r.old;
    let mut carried: Vec<Option<Const>> = initial.iter().map(|&value| r.b.func.as_const(value)).collect();
    carried.iter().find_map(|known| *known).filter(|_| cost::size(old, body) <= SMALL_LOOP)?;
    let inside = flow::defined_in(old, body);
    let outer = old.walk(body).flat_map(|inst| &old[inst].args).filter(|value| !inside.contains(value));
    let outer = outer.map(|&value| (value, r.get(value))).collect::<Vec<_>>();
    let outer: Known =
        outer.into_iter().filter_map(|(value, new)| Some((value, r.b.func.as_const(new)?))).collect();
    for pass in 1..=MOST_PASSES {
        let mut known = outer.clone();
        known
            .extend(old[body].params.iter().zip(carried).filter_map(|(&param, value)| Some((param, value?))));
        let Some(next) = evaluate(old, body, &mut known) else { return Some(pass) };
        carried = next;
    }
    None
}

/// Whether a region may reach its `Yield` when a value in it is a given constant.
pub fn may_yield(func: &Function, region: Region, value: Value, constant: Const) -> bool {
    evaluate(func, region, &mut Known::from_iter([(value, constant)])).is_some()
}

type Known = FxHashMap<Value, Const>;

/// What is known of the values that a region yields; `None` if it is sure not to yield.
fn evaluate(func: &Function, region: Region, known: &mut Known) -> Option<Vec<Option<Const>>> {
    let get = |known: &Known, value: Value| func.as_const(value).or_else(|| known.get(&value).copied());
    for inst in func[region].insts.iter().map(|&inst| &func[inst]) {
        let is_false = |&arg: &Value| get(known, arg) == Some(Const::bool(false));
        if inst.op == Op::Prim(Prim::And) && inst.args.iter().any(is_false) {
            known.insert(inst.results[0], Const::bool(false));
        }
        let Some(args) = inst.args.iter().map(|&arg| get(known, arg)).collect::<Option<Vec<Const>>>() else {
            continue;
        };
        let result = |bits| vec![Some(Const { ty: func.ty(inst.results[0]), bits })];
        let results = match inst.op {
            // Floats are left out, since fusing could change when the loop ends.
            _ if args.iter().any(|arg| arg.ty.is_float()) => continue,
            Op::Prim(prim) if prim.info().lowering != Lowering::Library => {
                let bits = std::array::from_fn(|at| args.get(at).map_or(0, |arg| arg.bits));
                result(prim.eval(args[prim.typed_operand()].ty, bits))
            }
            Op::Cast => result(cast(args[0].ty, func.ty(inst.results[0]), args[0].bits)),
            Op::If => evaluate(func, inst.regions[usize::from(args[0].bits == 0)], known)?,
            _ => continue,
        };
        known.extend(inst.results.iter().zip(results).filter_map(|(&result, value)| Some((result, value?))));
    }
    let Terminator::Yield(values) = &func[region].terminator else { return None };
    Some(values.iter().map(|&value| get(known, value)).collect())
}
