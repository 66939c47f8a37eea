//! The `cuda` device, through cust. It works in the device's primary context.
//!
//! Streams, modules and copies go through `cust::sys`, since cust's own types cannot wrap another library's
//! stream, make a non-blocking one, or fetch the JIT log. Each `unsafe` block here is one such call, on handles
//! that [`Backend`]'s callers keep valid.

mod forward;
mod module;

use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use cust::context::Context;
use cust::device::{Device, DeviceAttribute};
use cust::sys::{self, CUcontext, CUevent, CUresult, CUstream};
use parking_lot::Mutex;

use self::forward::{Checked, OUT_OF_MEMORY, last_failure};
use crate::backend::{Backend, Code, DeviceEvent, Image, Mark};
use crate::reports::Inbox;
use crate::{DeviceId, DeviceInfo, Error, Result};

pub(crate) fn list() -> Result<Vec<DeviceInfo>> {
    cust::init(cust::CudaFlags::empty()).doing("starting the NVIDIA driver")?;
    (0..Device::num_devices().doing("counting GPUs")?).map(describe).collect()
}

fn describe(ordinal: u32) -> Result<DeviceInfo> {
    const ACTION: &str = "querying the GPU";
    let device = Device::get_device(ordinal).doing(ACTION)?;
    let get = |attribute| Ok::<_, Error>(device.get_attribute(attribute).doing(ACTION)? as u32);
    let (major, minor) = (DeviceAttribute::ComputeCapabilityMajor, DeviceAttribute::ComputeCapabilityMinor);
    let opt_in = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    let mut max_shared_bytes = 0;
    unsafe { sys::cuDeviceGetAttribute(&mut max_shared_bytes, opt_in, device.as_raw()) }.doing(ACTION)?;
    Ok(DeviceInfo {
        id: DeviceId::Cuda(ordinal),
        name: device.name().doing(ACTION)?,
        target: format!("sm_{}{}", get(major)?, get(minor)?),
        warp_size: get(DeviceAttribute::WarpSize)?,
        memory_bytes: Some(device.total_memory().doing(ACTION)? as u64),
        max_shared_bytes: max_shared_bytes as u64,
        processors: get(DeviceAttribute::MultiprocessorCount)?,
    })
}

/// The GPU that an address belongs to.
pub(crate) fn ordinal_of(address: u64) -> Result<u32> {
    cust::init(cust::CudaFlags::empty()).doing("starting the NVIDIA driver")?;
    let (mut ordinal, attribute) = (0u32, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    unsafe { sys::cuPointerGetAttribute((&raw mut ordinal).cast(), attribute, address) }
        .doing("finding the GPU that holds an array")?;
    Ok(ordinal)
}

pub(crate) fn open(ordinal: u32) -> Result<Arc<dyn Backend>> {
    let device = Device::get_device(ordinal).doing("querying the GPU")?;
    // cust makes the new context current.
    let _restore = Restore(current_context()?);
    let context = Context::new(device).doing("creating a CUDA context")?;
    Ok(Arc::new(Cuda {
        context,
        ordinal,
        max_shared_bytes: describe(ordinal)?.max_shared_bytes,
        copies: create_stream(sys::CUstream_flags::CU_STREAM_NON_BLOCKING)?,
        pool: Mutex::new(None),
    }))
}

struct Cuda {
    context: Context,
    ordinal: u32,
    max_shared_bytes: u64,
    /// A stream of our own, so that a copy neither waits for launches nor disturbs a graph capture.
    copies: u64,
    /// For temporaries, made on first use.
    pool: Mutex<Option<u64>>,
}

/// Gives the thread back the context that it had, if it had one.
struct Restore(CUcontext);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_null() {
            unsafe { sys::cuCtxSetCurrent(self.0) };
        }
    }
}

#[inline]
fn current_context() -> Result<CUcontext> {
    let mut context = null_mut();
    unsafe { sys::cuCtxGetCurrent(&mut context) }.doing("finding the CUDA context")?;
    Ok(context)
}

