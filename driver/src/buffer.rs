//! Arrays whose element type is a Rust type.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use half::{bf16, f16};
use kcc_ir::{Type, ValueType};

use crate::{Array, Device, Error, Memory, Result};

/// A Rust type that a kernel can take. It is implemented for the numbers, and for arrays of them as `vec`s.
///
/// # Safety
/// The type must be laid out as [`Element::value_type`] says, with any padding written out as fields, and every
/// bit pattern must be a value of it.
pub unsafe trait Element: Copy {
    /// What kernels call the type.
    fn value_type() -> ValueType;
}

macro_rules! elements {
    ($($rust:ty: $ty:ident),*) => {$(
        // SAFETY: a plain number.
        unsafe impl Element for $rust {
            fn value_type() -> ValueType {
                ValueType::Scalar(Type::$ty)
            }
        }
        elements!(@vectors $rust: $ty: 2 4 8 16);
    )*};
    (@vectors $rust:ty: $ty:ident: $($lanes:literal)*) => {$(
        // SAFETY: plain numbers, and a count of lanes that needs no padding.
        unsafe impl Element for [$rust; $lanes] {
            fn value_type() -> ValueType {
                ValueType::Vec(Type::$ty, $lanes)
            }
        }
    )*};
}

elements!(i8: I8, i16: I16, i32: I32, i64: I64, u8: U8, u16: U16, u32: U32, u64: U64);
elements!(f16: F16, bf16: Bf16, f32: F32, f64: F64);

pub(crate) fn bytes_of<T: Element>(data: &[T]) -> &[u8] {
    // SAFETY: an `Element` has no padding.
    unsafe { std::slice::from_raw_parts(data.as_ptr().cast(), size_of_val(data)) }
}

/// An [`Array`] of `T`.
#[derive(Clone, Debug)]
pub struct Buffer<T> {
    array: Array,
    element: PhantomData<T>,
}

impl Device {
    /// Copies `data` to a new one-dimensional array.
    pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        Array::dense(&Memory::upload(self, bytes_of(data))?, T::value_type(), &[data.len()]).map(Buffer::wrap)
    }

    /// Allocates a zeroed array in C order.
    pub fn zeros<T: Element>(&self, shape: &[usize]) -> Result<Buffer<T>> {
        Array::zeros(self, T::value_type(), shape).map(Buffer::wrap)
    }
}

impl<T: Element> Buffer<T> {
    fn wrap(array: Array) -> Buffer<T> {
        Buffer { array, element: PhantomData }
    }

    /// Synchronises the device, then returns the elements in C order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        // SAFETY: every bit pattern is an `Element`.
        let mut data = vec![unsafe { std::mem::zeroed::<T>() }; self.size()];
        // SAFETY: as above, and the bytes are those of `data`.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(data.as_mut_ptr().cast(), size_of_val(&data[..])) };
        self.array.read(bytes)?;
        Ok(data)
    }

    /// As [`Array::write`].
    pub fn copy_from(&self, data: &[T]) -> Result<()> {
        self.array.write(bytes_of(data))
    }

    /// As [`Array::slice`].
    pub fn slice(&self, axis: usize, range: Range<usize>, step: isize) -> Result<Buffer<T>> {
        self.array.slice(axis, range, step).map(Buffer::wrap)
    }

    /// As [`Array::transposed`].
    pub fn transposed(&self) -> Buffer<T> {
        Buffer::wrap(self.array.transposed())
    }

    /// As [`Array::reshape`].
    pub fn reshape(&self, shape: &[usize]) -> Result<Buffer<T>> {
        self.array.reshape(shape).map(Buffer::wrap)
    }
}

impl<T: Element> TryFrom<Array> for Buffer<T> {
    type Error = Error;

    fn try_from(array: Array) -> Result<Buffer<T>> {
        if *array.element() != T::value_type() {
            return Err(Error::Invalid(format!(
                "the array holds {}, not {}",
                array.element(),
                T::value_type()
            )));
        }
        Ok(Buffer::wrap(array))
    }
}

impl<T> Deref for Buffer<T> {
    type Target = Array;

    fn deref(&self) -> &Array {
        &self.array
    }
}
