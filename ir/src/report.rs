//! How faults and printed lines get from a device to the host.
//!
//! Device code exports one 64-bit global, [`SYMBOL`]. While it is null, as under a bare `cuLaunchKernel`, a
//! fault traps and `print` does nothing. kcc's launchers aim it at a [`Header`] in device memory.
//!
//! A thread that faults carries on harmlessly, since leaving would break its warp's operations. Before it
//! ends it swaps 1 into `claimed`; if it was the first, it fills in the [`Fault`], which the host can see
//! without a copy. The host clears both once it has reported the fault.
//!
//! To print, a thread atomically adds its record's length to `used`, and writes the record at the old value
//! if all of it fits: the site's index, then each value's bits, a 64-bit word each. If it does not fit but its
//! first word does, the thread writes [`PRINT_OVERFLOW`] there.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::{Const, Style, Type};

/// The name of the global that points at the [`Header`].
pub const SYMBOL: &str = "kcc_report";

/// In place of a site: the records from here on were lost.
pub const PRINT_OVERFLOW: u64 = u64::MAX;

/// Lives in device memory, and is followed by `capacity` words for printed records.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub claimed: u32,
    pub padding: u32,
    /// The device's address for the [`Fault`].
    pub fault: u64,
    pub used: u64,
    pub capacity: u64,
}

/// Lives in host memory that the device can write.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Fault {
    /// The site's index plus one; 0 while there is no fault. Written last, after a system fence.
    pub site: u64,
    /// What the site's message takes.
    pub values: [u64; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Text(String),
    /// Takes one value.
    Value(Type),
    /// Takes one number, and formats it.
    Styled(Type, Style),
    /// Takes a real and an imaginary part, and prints as `(1+2j)`.
    Complex(Type),
}

/// Text with places for values that are known only at run time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Message(pub Vec<Piece>);

impl Message {
    pub fn text(text: impl Into<String>) -> Message {
        Message(vec![Piece::Text(text.into())])
    }

    /// A message in which each `{}` takes an `I64`. Of the user's text, the template may hold only names.
    pub fn with_numbers(template: &str) -> Message {
        let texts = template.split("{}").map(|text| Piece::Text(text.into()));
        Message(itertools::intersperse(texts, Piece::Value(Type::I64)).collect())
    }

    /// How many values the message takes.
    pub fn arity(&self) -> usize {
        let taken = |piece: &Piece| match piece {
            Piece::Text(_) => 0,
            Piece::Value(_) | Piece::Styled(..) => 1,
            Piece::Complex(_) => 2,
        };
        self.0.iter().map(taken).sum()
    }

    /// The text with the values, given as bits, filled in.
    pub fn render(&self, values: &[u64]) -> String {
        let mut values = values.iter();
        let mut next = |ty: Type| Const { ty, bits: ty.wrap(values.next().copied().unwrap_or(0)) };
        let mut out = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => out += text,
                Piece::Value(ty) => out += &next(*ty).to_string(),
                Piece::Styled(ty, style) => out += &style.number(next(*ty)),
                Piece::Complex(part) => {
                    let [real, imaginary] = [next(*part), next(*part)]
                        .map(|part| part.to_string().trim_end_matches(".0").to_owned());
                    let sign = if imaginary.starts_with('-') { "" } else { "+" };
                    let _ = write!(out, "({real}{sign}{imaginary}j)");
                }
            }
        }
        out
    }
}
