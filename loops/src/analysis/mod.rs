//! Answers questions about iterations: which may touch one place, what holds in all, how far a value ranges.
//!
//! Affine bounds, conditions and indices are treated exactly; anything else may take any value. Index arithmetic
//! is taken not to wrap at 64 bits, except where a proof removes a check.

mod access;
mod bounds;
mod dependence;
mod formula;
mod isl;

pub use access::{Access, Use, accesses, own_accesses};
pub use bounds::{End, bound, bound_of};
pub use dependence::{Conflict, Order, Question, Sign, Updates, vars};
pub use isl::Solver;
