//! Runs one block's threads in lock step.
//!
//! Threads at the same step form a group. The ready group at the lowest step runs until it reaches or passes
//! another, and groups that meet merge. A group that cannot go on, at a barrier or in a spin loop, is set
//! aside while later ones run.

mod access;
mod checks;
mod matrix;
mod sync;

use kcc_ir::{Op, Position};

use crate::area::{Area, Touch, start_of};
use crate::code::{Action, Input, Step, Usage};
use crate::finding::Ran;
use crate::grid::{Grid, position};
use crate::lanes::Lanes;
use crate::race::Ordering;
use crate::registers::Registers;
use crate::{Finding, Kind};

/// How much looping a block may do before the threads that it may be waiting for get their turn.
const TURN: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Finished,
    /// It has had its turn.
    Busy,
    /// Only another block can let it go on.
    Stalled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Ready,
    /// At a barrier or a warp operation, for other threads.
    Waiting,
    Busy,
    /// In a loop that will repeat itself exactly while the grid's count of changes stays at this.
    Stalled(u64),
}

struct Group {
    at: usize,
    lanes: Lanes,
    state: State,
}

/// What the running group does after a step.
enum Flow {
    Go(usize),
    /// It has ended or been set aside.
    Stop,
}

pub struct Block {
    index: u64,
    registers: Registers,
    /// One for each of the function's allocations.
    areas: Vec<Area>,
    ordering: Ordering,
    /// The threads that have not exited.
    live: Lanes,
    /// Those that are not running, by step.
    groups: Vec<Group>,
    /// The step of the next group after the running one.
    horizon: usize,
    /// The loop, the count of changes and the number of threads when the latest iteration began.
    lap: Option<(usize, u64, usize)>,
    turn: u32,
    turns: usize,
    touches: Vec<Touch>,
}

impl Block {
    pub fn new(grid: &Grid) -> Ran<Block> {
        let (allocs, width) = (&grid.dispatch.function.allocs, grid.width());
        let mut registers = Registers::new(grid.code.registers, width);
        let mut usages = vec![Usage::NONE; allocs.len()];
        registers.run(Lanes::below(width));
        for &(reg, input, usage) in &grid.code.inputs {
            match input {
                Input::Const(bits) => registers.set(reg, bits),
                Input::Slot(slot) => registers.set(reg, grid.slots[slot]),
                Input::SharedBytes => registers.set(reg, grid.dispatch.shared_bytes),
                Input::LaneId => {
                    registers.set_each(reg, |_, lane| lane as u64 % u64::from(grid.options.warp_size))
                }
                Input::Address(alloc) => {
                    let area = grid.first_alias(alloc).as_u32() as usize;
                    usages[area] = usages[area].and(usage);
                    registers.set(reg, start_of(grid.globals.len() + area));
                }
                Input::Position(..) => {}
            }
        }
        let own =
            |(alloc, usage)| Area::own(alloc, grid.dispatch.shared_bytes, width, usage, grid.options.check);
        let areas = allocs.values().zip(usages).map(own).collect::<Option<_>>();
        let areas =
            areas.ok_or_else(|| Finding::new(Kind::Refused, "out of memory for a block's own arrays"))?;
        let (ordering, live, groups, touches) = Default::default();
        Ok(Block {
            index: 0,
            registers,
            areas,
            ordering,
            live,
            groups,
            horizon: 0,
            lap: None,
            turn: 0,
            turns: 0,
            touches,
        })
    }

