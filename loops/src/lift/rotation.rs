//! Loops that swap or rotate arrays, as in `old, new = new, old`. The body is lifted once for each turn, so that
//! every access still names its array.

use itertools::Itertools;
use kcc_ir::{Inst, Op, Region, Terminator, Value};

use super::Lifter;
use crate::error::Result;
use crate::source::TEMPORARY;
use crate::tree::{Expr, Frame, What};

const MAX_PERIOD: usize = 3;
/// Each rotation copies the code in it and after it.
const MAX_ROTATIONS: usize = 6;

/// For each turn, what the carried values that rotate are then, by position.
pub(super) struct Rotation(pub Vec<Vec<(usize, Expr)>>);

impl Lifter<'_> {
    pub(super) fn rotation(
        &mut self,
        body: Region,
        initial: &[Value],
        carried: &[Value],
    ) -> Option<Rotation> {
        let Terminator::Yield(next) = &self.func[body].terminator else { return None };
        let source = |at: usize| carried.iter().position(|&param| param == next[at]);
        let after = |at: usize, turns: usize| (0..turns).try_fold(at, |at, _| source(at));
        let moves = |period| {
            (0..carried.len())
                .filter(|&at| source(at) != Some(at) && after(at, period) == Some(at))
                .collect_vec()
        };
        let has_array =
            |moving: &[usize]| moving.iter().any(|&at| self.func.ty(carried[at]).space().is_some());
        let (period, moving) =
            (2..=MAX_PERIOD).map(|period| (period, moves(period))).find(|found| has_array(&found.1))?;
        if self.rotations >= MAX_ROTATIONS || !self.can_copy(&self.func[body].insts) {
            return None;
        }
        let turn = |turns| {
            moving.iter().filter_map(|&at| Some((at, self.get(initial[after(at, turns)?])))).collect()
        };
        let rotation = Rotation((0..period).map(turn).collect());
        self.rotations += 1;
        Some(rotation)
    }

    /// A temporary is made in one place only.
    pub(super) fn can_copy(&self, insts: &[Inst]) -> bool {
        let inner = insts
            .iter()
            .flat_map(|&inst| &self.func[inst].regions)
            .flat_map(|&region| self.func.walk(region));
        insts.iter().copied().chain(inner).all(|inst| self.func[inst].op != Op::Extern(TEMPORARY.into()))
    }

    /// Lifts something for each turn from the `first` on, under a test of how many `turns` there have been.
    pub(super) fn each_turn(
        &mut self,
        turns: &Expr,
        (first, period): (usize, usize),
        lift: &mut dyn FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        if first + 1 == period {
            return lift(self, first);
        }
        let (condition, accumulators) =
            (turns.modulo(period as i64).equals(first as i64), self.accumulators.clone());
        let yes = self.nested(Frame::If(condition.clone()), |this| lift(this, first))?;
        self.accumulators = accumulators;
        let no =
            self.nested(Frame::If(!&condition), |this| this.each_turn(turns, (first + 1, period), lift))?;
        self.push(What::If { condition, yes, no });
        Ok(())
    }

    /// Gives a rotating loop's results their values, and lifts what follows it.
    pub(super) fn after_rotation(
        &mut self,
        Rotation(phases): Rotation,
        turns: &Expr,
        (results, rest): (&[Value], &[Inst]),
        lift: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let is_used = phases[0].iter().any(|(at, _)| self.uses.contains_key(&results[*at]));
        if is_used && self.can_copy(rest) {
            return self.each_turn(turns, (0, phases.len()), &mut |this, turn| {
                this.values.extend(phases[turn].iter().map(|(at, value)| (results[*at], value.clone())));
                lift(this)
            });
        }
        let phase = turns.modulo(phases.len() as i64);
        for (slot, (at, first)) in phases[0].iter().enumerate() {
            let pick =
                |other: Expr, turn: usize| phase.equals(turn as i64).select(&phases[turn][slot].1, other);
            self.values.insert(results[*at], (1..phases.len()).fold(first.clone(), pick));
        }
        lift(self)
    }
}
