//! CuPy's arrays, read from their C structs. Either protocol, or even their attributes, would cost more than all
//! the rest of a launch.
//!
//! CuPy does not promise this layout. So the first array of each class is compared with its attributes, and a class
//! that differs is left to `__cuda_array_interface__`.

use std::ffi::c_int;

use kcc_driver::ValueType;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::{ffi, intern};

use crate::argument::{Argument, Axes, element_of};
use crate::device::Place;
use crate::error::Raised;

/// A C++ `std::vector`.
#[repr(C)]
struct Vector {
    begin: *const isize,
    end: *const isize,
    _capacity: usize,
}

#[repr(C)]
struct Ndarray {
    _head: ffi::PyObject,
    _methods_and_weak_references: [usize; 2],
    size: isize,
    shape: Vector,
    strides: Vector,
    _flags: [c_int; 3],
    dtype: *mut ffi::PyObject,
    data: *mut ffi::PyObject,
}

#[repr(C)]
struct MemoryPointer {
    _head: ffi::PyObject,
    _methods: usize,
    address: u64,
    device: c_int,
}

impl Vector {
    fn len(&self) -> usize {
        self.end.addr().wrapping_sub(self.begin.addr()) / size_of::<isize>()
    }

    /// # Safety
    /// It must be a vector indeed.
    unsafe fn items(&self) -> &[isize] {
        if self.len() == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.begin, self.len()) } }
    }
}

/// Proof that a class has the layout.
#[derive(Clone, Copy)]
pub struct CuPy {
    /// The address of the class of `data`.
    pointer_class: usize,
}

/// What the arrays of one launch usually share.
#[derive(Default)]
pub struct Seen {
    /// By the address of a dtype, which an argument keeps alive.
    element: Option<(usize, ValueType)>,
    place: Option<Place>,
}

/// The start of an object as a `T`, if it is that large. Any bytes must be a `T`.
fn start_of<'a, T>(object: &'a Bound<PyAny>) -> Option<&'a T> {
    let size: usize = object.get_type().getattr("__basicsize__").ok()?.extract().ok()?;
    // SAFETY: the bytes are the object's.
    (size >= size_of::<T>()).then(|| unsafe { &*object.as_ptr().cast() })
}

impl CuPy {
    pub fn of(array: &Bound<PyAny>) -> Option<CuPy> {
        let get = |name| array.getattr(name).ok();
        let numbers = |name| get(name)?.extract::<Vec<isize>>().ok();
        let (data, shape, strides) = (get("data")?, numbers("shape")?, numbers("strides")?);
        let (raw, pointer) = (start_of::<Ndarray>(array)?, start_of::<MemoryPointer>(&data)?);
        let agrees = (raw.dtype, raw.data) == (get("dtype")?.as_ptr(), data.as_ptr())
            && raw.size == get("size")?.extract::<isize>().ok()?
            && pointer.address == data.getattr("ptr").ok()?.extract::<u64>().ok()?
            && pointer.device == data.getattr("device_id").ok()?.extract::<c_int>().ok()?
            && [raw.shape.len(), raw.strides.len()] == [shape.len(); 2]
            // SAFETY: they lie between fields that are in place, and have the lengths that they should.
            && unsafe { raw.shape.items() == shape && raw.strides.items() == strides };
        agrees.then(|| CuPy { pointer_class: data.get_type_ptr().addr() })
    }

    #[inline]
    pub fn borrow(self, array: &Bound<PyAny>, seen: &mut Seen) -> PyResult<Option<Argument>> {
        // SAFETY: the array's class has the layout, and so has that of `data` once it is checked.
        let raw = || unsafe { &*array.as_ptr().cast::<Ndarray>() };
        if unsafe { ffi::Py_TYPE(raw().data) }.addr() != self.pointer_class {
            return Ok(None);
        }
        let &MemoryPointer { address, device, .. } = unsafe { &*raw().data.cast() };
        let place = Place::remembered(&mut seen.place, device, || current_stream(array.py(), device))?;
        if seen.element.as_ref().is_none_or(|known| known.0 != raw().dtype.addr()) {
            seen.element = element_of(array)?.map(|element| (raw().dtype.addr(), element));
        }
        let Some((_, element)) = &seen.element else { return Ok(None) };

        // SAFETY: no Python code runs while they are in use. No extent is negative.
        let (shape, strides) = unsafe { (raw().shape.items(), raw().strides.items()) };
        let shape = unsafe { std::slice::from_raw_parts(shape.as_ptr().cast::<usize>(), shape.len()) };
        // Sizes are powers of two.
        let size = element.size() as isize;
        if strides.iter().any(|stride| stride & (size - 1) != 0) {
            return Ok(None);
        }
        let steps: Axes<isize> = strides.iter().map(|stride| stride >> size.ilog2()).collect();
        // SAFETY: CuPy frees it in the order of the stream that the launch uses.
        let view =
            unsafe { kcc_driver::Array::foreign(place.device, element.clone(), address, shape, &steps) };
        Ok(Some(Argument::Array(view.raised()?, Some(place.stream))))
    }
}

fn current_stream(py: Python, device: c_int) -> PyResult<u64> {
    static CURRENT_STREAM: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let stream = CURRENT_STREAM.import(py, "cupy.cuda", "get_current_stream")?.call1((device,))?;
    stream.getattr(intern!(py, "ptr"))?.extract()
}
