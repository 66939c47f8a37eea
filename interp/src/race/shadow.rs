//! The accesses that each cell of memory has had, as far as a later one could race with them.
//!
//! A cell keeps its last write and two of its reads: of those that nothing orders, the two farthest apart.
//! That finds every race where only barriers and whole-warp syncs order the threads. Elsewhere it can miss
//! one, but it never invents one.

use super::Stamp;
use super::ordering::{Ordering, Relation, Timeline, Window};
use crate::area::Touch;
use crate::memory::split;

const PAGE: usize = 512;

/// What an access turned out to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Read,
    /// A read that claims that nothing ever writes the place.
    ReadInvariant,
    /// A plain store.
    Write {
        changed: bool,
    },
    /// An atomic store or exchange.
    Replace {
        changed: bool,
    },
    /// An atomic load or compare-and-swap, whose thread goes by the value that it finds.
    Poll {
        changed: bool,
    },
    /// Any other atomic.
    Update {
        changed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Race(Stamp),
    Uninitialised,
    /// One of the accesses writes, and the other claims that nothing does.
    NotInvariant(Stamp),
    OutOfMemory,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    /// Plain accesses that changed nothing.
    reads: [Stamp; 2],
}

/// What few cells need.
#[derive(Clone, Copy, Default)]
struct Rare {
    /// The last atomic change. Atomics on one place are ordered, so it stands for the earlier ones.
    update: Stamp,
    /// Atomic accesses that changed nothing.
    polls: [Stamp; 2],
    invariant: Stamp,
}

/// An endless array whose pages are made when first written.
#[derive(Default)]
struct Paged<T>(Vec<Option<Box<[T; PAGE]>>>);

impl<T: Clone + Default> Paged<T> {
    #[inline(always)]
    fn page(&mut self, number: usize) -> Option<&mut [T; PAGE]> {
        self.0.get_mut(number)?.as_deref_mut()
    }

    fn entry(&mut self, index: usize) -> Result<&mut T, Trouble> {
        if self.page(index / PAGE).is_none() {
            self.add_page(index / PAGE);
        }
        self.page(index / PAGE).map(|page| &mut page[index % PAGE]).ok_or(Trouble::OutOfMemory)
    }

    #[cold]
    fn add_page(&mut self, number: usize) {
        let (mut page, missing) = (Vec::new(), (number + 1).saturating_sub(self.0.len()));
        if page.try_reserve_exact(PAGE).and(self.0.try_reserve(missing)).is_ok() {
            page.resize(PAGE, T::default());
            self.0.resize(self.0.len() + missing, None);
            self.0[number] = page.try_into().ok();
        }
    }
}

pub struct Shadow {
    /// A cell has `1 << shift` bytes.
    shift: u32,
    /// Shared memory starts unwritten, and its shadow is reused: accesses from before the block do not count.
    shared: bool,
    cells: Paged<Cell>,
    rare: Paged<Rare>,
}

/// One thread's access to one cell.
struct Visit<'a> {
    access: Stamp,
    address: u64,
    shared: bool,
    ordering: &'a mut Ordering,
    timeline: &'a Timeline,
    trouble: Result<(), Trouble>,
}

impl Shadow {
    pub fn new(cell: u32, shared: bool) -> Shadow {
        Shadow { shift: cell.ilog2(), shared, cells: Paged::default(), rare: Paged::default() }
    }

    /// Records the leading accesses that are plain and that barriers alone show to be safe, which nearly all
    /// are, and returns how many there were. It does what [`Self::access`] would, several times as fast.
    #[inline(always)]
    pub fn accept_simple(
        &mut self,
        touches: &[Touch],
        access: impl Fn(&Touch) -> (Act, Stamp),
        bytes: usize,
        window: Window,
    ) -> usize {
        let (shift, shared) = (self.shift, self.shared);
        let own_from = if shared { Stamp::NONE } else { window.turn };
        let written_from = if shared { window.start } else { Stamp::NONE };
        let mut done = 0;
        while let Some(first) = touches.get(done).filter(|_| bytes >> shift == 1) {
            let number = (first.at().1 >> shift) / PAGE;
            let Some(page) = self.cells.page(number).filter(|_| self.rare.page(number).is_none()) else {
                break;
            };
            for touch in touches[done..].iter().take_while(|touch| (touch.at().1 >> shift) / PAGE == number) {
                let (cell, (act, stamp)) = (&mut page[(touch.at().1 >> shift) % PAGE], access(touch));
                let is_before = |earlier: Stamp| {
                    (earlier == Stamp::NONE)
                        | (earlier >= own_from)
                            & ((earlier < window.barrier) | (earlier.lane() == stamp.lane()))
                };
                let is_first_before = is_before(cell.reads[0]);
                match act {
                    _ if !is_before(cell.write) => return done,
                    Act::Read if (cell.write >= written_from) & (is_first_before | window.is_whole) => {
                        cell.reads[usize::from(!is_first_before)] = stamp;
                    }
                    Act::Write { changed: true } if is_first_before & is_before(cell.reads[1]) => {
                        *cell = Cell { write: stamp, reads: [Stamp::NONE; 2] };
                    }
                    _ => return done,
                }
                done += 1;
            }
        }
        done
    }

