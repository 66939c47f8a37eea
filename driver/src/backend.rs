//! What each kind of device supplies. Addresses and handles are plain integers, which the caller keeps valid.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kcc_ir::{Entry, MAX_BLOCK_THREADS, Module, Slot};

use crate::reports::Inbox;
use crate::{Error, Result};

/// The handle of the stream that every device starts with.
pub(crate) const DEFAULT_STREAM: u64 = 0;

pub(crate) trait Backend: Send + Sync {
    /// The memory is aligned for every element type, and `bytes` is not 0.
    fn allocate(&self, bytes: u64) -> Result<u64>;
    fn allocate_zeroed(&self, bytes: u64) -> Result<u64>;
    /// No launch may still be using the memory.
    fn free(&self, address: u64);

    fn free_bytes(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    // These three are complete when they return, but need not wait for launches.
    fn write(&self, address: u64, data: &[u8]) -> Result<()>;
    fn read(&self, address: u64, data: &mut [u8]) -> Result<()>;
    fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()>;

    /// Memory for the launches that follow on a stream.
    fn allocate_temporary(&self, _stream: u64, bytes: u64, zeroed: bool) -> Result<u64> {
        if zeroed { self.allocate_zeroed(bytes) } else { self.allocate(bytes) }
    }

    /// Frees a temporary once the stream's launches so far have ended.
    fn free_temporary(&self, stream: u64, address: u64) {
        // A stream that cannot be waited for runs nothing any more.
        let _ = self.wait(stream);
        self.free(address);
    }

    fn create_stream(&self) -> Result<u64>;
    fn destroy_stream(&self, stream: u64);
    fn wait(&self, stream: u64) -> Result<()>;
    fn wait_for_all(&self) -> Result<()>;

    /// Whether the stream's work is being recorded in a graph, and so cannot be waited for.
    fn is_capturing(&self, _stream: u64) -> Result<bool> {
        Ok(false)
    }

    /// Notes when the stream gets to this point.
    fn mark(self: Arc<Self>, stream: u64) -> Result<Mark> {
        self.wait(stream)?;
        Ok(Mark::Host(Instant::now()))
    }

    /// Makes the stream's later work wait for an event.
    fn wait_for_event(&self, _stream: u64, event: &dyn DeviceEvent) -> Result<()> {
        event.since(event.handle()).map(drop)
    }

    fn load(self: Arc<Self>, code: Code, inbox: &Arc<Inbox>) -> Result<Box<dyn Image>>;

    /// Host memory that the device can write: its address on the host, then on the device.
    fn allocate_mapped(&self, _bytes: usize) -> Result<(u64, u64)> {
        Err(Error::Invalid("this device cannot map host memory".into()))
    }

    fn free_mapped(&self, _host_address: u64) {}
}

/// What a device can be asked to load.
pub(crate) enum Code<'a> {
    Binary(&'a [u8]),
    Ir(Arc<Module>),
}

impl<'a> Code<'a> {
    /// What a GPU loads. Vendors' loaders trust an ELF header's offsets, so a file cut short stops here.
    pub fn binary(self) -> Result<&'a [u8]> {
        let Code::Binary(bytes) = self else {
            return Err(Error::Load("only `cpu` runs IR; compile it for this device's target".into()));
        };
        let field = |at: usize, size: usize| bytes.get(at..at + size).map(little_endian);
        let sections_end = || field(0x28, 8)?.checked_add(field(0x3a, 2)? * field(0x3c, 2)?);
        if bytes.starts_with(ELF_MAGIC) && sections_end().is_none_or(|end| end > bytes.len() as u64) {
            return Err(Error::Load("the device code is cut short".into()));
        }
        Ok(bytes)
    }
}

pub(crate) const ELF_MAGIC: &[u8] = b"\x7fELF";

/// The number in up to 8 bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// A point in a stream.
pub(crate) enum Mark {
    /// It has passed.
    Host(Instant),
    Device(Box<dyn DeviceEvent>),
}

pub(crate) trait DeviceEvent: Send + Sync {
    fn handle(&self) -> u64;
    /// Waits for both events.
    fn since(&self, earlier: u64) -> Result<Duration>;
}

/// Loaded code. It outlives its functions and their launches.
pub(crate) trait Image: Send + Sync {
    fn function(&self, entry: &Entry) -> Result<Option<Function>>;
    /// The address of the global through which the code reports, if it has one.
    fn report_pointer(&self) -> Result<Option<u64>>;
}

/// The most threads that an entry was compiled for.
pub(crate) fn max_threads(entry: &Entry) -> u32 {
    let fixed = entry.bounds.block.map(|block| block.into_iter().fold(1, u32::saturating_mul));
    fixed.or(entry.bounds.max_threads).unwrap_or(MAX_BLOCK_THREADS).min(MAX_BLOCK_THREADS)
}

pub(crate) struct Function {
    pub max_threads: u32,
    /// Bytes of fixed-size shared memory.
    pub shared_bytes: u64,
    pub launcher: Box<dyn Launcher>,
}

/// A launch shape that is not empty and is within the function's limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dispatch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

pub(crate) trait Launcher: Send + Sync {
    /// `args` has the bits of each of the function's slots. [`Error::Invalid`] refuses the launch.
    fn launch(&self, kernel: &str, stream: u64, dispatch: &Dispatch, args: &[u64]) -> Result<()>;
}

/// Lays arguments out as raw parameters. The buffer must reach 8 bytes past the start of the last slot.
#[inline]
pub(crate) fn pack(slots: &[Slot], args: &[u64], buffer: &mut [u8]) {
    // Offsets ascend, so each slot overwrites the spare bytes of the one before.
    for (slot, bits) in slots.iter().zip(args) {
        buffer[slot.offset as usize..][..8].copy_from_slice(&bits.to_le_bytes());
    }
}

/// Lends out a copy of some words, which is on the stack if there are no more than `N`.
#[inline(always)]
pub(crate) fn with_copy<const N: usize, T>(words: &[u64], work: impl FnOnce(&mut [u64]) -> T) -> T {
    let (mut stack, mut heap) = ([const { std::mem::MaybeUninit::uninit() }; N], Vec::new());
    work(match stack.get_mut(..words.len()) {
        Some(room) => room.write_copy_of_slice(words),
        None => {
            heap.extend_from_slice(words);
            &mut heap
        }
    })
}
