//! Each test runs a kernel as written and as optimised on the interpreter, compares what they do, and checks
//! that the optimisation happened.

mod case;
mod checks;
mod loops;
mod merging;
mod variants;
