//! A module as text, which [`print`] writes and [`parse`] reads back.
//!
//! ```text
//! site @0 "clear" ["index " i64 " is out of range; the extent is " i64]
//!
//! kernel clear "clear" threads(x: f32[:]) {
//!   require le(block.x, 1024) ["the block is too large"]()
//!   launch clear grid(grid.x, 1, 1) block(block.x, 1, 1) shared(0) args($0, $1, $2)
//! }
//!
//! entry clear(x: f32[:]) max_threads(256) {
//!   alloc @0 "stage" shared 64 align 16
//!   # clear.k:4: x[grid(1)] = 0
//!   %0: i64 = global_id<x>()
//!   %1: bool = bounds<@0>(true, %0, %x.extent0)
//!   %2: ptr.global = element<4, 0>(%x, %0, %x.stride0)
//!   store<4>(%1, %2, 0.0:f32)
//!   %3: i64 = block ^0 {
//!     loop(0:i64) (%n: i64) {
//!       %4: bool = lt(%n, 9:i64)
//!       if(%4) { } else { leave ^0(%n) }
//!       %5: i64 = add(%n, 1:i64)
//!       yield(%5)
//!     }
//!     unreachable
//!   }
//! }
//! ```
//!
//! A function's slots are named after its parameters. An operation's attributes go between angle brackets.
//! `yield()` and an empty `else` may be left out. In a plan, `$N` is a slot and `%N` is a variable.

mod lex;
mod parse;
mod parse_plan;
mod print;
mod print_plan;

use itertools::Itertools;

pub use lex::ParseError;
pub use parse::parse;
pub(crate) use print::op_text;
pub use print::{print, print_function};

use crate::{ParamKind, Signature, SlotRole, ValueType};

/// Whether a name can be written without quotes.
fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

/// The names by which a function's body knows its slots.
fn slot_names(signature: &Signature) -> Vec<String> {
    let names = || signature.params.iter().map(|param| &param.name);
    let usable = names().all(|name| is_plain(name)) && names().all_unique();
    let name = |slot: crate::Slot| {
        let param = &signature.params[slot.param];
        let stem = if usable { param.name.clone() } else { format!("arg{}", slot.param) };
        match (slot.role, &param.kind) {
            (SlotRole::Data, _) | (_, ParamKind::Value(ValueType::Scalar(_))) => stem,
            (SlotRole::Leaf(offset), _) => format!("{stem}.at{offset}"),
            (SlotRole::Extent(axis), _) => format!("{stem}.extent{axis}"),
            (SlotRole::Stride(axis), _) => format!("{stem}.stride{axis}"),
        }
    };
    signature.slots().into_iter().map(name).collect()
}
