//! A stream: an HSA queue whose packets each wait for the one before.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use super::agents::Agent;
use super::api::*;
use crate::Result;

/// Dispatches in flight, each with a buffer for its arguments.
const IN_FLIGHT: usize = 64;
/// More than can be in flight, so the next packet's place is always free.
const PACKETS: u32 = 256;

/// A kernel dispatch, the barrier bit, system-scope acquire and release fences, and three dimensions.
const HEAD: u32 = 2 | 1 << 8 | 2 << 9 | 2 << 11 | 3 << 16;
/// About 0.1 s at the usual clock, after which a waiter looks for an error.
const WAIT_TICKS: u64 = 100_000_000;

pub(super) struct Queue {
    agent: &'static Agent,
    raw: *mut RawQueue,
    /// Counts the dispatches in flight: the host adds one for each, and the GPU takes it away.
    pending: Handle,
    /// What stopped the queue, if anything has.
    error: Box<AtomicU32>,
    /// The address and size of each argument buffer.
    buffers: [(u64, usize); IN_FLIGHT],
    next_buffer: usize,
}

// SAFETY: the runtime's queues belong to no thread.
unsafe impl Send for Queue {}

unsafe extern "C" fn note_error(status: Status, _queue: *mut RawQueue, error: *mut c_void) {
    // SAFETY: `error` is the queue's own, which is dropped after the queue is destroyed.
    unsafe { (*error.cast::<AtomicU32>()).store(status, Ordering::Release) };
}

impl Queue {
    pub fn new(agent: &'static Agent) -> Result<Queue> {
        let (api, buffers) = (agent.api, [(0, 0); IN_FLIGHT]);
        let mut queue =
            Queue { agent, raw: null_mut(), pending: 0, error: Box::default(), buffers, next_buffer: 0 };
        api.check("creating a signal", unsafe { (api.hsa_signal_create)(0, 0, null(), &mut queue.pending) })?;
        let (error, any) = (queue.error.as_ptr().cast(), u32::MAX);
        api.check("creating a queue", unsafe {
            (api.hsa_queue_create)(
                agent.handle,
                PACKETS,
                QUEUE_MULTI,
                note_error,
                error,
                any,
                any,
                &mut queue.raw,
            )
        })?;
        Ok(queue)
    }

    /// Queues a dispatch. `fill` writes its arguments into a zeroed buffer of `bytes` bytes.
    pub fn submit(&mut self, body: PacketBody, bytes: usize, fill: impl FnOnce(&mut [u8])) -> Result<()> {
        let kernarg = self.take_buffer(bytes)?;
        // SAFETY: no dispatch in flight uses this buffer, which has at least `bytes` bytes.
        let buffer = unsafe { std::slice::from_raw_parts_mut(kernarg as *mut u8, bytes) };
        buffer.fill(0);
        fill(buffer);

        let api = self.agent.api;
        // SAFETY: the packet's place is free, and the GPU ignores it until its header is stored.
        unsafe {
            (api.hsa_signal_add_relaxed)(self.pending, 1);
            let index = (api.hsa_queue_add_write_index_relaxed)(self.raw, 1);
            let packet = (*self.raw).packets.add((index % u64::from((*self.raw).size)) as usize);
            (*packet).body = PacketBody { kernarg, completion: self.pending, ..body };
            AtomicU32::from_ptr(&raw mut (*packet).head).store(HEAD, Ordering::Release);
            (api.hsa_signal_store_screlease)((*self.raw).doorbell, index as i64);
        }
        Ok(())
    }

    fn take_buffer(&mut self, bytes: usize) -> Result<u64> {
        // Dispatches end in order, so this frees the oldest buffer.
        self.wait_until_below(IN_FLIGHT as i64)?;
        let (address, size) = &mut self.buffers[self.next_buffer];
        if *size < bytes {
            let larger = bytes.next_multiple_of(4096);
            let old = std::mem::replace(address, self.agent.allocate_host(larger as u64)?);
            if std::mem::replace(size, larger) > 0 {
                self.agent.free(old);
            }
        }
        self.next_buffer = (self.next_buffer + 1) % IN_FLIGHT;
        Ok(*address)
    }

    pub fn wait(&self) -> Result<()> {
        self.wait_until_below(1)
    }

    fn wait_until_below(&self, count: i64) -> Result<()> {
        let api = self.agent.api;
        loop {
            api.check("running on the GPU", self.error.load(Ordering::Acquire))?;
            if unsafe {
                (api.hsa_signal_wait_scacquire)(self.pending, CONDITION_LESS, count, WAIT_TICKS, WAIT_BLOCKED)
            } < count
            {
                return Ok(());
            }
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let api = self.agent.api;
        if !self.raw.is_null() {
            // A queue that has failed runs nothing any more.
            let _ = self.wait();
            unsafe { (api.hsa_queue_destroy)(self.raw) };
        }
        if self.pending != 0 {
            unsafe { (api.hsa_signal_destroy)(self.pending) };
        }
        self.buffers.iter().filter(|(_, size)| *size > 0).for_each(|&(address, _)| self.agent.free(address));
    }
}
