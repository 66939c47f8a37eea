//! Launch shapes.

/// Extents along x, y and z. They convert from an integer, or an array of two or three; the rest are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims(pub [i64; 3]);

macro_rules! dims_from {
    ($($int:ty),*) => {$(
        impl From<[$int; 3]> for Dims {
            fn from(extents: [$int; 3]) -> Dims {
                // What does not fit is over every limit, and is refused as such.
                Dims(extents.map(|extent| i64::try_from(extent as i128).unwrap_or(i64::MAX)))
            }
        }

        impl From<[$int; 2]> for Dims {
            fn from([x, y]: [$int; 2]) -> Dims {
                [x, y, 1].into()
            }
        }

        impl From<$int> for Dims {
            fn from(x: $int) -> Dims {
                [x, 1, 1].into()
            }
        }
    )*};
}

dims_from!(i32, i64, u32, u64, usize);

/// The grid, block and dynamic shared memory of a launch. A loop kernel ignores them: pass the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Blocks in the grid.
    pub grid: Dims,
    /// Threads in each block.
    pub block: Dims,
    /// Bytes of dynamic shared memory for each block.
    pub shared_bytes: u64,
}

impl Shape {
    /// A shape with no dynamic shared memory.
    pub fn new(grid: impl Into<Dims>, block: impl Into<Dims>) -> Shape {
        Shape { grid: grid.into(), block: block.into(), shared_bytes: 0 }
    }

    /// The shape with this much dynamic shared memory.
    pub fn shared(self, shared_bytes: u64) -> Shape {
        Shape { shared_bytes, ..self }
    }

    /// The dynamic shared memory as a plan reads it.
    pub(crate) fn shared_input(&self) -> i64 {
        self.shared_bytes.try_into().unwrap_or(i64::MAX)
    }
}

impl Default for Shape {
    fn default() -> Shape {
        Shape::new(1, 1)
    }
}
