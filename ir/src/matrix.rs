//! The vendors' matrix instructions, and how each deals its matrices out to a warp's lanes.
//!
//! Each adds a product of 16 terms to 16 rows of `F32` sums. A `U32` of an operand holds two 16-bit floats, the
//! earlier term in its low half.

use crate::Matrix;

/// The terms in each sum, and the rows of sums.
pub const SIDE: usize = 16;

impl Matrix {
    pub fn lanes(self) -> usize {
        if self == Matrix::Mfma { 64 } else { 32 }
    }

    /// How many words of the left and the right operand a lane holds, and how many sums.
    pub fn counts(self) -> [usize; 3] {
        match self {
            Matrix::Mma => [4, 2, 4],
            Matrix::Mfma => [2, 2, 4],
            Matrix::Wmma => [8, 8, 8],
        }
    }

    /// The row of the left operand, or the column of the right one, that a word is of, and its first term.
    pub fn word(self, is_left: bool, lane: usize, word: usize) -> (usize, usize) {
        match self {
            Matrix::Mma if is_left => (lane / 4 + word % 2 * 8, lane % 4 * 2 + word / 2 * 8),
            Matrix::Mma => (lane / 4, lane % 4 * 2 + word * 8),
            Matrix::Mfma => (lane % 16, lane / 16 * 4 + word * 2),
            Matrix::Wmma => (lane % 16, word * 2),
        }
    }

    /// The row and column of one of a lane's sums.
    pub fn sum(self, lane: usize, at: usize) -> (usize, usize) {
        match self {
            Matrix::Mma => (lane / 4 + at / 2 * 8, lane % 4 * 2 + at % 2),
            Matrix::Mfma => (lane / 16 * 4 + at, lane % 16),
            Matrix::Wmma => (at * 2 + lane / 16, lane % 16),
        }
    }

    /// Parts what follows the mask into the left operand, the right one and the sums.
    pub fn operands<T>(self, args: &[T]) -> [&[T]; 3] {
        let [a, b, _] = self.counts();
        [&args[..a], &args[a..a + b], &args[a + b..]]
    }
}
