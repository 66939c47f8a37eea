//! kcc's NVIDIA back end.

mod maths;
mod memory;
mod sm;
mod target;
mod text;
mod tools;

use kcc_backend_llvm::{Job, Output, Result};

pub use sm::Sm;
pub use tools::{Image, fatbin};

impl Sm {
    /// PTX, with the source lines as comments.
    pub fn ptx(self, job: &Job) -> Result<String> {
        Ok(text::join(job, &kcc_backend_llvm::compile_in_parts(&self, job, Output::Assembly)?))
    }

    /// The LLVM IR that the PTX is made from.
    pub fn llvm_ir(self, job: &Job) -> Result<String> {
        kcc_backend_llvm::llvm_ir(&self, job)
    }
}
