//! The kcc compiler as a library.
//!
//! [`load`] and [`load_text`] compile for a device and give a program that is ready to launch:
//!
//! ```
//! use kcc::driver::{Device, Shape};
//!
//! # fn main() -> kcc::Result<()> {
//! let source = "
//! @kernel
//! def scale(a: f32, x: f32[:]):
//!     x[grid(1)] *= a
//! ";
//! let device = Device::open("cpu")?;
//! let program = kcc::load_text(source, &device, &kcc::Options::default())?;
//! let x = device.upload(&[1.0f32, 2.0, 3.0])?;
//! program.kernel("scale")?.launch(&device.default_stream(), Shape::new(1, 3), &[2.0.into(), x.arg()])?;
//! assert_eq!(x.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok(())
//! # }
//! ```
//!
//! For more control, a [`Compiler`] reads one file for one [`Target`] and instantiates its kernels into a
//! [`Compiled`] module. That gives the IR, the manifest and device code, or a [`Jit`], which compiles only the
//! entry points that launches turn out to need.

#![warn(missing_docs)]

mod arguments;
pub mod c;
mod cache;
mod compiled;
mod error;
mod jit;
mod output;
mod pipeline;
mod target;
pub mod timing;

use std::path::Path;

pub use arguments::read_arguments;
pub use cache::Cache;
pub use compiled::{Compiled, fatbin};
pub use error::{Error, Report, Result};
pub use jit::Jit;
pub use kcc_backend_llvm::{Library, Resources, source_path};
pub use kcc_frontend::{Annotation, Argument, Description, Diagnostic, Instance};
pub use output::Outputs;
pub use pipeline::{Compiler, Options, with_large_stack};
pub use target::Target;
pub use {
    kcc_args as args, kcc_driver as driver, kcc_frontend as frontend, kcc_ir as ir, kcc_passes as passes,
};

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

/// Compiles the kernels of a file that are not generic, and loads them on a device.
pub fn load(path: impl AsRef<Path>, device: &driver::Device, options: &Options) -> Result<driver::Program> {
    Compiler::open(path, Target::of(device.info())?, options).compile_all()?.load(device)
}

/// As [`load`], for source text. Messages call it `kernel.k`.
pub fn load_text(text: &str, device: &driver::Device, options: &Options) -> Result<driver::Program> {
    Compiler::from_text("kernel.k", text, Target::of(device.info())?, options).compile_all()?.load(device)
}
