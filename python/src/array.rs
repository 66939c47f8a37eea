//! Device memory, and views of it.

use kcc_driver::ValueType;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::device::{Device, waiting};
use crate::error::{Raised, from_json, to_json};

#[pyclass(frozen, module = "kcc._core")]
pub struct Element(pub ValueType);

#[pymethods]
impl Element {
    #[new]
    fn new(json: &str) -> PyResult<Element> {
        from_json(json.as_bytes()).map(Element)
    }
}

#[pyclass(frozen, module = "kcc._core")]
pub struct Memory(Option<kcc_driver::Memory>);

#[pymethods]
impl Memory {
    #[new]
    fn new(py: Python, device: &Device, bytes: usize) -> PyResult<Memory> {
        waiting(py, || kcc_driver::Memory::zeroed(&device.0, bytes)).map(|memory| Memory(Some(memory)))
    }

    #[getter]
    fn address(&self) -> Option<u64> {
        self.0.as_ref().map(kcc_driver::Memory::address)
    }
}

impl Drop for Memory {
    /// Freeing waits for the device, which may itself be waiting for another Python thread.
    fn drop(&mut self) {
        Python::try_attach(|py| py.detach(|| drop(self.0.take())));
    }
}

#[pyclass(frozen, subclass, module = "kcc._core")]
pub struct Array {
    pub view: kcc_driver::Array,
    /// The stream on which its library uses it.
    #[pyo3(get, name = "_stream")]
    pub stream: Option<u64>,
    /// What keeps the memory alive.
    #[pyo3(get, name = "_owner")]
    pub owner: Py<PyAny>,
}

#[pymethods]
impl Array {
    #[new]
    fn new(
        owner: Py<PyAny>,
        device: &Device,
        element: &Element,
        address: u64,
        shape: Vec<usize>,
        strides: Vec<isize>,
        stream: Option<u64>,
    ) -> PyResult<Array> {
        // SAFETY: the package passes only views of what `owner` holds.
        let view =
            unsafe { kcc_driver::Array::foreign(&device.0, element.0.clone(), address, &shape, &strides) };
        Ok(Array { view: view.raised()?, stream, owner })
    }

    #[getter]
    fn device(&self) -> Device {
        Device(self.view.device().clone())
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.view.shape())
    }

    #[getter]
    fn _steps(&self) -> &[isize] {
        self.view.strides()
    }

    #[getter]
    fn _address(&self) -> u64 {
        self.view.address()
    }

    #[getter]
    fn _element(&self) -> String {
        to_json(self.view.element())
    }

    fn _read(&self, py: Python, into: PyBuffer<u8>) -> PyResult<()> {
        with_bytes(&into, |bytes| waiting(py, || self.view.read(bytes)))
    }

    fn _write(&self, py: Python, source: PyBuffer<u8>) -> PyResult<()> {
        // SAFETY: the buffer is held, and is one run of bytes.
        let bytes = unsafe { std::slice::from_raw_parts(start(&source)?, source.len_bytes()) };
        waiting(py, || self.view.write(bytes))
    }
}

/// A view that is yet to be pointed at something.
pub fn empty(device: &kcc_driver::Device, element: ValueType) -> PyResult<kcc_driver::Array> {
    // SAFETY: it has no elements.
    unsafe { kcc_driver::Array::foreign(device, element, 0, &[0], &[1]) }.raised()
}

fn start(buffer: &PyBuffer<u8>) -> PyResult<*mut u8> {
    match buffer.len_bytes() {
        0 => Ok(std::ptr::dangling_mut()),
        _ if buffer.is_c_contiguous() => Ok(buffer.buf_ptr().cast()),
        _ => Err(PyValueError::new_err("the host's array is not contiguous")),
    }
}

/// Lends a buffer's bytes to be filled.
pub fn with_bytes(buffer: &PyBuffer<u8>, fill: impl FnOnce(&mut [u8]) -> PyResult<()>) -> PyResult<()> {
    if buffer.readonly() {
        return Err(PyValueError::new_err("the host's array is read-only"));
    }
    // SAFETY: the buffer is held, and is one run of writable bytes.
    fill(unsafe { std::slice::from_raw_parts_mut(start(buffer)?, buffer.len_bytes()) })
}
