//! Spoilt input for the code that reads users' text, which must take or refuse it without a panic.

mod mutate;
mod readers;
mod seeds;

use fastrand::Rng;

/// One kind of input.
#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    /// Panics if the input is not handled well.
    pub read: fn(&[u8]),
    /// Good input to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const SOURCE: Target = Target { name: "source", read: readers::source, seeds: seeds::sources };
pub const IR: Target = Target { name: "ir", read: readers::ir, seeds: seeds::modules };
pub const ARGUMENTS: Target = Target { name: "arguments", read: readers::arguments, seeds: seeds::arguments };

impl Target {
    /// A copy of `input` with one change, which may come from `donor`.
    pub fn spoil(&self, input: &[u8], donor: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
        if self.name != SOURCE.name || random.u32(..4) == 0 {
            return mutate::scramble(input, random);
        }
        Some(mutate::swap_operand(str::from_utf8(input).ok()?, str::from_utf8(donor).ok()?, random)?.into())
    }
}
