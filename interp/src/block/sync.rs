//! Barriers, fences and warp operations.

use kcc_ir::{Barrier, Op, Shuffle};

use super::{Block, Flow, Group, State};
use crate::code::{Action, Step};
use crate::grid::Grid;
use crate::lanes::{Lanes, bits};
use crate::registers::Registers;
use crate::{Finding, Kind};

impl Block {
    pub(super) fn synchronise(&mut self, at: usize, step: &Step, op: &Op, grid: &mut Grid) -> Flow {
        let size = grid.options.warp_size as usize;
        let arrived = *self.registers.running();
        let ready = match op {
            _ if arrived == self.live => arrived,
            Op::Fence(_) | Op::ActiveMask => arrived,
            Op::Barrier(_) => Lanes::default(),
            _ => arrived.iter().fold(Lanes::default(), |mut ready, lane| {
                ready.insert(lane, u64::from(self.missing(step, lane, &arrived, size) == 0));
                ready
            }),
        };
        if ready.is_empty() {
            self.park(at, arrived, State::Waiting);
            return Flow::Stop;
        }
        self.split(ready, at, State::Waiting);

        match *op {
            Op::Barrier(kind) => self.barrier(step, kind, grid),
            Op::Fence(scope) if grid.options.check => {
                ready.iter().for_each(|lane| self.ordering.fence(lane, scope, &mut grid.timeline));
            }
            Op::SyncWarp if grid.options.check => self.sync_warps(step, size, grid),
            Op::Fence(_) | Op::SyncWarp => {}
            Op::Matrix(form, ty) => self.multiply(step, form, ty),
            _ => self.exchange(step, op, size),
        }
        Flow::Go(at + 1)
    }

    /// The live lanes that a lane's mask names and that have not arrived.
    fn missing(&self, step: &Step, lane: usize, arrived: &Lanes, size: usize) -> u64 {
        let first = lane & !(size - 1);
        self.registers.get(step.args[0], lane) & self.live.warp(first, size) & !arrived.warp(first, size)
    }

    fn barrier(&mut self, step: &Step, kind: Barrier, grid: &mut Grid) {
        self.ordering.barrier(&mut grid.timeline);
        let Some(&vote) = step.args.first() else { return };
        let count = self.registers.holding(vote).iter().count();
        let result = match kind {
            Barrier::And => (count == self.registers.count()).into(),
            Barrier::Or => (count > 0).into(),
            _ => count as u64,
        };
        self.registers.set(step.results[0], result);
    }

    fn sync_warps(&mut self, step: &Step, size: usize, grid: &mut Grid) {
        for first in (0..grid.width()).step_by(size) {
            let mut left = self.registers.running().warp(first, size);
            while let Some(leader) = bits(left).next() {
                let mask = (self.registers.get(step.args[0], first + leader) & left) | 1 << leader;
                self.ordering.sync_warp(first, mask, mask == self.live.warp(first, size), &mut grid.timeline);
                left &= !mask;
            }
        }
    }

    /// An operation that gives each lane something of its warp's.
    fn exchange(&mut self, step: &Step, op: &Op, size: usize) {
        let votes = if *op == Op::Ballot { self.registers.holding(step.args[1]) } else { Lanes::default() };
        self.registers.set_each(step.results[0], |registers, lane| {
            let first = lane & !(size - 1);
            let mask = step.args.first().map_or(u64::MAX, |&mask| registers.get(mask, lane));
            let members = mask & registers.running().warp(first, size);
            let value = |bit: usize| registers.get(step.args[1], first + bit);
            match *op {
                Op::Shuffle(kind) => {
                    // What a lane outside the mask gives is unspecified.
                    let source =
                        source_lane(kind, step, registers, lane, size).filter(|bit| members >> bit & 1 != 0);
                    value(source.unwrap_or(lane - first))
                }
                Op::Ballot => members & votes.warp(first, size),
                Op::MatchAny => bits(members)
                    .fold(0, |same, bit| same | u64::from(value(bit) == value(lane - first)) << bit),
                _ => members,
            }
        });
    }

    /// Why a block whose threads all wait for each other will never end.
    pub(super) fn divergence(&self, grid: &Grid) -> Finding {
        let (size, waiting) = (grid.options.warp_size as usize, &self.groups[0]);
        let is_barrier =
            |group: &Group| matches!(grid.code.steps[group.at].action, Action::Plain(Op::Barrier(_), _));
        let (step, lane) = (&grid.code.steps[waiting.at], waiting.lanes.first());
        let (finding, absent) = if is_barrier(waiting) {
            let finding = Finding::new(Kind::Divergence, "some threads of a block never reach a barrier")
                .help("every thread that has not returned must reach the same barrier; move it out of the branch");
            (finding, self.live.without(&waiting.lanes).first())
        } else {
            let finding = Finding::new(
                Kind::Divergence,
                "some lanes in the mask of a warp operation never reach it",
            )
            .help("move the operation out of the branch, or name in its mask only the lanes that reach it");
            let missing = self.missing(step, lane, &waiting.lanes, size);
            (finding, lane / size * size + missing.trailing_zeros() as usize)
        };
        let finding = finding.label(step.span, grid.thread(self.index, lane), "waits here");
        let other = self.groups.iter().find(|group| group.lanes.iter().any(|lane| lane == absent));
        other.into_iter().fold(finding, |finding, group| {
            let does = if is_barrier(group) { "waits at this barrier instead" } else { "waits here instead" };
            finding.label(grid.code.steps[group.at].span, grid.thread(self.index, absent), does)
        })
    }
}

/// The lane of its warp that a thread reads, as PTX's `shfl.sync` works it out.
fn source_lane(
    kind: Shuffle,
    step: &Step,
    registers: &Registers,
    thread: usize,
    size: usize,
) -> Option<usize> {
    let [lane, operand] = [thread, registers.get(step.args[2], thread) as usize].map(|at| at & (size - 1));
    let inside = (registers.get(step.args[3], thread) as usize).wrapping_sub(1) & (size - 1);
    let (least, greatest) = (lane & !inside, lane | inside);
    match kind {
        Shuffle::Index => Some(least | operand & inside),
        Shuffle::Up => lane.checked_sub(operand).filter(|&source| source >= least),
        Shuffle::Down => Some(lane + operand).filter(|&source| source <= greatest),
        Shuffle::Xor => Some(lane ^ operand).filter(|&source| source <= greatest),
    }
}
