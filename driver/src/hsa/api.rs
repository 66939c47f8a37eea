//! The part of AMD's HSA runtime that kcc uses, as `hsa.h` and `hsa_ext_amd.h` declare it.
//!
//! The headers' handles are structs of one 64-bit integer, which are passed as that integer.

use std::ffi::{CStr, c_char, c_void};

use crate::library::lazy_library;
use crate::{Error, Result};

pub(super) type Status = u32;
pub(super) type Handle = u64;
pub(super) type Visitor = unsafe extern "C" fn(Handle, *mut c_void) -> Status;
pub(super) type QueueCallback = unsafe extern "C" fn(Status, *mut RawQueue, *mut c_void);

pub(super) const INVALID_ALLOCATION: Status = 0x1003;
pub(super) const OUT_OF_RESOURCES: Status = 0x1008;
pub(super) const INVALID_SYMBOL_NAME: Status = 0x1013;

pub(super) const AGENT_NAME: u32 = 0;
pub(super) const AGENT_WAVEFRONT_SIZE: u32 = 6;
pub(super) const AGENT_DEVICE: u32 = 17;
pub(super) const AGENT_COMPUTE_UNITS: u32 = 0xa002;
pub(super) const AGENT_PRODUCT_NAME: u32 = 0xa009;
pub(super) const DEVICE_CPU: u32 = 0;
pub(super) const DEVICE_GPU: u32 = 1;

pub(super) const POOL_SEGMENT: u32 = 0;
pub(super) const POOL_FLAGS: u32 = 1;
pub(super) const POOL_SIZE: u32 = 2;
pub(super) const SEGMENT_GLOBAL: u32 = 0;
pub(super) const SEGMENT_GROUP: u32 = 3;
pub(super) const FLAG_KERNARG: u32 = 1;
pub(super) const FLAG_COARSE_GRAINED: u32 = 4;

pub(super) const PROFILE_FULL: u32 = 1;
pub(super) const ROUNDING_DEFAULT: u32 = 0;
pub(super) const SYMBOL_KERNARG_SIZE: u32 = 11;
pub(super) const SYMBOL_GROUP_SIZE: u32 = 13;
pub(super) const SYMBOL_PRIVATE_SIZE: u32 = 14;
pub(super) const SYMBOL_DYNAMIC_STACK: u32 = 15;
pub(super) const SYMBOL_VARIABLE_ADDRESS: u32 = 21;
pub(super) const SYMBOL_KERNEL_OBJECT: u32 = 22;

pub(super) const QUEUE_MULTI: u32 = 0;
pub(super) const CONDITION_LESS: u32 = 2;
pub(super) const WAIT_BLOCKED: u32 = 0;

/// `hsa_queue_t`.
#[repr(C)]
pub(super) struct RawQueue {
    kind: u32,
    features: u32,
    pub packets: *mut Packet,
    pub doorbell: Handle,
    pub size: u32,
    reserved: u32,
    id: u64,
}

/// `hsa_kernel_dispatch_packet_t`.
#[repr(C)]
pub(super) struct Packet {
    /// The header and the number of dimensions, which are written together and last.
    pub head: u32,
    pub body: PacketBody,
}

#[repr(C, packed(4))]
#[derive(Clone, Copy, Default)]
pub(super) struct PacketBody {
    pub workgroup: [u16; 3],
    pub reserved0: u16,
    /// In work-items.
    pub grid: [u32; 3],
    pub private_bytes: u32,
    pub group_bytes: u32,
    pub kernel_object: u64,
    pub kernarg: u64,
    pub reserved1: u64,
    pub completion: Handle,
}

const _: () = assert!(size_of::<Packet>() == 64);

