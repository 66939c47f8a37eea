//! Comparison of two results.

use std::fmt;

use itertools::Itertools;
use kcc_ir::{Const, Type};

use super::array::{Array, dense_strides, load};
use super::print::item_text;

/// Two numbers agree if `|got - wanted| <= absolute + relative * |wanted|`, or if both are NaN.
///
/// A part that is `None` suits the type: none for integers, and room for regrouped sums for floats.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    /// The share of the wanted value.
    pub relative: Option<f64>,
    /// The fixed part.
    pub absolute: Option<f64>,
}

impl Tolerance {
    fn accepts(self, got: Const, wanted: Const) -> bool {
        let (gap, size) = if got.ty.is_float() {
            let (got, wanted) = (got.as_float(), wanted.as_float());
            if !got.is_finite() || !wanted.is_finite() {
                return got == wanted || (got.is_nan() && wanted.is_nan());
            }
            ((got - wanted).abs(), wanted.abs())
        } else {
            ((got.as_int() - wanted.as_int()).abs() as f64, wanted.as_int().abs() as f64)
        };
        let usual = match got.ty {
            Type::Bf16 => 2e-2,
            Type::F16 => 2e-3,
            Type::F32 => 1e-4,
            Type::F64 => 1e-10,
            _ => 0.0,
        };
        gap <= self.absolute.unwrap_or(usual / 10.0) + self.relative.unwrap_or(usual) * size
    }
}

/// How two arrays differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference(String);

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl Array {
    /// How this array differs from the one that is `wanted`, if it does. Both must have one order of axes.
    pub fn difference(&self, wanted: &Array, tolerance: Tolerance) -> Option<Difference> {
        if (&self.item, &self.shape) != (&wanted.item, &wanted.shape) {
            return Some(Difference(format!("it is {}, not {}", self.describe(), wanted.describe())));
        }
        let (leaves, size) = (self.item.leaves(), self.item.size().max(1) as usize);
        let agree = |got: &[u8], wanted: &[u8]| {
            got == wanted
                || leaves.iter().all(|&(at, ty)| {
                    tolerance.accepts(load(&got[at as usize..], ty), load(&wanted[at as usize..], ty))
                })
        };
        let pairs = self.data.chunks_exact(size).zip(wanted.data.chunks_exact(size));
        let mut differing = pairs.enumerate().filter(|(_, (got, wanted))| !agree(got, wanted));
        let (first, (got, wanted)) = differing.next()?;
        let strides = dense_strides(&self.shape, self.fortran);
        let mut index =
            strides.iter().zip(&self.shape).map(|(&stride, extent)| first / stride as usize % extent);
        Some(Difference(format!(
            "{} of {} elements; the first, at [{}], is {} and should be {}",
            1 + differing.count(),
            self.data.len() / size,
            index.join(", "),
            item_text(got, &self.item),
            item_text(wanted, &self.item),
        )))
    }
}
