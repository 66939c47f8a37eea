//! Finding and opening devices.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::backend::Backend;
use crate::reports::Inbox;
use crate::{CpuOptions, Error, Output, Result, cpu, cuda, hsa};

/// Names a device. It parses from and prints as `cpu`, `cuda[:N]` or `hsa[:N]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DeviceId {
    /// The interpreter, which also finds races.
    Cpu,
    /// An NVIDIA GPU, by its CUDA ordinal.
    Cuda(u32),
    /// An AMD GPU, counted among the HSA runtime's GPU agents.
    Hsa(u32),
}

impl DeviceId {
    /// The CUDA device whose memory an address is, such as one from another library.
    pub fn of_cuda_address(address: u64) -> Result<DeviceId> {
        cuda::ordinal_of(address).map(DeviceId::Cuda)
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<DeviceId> {
        let (kind, number) = text.split_once(':').unwrap_or((text, "0"));
        match (kind, number.parse()) {
            _ if text == "cpu" => Ok(DeviceId::Cpu),
            ("cuda", Ok(number)) => Ok(DeviceId::Cuda(number)),
            ("hsa", Ok(number)) => Ok(DeviceId::Hsa(number)),
            _ => Err(Error::Invalid(format!("`{text}` is not a device; use cpu, cuda[:N] or hsa[:N]"))),
        }
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            DeviceId::Cpu => out.write_str("cpu"),
            DeviceId::Cuda(number) => write!(out, "cuda:{number}"),
            DeviceId::Hsa(number) => write!(out, "hsa:{number}"),
        }
    }
}

/// What is known of a device without opening it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// What to open it by.
    pub id: DeviceId,
    /// The product's name.
    pub name: String,
    /// What to compile for: `sm_90`, `gfx942`, or `cpu`, which takes IR.
    pub target: String,
    /// Lanes in a warp.
    pub warp_size: u32,
    /// Bytes of device memory; `cpu` uses the host's.
    pub memory_bytes: Option<u64>,
    /// The most shared memory in a block, fixed-size and dynamic together.
    pub max_shared_bytes: u64,
    /// Multiprocessors, or compute units.
    pub processors: u32,
}

/// An open device. Clones refer to the same one.
#[derive(Clone)]
pub struct Device(Arc<Opened>);

struct Opened {
    info: DeviceInfo,
    backend: Arc<dyn Backend>,
    inbox: Arc<Inbox>,
}

/// GPUs stay open, since opening one takes a third of a second and its memory outlives any one handle.
static OPEN_GPUS: Mutex<Vec<Device>> = Mutex::new(Vec::new());

impl Device {
    /// Every device present: the GPUs, then `cpu`.
    pub fn list() -> Vec<DeviceInfo> {
        Device::find().collect()
    }

    /// Lazy, since starting a vendor's runtime is slow.
    fn find() -> impl Iterator<Item = DeviceInfo> {
        let gpus = [cuda::list, hsa::list].into_iter().flat_map(|list| list().unwrap_or_default());
        gpus.chain([cpu::info(CpuOptions::default())])
    }

    /// Opens `cpu`, `cuda[:N]` or `hsa[:N]`.
    pub fn open(name: &str) -> Result<Device> {
        Device::open_id(name.parse()?)
    }

    /// Opens a device. A CUDA device uses its primary context, as the CUDA runtime and PyTorch do.
    pub fn open_id(id: DeviceId) -> Result<Device> {
        match id {
            DeviceId::Cpu => Ok(Device::cpu(CpuOptions::default())),
            DeviceId::Cuda(number) => Device::gpu(id, cuda::list(), || cuda::open(number)),
            DeviceId::Hsa(number) => Device::gpu(id, hsa::list(), || hsa::open(number)),
        }
    }

    /// Opens the first GPU, or `cpu` if there is none.
    pub fn best() -> Result<Device> {
        Device::open_id(Device::find().next().map_or(DeviceId::Cpu, |first| first.id))
    }

    /// Makes a new `cpu` device, with memory of its own.
    pub fn cpu(options: CpuOptions) -> Device {
        Device::new(cpu::info(options), cpu::open(options))
    }

    fn gpu(
        id: DeviceId,
        listed: Result<Vec<DeviceInfo>>,
        open: impl FnOnce() -> Result<Arc<dyn Backend>>,
    ) -> Result<Device> {
        let mut opened = OPEN_GPUS.lock();
        if let Some(device) = opened.iter().find(|device| device.info().id == id) {
            return Ok(device.clone());
        }
        let missing = |why: String| Error::NoDevice(format!("the device {id} is not available: {why}"));
        let listed = listed.map_err(|error| missing(error.to_string()))?;
        let Some(info) = listed.iter().find(|info| info.id == id) else {
            return Err(missing(match listed.last() {
                Some(last) => format!("the last of its kind is {}", last.id),
                None => "no such GPU was found".into(),
            }));
        };
        let device = Device::new(info.clone(), open().map_err(|error| missing(error.to_string()))?);
        opened.push(device.clone());
        Ok(device)
    }

    fn new(info: DeviceInfo, backend: Arc<dyn Backend>) -> Device {
        Device(Arc::new(Opened { info, backend, inbox: Arc::default() }))
    }

    /// The device's name, compile target and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// How much of its memory no program has allocated. Only CUDA tells.
    pub fn free_bytes(&self) -> Result<Option<u64>> {
        self.0.backend.free_bytes()
    }

    /// Waits for every stream, delivers printed lines, and returns the first fault not yet reported.
    pub fn synchronize(&self) -> Result<()> {
        self.0.backend.wait_for_all()?;
        self.0.inbox.collect()
    }

    /// Sends printed lines and warnings to `sink`, in place of standard output and standard error.
    /// The sink must not call back into this device.
    pub fn on_output(&self, sink: impl FnMut(Output) + Send + 'static) {
        self.0.inbox.set_sink(Box::new(sink));
    }

    pub(crate) fn backend(&self) -> &Arc<dyn Backend> {
        &self.0.backend
    }

    pub(crate) fn inbox(&self) -> &Arc<Inbox> {
        &self.0.inbox
    }

    /// The end of a sentence which says that something is on this device and not on `wanted`.
    pub(crate) fn is_not(&self, wanted: &Device) -> String {
        let (given, wanted) = (self.info().id, wanted.info().id);
        if given == wanted {
            format!("is on another {given} device")
        } else {
            format!("is on {given}, not {wanted}")
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.info().id)
    }
}