lazy_library! {
    "libhsa-runtime64.so.1", "AMD's HSA runtime",
    fn hsa_init() -> Status;
    fn hsa_status_string(status: Status, text: *mut *const c_char) -> Status;
    fn hsa_iterate_agents(visit: Visitor, data: *mut c_void) -> Status;
    fn hsa_agent_get_info(agent: Handle, attribute: u32, value: *mut c_void) -> Status;
    fn hsa_amd_agent_iterate_memory_pools(agent: Handle, visit: Visitor, data: *mut c_void) -> Status;
    fn hsa_amd_memory_pool_get_info(pool: Handle, attribute: u32, value: *mut c_void) -> Status;
    fn hsa_amd_memory_pool_allocate(pool: Handle, bytes: usize, flags: u32, address: *mut u64) -> Status;
    fn hsa_amd_memory_pool_free(address: u64) -> Status;
    fn hsa_amd_agents_allow_access(count: u32, agents: *const Handle, flags: *const u32, address: u64) -> Status;
    fn hsa_amd_memory_fill(address: u64, value: u32, words: usize) -> Status;
    fn hsa_memory_copy(to: u64, from: u64, bytes: usize) -> Status;
    fn hsa_queue_create(
        agent: Handle, size: u32, kind: u32, on_error: QueueCallback, data: *mut c_void, private_bytes: u32,
        group_bytes: u32, queue: *mut *mut RawQueue
    ) -> Status;
    fn hsa_queue_destroy(queue: *mut RawQueue) -> Status;
    fn hsa_queue_add_write_index_relaxed(queue: *const RawQueue, count: u64) -> u64;
    fn hsa_signal_create(value: i64, consumer_count: u32, consumers: *const Handle, signal: *mut Handle) -> Status;
    fn hsa_signal_destroy(signal: Handle) -> Status;
    fn hsa_signal_add_relaxed(signal: Handle, value: i64);
    fn hsa_signal_store_screlease(signal: Handle, value: i64);
    fn hsa_signal_wait_scacquire(signal: Handle, condition: u32, value: i64, timeout: u64, state: u32) -> i64;
    fn hsa_code_object_reader_create_from_memory(code: *const u8, bytes: usize, reader: *mut Handle) -> Status;
    fn hsa_code_object_reader_destroy(reader: Handle) -> Status;
    fn hsa_executable_create_alt(profile: u32, rounding: u32, options: *const c_char, executable: *mut Handle) -> Status;
    fn hsa_executable_load_agent_code_object(
        executable: Handle, agent: Handle, reader: Handle, options: *const c_char, loaded: *mut Handle
    ) -> Status;
    fn hsa_executable_freeze(executable: Handle, options: *const c_char) -> Status;
    fn hsa_executable_destroy(executable: Handle) -> Status;
    fn hsa_executable_get_symbol_by_name(
        executable: Handle, name: *const c_char, agent: *const Handle, symbol: *mut Handle
    ) -> Status;
    fn hsa_executable_symbol_get_info(symbol: Handle, attribute: u32, value: *mut c_void) -> Status;
}

impl Api {
    /// Words a failure as "`action` failed: what the runtime says".
    pub fn check(&self, action: &str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text = c"unknown error".as_ptr();
        // SAFETY: the runtime gives a static C string, or leaves ours.
        let text = unsafe {
            (self.hsa_status_string)(status, &mut text);
            CStr::from_ptr(text)
        };
        Err(Error::Driver(format!("{action} failed: {} ({status:#x})", text.to_string_lossy())))
    }

    /// An attribute of an agent, pool or symbol, through the matching `get_info` function.
    ///
    /// # Safety
    /// `T` must be the attribute's type, and one that may be all zeros.
    pub unsafe fn query<T>(
        &self,
        get_info: unsafe extern "C" fn(Handle, u32, *mut c_void) -> Status,
        handle: Handle,
        attribute: u32,
    ) -> Result<T> {
        let mut value = std::mem::MaybeUninit::<T>::zeroed();
        self.check("querying the HSA runtime", unsafe {
            get_info(handle, attribute, value.as_mut_ptr().cast())
        })?;
        Ok(unsafe { value.assume_init() })
    }

    /// The handles that an `iterate` function visits.
    pub fn gather(&self, iterate: impl FnOnce(Visitor, *mut c_void) -> Status) -> Result<Vec<Handle>> {
        unsafe extern "C" fn push(handle: Handle, list: *mut c_void) -> Status {
            // SAFETY: `list` is the vector below.
            unsafe { (*list.cast::<Vec<Handle>>()).push(handle) };
            0
        }
        let mut list = Vec::new();
        self.check("querying the HSA runtime", iterate(push, (&raw mut list).cast()))?;
        Ok(list)
    }
}
