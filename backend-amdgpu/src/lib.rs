//! kcc's AMD back end.
#![allow(unused_variables)]

use kcc_backend_llvm::{Error, Job, Resources, Result};

/// An AMD architecture. Prints as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Gfx(&'static str);

impl std::fmt::Display for Gfx {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.0)
    }
}

impl Gfx {
    /// The architecture with a name such as `gfx942`.
    pub fn parse(name: &str) -> Option<Gfx> {
        Gfx::all().find(|gfx| gfx.0 == name)
    }

    /// Every architecture.
    pub fn all() -> impl Iterator<Item = Gfx> {
        ["gfx942", "gfx1100"].into_iter().map(Gfx)
    }

    pub fn warp_size(self) -> u32 {
        if self.0.starts_with("gfx9") { 64 } else { 32 }
    }

    /// A loadable code object, version 5.
    pub fn hsaco(self, job: &Job) -> Result<Vec<u8>> {
        Err(Error::new("not built yet"))
    }

    /// The code object's assembly.
    pub fn assembly(self, job: &Job) -> Result<String> {
        Err(Error::new("not built yet"))
    }

    /// The LLVM IR that the code object is made from.
    pub fn llvm_ir(self, job: &Job) -> Result<String> {
        Err(Error::new("not built yet"))
    }

    /// What each of the job's kernels needs.
    pub fn resources(self, job: &Job) -> Result<Vec<Resources>> {
        Err(Error::new("not built yet"))
    }
}
