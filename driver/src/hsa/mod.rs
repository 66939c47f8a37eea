//! The `hsa` device: AMD GPUs through the HSA runtime.
//!
//! An `unsafe` block with no comment is one call into the runtime, on handles that its owner keeps valid.

mod agents;
mod api;
mod executable;
mod queue;

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use self::agents::Agent;
use self::queue::Queue;
use crate::backend::{Backend, Code, Image};
use crate::reports::Inbox;
use crate::{DeviceInfo, Error, Result};

pub(crate) fn list() -> Result<Vec<DeviceInfo>> {
    Ok(agents::gpus()?.iter().map(|agent| agent.info.clone()).collect())
}

pub(crate) fn open(number: u32) -> Result<Arc<dyn Backend>> {
    let hsa = Hsa { agent: &agents::gpus()?[number as usize], queues: RwLock::default() };
    // The first gets the default stream's handle.
    hsa.create_stream()?;
    Ok(Arc::new(hsa))
}

struct Hsa {
    agent: &'static Agent,
    /// Indexed by a stream's handle.
    queues: RwLock<Vec<Option<Arc<Mutex<Queue>>>>>,
}

impl Hsa {
    fn queue(&self, stream: u64) -> Arc<Mutex<Queue>> {
        self.queues.read()[stream as usize].clone().expect("a stream keeps its queue")
    }
}

impl Backend for Hsa {
    fn allocate(&self, bytes: u64) -> Result<u64> {
        self.agent.allocate_device(bytes)
    }

    fn allocate_zeroed(&self, bytes: u64) -> Result<u64> {
        // The runtime fills whole words.
        let (api, words) = (self.agent.api, bytes.div_ceil(4));
        let address = self.allocate(words.checked_mul(4).ok_or(Error::OutOfMemory(bytes))?)?;
        let status = unsafe { (api.hsa_amd_memory_fill)(address, 0, words as usize) };
        api.check("zeroing device memory", status).inspect_err(|_| self.free(address))?;
        Ok(address)
    }

    fn free(&self, address: u64) {
        self.agent.free(address);
    }

    fn write(&self, address: u64, data: &[u8]) -> Result<()> {
        self.copy(address, data.as_ptr() as u64, data.len() as u64)
    }

    fn read(&self, address: u64, data: &mut [u8]) -> Result<()> {
        self.copy(data.as_mut_ptr() as u64, address, data.len() as u64)
    }

    fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        let api = self.agent.api;
        api.check("copying memory", unsafe { (api.hsa_memory_copy)(to, from, bytes as usize) })
    }

    fn create_stream(&self) -> Result<u64> {
        let queue = Some(Arc::new(Mutex::new(Queue::new(self.agent)?)));
        let mut queues = self.queues.write();
        let place = queues.iter().position(Option::is_none).unwrap_or_else(|| {
            queues.push(None);
            queues.len() - 1
        });
        queues[place] = queue;
        Ok(place as u64)
    }

    fn destroy_stream(&self, stream: u64) {
        // Waiting first keeps its work in sight of `wait_for_all`. A queue that has failed has none.
        let _ = self.wait(stream);
        self.queues.write()[stream as usize] = None;
    }

    fn wait(&self, stream: u64) -> Result<()> {
        self.queue(stream).lock().wait()
    }

    fn wait_for_all(&self) -> Result<()> {
        let queues = self.queues.read().clone();
        queues.iter().flatten().try_for_each(|queue| queue.lock().wait())
    }

    fn load(self: Arc<Self>, code: Code, _inbox: &Arc<Inbox>) -> Result<Box<dyn Image>> {
        Ok(Box::new(executable::Executable::load(self, code.binary()?)?))
    }

    fn allocate_mapped(&self, bytes: usize) -> Result<(u64, u64)> {
        self.agent.allocate_host(bytes as u64).map(|address| (address, address))
    }

    fn free_mapped(&self, host_address: u64) {
        self.agent.free(host_address);
    }
}
