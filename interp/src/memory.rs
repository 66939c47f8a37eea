//! The device's global memory.
//!
//! An address is an allocation's number above [`OFFSET_BITS`] bits of offset, so finding the bytes is a
//! shift, and a stray pointer lands in a gap, not in a neighbour.

use std::ops::Range;

pub(crate) const OFFSET_BITS: u32 = 40;
const MAX_ALLOCATIONS: usize = 1 << 22;

/// An address as an allocation's number and an offset.
#[inline(always)]
pub(crate) fn split(address: u64) -> (usize, usize) {
    ((address >> OFFSET_BITS) as usize, (address & ((1 << OFFSET_BITS) - 1)) as usize)
}

/// Why a [`Memory`] refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemoryError {
    #[error("out of memory: cannot allocate {0} bytes on the cpu device")]
    OutOfMemory(u64),
    #[error("the {bytes} bytes at {address:#x} are not inside one allocation")]
    OutOfRange { address: u64, bytes: u64 },
}

/// Allocations with device-like addresses: positive, 256-byte aligned, and linear inside each allocation.
#[derive(Debug)]
pub struct Memory {
    /// By number. Number 0, which holds the null pointer, is never used.
    pub(crate) allocations: Vec<Option<Vec<u8>>>,
    unused: Vec<usize>,
}

impl Default for Memory {
    fn default() -> Memory {
        Memory { allocations: vec![None], unused: Vec::new() }
    }
}

impl Memory {
    pub fn new() -> Memory {
        Memory::default()
    }

    /// The address of `bytes` zeroed bytes. An empty allocation has an address of its own too.
    pub fn allocate(&mut self, bytes: u64) -> Result<u64, MemoryError> {
        let has_number = !self.unused.is_empty() || self.allocations.len() < MAX_ALLOCATIONS;
        let data = zeroed(bytes).filter(|_| has_number).ok_or(MemoryError::OutOfMemory(bytes))?;
        let number = self.unused.pop().unwrap_or_else(|| {
            self.allocations.push(None);
            self.allocations.len() - 1
        });
        self.allocations[number] = Some(data);
        Ok((number as u64) << OFFSET_BITS)
    }

    /// Frees the allocation that starts at `address`.
    pub fn free(&mut self, address: u64) -> Result<(), MemoryError> {
        let (number, offset) = split(address);
        let allocation = self.allocations.get_mut(number).filter(|_| offset == 0);
        allocation.and_then(Option::take).ok_or(MemoryError::OutOfRange { address, bytes: 0 })?;
        self.unused.push(number);
        Ok(())
    }

    /// The bytes at an address.
    pub fn bytes(&self, address: u64, bytes: u64) -> Result<&[u8], MemoryError> {
        let (number, range) = place(address, bytes);
        let data = self.allocations.get(number).and_then(|data| data.as_ref()?.get(range));
        data.ok_or(MemoryError::OutOfRange { address, bytes })
    }

    /// The bytes at an address, to change.
    pub fn bytes_mut(&mut self, address: u64, bytes: u64) -> Result<&mut [u8], MemoryError> {
        let (number, range) = place(address, bytes);
        let data = self.allocations.get_mut(number).and_then(|data| data.as_mut()?.get_mut(range));
        data.ok_or(MemoryError::OutOfRange { address, bytes })
    }

    /// Copies from the device.
    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), MemoryError> {
        self.bytes(address, into.len() as u64).map(|data| into.copy_from_slice(data))
    }

    /// Copies to the device.
    pub fn write(&mut self, address: u64, from: &[u8]) -> Result<(), MemoryError> {
        self.bytes_mut(address, from.len() as u64).map(|data| data.copy_from_slice(from))
    }
}

fn place(address: u64, bytes: u64) -> (usize, Range<usize>) {
    let (number, offset) = split(address);
    (number, offset..offset.saturating_add(bytes as usize))
}

/// Zeroed bytes whose pages cost nothing until they are touched, if the host has room.
fn zeroed(bytes: u64) -> Option<Vec<u8>> {
    // The upper half of the offsets stays a gap, for pointers just below the next allocation.
    let fits = bytes < 1 << (OFFSET_BITS - 1);
    fits.then(|| bytemuck::allocation::try_zeroed_vec(bytes as usize).ok())?
}
