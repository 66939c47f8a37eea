//! What the front end hands over.

use std::sync::Arc;

use kcc_ir::{Builder, Function, Op, Space, Step, Type, Value, ValueType};

pub(crate) const STRIDE: &str = "kcc.stride";
pub(crate) const TEMPORARY: &str = "kcc.temporary";
/// An element of a product. It takes the unit's number, and then the unit's own arguments.
/// It gives the sum, and whether that is whole.
pub(crate) const PRODUCT: &str = "kcc.product";
/// What a [`MatrixUnit`] calls with each layer, row, column and `F32` sum, and whether that is the whole sum.
pub const RESULT: &str = "kcc.result";

/// A kernel whose blocks work out a stack of matrix products. The sizes are those of the library's `gemm`.
#[derive(Clone, Debug)]
pub struct MatrixUnit {
    /// Takes two strided arrays of three axes, any workspace, and the number of pieces in each sum.
    pub function: Function,
    pub tile: [i64; 2],
    pub any_order: bool,
    pub threads: u32,
    pub cluster: i64,
    pub blocks: i64,
    pub shared_bytes: i64,
    pub workspace_bytes: i64,
}

/// Gives the target's matrix unit for a type of operand, told of each operand whether it is in C order.
pub type Library<'a> = &'a mut dyn FnMut(Type, [bool; 2]) -> Option<MatrixUnit>;

/// A loop kernel, lowered to one function that runs it in order.
#[derive(Clone, Debug)]
pub struct Source {
    /// The name in the source.
    pub name: String,
    pub doc: String,
    pub function: Function,
    pub arrays: Vec<SourceArray>,
    /// What the launcher must check of the arguments.
    pub checks: Vec<Step>,
    /// Names for the function's parameters, such as the extent `n`.
    pub names: Vec<(Value, String)>,
    /// Pairs of the function's values that `checks` make equal: an array's extent and its annotation.
    pub equal: Vec<(Value, Value)>,
    /// How the extents of arrays that a launch leaves out follow from their annotations.
    pub extents: Vec<(u32, kcc_ir::Expr)>,
    pub warp_size: u32,
    /// The most threads that one of the target's multiprocessors runs at once, if registers can be set by that.
    pub resident_threads: Option<u32>,
    /// The arrays, by position in `arrays`, whose shape follows from the indices that reach them.
    pub unshaped: Vec<usize>,
}

/// An array parameter or a temporary.
///
/// Its strides are opaque values, so that an address, however many views it went through, can be taken apart
/// again into one index for each axis.
#[derive(Clone, Debug)]
pub struct SourceArray {
    pub name: String,
    pub element: ValueType,
    pub data: Value,
    pub extents: Vec<Value>,
    /// In elements.
    pub strides: Vec<Value>,
    /// Whether a temporary starts as zeros.
    pub zeroed: bool,
}

impl SourceArray {
    /// Describes a parameter. The body must index it with the strides of the result.
    pub fn parameter(
        b: &mut Builder,
        name: &str,
        element: ValueType,
        data: Value,
        extents: &[Value],
        strides: &[Value],
    ) -> SourceArray {
        let hide = |&stride: &Value| b.emit(Op::Extern(STRIDE.into()), &[stride], &[Type::I64])[0];
        let strides = strides.iter().map(hide).collect();
        SourceArray { name: name.into(), element, data, extents: extents.into(), strides, zeroed: false }
    }

    /// Makes a temporary at this point of the function. No extent may be negative.
    pub fn temporary(
        b: &mut Builder,
        name: &str,
        element: ValueType,
        extents: &[Value],
        zeroed: bool,
    ) -> SourceArray {
        let data = b.emit(Op::Extern(TEMPORARY.into()), extents, &[Type::Ptr(Space::Global)])[0];
        let mut strides = vec![b.i64(1); extents.len()];
        for axis in (1..extents.len()).rev() {
            strides[axis - 1] = b.binary(kcc_ir::Prim::Mul, strides[axis], extents[axis]);
        }
        SourceArray { zeroed, ..SourceArray::parameter(b, name, element, data, extents, &strides) }
    }
}

/// The name for the loops that mark a call which a schedule tabulates.
///
/// The front end wraps such a call in one `range(k, k + 1)` loop for each integer argument `k`, passes the loop's
/// variable in its place, and carries the result out.
pub fn tabulated_call(function: &str) -> Arc<str> {
    format!("{function}()").into()
}
