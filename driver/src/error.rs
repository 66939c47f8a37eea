//! What can go wrong.

use std::fmt;

use kcc_interp::Finding;
use kcc_ir::Location;

/// The result of everything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Only after [`Error::Driver`] might the device be unusable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device, or its vendor's library, is not there.
    #[error("{0}")]
    NoDevice(String),
    /// An allocation of this many bytes failed.
    #[error("out of device memory: could not allocate {0} bytes")]
    OutOfMemory(u64),
    /// A view, a copy or a name makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// The manifest or the device code could not be loaded.
    #[error("{0}")]
    Load(String),
    /// The arguments or the launch shape do not suit the kernel.
    #[error("cannot launch `{kernel}`: {reason}")]
    Refused {
        /// The kernel's name.
        kernel: String,
        /// What does not suit it.
        reason: String,
    },
    /// The launch needs this entry point, which none of the program's images has.
    #[error("the program has no code for the entry point `{0}`")]
    MissingEntry(String),
    /// An earlier launch faulted.
    #[error("{0}")]
    Fault(Box<Fault>),
    /// The vendor's library reported an error.
    #[error("{0}")]
    Driver(String),
}

/// Something that a running kernel did wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The kernel's name.
    pub kernel: String,
    /// Where it happened.
    pub location: Location,
    /// What happened, with the index and the bound if there are any. From `cpu`, further lines name threads.
    pub message: String,
    /// The integers that the message holds, such as the index and then the bound.
    pub values: [i64; 2],
    /// From `cpu` only: the same with spans and threads, and a race's other access.
    pub finding: Option<Finding>,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: fault in kernel `{}`: {}", self.location, self.kernel, self.message)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::Fault(Box::new(fault))
    }
}
