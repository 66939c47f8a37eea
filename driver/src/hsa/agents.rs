//! Starting the runtime, and finding its GPUs and their memory.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::api::*;
use crate::{DeviceId, DeviceInfo, Error, Result};

/// A GPU, and where its memory comes from.
pub(super) struct Agent {
    pub api: &'static Api,
    pub handle: Handle,
    pub info: DeviceInfo,
    device_pool: Handle,
    /// Fine-grained host memory, in which kernel arguments may be.
    host_pool: Handle,
}

pub(super) fn gpus() -> Result<&'static [Agent]> {
    static GPUS: OnceLock<Result<Vec<Agent>>> = OnceLock::new();
    GPUS.get_or_init(discover).as_deref().map_err(Error::clone)
}

fn discover() -> Result<Vec<Agent>> {
    let api = api()?;
    api.check("starting AMD's HSA runtime", unsafe { (api.hsa_init)() })?;
    let agents = api.gather(|visit, list| unsafe { (api.hsa_iterate_agents)(visit, list) })?;
    let of_kind = |kind: u32| {
        let wanted = move |agent: &Handle| unsafe { api.query(api.hsa_agent_get_info, *agent, AGENT_DEVICE) } == Ok(kind);
        agents.iter().copied().filter(wanted)
    };
    // A NUMA node may have processors and no memory.
    let host_pool = of_kind(DEVICE_CPU).find_map(|cpu| pool(api, cpu, SEGMENT_GLOBAL, FLAG_KERNARG).ok());
    let host_pool =
        host_pool.ok_or_else(|| Error::Driver("the HSA runtime has no memory for arguments".into()))?;
    (0..).zip(of_kind(DEVICE_GPU)).map(|(number, gpu)| describe(api, number, gpu, host_pool)).collect()
}

fn describe(api: &'static Api, number: u32, handle: Handle, host_pool: Handle) -> Result<Agent> {
    let count = |attribute| unsafe { api.query::<u32>(api.hsa_agent_get_info, handle, attribute) };
    let text = |attribute| {
        let bytes: [u8; 65] = unsafe { api.query(api.hsa_agent_get_info, handle, attribute) }?;
        Ok::<_, Error>(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned())
    };
    let size = |pool| unsafe { api.query::<u64>(api.hsa_amd_memory_pool_get_info, pool, POOL_SIZE) };
    let device_pool = pool(api, handle, SEGMENT_GLOBAL, FLAG_COARSE_GRAINED)?;
    let info = DeviceInfo {
        id: DeviceId::Hsa(number),
        name: text(AGENT_PRODUCT_NAME)?,
        target: text(AGENT_NAME)?,
        warp_size: count(AGENT_WAVEFRONT_SIZE)?,
        memory_bytes: Some(size(device_pool)?),
        max_shared_bytes: size(pool(api, handle, SEGMENT_GROUP, 0)?)?,
        processors: count(AGENT_COMPUTE_UNITS)?,
    };
    Ok(Agent { api, handle, info, device_pool, host_pool })
}

/// The agent's first pool in a segment that has all the flags.
fn pool(api: &Api, agent: Handle, segment: u32, flags: u32) -> Result<Handle> {
    for pool in
        api.gather(|visit, list| unsafe { (api.hsa_amd_agent_iterate_memory_pools)(agent, visit, list) })?
    {
        let get = |attribute| unsafe { api.query::<u32>(api.hsa_amd_memory_pool_get_info, pool, attribute) };
        if get(POOL_SEGMENT)? == segment && (flags == 0 || get(POOL_FLAGS)? & flags == flags) {
            return Ok(pool);
        }
    }
    Err(Error::Driver("an HSA agent lacks a memory pool that kcc needs".into()))
}

impl Agent {
    pub fn allocate_device(&self, bytes: u64) -> Result<u64> {
        self.allocate(self.device_pool, bytes)
    }

    /// Memory that the host and this GPU use at one address.
    pub fn allocate_host(&self, bytes: u64) -> Result<u64> {
        let address = self.allocate(self.host_pool, bytes)?;
        let status =
            unsafe { (self.api.hsa_amd_agents_allow_access)(1, &self.handle, std::ptr::null(), address) };
        self.api.check("mapping host memory", status).inspect_err(|_| self.free(address))?;
        Ok(address)
    }

    fn allocate(&self, pool: Handle, bytes: u64) -> Result<u64> {
        let mut address = 0;
        match unsafe { (self.api.hsa_amd_memory_pool_allocate)(pool, bytes as usize, 0, &mut address) } {
            OUT_OF_RESOURCES | INVALID_ALLOCATION => Err(Error::OutOfMemory(bytes)),
            status => self.api.check("allocating memory", status).map(|()| address),
        }
    }

    pub fn free(&self, address: u64) {
        unsafe { (self.api.hsa_amd_memory_pool_free)(address) };
    }
}
