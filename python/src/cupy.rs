//! CuPy's arrays, read from their C structs. Either protocol, or even their attributes, would cost more than all
//! the rest of a launch.
//!
//! CuPy does not promise this layout. So it is first checked on an array of known fields, and if it differs CuPy's
//! arrays are left to `__cuda_array_interface__`.

use std::ffi::{c_int, c_void};

use kcc_driver::ValueType;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCapsule;

use crate::argument::Argument;
use crate::error::Raised;
use crate::reader::{Reading, element_of};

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

/// Proof that CuPy has the layout.
pub struct CuPy {
    /// The address of the class of `data`.
    pointer_class: usize,
    /// For a device. It gives -1 when it raises an exception.
    current_stream: StreamGetter,
}

type StreamGetter = unsafe extern "C" fn(c_int) -> isize;

/// The start of an object as a `T`, if it is that large. Any bytes must be a `T`.
fn start_of<'a, T>(object: &'a Bound<PyAny>) -> Option<&'a T> {
    let size: usize = object.get_type().getattr("__basicsize__").ok()?.extract().ok()?;
    // SAFETY: the bytes are the object's.
    (size >= size_of::<T>()).then(|| unsafe { &*object.as_ptr().cast() })
}

impl CuPy {
    pub fn get(py: Python) -> Option<&'static CuPy> {
        static CHECKED: PyOnceLock<Option<CuPy>> = PyOnceLock::new();
        CHECKED.get_or_init(py, || CuPy::check(py).ok().flatten()).as_ref()
    }

    fn check(py: Python) -> PyResult<Option<CuPy>> {
        // No two fields are alike. Nothing follows the address, or opens the device.
        let (address, offset, device, shape, strides) = (0x7654_3200u64, 16, 5, [2, 3], [12, 4]);
        let (cupy, cuda) = (py.import("cupy")?, py.import("cupy.cuda")?);
        let memory = cuda.call_method1("UnownedMemory", (address - offset, 256, py.None(), device))?;
        let data = cuda.call_method1("MemoryPointer", (memory, offset))?;
        let array = cupy.call_method1("ndarray", ((shape[0], shape[1]), "f4", &data))?;

        let Some((raw, pointer)) = start_of::<Ndarray>(&array).zip(start_of::<MemoryPointer>(&data)) else {
            return Ok(None);
        };
        let agrees = (raw.dtype, raw.data) == (array.getattr("dtype")?.as_ptr(), data.as_ptr())
            && (raw.size, pointer.address, pointer.device) == (shape.iter().product(), address, device)
            && [raw.shape.len(), raw.strides.len()] == [shape.len(); 2]
            // SAFETY: they lie between fields that are in place, and have the lengths that they should.
            && unsafe { raw.shape.items() == shape && raw.strides.items() == strides };

        let exported = py.import("cupy_backends.cuda.stream")?.getattr("__pyx_capi__")?;
        let capsule = exported.get_item("get_stream_ptr")?.cast_into::<PyCapsule>()?;
        let function = capsule.pointer_checked(Some(c"intptr_t (int)"))?.as_ptr();
        // SAFETY: Cython names the capsule after the function's type.
        let current_stream = unsafe { std::mem::transmute::<*mut c_void, StreamGetter>(function) };
        Ok(agrees.then(|| CuPy { pointer_class: data.get_type_ptr().addr(), current_stream }))
    }

    /// `array` must be a `cupy.ndarray`. `dtype` remembers an element type from one call to the next.
    #[inline]
    pub fn read(
        &self,
        array: &Bound<PyAny>,
        dtype: &mut Option<(Py<PyAny>, ValueType)>,
        into: &mut Argument,
        reading: &mut Reading,
    ) -> PyResult<bool> {
        let py = array.py();
        // SAFETY: the array has the layout, and so has `data` once its class is checked.
        let raw = || unsafe { &*array.as_ptr().cast::<Ndarray>() };
        if unsafe { ffi::Py_TYPE(raw().data) }.addr() != self.pointer_class {
            return Ok(false);
        }
        let &MemoryPointer { address, device, .. } = unsafe { &*raw().data.cast() };
        // SAFETY: this thread is attached to Python.
        let (device, stream) =
            reading.place(array, device, || match unsafe { (self.current_stream)(device) } {
                -1 => Err(PyErr::fetch(py)),
                stream => Ok(stream as u64),
            })?;
        if dtype.as_ref().is_none_or(|(known, _)| known.as_ptr() != raw().dtype) {
            // SAFETY: the array holds its dtype.
            let new = unsafe { Bound::from_borrowed_ptr(py, raw().dtype) };
            *dtype = element_of(&new)?.map(|element| (new.unbind(), element));
        }
        let Some((_, element)) = dtype else { return Ok(false) };

        // SAFETY: no Python code runs while they are in use. No extent is negative.
        let (shape, strides) = unsafe { (raw().shape.items(), raw().strides.items()) };
        let shape = unsafe { std::slice::from_raw_parts(shape.as_ptr().cast::<usize>(), shape.len()) };
        // Sizes are powers of two.
        let shift = element.size().trailing_zeros();
        if strides.iter().any(|stride| stride.trailing_zeros() < shift) {
            return Ok(false);
        }
        let view = reading.array(into, (device, Some(stream)), element, shape.len())?;
        // SAFETY: CuPy frees it in the order of the stream that the launch uses.
        unsafe { view.repoint(address, shape, |axis| strides[axis] >> shift) }.raised()?;
        Ok(true)
    }
}
