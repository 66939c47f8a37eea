//! The driver's errors as the exceptions of `kcc._errors`.

use kcc_driver::Error;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

pyo3::import_exception!(kcc._errors, DeviceError);
pyo3::import_exception!(kcc._errors, KernelFault);
pyo3::import_exception!(kcc._errors, LaunchError);

pub trait Raised<T> {
    fn raised(self) -> PyResult<T>;
}

impl<T> Raised<T> for kcc_driver::Result<T> {
    #[inline]
    fn raised(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

#[cold]
fn exception(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Fault(fault) => KernelFault::new_err((text, fault.location.file, fault.location.line)),
        Error::Refused { .. } => LaunchError::new_err(text),
        Error::OutOfMemory(_) => PyMemoryError::new_err(text),
        Error::Invalid(_) => PyValueError::new_err(text),
        _ => DeviceError::new_err(text),
    }
}

pub fn from_json<T: serde::de::DeserializeOwned>(json: &[u8]) -> PyResult<T> {
    serde_json::from_slice(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}
