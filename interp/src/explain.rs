//! Words for what went wrong with an access.

use itertools::Itertools;
use kcc_ir::{ArrayType, Layout, ParamKind, Space};

use crate::code::Transfer;
use crate::finding::Ran;
use crate::grid::Grid;
use crate::memory::split;
use crate::race::{Stamp, Trouble, Verb};
use crate::{Finding, Kind};

/// The access that a thread is making.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub block: u64,
    pub lane: usize,
    pub address: u64,
    pub transfer: Transfer,
}

/// What is wrong with an address.
#[derive(Clone, Copy)]
pub enum Stray {
    Outside,
    Constant,
    Misaligned(u32),
}

impl Grid<'_> {
    pub fn stray(&self, attempt: Attempt, stray: Stray) -> Finding {
        let finding = match stray {
            Stray::Outside => Finding::new(Kind::Wild, "an access is out of range of its array's memory")
                .help("an index that is checked would have been reported with its bound"),
            Stray::Constant => Finding::new(Kind::Wild, "a write to a constant table"),
            Stray::Misaligned(align) => {
                let name = self.name(attempt);
                Finding::new(
                    Kind::Misaligned,
                    format!("misaligned access to {name}: it needs a multiple of {align} bytes"),
                )
            }
        };
        self.with_attempt(finding, attempt)
    }

    /// Ends the dispatch, unless the trouble is a race that is allowed.
    pub fn report(&mut self, attempt: Attempt, trouble: Trouble) -> Ran {
        let finding = match trouble {
            Trouble::Race(earlier) if self.options.allow_races => {
                let places = [earlier.place(), attempt.transfer.place as usize];
                if self.warned.insert([places[0].min(places[1]), places[0].max(places[1])]) {
                    self.outcome.warnings.push(self.race(attempt, earlier));
                }
                return Ok(());
            }
            Trouble::Race(earlier) => self.race(attempt, earlier),
            Trouble::Uninitialised => {
                let message = format!(
                    "read of uninitialised shared memory: nothing has written {}",
                    self.name(attempt)
                );
                self.with_attempt(Finding::new(Kind::Uninitialised, message), attempt)
                    .help("shared memory starts with garbage; write it, then call `syncthreads()`")
            }
            Trouble::NotInvariant(other) => {
                let message =
                    format!("{} is written, though the compiler took it to be read-only", self.name(attempt));
                self.with_earlier(self.with_attempt(Finding::new(Kind::BrokenClaim, message), attempt), other)
            }
            Trouble::OutOfMemory => {
                Finding::new(Kind::Refused, "out of memory for the race detector's records")
            }
        };
        Err(finding.into())
    }

    fn race(&self, attempt: Attempt, earlier: Stamp) -> Finding {
        let verbs =
            [earlier.place(), attempt.transfer.place as usize].map(|place| self.code.places[place].verb);
        let help = if self.timeline.block_at(earlier.time()) != attempt.block {
            "no barrier orders two blocks: use atomics, a second launch, or a flag with `threadfence()` on both sides"
        } else if verbs == [Verb::Writes; 2] {
            "give each thread its own element, use an atomic, or put `syncthreads()` between the two writes"
        } else {
            "put `syncthreads()` between the two accesses, or make both of them atomic"
        };
        let finding = Finding::new(Kind::Race, format!("data race on {}", self.name(attempt))).help(help);
        self.with_earlier(self.with_attempt(finding, attempt), earlier)
    }

    fn with_attempt(&self, finding: Finding, attempt: Attempt) -> Finding {
        self.with_access(finding, attempt.transfer.place as usize, attempt.block, attempt.lane)
    }

    fn with_earlier(&self, finding: Finding, access: Stamp) -> Finding {
        self.with_access(finding, access.place(), self.timeline.block_at(access.time()), access.lane())
    }

    fn with_access(&self, finding: Finding, place: usize, block: u64, lane: usize) -> Finding {
        let place = self.code.places[place];
        let does = match place.verb {
            Verb::Reads => "reads it here",
            Verb::Writes => "writes it here",
            Verb::Polls => "reads it atomically here",
            Verb::Updates => "writes it atomically here",
        };
        finding.label(place.span, self.thread(block, lane), does)
    }

    /// The element at an address, as the source would name it.
    fn name(&self, attempt: Attempt) -> String {
        let (function, (area, offset)) = (self.dispatch.function, split(attempt.address));
        if let Some(own) = area.checked_sub(self.globals.len()) {
            let alloc = function.allocs.values().nth(own).expect("the area exists");
            let kind = if alloc.space == Space::Shared { "the shared array" } else { "the array" };
            return format!(
                "element {} of {kind} `{}`",
                offset / attempt.transfer.ty.size() as usize,
                alloc.name
            );
        }
        let params = function.signature.params.iter().zip(function.signature.slot_ranges());
        let names = params.filter_map(|(param, slots)| {
            let slots = &self.slots[slots];
            let past_first = attempt.address.wrapping_sub(*slots.first()?) as i64;
            let indices = match &param.kind {
                ParamKind::Value(_) => return None,
                _ if split(slots[0]).0 != area => return None,
                ParamKind::Pointer(element) => {
                    Some(vec![past_first.checked_div_euclid(element.size().into())?])
                }
                ParamKind::Array(array) => indices(array, &slots[1..], past_first),
            };
            Some(match indices.filter(|indices| !indices.is_empty()) {
                Some(indices) => (0, format!("`{}[{}]`", param.name, indices.iter().format(", "))),
                None => (1, format!("`{}`", param.name)),
            })
        });
        names.min_by_key(|name| name.0).map_or_else(|| "global memory".into(), |name| name.1)
    }
}

/// The indices of the element that lies this many bytes past an array's first, given its extents and strides.
fn indices(array: &ArrayType, shape: &[u64], bytes: i64) -> Option<Vec<i64>> {
    let rank = array.rank as usize;
    let product = |extents: &[u64]| extents.iter().fold(1u64, |all, &extent| all.wrapping_mul(extent));
    let stride = |axis: usize| {
        i128::from(match array.layout {
            Layout::Strided => shape[rank + axis],
            Layout::C => product(&shape[axis + 1..]),
            Layout::F => product(&shape[..axis]),
        } as i64)
    };
    let last = |axis: usize| i128::from(shape[axis].saturating_sub(1));
    // Counted from the lowest address, every stride is positive.
    let lowest = (0..rank).fold(0i128, |sum, axis| sum.saturating_add(stride(axis).min(0) * last(axis)));
    let mut rest = i128::from(bytes.checked_div_euclid(array.element.size().into())?).checked_sub(lowest)?;
    let mut indices = vec![0; rank];
    for axis in (0..rank).sorted_by_key(|&axis| -stride(axis).abs()) {
        let steps = rest.checked_div(stride(axis).abs()).unwrap_or(0).clamp(0, last(axis));
        rest -= steps * stride(axis).abs();
        indices[axis] = if stride(axis) < 0 { last(axis) - steps } else { steps } as i64;
    }
    (rest == 0).then_some(indices)
}
