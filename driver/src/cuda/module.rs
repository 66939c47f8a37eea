//! Loading and launching CUDA code.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cust::sys::{self, CUfunction_attribute as Attribute, CUjit_option as JitOption};
use kcc_ir::{Entry, ParamKind, Slot, SlotRole, ValueType, report};
use smallvec::SmallVec;

use super::Cuda;
use super::forward::{NOT_FOUND, last_failure, launch_early};
use crate::backend::{Dispatch, Function, Image, Launcher, pack, with_copy};
use crate::{Error, Result};

/// From CUDA 12.3 on, a graph can capture an early launch.
const EARLY_DRIVER: i32 = 12030;

pub(super) struct Module {
    cuda: Arc<Cuda>,
    handle: u64,
}

impl Module {
    pub fn load(cuda: Arc<Cuda>, code: &[u8]) -> Result<Module> {
        // PTX must end with a zero byte, and a fatbin must be aligned.
        let mut image = vec![0u64; code.len() / 8 + 1];
        // SAFETY: the words have more room than the code takes.
        unsafe { image.as_mut_ptr().cast::<u8>().copy_from(code.as_ptr(), code.len()) };

        let (mut handle, mut log) = (null_mut(), vec![0u8; 8192]);
        let mut options = [JitOption::CU_JIT_ERROR_LOG_BUFFER, JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
        let loaded = cuda.call("loading the device code", || unsafe {
            sys::cuModuleLoadDataEx(
                &mut handle,
                image.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        });
        loaded.map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            Error::Load(format!("{error}\n{log}").trim_end().into())
        })?;
        Ok(Module { cuda, handle: handle as u64 })
    }

    /// Whether a look-up by name found something.
    fn find(&self, name: &str, look_up: impl FnOnce(sys::CUmodule, &CStr) -> sys::CUresult) -> Result<bool> {
        let Ok(symbol) = CString::new(name) else { return Ok(false) };
        match self.cuda.call(&format!("loading `{name}`"), || look_up(self.handle as _, &symbol)) {
            Err(_) if last_failure() == NOT_FOUND => Ok(false),
            other => other.map(|()| true),
        }
    }
}

impl Image for Module {
    fn function(&self, entry: &Entry) -> Result<Option<Function>> {
        let mut handle = null_mut();
        let look_up =
            |module, name: &CStr| unsafe { sys::cuModuleGetFunction(&mut handle, module, name.as_ptr()) };
        if !self.find(&entry.symbol, look_up)? {
            return Ok(None);
        }
        let get = |attribute| {
            let mut value = 0;
            let query = || unsafe { sys::cuFuncGetAttribute(&mut value, attribute, handle) };
            self.cuda.call("querying a kernel", query).map(|()| value as u32)
        };
        let max_threads = get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        let shared_bytes = get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?.into();
        // Only a ceiling: without it a launch cannot ask for more than 48 KB.
        let room = self.cuda.max_shared_bytes.saturating_sub(shared_bytes) as i32;
        self.cuda.call("allowing dynamic shared memory", || unsafe {
            sys::cuFuncSetAttribute(handle, Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, room)
        })?;

        let mut driver = 0;
        self.cuda.call("querying the driver", || unsafe { sys::cuDriverGetVersion(&mut driver) })?;
        let waits = entry.starts_early && get(Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION)? >= 90;

        let slots = entry.signature.slots();
        let starts = slots.iter().filter(|slot| !matches!(slot.role, SlotRole::Leaf(1..)));
        let mut offsets: Vec<u64> = starts.map(|slot| slot.offset.into()).collect();
        let has_aggregates =
            entry.signature.params.iter().any(
                |param| matches!(&param.kind, ParamKind::Value(ty) if !matches!(ty, ValueType::Scalar(_))),
            );
        if !has_aggregates {
            offsets = (0..slots.len() as u64).map(|at| 8 * at).collect();
        }
        let launcher = Box::new(Kernel {
            cuda: self.cuda.clone(),
            handle: handle as u64,
            offsets,
            packing: has_aggregates.then(|| (slots, entry.signature.buffer_size() as usize + 8)),
            cooperative: entry.cooperative,
            starts_early: waits && driver >= EARLY_DRIVER,
        });
        Ok(Some(Function { max_threads, shared_bytes, launcher }))
    }

    fn report_pointer(&self) -> Result<Option<u64>> {
        let mut address = 0;
        let found = self.find(report::SYMBOL, |module, name| unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, null_mut(), module, name.as_ptr())
        })?;
        Ok(found.then_some(address))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.cuda.release(|| unsafe { sys::cuModuleUnload(self.handle as _) });
    }
}

struct Kernel {
    cuda: Arc<Cuda>,
    handle: u64,
    /// The slots and the size of a buffer for them. Where every parameter is one slot, none is needed.
    packing: Option<(Vec<Slot>, usize)>,
    /// Where each raw parameter starts, in that buffer or else among the slots' words.
    offsets: Vec<u64>,
    cooperative: bool,
    starts_early: bool,
}

impl Launcher for Kernel {
    fn launch(&self, _kernel: &str, stream: u64, dispatch: &Dispatch, args: &[u64]) -> Result<()> {
        let mut start = args.as_ptr().cast::<u8>();
        let mut buffer: SmallVec<[u8; 256]>;
        if let Some((slots, size)) = &self.packing {
            buffer = SmallVec::from_elem(0, *size);
            pack(slots, args, &mut buffer);
            start = buffer.as_ptr();
        }
        let &Dispatch { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes: shared } = dispatch;
        let (function, stream) = (self.handle as _, stream as _);
        with_copy::<64, _>(&self.offsets, |params| {
            params.iter_mut().for_each(|offset| *offset += start.expose_provenance() as u64);
            let params = params.as_mut_ptr().cast();
            if self.cooperative {
                return self.cuda.queue("launching blocks that must all run at once", || unsafe {
                    sys::cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shared, stream, params)
                });
            }
            self.cuda.queue("launching a kernel", || unsafe {
                if self.starts_early {
                    return launch_early(function, dispatch, stream, params);
                }
                sys::cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, params, null_mut())
            })
        })
    }
}
