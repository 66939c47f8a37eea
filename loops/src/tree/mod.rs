//! The form in which loop kernels are rewritten: a tree of loops, conditions and stores over shared expressions.

mod arithmetic;
mod expr;
mod print;
mod stmt;
mod tidy;

pub use expr::{ArrayId, Expr, Kind, Var};
pub use print::listing;
pub use stmt::{Body, Chain, Fill, Frame, Head, Loop, Mode, Scan, Stmt, Tree, What, heads, inside, locate};
pub use tidy::{tidy, tidy_variables};
