//! Loads and launches kcc kernels on CUDA, HSA and the CPU. It needs neither LLVM nor a vendor's toolkit.
//!
//! ```no_run
//! use kcc_driver::{Device, Program, Shape};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let device = Device::open("cuda")?;
//! let program = Program::open(&device, "saxpy.ptx")?;
//! let saxpy = program.kernel("saxpy")?;
//!
//! let x = device.upload(&[1.0f32; 1000])?;
//! let y = device.zeros::<f32>(&[1000])?;
//! saxpy.launch(&device.default_stream(), Shape::new(4, 256), &[2.0.into(), x.arg(), y.arg()])?;
//! assert_eq!(y.to_vec()?, [2.0; 1000]);
//! # Ok(())
//! # }
//! ```
//!
//! Launches are asynchronous. Faults and printed lines come out at the next synchronisation, which a read of
//! device memory also is. Every type here may be shared between threads.

#![warn(missing_docs)]

mod args;
mod array;
mod backend;
mod buffer;
mod cpu;
mod cuda;
mod device;
mod error;
mod hsa;
mod library;
mod memory;
mod plan;
mod program;
mod reports;
mod shape;
mod stream;

pub use args::Arg;
pub use array::{Array, MAX_RANK};
pub use buffer::{Buffer, Element};
pub use device::{Device, DeviceId, DeviceInfo};
pub use error::{Error, Fault, Result};
pub use kcc_interp::{Finding, Options as CpuOptions};
pub use kcc_ir::{Const, Location, Manifest, Module, Type, ValueType};
pub use memory::Memory;
pub use program::{Kernel, Program};
pub use reports::Output;
pub use shape::{Dims, Shape};
pub use stream::{Event, Stream};
