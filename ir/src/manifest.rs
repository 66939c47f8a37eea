//! The manifest: all that a launcher needs beside the device code. Users store it, so it is versioned.

use serde::{Deserialize, Serialize};

use crate::{FunctionKind, Kernel, LaunchBounds, Location, Message, Module, Op, Signature, Space};

/// The version of the manifest's format.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub kernels: Vec<Kernel>,
    pub entries: Vec<Entry>,
    /// Indexed by the site that a device reports.
    pub sites: Vec<SiteInfo>,
}

/// An entry point of the device code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub symbol: String,
    #[serde(rename = "parameters")]
    pub signature: Signature,
    pub bounds: LaunchBounds,
    /// Bytes of fixed-size shared memory.
    pub shared_bytes: u64,
    /// Whether it can print, and so needs room for records.
    pub prints: bool,
    /// Whether its blocks wait for each other, so that they must all run at once.
    pub cooperative: bool,
    /// Whether its code for `sm_90` and later waits for the kernel ahead of it, and so may be dispatched early.
    #[serde(default)]
    pub starts_early: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteInfo {
    pub kernel: String,
    pub location: Location,
    pub message: Message,
}

impl Manifest {
    pub fn of(module: &Module) -> Manifest {
        let entries = module.functions.iter().filter(|func| matches!(func.kind, FunctionKind::Kernel(_)));
        let entries = entries.map(|func| Entry {
            symbol: func.symbol.clone(),
            signature: func.signature.clone(),
            bounds: func.bounds(),
            shared_bytes: func.static_bytes(Space::Shared),
            prints: func.walk(func.body).any(|inst| matches!(func[inst].op, Op::Print(_))),
            cooperative: func.is_cooperative(),
            starts_early: func.starts_early(),
        });
        let sites = module.sites.values().map(|site| SiteInfo {
            kernel: site.kernel.clone(),
            location: module.sources.locate(site.span).unwrap_or_default(),
            message: site.message.clone(),
        });
        Manifest {
            format: FORMAT_VERSION,
            kernels: module.kernels.clone(),
            entries: entries.collect(),
            sites: sites.collect(),
        }
    }
}
