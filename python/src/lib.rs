//! `kcc._core`: devices, arrays, and the path from a Python call to a launch. `kcc/_core.pyi` documents it.
//!
//! A launch whose arguments are numbers and device arrays runs no Python code of kcc's. Everything else goes to
//! the package, which makes the arguments into those and comes back through [`instance::Instance`].

mod argument;
mod array;
mod cupy;
mod device;
mod dispatch;
mod dlpack;
mod error;
mod instance;
mod random;
mod reader;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        argument::{Value, borrow},
        array::{Array, Element, Memory},
        device::{Device, Event, Stream, devices, synchronize},
        dispatch::{Configured, Dispatcher},
        dlpack::from_capsule,
        instance::Instance,
        random::xoroshiro_states,
    };
}
