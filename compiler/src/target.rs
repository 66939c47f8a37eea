//! What code is made for.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use kcc_backend_amdgpu::Gfx;
use kcc_backend_nvptx::Sm;
use kcc_driver::{Device, DeviceId, DeviceInfo};

use crate::{Error, Result};

/// An architecture. It parses from its name, such as `sm_90`, `gfx942` or `cpu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// The interpreter, which runs IR.
    Cpu {
        /// 32 or 64.
        warp_size: u32,
    },
    /// An NVIDIA architecture.
    Nvidia(Sm),
    /// An AMD architecture.
    Amd(Gfx),
}

impl Target {
    /// The target that suits a device best.
    pub fn of(device: &DeviceInfo) -> Result<Target> {
        let capability = || device.target.strip_prefix("sm_")?.parse().ok();
        let target = match device.id {
            DeviceId::Cpu => Some(Target::Cpu { warp_size: device.warp_size }),
            DeviceId::Cuda(_) => capability().and_then(Sm::for_card).map(Target::Nvidia),
            DeviceId::Hsa(_) => Gfx::parse(&device.target).map(Target::Amd),
        };
        let DeviceInfo { id, name, target: architecture, .. } = device;
        target.ok_or_else(|| {
            Error::Message(format!("{id} ({name}) is {architecture}, which kcc cannot compile for"))
        })
    }

    /// The targets of this machine's GPUs, of which there must be one.
    pub fn native() -> Result<Vec<Target>> {
        let gpus = Device::list().into_iter().filter(|device| device.id != DeviceId::Cpu).collect_vec();
        if gpus.is_empty() {
            return Err(Error::Message(
                "the target `native` needs a GPU, and none was found; name a target".into(),
            ));
        }
        gpus.iter().map(Target::of).collect()
    }

    /// The lanes in a warp.
    pub fn warp_size(self) -> u32 {
        match self {
            Target::Cpu { warp_size } => warp_size,
            Target::Nvidia(sm) => sm.warp_size(),
            Target::Amd(gfx) => gfx.warp_size(),
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Target> {
        let gpu = Sm::parse(name).map(Target::Nvidia).or_else(|| Gfx::parse(name).map(Target::Amd));
        gpu.or((name == "cpu").then_some(Target::Cpu { warp_size: 32 })).ok_or_else(|| {
            let (nvidia, amd) = (Sm::all().join(" "), Gfx::all().join(" "));
            Error::Message(format!("`{name}` is not a target; the targets are {nvidia} {amd} cpu"))
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Target::Cpu { .. } => out.write_str("cpu"),
            Target::Nvidia(sm) => sm.fmt(out),
            Target::Amd(gfx) => gfx.fmt(out),
        }
    }
}