    /// Makes this the block with an index in the grid, at its first step.
    pub fn start(&mut self, index: u64, grid: &mut Grid) {
        let (width, shape) = (grid.width(), grid.dispatch.block);
        (self.index, self.live, self.turns) = (index, Lanes::below(width), 0);
        self.ordering = Ordering::start(index, width, grid.options.warp_size as usize, &mut grid.timeline);
        self.groups.push(Group { at: 0, lanes: self.live, state: State::Ready });
        self.registers.run(self.live);
        self.registers.exclusive = true;

        let place = position(index, grid.dispatch.grid);
        for &(reg, input, _) in &grid.code.inputs {
            let Input::Position(what, axis) = input else { continue };
            let [at, threads, blocks] =
                [place, shape, grid.dispatch.grid].map(|of| u64::from(of[axis as usize]));
            let (first, count) = match what {
                Position::ThreadIdx => (0, threads),
                Position::GlobalId => (at * threads, threads),
                Position::BlockIdx => (at, 1),
                Position::BlockDim => (threads, 1),
                Position::GridDim => (blocks, 1),
                Position::GlobalSize => (blocks * threads, 1),
            };
            if count == 1 {
                self.registers.set(reg, first);
            } else {
                let mut lanes = self.registers.take(reg);
                let repeats = shape[..axis as usize].iter().product::<u32>() as usize;
                lanes
                    .chunks_mut(repeats)
                    .zip((first..first + count).cycle())
                    .for_each(|(run, at)| run.fill(at));
                self.registers.put(reg, lanes);
            }
        }
    }

    /// Runs until no thread can go on.
    pub fn run(&mut self, grid: &mut Grid) -> Ran<Status> {
        self.ordering.resume(&mut grid.timeline);
        self.wake(|state| state != State::Waiting && state != State::Stalled(grid.changes));
        self.turn = TURN;
        while let Some(next) = self.groups.iter().position(|group| group.state == State::Ready) {
            let Group { at, lanes, .. } = self.groups.remove(next);
            self.horizon = self.groups.get(next).map_or(usize::MAX, |group| group.at);
            self.registers.run(lanes);
            self.registers.exclusive |= self.groups.is_empty();
            self.run_group(at, grid)?;
        }
        self.turns += 1;
        if self.groups.is_empty() {
            Ok(Status::Finished)
        } else if self.groups.iter().all(|group| group.state == State::Waiting) {
            Err(self.divergence(grid).into())
        } else if self.groups.iter().any(|group| group.state == State::Busy) {
            Ok(Status::Busy)
        } else {
            Ok(Status::Stalled)
        }
    }

    fn run_group(&mut self, mut at: usize, grid: &mut Grid) -> Ran {
        let steps = &grid.code.steps;
        while at < self.horizon {
            let step = &steps[at];
            if let Action::Map(kernel) = &step.action {
                self.registers.map(kernel, step.results[0], [step.args[0], step.args[1], step.args[2]]);
                at += 1;
                continue;
            }
            match self.step(at, step, grid)? {
                Flow::Go(next) => at = next,
                Flow::Stop => return Ok(()),
            }
        }
        self.park(at, *self.registers.running(), State::Ready);
        Ok(())
    }

    fn step(&mut self, at: usize, step: &Step, grid: &mut Grid) -> Ran<Flow> {
        match step.action {
            Action::Map(_) => unreachable!("the caller runs these"),
            Action::Jump(target) => return Ok(self.jump(target, step)),
            Action::Branch(otherwise) => return Ok(self.branch(at, otherwise, step)),
            Action::Head => self.lap = Some((at, grid.changes, self.registers.count())),
            Action::Repeat { head, cost } => return Ok(self.repeat(head, cost, step, grid)),
            Action::Exit => {
                self.live = self.live.without(self.registers.running());
                self.wake(|state| state == State::Waiting);
                grid.changes += 1;
                return Ok(Flow::Stop);
            }
            Action::Load(transfer, access) => self.load(step, transfer, access.invariant, grid)?,
            Action::Store(transfer) => self.store(step, transfer, grid)?,
            Action::Atomic(transfer, op, order, scope) => {
                self.atomic(step, transfer, (op, order, scope), grid)?
            }
            Action::Plain(&Op::Bounds(site), ty) => self.bounds(step, site, ty, grid)?,
            Action::Plain(&Op::Assert(site), _) => self.assert(step, site, grid)?,
            Action::Plain(&Op::Print(site), _) => self.print(step, site, grid)?,
            Action::Plain(op @ (Op::Asm(_) | Op::Extern(_)), _) => {
                return Err(self.unsupported(step, op, grid).into());
            }
            Action::Plain(op, _) => return Ok(self.synchronise(at, step, op, grid)),
        }
        Ok(Flow::Go(at + 1))
    }

