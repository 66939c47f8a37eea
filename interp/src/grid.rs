//! Runs a dispatch's blocks.
//!
//! Blocks run in order, each to its end. One that may be waiting for another block pauses and stays resident,
//! and more are started beside it, up to as many as a large GPU holds.

use std::mem;

use kcc_ir::{Alloc, Space, Type};
use rustc_hash::FxHashSet;

use crate::area::{Area, start_of};
use crate::block::{Block, Status};
use crate::code::{Code, Input, Usage};
use crate::finding::Ran;
use crate::memory::{OFFSET_BITS, split};
use crate::race::Timeline;
use crate::{Dispatch, Memory, Options, Outcome, Thread};

/// An H100's 132 multiprocessors each hold 2048 threads, in at most 32 blocks.
const RESIDENT_THREADS: usize = 132 * 2048;
const RESIDENT_BLOCKS: usize = 132 * 32;

/// What the blocks of a dispatch share.
pub struct Grid<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub options: &'a Options,
    pub code: &'a Code<'a>,
    /// The slots, with pointers into areas.
    pub slots: Vec<u64>,
    /// The first areas. Number 0 is empty, for null and stray pointers.
    pub globals: Vec<Area>,
    /// By area, the allocation whose bytes it has borrowed.
    allocations: Vec<usize>,
    pub timeline: Timeline,
    /// Counts the events that could end a thread's wait.
    pub changes: u64,
    /// The pairs of places whose race has had its warning.
    pub warned: FxHashSet<[usize; 2]>,
    pub outcome: Outcome,
}

impl<'a> Grid<'a> {
    pub fn new(
        memory: &mut Memory,
        dispatch: &'a Dispatch,
        options: &'a Options,
        code: &'a Code,
    ) -> Grid<'a> {
        let (mut slots, mut allocations, mut usages) = (dispatch.slots.to_vec(), vec![0], vec![Usage::NONE]);
        for &(_, input, usage) in &code.inputs {
            let Input::Slot(slot) = input else { continue };
            let ty = dispatch.function.ty(dispatch.function.params()[slot]);
            slots[slot] = ty.wrap(slots[slot]);
            if ty == Type::Ptr(Space::Global) {
                // A pointer may lie just outside its allocation, on either side.
                let (number, _) = split(slots[slot].wrapping_add(1 << (OFFSET_BITS - 1)));
                let area = allocations.iter().position(|&each| each == number).unwrap_or_else(|| {
                    allocations.push(number);
                    usages.push(Usage::NONE);
                    allocations.len() - 1
                });
                usages[area] = usages[area].and(usage);
                slots[slot] = slots[slot].wrapping_sub(start_of(number)).wrapping_add(start_of(area));
            }
        }
        let borrow = |(&number, usage): (&usize, Usage)| {
            let data = memory.allocations.get_mut(number).and_then(Option::as_mut).map(mem::take);
            Area::global(data.unwrap_or_default(), usage, options.check)
        };
        let globals = allocations.iter().zip(usages).map(borrow).collect();
        let (timeline, warned, outcome) = Default::default();
        Grid { dispatch, options, code, slots, globals, allocations, timeline, changes: 0, warned, outcome }
    }

    /// Gives the memory its bytes back.
    pub fn finish(self, memory: &mut Memory) -> Outcome {
        for (number, area) in self.allocations.into_iter().zip(self.globals) {
            if let Some(Some(data)) = memory.allocations.get_mut(number) {
                *data = area.data;
            }
        }
        self.outcome
    }

    pub fn run(&mut self) -> Ran {
        let mut unstarted = 0..self.dispatch.grid.iter().map(|&blocks| u64::from(blocks)).product();
        let room = RESIDENT_BLOCKS.min(RESIDENT_THREADS / self.width());
        let (mut resident, mut spare) = (Vec::<Box<Block>>::new(), Vec::new());
        let (mut wanted, mut progress) = (1, true);
        loop {
            let before = resident.len();
            for index in unstarted.by_ref().take(wanted - before) {
                let mut block = spare.pop().map_or_else(|| Block::new(self).map(Box::new), Ok)?;
                block.start(index, self);
                resident.push(block);
            }
            let Some(first) = resident.first() else { return Ok(()) };
            if !progress && resident.len() == before {
                return Err(first.deadlock(self).into());
            }

            let (changes, mut busy, count) = (self.changes, false, resident.len());
            for mut block in mem::take(&mut resident) {
                let status = block.run(self)?;
                busy |= status == Status::Busy;
                if status == Status::Finished { &mut spare } else { &mut resident }.push(block);
            }
            progress = busy || self.changes != changes;
            let all_wait = resident.len() == count && (busy || !progress);
            wanted = if all_wait { room.min(2 * count) } else { resident.len().max(1) };
        }
    }

    /// The threads in a block.
    pub fn width(&self) -> usize {
        self.dispatch.block.iter().product::<u32>() as usize
    }

    pub fn thread(&self, block: u64, lane: usize) -> Thread {
        Thread {
            block: position(block, self.dispatch.grid),
            thread: position(lane as u64, self.dispatch.block),
        }
    }

    /// The allocation whose area stands for this one: all dynamic shared memory is one area.
    pub fn first_alias(&self, alloc: Alloc) -> Alloc {
        let allocs = &self.dispatch.function.allocs;
        if allocs[alloc].bytes.is_some() {
            return alloc;
        }
        allocs.keys().find(|&other| allocs[other].bytes.is_none()).unwrap_or(alloc)
    }
}

/// An index, with `x` fastest, as a position in a shape.
pub fn position(index: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [index % x, index / x % y, index / (x * y)].map(|at| at as u32)
}
