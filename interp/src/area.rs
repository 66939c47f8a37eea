//! Memory as a running function sees it.
//!
//! A pointer in a register is an area's number above an offset. The allocations that the arguments point
//! into come first, and the function's own follow.

use kcc_ir::{AllocData, Space};

use crate::code::Usage;
use crate::memory::{OFFSET_BITS, split};
use crate::race::Shadow;

/// What memory holds before it is written; as a float or an index, it is far from zero.
const GARBAGE: u8 = 0xcd;

pub struct Area {
    pub space: Space,
    pub data: Vec<u8>,
    /// The bytes that one thread can reach.
    pub len: usize,
    /// How far apart the threads' own copies are: 0 except in local memory.
    pub stride: usize,
    pub align: u32,
    /// Present if the area is checked and the function may write it.
    pub shadow: Option<Shadow>,
}

/// One thread's part in an access.
#[derive(Clone, Copy)]
pub struct Touch {
    pub address: u64,
    pub lane: u32,
    pub changed: bool,
}

impl Touch {
    /// The lane, and the offset in the area.
    #[inline(always)]
    pub fn at(&self) -> (usize, usize) {
        (self.lane as usize, split(self.address).1)
    }
}

pub fn start_of(number: usize) -> u64 {
    (number as u64) << OFFSET_BITS
}

impl Area {
    pub fn global(data: Vec<u8>, usage: Usage, check: bool) -> Area {
        let shadow = (check && usage.written).then(|| Shadow::new(usage.cell, false));
        Area { space: Space::Global, len: data.len(), data, stride: 0, align: 256, shadow }
    }

    /// `None` if the host has no room.
    pub fn own(alloc: &AllocData, dynamic: u64, width: usize, usage: Usage, check: bool) -> Option<Area> {
        let (space, len) = (alloc.space, alloc.bytes.unwrap_or(dynamic) as usize);
        let (stride, total) = if space == Space::Local { (len, len * width) } else { (0, len) };
        let mut data = alloc.data.to_vec();
        data.try_reserve_exact(total - data.len()).ok()?;
        data.resize(total, GARBAGE);
        let shadow = (check && space == Space::Shared).then(|| Shadow::new(usage.cell, true));
        let align = if alloc.bytes.is_some() { alloc.align } else { 16 };
        Some(Area { space, data, len, stride, align, shadow })
    }

    #[inline(always)]
    pub fn read(&self, lane: usize, offset: usize, size: usize) -> u64 {
        let (at, mut bytes) = (lane * self.stride + offset, [0; 8]);
        bytes[..size].copy_from_slice(&self.data[at..at + size]);
        u64::from_le_bytes(bytes)
    }

    /// Returns whether that changed anything.
    #[inline(always)]
    pub fn write(&mut self, lane: usize, offset: usize, size: usize, value: u64) -> bool {
        let (at, old) = (lane * self.stride + offset, self.read(lane, offset, size));
        self.data[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
        old != value
    }
}