    fn copy_operands(&mut self, step: &Step) {
        step.results.iter().zip(&step.args).for_each(|(&to, &from)| self.registers.copy(to, from));
    }

    fn jump(&mut self, target: usize, step: &Step) -> Flow {
        // Threads that got there first have their own values in the same registers.
        let exclusive = self.registers.exclusive;
        self.registers.exclusive &= self.groups.iter().all(|group| group.at != target);
        self.copy_operands(step);
        self.registers.exclusive = exclusive;
        Flow::Go(target)
    }

    fn branch(&mut self, at: usize, otherwise: usize, step: &Step) -> Flow {
        if let Some(condition) = self.registers.uniform(step.args[0]) {
            return Flow::Go(if condition != 0 { at + 1 } else { otherwise });
        }
        let taken = self.registers.holding(step.args[0]);
        if taken.is_empty() {
            return Flow::Go(otherwise);
        }
        self.split(taken, otherwise, State::Ready);
        self.horizon = self.horizon.min(self.next_group(at));
        Flow::Go(at + 1)
    }

    fn repeat(&mut self, head: usize, cost: u32, step: &Step, grid: &Grid) -> Flow {
        let registers = &self.registers;
        let is_same = |(&to, &from)| {
            registers.each_lane().all(|lane| registers.get(to, lane) == registers.get(from, lane))
        };
        let stalled = self.lap == Some((head, grid.changes, registers.count()))
            && step.results.iter().zip(&step.args).all(is_same);
        self.copy_operands(step);
        self.turn = self.turn.saturating_sub(cost);
        let state = match self.turn {
            _ if stalled => State::Stalled(grid.changes),
            0 => State::Busy,
            _ if self.groups.first().is_none_or(|group| group.at >= self.horizon) => return Flow::Go(head),
            _ => State::Ready,
        };
        if state == State::Busy {
            self.turn = TURN;
        }
        self.park(head, *self.registers.running(), state);
        Flow::Stop
    }

    fn next_group(&self, after: usize) -> usize {
        self.groups.iter().map(|group| group.at).find(|&at| at > after).unwrap_or(usize::MAX)
    }

    /// Goes on with some of the running threads, and leaves the rest at a step.
    fn split(&mut self, kept: Lanes, at: usize, state: State) {
        let rest = self.registers.running().without(&kept);
        if !rest.is_empty() {
            self.park(at, rest, state);
            self.registers.run(kept);
        }
    }

    fn park(&mut self, at: usize, lanes: Lanes, state: State) {
        match self.groups.binary_search_by_key(&at, |group| group.at) {
            Ok(met) => {
                let group = &mut self.groups[met];
                self.lap = self.lap.filter(|_| group.state == State::Ready);
                group.lanes = group.lanes.with(&lanes);
                // Threads that all give way must not keep each other running.
                let both_give_way = state != State::Ready && group.state != State::Ready;
                group.state = if both_give_way { State::Busy } else { State::Ready };
            }
            Err(place) => self.groups.insert(place, Group { at, lanes, state }),
        }
        if state != State::Ready {
            // Others will now run ahead, through registers that these threads have yet to read or write.
            (self.registers.exclusive, self.lap) = (false, None);
        }
    }

    fn wake(&mut self, test: impl Fn(State) -> bool) {
        self.groups.iter_mut().filter(|group| test(group.state)).for_each(|group| group.state = State::Ready);
    }

    /// Why a stalled block will never end.
    pub fn deadlock(&self, grid: &Grid) -> Finding {
        let spinning = self.groups.iter().filter(|group| group.state != State::Waiting);
        let finding = Finding::new(
            Kind::Deadlock,
            "deadlock: every running thread waits for a change that none will make",
        )
        .help("blocks can wait only for those that have started, and a GPU runs only so many at once");
        spinning.take(2).fold(finding, |finding, group| {
            let thread = grid.thread(self.index, group.lanes.first());
            finding.label(grid.code.steps[group.at].span, thread, "repeats this loop for ever")
        })
    }
}
