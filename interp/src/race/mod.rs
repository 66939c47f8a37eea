//! The race detector. [`Shadow`] remembers who touched each place, and [`Ordering`] says whether that came
//! before what a thread does now.

mod clock;
mod ordering;
mod shadow;

use kcc_ir::Span;
use rustc_hash::FxHashMap;

pub use ordering::{Ordering, Timeline};
pub use shadow::{Act, Shadow, Trouble};

const PLACE_BITS: u32 = 17;
const LANE_BITS: u32 = 10;

/// One access: its time on the [`Timeline`], which also tells the block, its thread and its [`Place`].
/// The default is no access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(u64);

impl Stamp {
    const NONE: Stamp = Stamp(0);

    #[inline(always)]
    pub fn new(time: u64, lane: usize, place: u32) -> Stamp {
        Stamp((time << LANE_BITS | lane as u64) << PLACE_BITS | u64::from(place))
    }

    #[inline(always)]
    pub fn time(self) -> u64 {
        self.0 >> (LANE_BITS + PLACE_BITS)
    }

    #[inline(always)]
    pub fn lane(self) -> usize {
        (self.0 >> PLACE_BITS) as usize % (1 << LANE_BITS)
    }

    pub fn place(self) -> usize {
        self.0 as usize % (1 << PLACE_BITS)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Reads,
    Writes,
    /// Reads atomically.
    Polls,
    /// Writes atomically.
    Updates,
}

impl Verb {
    pub fn may_write(self) -> bool {
        matches!(self, Verb::Writes | Verb::Updates)
    }
}

/// What a piece of source does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub span: Span,
    pub verb: Verb,
}

/// Numbers a function's places. Those for which a [`Stamp`] has no room keep only their verb.
pub struct Places {
    list: Vec<Place>,
    indices: FxHashMap<Place, u32>,
}

impl Places {
    pub fn new() -> Places {
        let verbs = [Verb::Reads, Verb::Writes, Verb::Polls, Verb::Updates];
        let list = verbs.map(|verb| Place { span: Span::default(), verb }).into();
        Places { list, indices: FxHashMap::default() }
    }

    pub fn index(&mut self, place: Place) -> u32 {
        *self.indices.entry(place).or_insert_with(|| {
            if self.list.len() == 1 << PLACE_BITS {
                return place.verb as u32;
            }
            self.list.push(place);
            self.list.len() as u32 - 1
        })
    }

    pub fn into_list(self) -> Vec<Place> {
        self.list
    }
}
