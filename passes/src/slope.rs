//! How each value changes from one thread to its neighbour along each axis.

use cranelift_entity::SecondaryMap;
use kcc_ir::{Axis, Function, InstData, Op, Position, Prim, Space, Value};

use crate::flow;

/// Later kinds say less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slope {
    /// By this much; in bytes, for a pointer. It is a guide to speed only, so it ignores wrapping and clamping.
    By(i64),
    /// By an amount that is known only at run time, such as a row's stride.
    Scaled,
    /// In some other way that follows from the thread's place.
    Irregular,
    /// With what is in memory.
    Loaded,
}

impl Slope {
    pub const FLAT: Slope = Slope::By(0);

    fn plus(self, other: Slope) -> Slope {
        match (self, other) {
            (Slope::By(a), Slope::By(b)) => Slope::By(a.wrapping_add(b)),
            _ => self.max(other),
        }
    }

    fn times(self, factor: Option<i128>) -> Slope {
        match (self, factor) {
            (Slope::By(step), Some(factor)) => Slope::By(step.wrapping_mul(factor as i64)),
            (Slope::FLAT, None) => self,
            _ => self.max(Slope::Scaled),
        }
    }

    /// The slope of something worked out from this, in a way that is at best `kind`.
    fn becomes(self, kind: Slope) -> Slope {
        if self == Slope::FLAT { self } else { self.max(kind) }
    }
}

pub struct Slopes(SecondaryMap<Value, [Slope; 3]>, Position);

impl Slopes {
    pub fn of(func: &Function) -> Slopes {
        Slopes::along_position(func, Position::ThreadIdx)
    }

    /// From one block to the next, where only the kind of a slope counts.
    pub fn between_blocks(func: &Function) -> Slopes {
        Slopes::along_position(func, Position::BlockIdx)
    }

    fn along_position(func: &Function, moving: Position) -> Slopes {
        let mut slopes = Slopes(SecondaryMap::with_default([Slope::FLAT; 3]), moving);
        for inst in func.walk(func.body).map(|inst| &func[inst]) {
            let all = [Axis::X, Axis::Y, Axis::Z].map(|axis| slopes.result(func, inst, axis));
            let carried = flow::carried(func, inst).unwrap_or(&[]);
            inst.results.iter().chain(carried).for_each(|&value| slopes.0[value] = all);
            if let Op::For(_) = inst.op {
                slopes.0[func[inst.regions[0]].params[0]] = slopes.0[inst.args[0]];
            }
        }
        slopes
    }

    pub fn along(&self, value: Value, axis: Axis) -> Slope {
        self.0[value][axis as usize]
    }

    fn result(&self, func: &Function, inst: &InstData, axis: Axis) -> Slope {
        let (args, slope) = (&inst.args, |at: usize| self.along(inst.args[at], axis));
        let any = |kind| (0..args.len()).map(|at| slope(at).becomes(kind)).max().unwrap_or(Slope::FLAT);
        let product = |a: usize, b: usize| match (slope(a), slope(b)) {
            (own, Slope::FLAT) => own.times(func.as_int(args[b])),
            (Slope::FLAT, own) => own.times(func.as_int(args[a])),
            _ => any(Slope::Irregular),
        };
        let either = |a: Slope, b: Slope| {
            if a == b || b == Slope::FLAT {
                a
            } else if a == Slope::FLAT {
                b
            } else {
                any(Slope::Irregular)
            }
        };
        match inst.op {
            Op::Position(position, own) if [self.1, Position::GlobalId].contains(&position) => {
                Slope::By((own == axis).into())
            }
            Op::LaneId => Slope::By((axis == Axis::X && self.1 == Position::ThreadIdx).into()),
            Op::Prim(Prim::Add) => slope(0).plus(slope(1)),
            Op::Prim(Prim::Sub) => slope(0).plus(slope(1).times(Some(-1))),
            Op::Prim(Prim::Neg) => slope(0).times(Some(-1)),
            Op::Prim(Prim::Mul) => product(0, 1),
            Op::Prim(Prim::Shl) if let Some(count @ 0..63) = func.as_int(args[1]) => {
                slope(0).times(Some(1 << count))
            }
            Op::Prim(Prim::Min | Prim::Max) => either(slope(0), slope(1)),
            Op::Prim(Prim::Select) if [slope(1), slope(2)] != [Slope::FLAT; 2] => either(slope(1), slope(2)),
            Op::Cast => slope(0),
            Op::Element { unit, .. } => {
                let terms = (1..args.len()).step_by(2).map(|at| product(at, at + 1).times(Some(unit.into())));
                terms.fold(slope(0), Slope::plus)
            }
            Op::Load(_) => slope(1).becomes(Slope::Loaded),
            Op::Prim(_)
            | Op::Bitcast
            | Op::Bounds(_)
            | Op::Position(..)
            | Op::Address(_)
            | Op::SharedBytes => any(Slope::Irregular),
            _ => Slope::Loaded,
        }
    }
}

/// The pointer and the size of an access to global memory.
pub fn global_access(func: &Function, inst: &InstData) -> Option<(Value, u32)> {
    let values = match inst.op {
        Op::Load(_) => &inst.results[..],
        Op::Store(_) => &inst.args[2..],
        _ => return None,
    };
    let bytes = values.iter().map(|&value| func.ty(value).size()).sum();
    (func.ty(inst.args[1]).space() == Some(Space::Global)).then_some((inst.args[1], bytes))
}
