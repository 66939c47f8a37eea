//! The rewrites that schedule steps, the automatic scheduler and the mapping are made of.

mod distribute;
mod footprint;
mod forward;
mod invariant;
mod localise;
mod tile;

pub use distribute::{Entry, Sink, declarations_of, distribute, duplicate, expand, guard_each, rectangular};
pub use footprint::Footprint;
pub use forward::{forward, loosen};
pub use invariant::hoist_invariants;
pub use localise::{Depth, localise};
pub use tile::{collapse, digits, split};
