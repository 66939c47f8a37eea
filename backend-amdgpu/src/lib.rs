//! kcc's AMD back end.

mod link;
mod resources;
mod target;
mod waves;

use std::fmt;

use kcc_backend_llvm::{Job, Output, Resources, Result};

const NAMES: [&str; 21] = [
    "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035",
    "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
    "gfx1200", "gfx1201",
];

/// An AMD architecture. Prints as its name; later ones sort last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Gfx(usize);

impl fmt::Display for Gfx {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(NAMES[self.0])
    }
}

impl Gfx {
    /// The architecture with a name such as `gfx942`.
    pub fn parse(name: &str) -> Option<Gfx> {
        NAMES.iter().position(|&each| each == name).map(Gfx)
    }

    /// Every architecture.
    pub fn all() -> impl Iterator<Item = Gfx> {
        (0..NAMES.len()).map(Gfx)
    }

    pub fn warp_size(self) -> u32 {
        if self.version()[0] == 9 { 64 } else { 32 }
    }

    /// A loadable code object, version 5.
    pub fn hsaco(self, job: &Job) -> Result<Vec<u8>> {
        link::link(&[kcc_backend_llvm::compile(&self, job, Output::Object)?])
    }

    /// The code object's assembly.
    pub fn assembly(self, job: &Job) -> Result<String> {
        Ok(String::from_utf8_lossy(&kcc_backend_llvm::compile(&self, job, Output::Assembly)?).into_owned())
    }

    /// The LLVM IR that the code object is made from.
    pub fn llvm_ir(self, job: &Job) -> Result<String> {
        kcc_backend_llvm::llvm_ir(&self, job)
    }

    /// What each of the job's kernels needs.
    pub fn resources(self, job: &Job) -> Result<Vec<Resources>> {
        // The metadata is YAML, which quotes some names.
        let assembly = self.assembly(job)?.replace('\'', "");
        Ok(job.kernels().map(|func| resources::read(self, func, &assembly)).collect())
    }

    /// The generation, the minor version and the stepping.
    fn version(self) -> [u32; 3] {
        let digits = &NAMES[self.0]["gfx".len()..];
        let (major, rest) = digits.split_at(digits.len() - 2);
        [(major, 10), (&rest[..1], 16), (&rest[1..], 16)]
            .map(|(text, radix)| u32::from_str_radix(text, radix).expect("a name is three numbers"))
    }
}
