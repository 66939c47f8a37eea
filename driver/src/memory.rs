//! Untyped device memory.

use std::sync::Arc;

use crate::{Device, Error, Result};

/// One allocation. Clones refer to the same bytes, which are freed with the last clone or view, once the
/// launches so far have ended.
#[derive(Clone, Debug)]
pub struct Memory(Arc<Allocation>);

#[derive(Debug)]
struct Allocation {
    device: Device,
    address: u64,
    bytes: usize,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // A device that cannot be waited for runs nothing any more.
        let _ = self.device.backend().wait_for_all();
        self.device.backend().free(self.address);
    }
}

impl Memory {
    /// Allocates `bytes` zero bytes.
    pub fn zeroed(device: &Device, bytes: usize) -> Result<Memory> {
        Ok(Memory::own(device, device.backend().allocate_zeroed(bytes.max(1) as u64)?, bytes))
    }

    /// Allocates a copy of `data`.
    pub fn upload(device: &Device, data: &[u8]) -> Result<Memory> {
        let memory = Memory::own(device, device.backend().allocate(data.len().max(1) as u64)?, data.len());
        if !data.is_empty() {
            device.backend().write(memory.address(), data)?;
        }
        Ok(memory)
    }

    fn own(device: &Device, address: u64, bytes: usize) -> Memory {
        Memory(Arc::new(Allocation { device: device.clone(), address, bytes }))
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The device's address for the first byte.
    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// The size in bytes.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// Synchronises the device, then fills `data` from `offset` bytes in.
    pub fn read(&self, offset: usize, data: &mut [u8]) -> Result<()> {
        self.device().read(self.locate(offset, data.len())?, data)
    }

    /// Synchronises the device, then returns all the bytes.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut data = vec![0; self.bytes()];
        self.read(0, &mut data)?;
        Ok(data)
    }

    /// Waits for the device, then stores `data` at `offset` bytes in.
    pub fn write(&self, offset: usize, data: &[u8]) -> Result<()> {
        self.device().write(self.locate(offset, data.len())?, data)
    }

    /// Waits for the device, then copies all of `source`, which is on the same device, to the start of this.
    pub fn copy_from(&self, source: &Memory) -> Result<()> {
        if source.device() != self.device() {
            return Err(Error::Invalid(format!("the source {}", source.device().is_not(self.device()))));
        }
        let address = self.locate(0, source.bytes())?;
        self.device().backend().wait_for_all()?;
        if source.bytes() == 0 || address == source.address() {
            return Ok(());
        }
        self.device().backend().copy(address, source.address(), source.bytes() as u64)
    }

    fn locate(&self, offset: usize, count: usize) -> Result<u64> {
        let size = self.bytes();
        if offset.checked_add(count).is_none_or(|end| end > size) {
            return Err(Error::Invalid(format!(
                "{count} bytes at offset {offset} do not fit in {size} bytes"
            )));
        }
        Ok(self.address() + offset as u64)
    }
}

impl Device {
    pub(crate) fn read(&self, address: u64, data: &mut [u8]) -> Result<()> {
        self.synchronize()?;
        if data.is_empty() { Ok(()) } else { self.backend().read(address, data) }
    }

    pub(crate) fn write(&self, address: u64, data: &[u8]) -> Result<()> {
        self.backend().wait_for_all()?;
        if data.is_empty() { Ok(()) } else { self.backend().write(address, data) }
    }
}