fn create_stream(flags: sys::CUstream_flags) -> Result<u64> {
    let mut stream = null_mut();
    unsafe { sys::cuStreamCreate(&mut stream, flags as u32) }.doing("creating a stream")?;
    Ok(stream as u64)
}

fn or_out_of_memory(result: Result<()>, bytes: u64) -> Result<()> {
    result.map_err(|error| if last_failure() == OUT_OF_MEMORY { Error::OutOfMemory(bytes) } else { error })
}

impl Cuda {
    /// Makes a driver call that queues work on a stream, with this device's context current.
    #[inline]
    fn queue(&self, action: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        let _entered = self.enter()?;
        call().doing(action)
    }

    /// Makes any other driver call. In the usual capture mode, allocating or waiting would break a graph capture
    /// that is under way on another stream.
    fn call(&self, action: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        let _entered = self.enter()?;
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.doing(action)?;
        let result = call().doing(action);
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
        result
    }

    #[inline]
    fn enter(&self) -> Result<Option<Restore>> {
        let current = current_context()?;
        if current == self.context.as_raw() {
            return Ok(None);
        }
        unsafe { sys::cuCtxSetCurrent(self.context.as_raw()) }.doing("entering the CUDA context")?;
        Ok(Some(Restore(current)))
    }

    /// For `Drop`, where a failure means that the context has gone, and what it held with it.
    fn release(&self, call: impl FnOnce() -> CUresult) {
        let _ = self.call("", call);
    }

    fn transfer(&self, action: &str, start: impl FnOnce(CUstream) -> CUresult) -> Result<()> {
        self.call(action, || start(self.copies as CUstream))?;
        self.call(action, || unsafe { sys::cuStreamSynchronize(self.copies as CUstream) })
    }

    /// Unlike the default pool, this one keeps its memory across synchronisations.
    fn pool(&self) -> Result<sys::CUmemoryPool> {
        let mut known = self.pool.lock();
        if let Some(pool) = *known {
            return Ok(pool as _);
        }
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: self.ordinal as i32,
            },
            win32SecurityAttributes: null_mut(),
            reserved: [0; 64],
        };
        let (mut pool, mut keep) = (null_mut(), u64::MAX);
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let action = "creating a memory pool";
        self.call(action, || unsafe { sys::cuMemPoolCreate(&mut pool, &properties) })?;
        self.call(action, || unsafe { sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()) })?;
        *known = Some(pool as u64);
        Ok(pool)
    }
}

impl Backend for Cuda {
    fn allocate(&self, bytes: u64) -> Result<u64> {
        let mut address = 0;
        let allocate = || unsafe { sys::cuMemAlloc_v2(&mut address, bytes as usize) };
        or_out_of_memory(self.call("allocating device memory", allocate), bytes)?;
        Ok(address)
    }

    fn allocate_zeroed(&self, bytes: u64) -> Result<u64> {
        let address = self.allocate(bytes)?;
        let zero = |stream| unsafe { sys::cuMemsetD8Async(address, 0, bytes as usize, stream) };
        self.transfer("zeroing device memory", zero).inspect_err(|_| self.free(address))?;
        Ok(address)
    }

    fn free(&self, address: u64) {
        self.release(|| unsafe { sys::cuMemFree_v2(address) });
    }

    fn free_bytes(&self) -> Result<Option<u64>> {
        let (mut free, mut total) = (0, 0);
        self.call("querying the GPU", || unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(Some(free as u64))
    }

    fn write(&self, address: u64, data: &[u8]) -> Result<()> {
        self.transfer("copying to the device", |stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(address, data.as_ptr().cast(), data.len(), stream)
        })
    }

    fn read(&self, address: u64, data: &mut [u8]) -> Result<()> {
        self.transfer("copying from the device", |stream| unsafe {
            sys::cuMemcpyDtoHAsync_v2(data.as_mut_ptr().cast(), address, data.len(), stream)
        })
    }

    fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        self.transfer("copying on the device", |stream| unsafe {
            sys::cuMemcpyDtoDAsync_v2(to, from, bytes as usize, stream)
        })
    }

    fn allocate_temporary(&self, stream: u64, bytes: u64, zeroed: bool) -> Result<u64> {
        let (mut address, pool) = (0, self.pool()?);
        let allocate =
            || unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes as usize, pool, stream as _) };
        or_out_of_memory(self.queue("allocating a temporary", allocate), bytes)?;
        if zeroed {
            let zero = || unsafe { sys::cuMemsetD8Async(address, 0, bytes as usize, stream as _) };
            self.queue("zeroing a temporary", zero).inspect_err(|_| self.free_temporary(stream, address))?;
        }
        Ok(address)
    }

    fn free_temporary(&self, stream: u64, address: u64) {
        self.release(|| unsafe { sys::cuMemFreeAsync(address, stream as _) });
    }

    fn create_stream(&self) -> Result<u64> {
        let _entered = self.enter()?;
        create_stream(sys::CUstream_flags::CU_STREAM_DEFAULT)
    }

    fn destroy_stream(&self, stream: u64) {
        self.release(|| unsafe { sys::cuStreamDestroy_v2(stream as _) });
    }

    fn wait(&self, stream: u64) -> Result<()> {
        self.call("running on the GPU", || unsafe { sys::cuStreamSynchronize(stream as _) })
    }

    fn is_capturing(&self, stream: u64) -> Result<bool> {
        let none = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut status = none;
        self.queue("querying the stream", || unsafe { sys::cuStreamIsCapturing(stream as _, &mut status) })?;
        Ok(status != none)
    }

    fn wait_for_all(&self) -> Result<()> {
        self.call("running on the GPU", || unsafe { sys::cuCtxSynchronize() })
    }

    fn mark(self: Arc<Self>, stream: u64) -> Result<Mark> {
        let mut handle = null_mut();
        self.call("creating an event", || unsafe { sys::cuEventCreate(&mut handle, 0) })?;
        let event = Event { cuda: self, handle: handle as u64 };
        event.cuda.call("recording an event", || unsafe { sys::cuEventRecord(handle, stream as _) })?;
        Ok(Mark::Device(Box::new(event)))
    }

    fn wait_for_event(&self, stream: u64, event: &dyn DeviceEvent) -> Result<()> {
        self.call("ordering streams", || unsafe {
            sys::cuStreamWaitEvent(stream as _, event.handle() as _, 0)
        })
    }

    fn load(self: Arc<Self>, code: Code, _inbox: &Arc<Inbox>) -> Result<Box<dyn Image>> {
        Ok(Box::new(module::Module::load(self, code.binary()?)?))
    }

    fn allocate_mapped(&self, bytes: usize) -> Result<(u64, u64)> {
        let (mut pointer, mut address, action) = (null_mut(), 0, "mapping host memory");
        self.call(action, || unsafe {
            sys::cuMemHostAlloc(&mut pointer, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP)
        })?;
        let mapped =
            self.call(action, || unsafe { sys::cuMemHostGetDevicePointer_v2(&mut address, pointer, 0) });
        mapped.inspect_err(|_| self.free_mapped(pointer as u64))?;
        Ok((pointer as u64, address))
    }

    fn free_mapped(&self, host_address: u64) {
        self.release(|| unsafe { sys::cuMemFreeHost(host_address as _) });
    }
}

struct Event {
    cuda: Arc<Cuda>,
    handle: u64,
}

impl DeviceEvent for Event {
    fn handle(&self) -> u64 {
        self.handle
    }

    fn since(&self, earlier: u64) -> Result<Duration> {
        let (start, end, mut milliseconds) = (earlier as CUevent, self.handle as CUevent, 0.0);
        for event in [start, end] {
            self.cuda.call("running on the GPU", || unsafe { sys::cuEventSynchronize(event) })?;
        }
        self.cuda
            .call("timing events", || unsafe { sys::cuEventElapsedTime(&mut milliseconds, start, end) })?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.cuda.release(|| unsafe { sys::cuEventDestroy_v2(self.handle as _) });
    }
}
