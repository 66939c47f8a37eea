//! Defines the `cu*` symbols that cust calls, as forwarders into a lazily opened driver library.
//!
//! cust's results are a Rust enum from CUDA 11.4, and a code that it lacks would be undefined behaviour. So
//! every failure comes back as `CUDA_ERROR_UNKNOWN`, and the driver's own code is kept beside it.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use cust::error::CudaResult;
use cust::sys::*;

use crate::backend::Dispatch;
use crate::library::lazy_library;
use crate::{Error, Result};

pub(super) const OUT_OF_MEMORY: u32 = 2;
pub(super) const NOT_FOUND: u32 = 500;
const NOT_INITIALIZED: u32 = 3;

thread_local!(static LAST_FAILURE: Cell<u32> = const { Cell::new(0) });

macro_rules! forwarders {
    ($(fn $name:ident($($arg:ident: $ty:ty),*);)*) => {
        lazy_library! {
            "libcuda.so.1", "the NVIDIA driver",
            fn cuGetErrorName(code: u32, name: *mut *const c_char) -> u32;
            fn cuGetErrorString(code: u32, text: *mut *const c_char) -> u32;
            $(fn $name($($arg: $ty),*) -> u32;)*
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($arg: $ty),*) -> CUresult {
                // SAFETY: the caller keeps the real function's contract.
                match api().map_or(NOT_INITIALIZED, |api| unsafe { (api.$name)($($arg),*) }) {
                    0 => CUresult::CUDA_SUCCESS,
                    code => {
                        LAST_FAILURE.set(code);
                        CUresult::CUDA_ERROR_UNKNOWN
                    }
                }
            }
        )*
    };
}

forwarders! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    fn cuCtxGetCurrent(context: *mut CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxSynchronize();
    fn cuThreadExchangeStreamCaptureMode(mode: *mut c_uint);
    fn cuPointerGetAttribute(value: *mut c_void, attribute: c_uint, address: CUdeviceptr);
    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemFree_v2(address: CUdeviceptr);
    fn cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, pointer: *mut c_void, flags: c_uint);
    fn cuMemFreeHost(pointer: *mut c_void);
    fn cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const CUmemPoolProps);
    fn cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: c_uint, value: *mut c_void);
    fn cuMemAllocFromPoolAsync(address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream);
    fn cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    fn cuMemsetD8Async(address: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuStreamIsCapturing(stream: CUstream, status: *mut c_uint);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    fn cuEventCreate(event: *mut CUevent, flags: c_uint);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventSynchronize(event: CUevent);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    fn cuModuleLoadDataEx(module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut c_uint, values: *mut *mut c_void);
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);
    fn cuFuncGetAttribute(value: *mut c_int, attribute: c_uint, function: CUfunction);
    fn cuFuncSetAttribute(function: CUfunction, attribute: c_uint, value: c_int);
    fn cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: CUstream, params: *mut *mut c_void, extra: *mut *mut c_void
    );
    fn cuLaunchKernelEx(
        config: *const LaunchConfig, function: CUfunction, params: *mut *mut c_void, extra: *mut *mut c_void
    );
    fn cuLaunchCooperativeKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: CUstream, params: *mut *mut c_void
    );
}

/// `CUlaunchConfig`, which is newer than cust.
#[repr(C)]
pub(super) struct LaunchConfig {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    stream: CUstream,
    attributes: *const [u64; 9],
    count: c_uint,
}

/// Launches a kernel that waits on the device for the one ahead of it.
///
/// # Safety
/// As for `cuLaunchKernel`.
#[inline]
pub(super) unsafe fn launch_early(
    function: CUfunction,
    &Dispatch { grid, block, shared_bytes }: &Dispatch,
    stream: CUstream,
    params: *mut *mut c_void,
) -> CUresult {
    /// The attribute `PROGRAMMATIC_STREAM_SERIALIZATION`, set to 1.
    const EARLY: [u64; 9] = [6, 1, 0, 0, 0, 0, 0, 0, 0];
    let config = LaunchConfig { grid, block, shared_bytes, stream, attributes: &EARLY, count: 1 };
    unsafe { cuLaunchKernelEx(&config, function, params, std::ptr::null_mut()) }
}

/// The driver's code for this thread's last failure.
pub(super) fn last_failure() -> u32 {
    LAST_FAILURE.get()
}

/// The result of a call through cust.
pub(super) trait Checked<T> {
    /// Words a failure as "`action` failed: what the driver says".
    fn doing(self, action: &str) -> Result<T>;
}

impl Checked<()> for CUresult {
    #[inline]
    fn doing(self, action: &str) -> Result<()> {
        if self == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(action)) }
    }
}

impl<T> Checked<T> for CudaResult<T> {
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|_| failure(action))
    }
}

#[cold]
fn failure(action: &str) -> Error {
    let code = last_failure();
    let api = match api() {
        Ok(api) => api,
        Err(error) => return error,
    };
    let [name, text] = [api.cuGetErrorName, api.cuGetErrorString].map(|look_up| {
        let mut text = std::ptr::null();
        // SAFETY: on success the driver gives a static C string.
        unsafe { (look_up(code, &mut text) == 0).then(|| CStr::from_ptr(text).to_string_lossy()) }
    });
    let name = name.unwrap_or_else(|| format!("CUDA error {code}").into());
    Error::Driver(format!("{action} failed: {} ({name})", text.as_deref().unwrap_or("unknown error")))
}
