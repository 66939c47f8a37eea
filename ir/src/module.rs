//! A compilation's kernels, functions and message sites.

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

use crate::{Function, Message, Plan, Signature, Sources, Span};

/// A place that can fault or print. Devices report its index.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site(u32);
entity_impl!(Site, "site");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteData {
    /// The name of the kernel that the place was inlined into.
    pub kernel: String,
    pub span: Span,
    pub message: Message,
}

/// How freely floating-point operations may be changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FpMode {
    /// Every operation is rounded as written.
    Strict,
    /// `a * b + c` may be fused.
    #[default]
    Contract,
    /// Approximate instructions and flushed denormals are allowed too.
    Fast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelKind {
    /// Launched with a grid and a block.
    Threads,
    /// Launched without them.
    Loops,
}

/// An array that a kernel makes for itself, as the manifest lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Temporary {
    pub name: String,
    pub scope: String,
    pub shape: Vec<String>,
}

/// What a user launches: one instance of a kernel in the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// The name in the source.
    pub name: String,
    /// Unique in the module: the name, escaped if need be, with a suffix if the kernel has several instances.
    /// A thread kernel's general entry point has this symbol.
    pub symbol: String,
    pub kind: KernelKind,
    /// The docstring.
    pub doc: String,
    #[serde(rename = "parameters")]
    pub signature: Signature,
    pub temporaries: Vec<Temporary>,
    pub plan: Plan,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub sources: Sources,
    pub sites: PrimaryMap<Site, SiteData>,
    pub kernels: Vec<Kernel>,
    pub functions: Vec<Function>,
}

impl Module {
    pub fn function(&self, symbol: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.symbol == symbol)
    }
}
