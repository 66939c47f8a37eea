//! Executes kcc's IR with GPU semantics and finds races.
//!
//! [`launch`] runs one dispatch of one function against a [`Memory`]. The result is the same on every run.
//!
//! The function is flattened into steps (`code`), and each step runs for a whole block's threads at once
//! (`block`, `registers`). Blocks run one after another, unless one waits for a later one (`grid`).

mod area;
mod block;
mod code;
mod explain;
mod finding;
mod grid;
mod lanes;
mod limits;
mod memory;
mod race;
mod registers;

use kcc_ir::{Function, Module};

pub use finding::{Finding, Kind, Label, Thread};
pub use memory::{Memory, MemoryError};

/// The most bytes of shared memory, fixed and dynamic together, that a block may have: an H100's.
pub const MAX_SHARED: u64 = 227 * 1024;

/// The most bytes of local memory that a thread may have: an H100's.
pub const MAX_LOCAL: u64 = 512 * 1024;

/// How the device behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// 32 or 64.
    pub warp_size: u32,
    /// Makes a race a warning.
    pub allow_races: bool,
    /// Whether to look for races, reads of uninitialised shared memory and writes to invariant places.
    pub check: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { warp_size: 32, allow_races: false, check: true }
    }
}

/// One dispatch of a verified kernel function.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    /// Holds the function's sites.
    pub module: &'a Module,
    pub function: &'a Function,
    /// The bits of each of the function's slots.
    pub slots: &'a [u64],
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u64,
}

/// What a dispatch did, apart from changing memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Outcome {
    /// Whole lines, up to the error if there was one.
    pub printed: String,
    /// Allowed races, one for each pair of places in the source.
    pub warnings: Vec<Finding>,
    /// What ended the dispatch early. The memory stays usable.
    pub error: Option<Finding>,
}

/// Runs a dispatch to its end or its first error.
pub fn launch(memory: &mut Memory, dispatch: &Dispatch, options: &Options) -> Outcome {
    if let Err(refusal) = limits::check(dispatch, options) {
        return Outcome { error: Some(Finding::new(Kind::Refused, refusal)), ..Outcome::default() };
    }
    let code = code::decode(dispatch.function);
    let mut grid = grid::Grid::new(memory, dispatch, options, &code);
    grid.outcome.error = grid.run().err().map(|finding| *finding);
    grid.finish(memory)
}
