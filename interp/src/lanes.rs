//! A set of a block's threads, each named by its index in the block with `x` fastest.

use std::array;
use std::ops::Range;

const WORDS: usize = kcc_ir::MAX_BLOCK_THREADS as usize / 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lanes([u64; WORDS]);

/// The positions of the bits that are set.
pub fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        at
    })
}

impl Lanes {
    /// The lanes below `count`.
    pub fn below(count: usize) -> Lanes {
        Lanes(array::from_fn(|word| ((1u128 << count.saturating_sub(64 * word).min(64)) - 1) as u64))
    }

    /// Adds the lanes of a mask that starts at lane `first` and stays inside that lane's 64.
    #[inline]
    pub fn insert(&mut self, first: usize, mask: u64) {
        self.0[first / 64] |= mask << (first % 64);
    }

    /// The mask of the warp of `size` lanes that starts at lane `first`.
    pub fn warp(&self, first: usize, size: usize) -> u64 {
        (self.0[first / 64] >> (first % 64)) & (u64::MAX >> (64 - size))
    }

    pub fn is_empty(&self) -> bool {
        *self == Lanes::default()
    }

    pub fn with(&self, other: &Lanes) -> Lanes {
        Lanes(array::from_fn(|word| self.0[word] | other.0[word]))
    }

    pub fn without(&self, other: &Lanes) -> Lanes {
        Lanes(array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> + use<> {
        self.0.into_iter().enumerate().flat_map(|(word, mask)| bits(mask).map(move |bit| 64 * word + bit))
    }

    /// The lowest lane of a set that is not empty.
    pub fn first(&self) -> usize {
        self.iter().next().unwrap_or(0)
    }

    /// Lists the lanes as runs of neighbours.
    pub fn list_runs(&self, runs: &mut Vec<Range<usize>>) {
        runs.clear();
        for (word, mut mask) in self.0.into_iter().enumerate() {
            while mask != 0 {
                let skipped = mask.trailing_zeros();
                let start = 64 * word + skipped as usize;
                let end = start + (mask >> skipped).trailing_ones() as usize;
                match runs.last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => runs.push(start..end),
                }
                mask &= mask.wrapping_add(1 << skipped);
            }
        }
    }
}
