//! The lowering of kcc's IR to LLVM that every target shares.
//!
//! A back end implements [`Target`], building what differs with [`Code`], and passes a [`Job`] to
//! [`compile`], [`compile_in_parts`] or [`llvm_ir`].

mod code;
mod flow;
mod job;
mod lower;
mod pipeline;
mod shim;
mod target;
mod toolchain;

pub use code::{Code, Ty, Val};
pub use inkwell;
pub use job::{Error, Job, Library, Occupancy, Options, Resources, Result, block_threads};
pub use lower::prim::apply;
pub use pipeline::{Output, compile, compile_in_parts, llvm_ir, source_path};
pub use shim::outcome;
pub use target::{Address, Atomic, Machine, Register, Target, Transfer};
pub use toolchain::toolchain_folder;
