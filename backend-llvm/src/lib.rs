//! The lowering of kcc's IR to LLVM that every target shares.

mod job;

pub use job::{Error, Job, Library, Occupancy, Options, Resources, Result};
