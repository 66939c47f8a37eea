//! Arrays that come by DLPack: in a capsule, or through its table of C functions, which PyTorch has.

use std::mem::MaybeUninit;

use dlpk::sys::{DLDataType, DLDataTypeCode as Code, DLDeviceType as Kind, DLPackExchangeAPI, DLTensor};
use kcc_driver::{DeviceId, Type, ValueType};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyType};

use crate::argument::Argument;
use crate::array::Array;
use crate::device::open;
use crate::error::Raised;
use crate::reader::Reading;

/// The functions of a table that a launch needs.
#[derive(Clone, Copy)]
pub struct Exchange {
    describe: dlpk::sys::DLPackDLTensorFromPyObjectNoSync,
    current_stream: dlpk::sys::DLPackCurrentWorkStream,
}

impl Exchange {
    /// Those that a type of array offers.
    pub fn of(class: &Bound<PyType>) -> Option<Exchange> {
        let capsule = class.getattr("__dlpack_c_exchange_api__").ok()?.cast_into::<PyCapsule>().ok()?;
        let table = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?.cast::<DLPackExchangeAPI>();
        // SAFETY: every version starts with the header, and version 1 is all of this table.
        let table = unsafe { ((*table.as_ptr()).header.version.major == 1).then(|| table.read()) }?;
        Some(Exchange {
            describe: table.dltensor_from_py_object_no_sync,
            current_stream: table.current_work_stream,
        })
    }

    #[inline]
    pub fn read(self, object: &Bound<PyAny>, into: &mut Argument, reading: &mut Reading) -> PyResult<bool> {
        let (Some(describe), Some(current_stream)) = (self.describe, self.current_stream) else {
            return Ok(false);
        };
        let (mut tensor, mut stream) = (MaybeUninit::<DLTensor>::uninit(), std::ptr::null_mut());
        let check = |status| if status == 0 { Ok(()) } else { Err(PyErr::fetch(object.py())) };
        // SAFETY: the table is that of the object's type, and success fills the tensor in.
        let tensor = unsafe {
            check(describe(object.as_ptr().cast(), tensor.as_mut_ptr())).map(|()| tensor.assume_init())?
        };
        // A complex tensor may be lazily conjugated, which only `__dlpack__` tells.
        let Some(element) = element(&tensor).filter(|_| tensor.dtype.code != Code::kDLComplex) else {
            return Ok(false);
        };
        let (kind, ordinal) = (tensor.device.device_type, tensor.device.device_id);
        // SAFETY: the device is the tensor's.
        let ask = || check(unsafe { current_stream(kind, ordinal, &mut stream) }).map(|()| stream as u64);
        let (device, stream) = reading.place(object, ordinal, ask)?;
        point_at(&tensor, reading.array(into, (device, Some(stream)), &element, tensor.ndim as usize)?)?;
        Ok(true)
    }
}

/// The capsule stays unconsumed, and so goes on owning the tensor.
#[pyfunction]
pub fn from_capsule(capsule: Bound<PyCapsule>, stream: Option<u64>) -> PyResult<Array> {
    // SAFETY: a capsule of this name holds a `DLManagedTensor`, which starts with its `DLTensor`.
    let tensor = unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast::<DLTensor>().as_ref() };
    let unusable =
        || PyTypeError::new_err(format!("kcc cannot use an array of {} on {}", tensor.dtype, tensor.device));
    let element = element(tensor).ok_or_else(unusable)?;
    let device = open(DeviceId::Cuda(tensor.device.device_id as u32))?;
    let mut view = crate::array::empty(device, element)?;
    point_at(tensor, &mut view)?;
    Ok(Array { view, stream, owner: capsule.into_any().unbind() })
}

#[inline]
fn point_at(tensor: &DLTensor, view: &mut kcc_driver::Array) -> PyResult<()> {
    // SAFETY: a tensor has an extent for each axis, none negative, and a stride too unless it is in C order.
    let shape: &[usize] = match tensor.ndim {
        0 => &[],
        rank => unsafe { std::slice::from_raw_parts(tensor.shape.cast(), rank as usize) },
    };
    let stride = |axis: usize| {
        if tensor.strides.is_null() {
            shape[axis + 1..].iter().product::<usize>() as isize
        } else {
            unsafe { tensor.strides.add(axis).read() as isize }
        }
    };
    // SAFETY: the array's library frees it in the order of the stream that the launch uses.
    unsafe { view.repoint(tensor.data as u64 + tensor.byte_offset, shape, stride) }.raised()
}

/// `None` also for a tensor that is not on a CUDA device.
#[inline]
fn element(tensor: &DLTensor) -> Option<ValueType> {
    let DLDataType { code, bits, lanes } = tensor.dtype;
    let on_cuda = matches!(tensor.device.device_type, Kind::kDLCUDA | Kind::kDLCUDAManaged);
    let scalar = match (code, bits) {
        _ if lanes != 1 || !on_cuda => return None,
        (Code::kDLInt | Code::kDLUInt, 8 | 16 | 32 | 64) => Type::int(bits.into(), code == Code::kDLInt),
        (Code::kDLBool, 8) => Type::Bool,
        (Code::kDLBfloat, 16) => Type::Bf16,
        (Code::kDLFloat, 16) => Type::F16,
        (Code::kDLFloat, 32) => Type::F32,
        (Code::kDLFloat, 64) => Type::F64,
        (Code::kDLComplex, 64) => return Some(ValueType::Complex(Type::F32)),
        (Code::kDLComplex, 128) => return Some(ValueType::Complex(Type::F64)),
        _ => return None,
    };
    Some(ValueType::Scalar(scalar))
}
