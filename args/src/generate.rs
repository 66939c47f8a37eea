//! Arrays that are made on the spot.

use kcc_ir::{Const, Type, ValueType, cast};

use super::array::{Array, store};

/// What a generated array holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// Zeros.
    Zeros,
    /// Ones.
    Ones,
    /// 0, 1, 2, ... in C order.
    Arange,
    /// Floats in [0, 1) and integers in [0, 100), the same on every run.
    Rand,
}

impl Fill {
    pub(super) fn from_name(name: &str) -> Option<Fill> {
        Some(match name {
            "zeros" => Fill::Zeros,
            "ones" => Fill::Ones,
            "arange" => Fill::Arange,
            "rand" => Fill::Rand,
            _ => return None,
        })
    }

    /// Makes an array. Different seeds give different random values.
    pub(super) fn generate(self, element: &ValueType, shape: &[usize], seed: u64) -> Result<Array, String> {
        let mut array = Array::zeros(element, shape)?;
        let mut leaves = array.item.leaves();
        if self == Fill::Zeros || leaves.is_empty() {
            return Ok(array);
        }
        if self != Fill::Rand && matches!(array.item, ValueType::Complex(_)) {
            leaves.truncate(1);
        }
        let mut random = fastrand::Rng::with_seed(seed);
        for (index, item) in (0..).zip(array.data.chunks_exact_mut(array.item.size() as usize)) {
            for &(offset, ty) in &leaves {
                let bits = match self {
                    Fill::Rand => uniform(ty, &mut random).bits,
                    _ => cast(Type::U64, ty, if self == Fill::Ones { 1 } else { index }),
                };
                store(&mut item[offset as usize..], Const { ty, bits });
            }
        }
        Ok(array)
    }
}

fn uniform(ty: Type, random: &mut fastrand::Rng) -> Const {
    // No more bits than the type has, so that nothing rounds up to 1.
    let precision = match ty {
        Type::Bool => return Const::bool(random.bool()),
        Type::Bf16 => 8,
        Type::F16 => 11,
        Type::F32 => 24,
        Type::F64 => 53,
        _ => return Const::int(ty, random.i64(0..100)),
    };
    Const::float(ty, (random.u64(..) >> (64 - precision)) as f64 / (1u64 << precision) as f64)
}
