//! kcc's NVIDIA back end.
#![allow(unused_variables)]

use kcc_backend_llvm::{Error, Job, Resources, Result};

/// An NVIDIA architecture. Prints as its name; later ones sort last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sm(u32);

impl std::fmt::Display for Sm {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "sm_{}", self.0)
    }
}

impl Sm {
    /// `sm_75`, whose PTX every later card loads.
    pub const OLDEST: Sm = Sm(75);

    /// The architecture with a name such as `sm_90` or `sm_90a`.
    pub fn parse(name: &str) -> Option<Sm> {
        name.strip_prefix("sm_")?.parse().ok().map(Sm)
    }

    /// Every architecture, oldest first.
    pub fn all() -> impl Iterator<Item = Sm> {
        [Sm(75)].into_iter()
    }

    /// The best architecture for a card of this capability (90 for an H100), which may be newer than kcc.
    pub fn for_card(capability: u32) -> Option<Sm> {
        Some(Sm(capability))
    }

    /// 90 for `sm_90` and `sm_90a`.
    pub fn capability(self) -> u32 {
        self.0
    }

    pub fn warp_size(self) -> u32 {
        32
    }

    /// PTX, with the source lines as comments.
    pub fn ptx(self, job: &Job) -> Result<String> {
        Err(Error::new("not built yet"))
    }

    /// The LLVM IR that the PTX is made from.
    pub fn llvm_ir(self, job: &Job) -> Result<String> {
        Err(Error::new("not built yet"))
    }

    /// Assembles the job's PTX with `ptxas`.
    pub fn cubin(self, job: &Job, ptx: &str) -> Result<Vec<u8>> {
        Err(Error::new("not built yet"))
    }

    /// What `ptxas` says that each kernel in the job's PTX needs.
    pub fn resources(self, job: &Job, ptx: &str) -> Result<Vec<Resources>> {
        Err(Error::new("not built yet"))
    }
}

/// One architecture's share of a fat binary.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub sm: Sm,
    pub ptx: &'a str,
    pub cubin: &'a [u8],
}

/// Packs each architecture's cubin, and its PTX for later cards.
pub fn fatbin(images: &[Image]) -> Result<Vec<u8>> {
    Err(Error::new("not built yet"))
}
