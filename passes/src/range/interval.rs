//! Closed intervals of mathematical integers.

use kcc_ir::Type;

/// Far outside every type, yet sums of two cannot overflow.
const HUGE: i128 = 1 << 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub lo: i128,
    pub hi: i128,
}

impl Default for Interval {
    fn default() -> Self {
        Interval { lo: -HUGE, hi: HUGE }
    }
}

impl Interval {
    pub fn new(lo: i128, hi: i128) -> Interval {
        Interval { lo, hi }
    }

    pub fn point(value: i128) -> Interval {
        Interval::new(value, value)
    }

    /// Every value of an integer type.
    pub fn of(ty: Type) -> Interval {
        let (lo, hi) = ty.range();
        Interval { lo, hi }
    }

    /// The interval between some values. One too large to keep makes it unbounded.
    fn spanning<const N: usize>(values: [i128; N]) -> Interval {
        let (lo, hi) =
            values.into_iter().fold((i128::MAX, i128::MIN), |(lo, hi), value| (lo.min(value), hi.max(value)));
        if lo <= -HUGE || hi >= HUGE { Interval::default() } else { Interval { lo, hi } }
    }

    pub fn fits(self, ty: Type) -> bool {
        let (lo, hi) = ty.range();
        lo <= self.lo && self.hi <= hi
    }

    pub fn plus(self, other: Interval) -> Interval {
        if self == Interval::default() || other == Interval::default() {
            return Interval::default();
        }
        Interval::spanning([self.lo + other.lo, self.hi + other.hi])
    }

    pub fn negated(self) -> Interval {
        Interval::new(-self.hi, -self.lo)
    }

    pub fn times(self, other: Interval) -> Interval {
        self.corners(other, i128::saturating_mul)
    }

    /// The image under a function that is monotonic in each argument.
    pub fn corners(self, other: Interval, op: impl Fn(i128, i128) -> i128) -> Interval {
        let pairs = [(self.lo, other.lo), (self.lo, other.hi), (self.hi, other.lo), (self.hi, other.hi)];
        Interval::spanning(pairs.map(|(a, b)| op(a, b)))
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    /// The common part. Where there is none the code cannot run, and `self` will do.
    pub fn within(self, other: Interval) -> Interval {
        let common = Interval::new(self.lo.max(other.lo), self.hi.min(other.hi));
        if common.lo <= common.hi { common } else { self }
    }
}