    /// Checks and records an access to `bytes` bytes.
    pub fn access(
        &mut self,
        (act, access): (Act, Stamp),
        (address, bytes): (u64, usize),
        ordering: &mut Ordering,
        timeline: &Timeline,
    ) -> Result<(), Trouble> {
        let mut visit = Visit { access, address, shared: self.shared, ordering, timeline, trouble: Ok(()) };
        let first = split(address).1 >> self.shift;
        for index in first..first + (bytes >> self.shift) {
            let is_usual =
                matches!(act, Act::Read | Act::Write { .. }) && self.rare.page(index / PAGE).is_none();
            let rare = if is_usual { &mut Rare::default() } else { self.rare.entry(index)? };
            visit.cell(act, self.cells.entry(index)?, rare);
            visit.address += 1 << self.shift;
        }
        visit.trouble
    }
}

impl Visit<'_> {
    fn cell(&mut self, act: Act, cell: &mut Cell, rare: &mut Rare) {
        use Act::*;
        let mut writes = cell.write.max(rare.update);
        match act {
            ReadInvariant => rare.invariant = self.access,
            Read | Poll { changed: false } => {}
            _ => writes = self.access,
        }
        if writes != Stamp::NONE && rare.invariant != Stamp::NONE && !self.shared {
            let other = if act == ReadInvariant { writes } else { rare.invariant };
            self.trouble = Err(Trouble::NotInvariant(other));
        }

        let changed = match act {
            Read | ReadInvariant => return self.read(cell, rare.update),
            Write { changed } => return self.write(changed, cell, rare),
            Replace { changed } => changed || self.is_unwritten(cell, rare.update),
            Poll { changed } | Update { changed } => {
                self.check_written(cell, rare.update);
                changed
            }
        };
        if changed || !matches!(act, Replace { .. }) {
            self.check_value(cell.write);
        }
        if changed {
            cell.reads.into_iter().for_each(|read| self.check(read));
            rare.update = self.access;
        } else {
            if matches!(act, Poll { .. }) {
                self.vouch(rare.update);
            }
            self.remember(&mut rare.polls);
        }
    }

    fn read(&mut self, cell: &mut Cell, update: Stamp) {
        self.check_written(cell, update);
        self.check_value(cell.write);
        self.check_value(update);
        self.remember(&mut cell.reads);
    }

    fn write(&mut self, changed: bool, cell: &mut Cell, rare: &mut Rare) {
        if !changed && !self.is_unwritten(cell, rare.update) {
            // Two stores of one value do not race, but this one races with a change.
            self.vouch(cell.write);
            return self.remember(&mut cell.reads);
        }
        self.check(cell.write);
        self.check(cell.reads[0]);
        self.check(cell.reads[1]);
        self.check_value(rare.update);
        self.check(rare.polls[0]);
        self.check(rare.polls[1]);
        *cell = Cell { write: self.access, reads: [Stamp::NONE; 2] };
        *rare = Rare { invariant: rare.invariant, ..Rare::default() };
    }

    fn relation(&self, earlier: Stamp) -> Relation {
        if earlier == Stamp::NONE {
            return Relation::Before;
        }
        self.ordering.relation(earlier, self.access.lane(), self.shared, self.timeline)
    }

    fn is_unwritten(&self, cell: &Cell, update: Stamp) -> bool {
        self.shared && !self.ordering.is_since_start(cell.write.max(update))
    }

    fn check_written(&mut self, cell: &Cell, update: Stamp) {
        if self.is_unwritten(cell, update) {
            self.trouble = Err(Trouble::Uninitialised);
        }
    }

    fn check(&mut self, earlier: Stamp) {
        if self.relation(earlier) != Relation::Before {
            self.trouble = self.trouble.and(Err(Trouble::Race(earlier)));
        }
    }

    /// Checks a write whose value the thread may have stored or seen for itself.
    fn check_value(&mut self, write: Stamp) {
        if self.relation(write) != Relation::Before
            && !self.ordering.is_vouched(self.address, write, self.access.lane(), self.timeline)
        {
            self.trouble = self.trouble.and(Err(Trouble::Race(write)));
        }
    }

    fn vouch(&mut self, write: Stamp) {
        if self.relation(write) != Relation::Before {
            self.ordering.vouch(self.address, write, self.access);
        }
    }

    /// Takes the place of whichever access is nearer, or comes before this one.
    fn remember(&self, pair: &mut [Stamp; 2]) {
        let first = self.relation(pair[0]);
        let replace_first = first == Relation::Before || first < self.relation(pair[1]);
        pair[usize::from(!replace_first)] = self.access;
    }
}
