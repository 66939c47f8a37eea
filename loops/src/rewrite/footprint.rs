//! The box of elements that accesses reach while some loops run.

use crate::analysis::{End, bound_of};
use crate::tree::{Expr, Head};

/// The first and last index along each axis.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub first: Vec<Expr>,
    pub last: Vec<Expr>,
}

impl Footprint {
    /// Of indices, over these loops. It may depend on the loads that are `steady`.
    pub fn of(indices: &[Expr], loops: &[&Head], steady: &dyn Fn(&Expr) -> bool) -> Option<Footprint> {
        let ends = |end| {
            indices
                .iter()
                .map(|index| bound_of(index, end, loops.iter().copied(), steady))
                .collect::<Option<_>>()
        };
        Some(Footprint { first: ends(End::Least)?, last: ends(End::Most)? })
    }

    /// The box around both, if they move together.
    pub fn union(&self, other: &Footprint) -> Option<Footprint> {
        let ends = |end: End, a: &[Expr], b: &[Expr]| {
            a.iter().zip(b).map(|(a, b)| (a - b).as_int().map(|_| end.of(a, b))).collect::<Option<_>>()
        };
        Some(Footprint {
            first: ends(End::Least, &self.first, &other.first)?,
            last: ends(End::Most, &self.last, &other.last)?,
        })
    }

    pub fn sizes(&self) -> Vec<Expr> {
        self.first.iter().zip(&self.last).map(|(first, last)| last - first + 1).collect()
    }

    /// Indices counted from the box's corner.
    pub fn relative(&self, indices: &[Expr]) -> Vec<Expr> {
        indices.iter().zip(&self.first).map(|(index, first)| index - first).collect()
    }
}
