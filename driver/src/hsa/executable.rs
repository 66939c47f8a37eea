//! Loading code objects, and turning launches into dispatch packets.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use kcc_ir::{Entry, Slot, report};

use super::Hsa;
use super::api::*;
use crate::backend::{Dispatch, ELF_MAGIC, Function, Image, Launcher, max_threads, pack};
use crate::{Error, Result};

/// Code object version 5 puts hidden arguments at fixed places in a block that follows the kernel's own.
mod hidden {
    pub const BLOCK_COUNT: usize = 0;
    pub const GROUP_SIZE: usize = 12;
    pub const GRID_DIMS: usize = 64;
    pub const DYNAMIC_LDS_SIZE: usize = 120;
    pub const SIZE: usize = 256;
}

/// Scratch for each thread of a kernel whose calls the compiler could not bound.
const DYNAMIC_STACK_BYTES: u32 = 16 * 1024;

pub(super) struct Executable {
    hsa: Arc<Hsa>,
    handle: Handle,
    /// The reader must outlive the executable, and the bytes the reader.
    reader: Handle,
    code: Vec<u8>,
}

impl Executable {
    pub fn load(hsa: Arc<Hsa>, code: &[u8]) -> Result<Executable> {
        let mut executable = Executable { hsa, handle: 0, reader: 0, code: code.to_vec() };
        let loaded = if code.starts_with(ELF_MAGIC) {
            executable.link()
        } else {
            Err(Error::Load("the device code is not a code object".into()))
        };
        let target = &executable.hsa.agent.info.target;
        loaded.map_err(|error| Error::Load(format!("{error}; this device takes one built for {target}")))?;
        Ok(executable)
    }

    fn link(&mut self) -> Result<()> {
        let (api, agent) = (self.hsa.agent.api, self.hsa.agent.handle);
        let check = |status| api.check("loading the code object", status);
        let Executable { handle, reader, code, .. } = self;
        unsafe {
            check((api.hsa_code_object_reader_create_from_memory)(code.as_ptr(), code.len(), reader))?;
            check((api.hsa_executable_create_alt)(PROFILE_FULL, ROUNDING_DEFAULT, null(), handle))?;
            check((api.hsa_executable_load_agent_code_object)(*handle, agent, *reader, null(), null_mut()))?;
            check((api.hsa_executable_freeze)(*handle, null()))
        }
    }

    fn symbol(&self, name: &str) -> Result<Option<Handle>> {
        let (agent, mut symbol) = (self.hsa.agent, 0);
        let Ok(name) = CString::new(name) else { return Ok(None) };
        let look_up = agent.api.hsa_executable_get_symbol_by_name;
        match unsafe { look_up(self.handle, name.as_ptr(), &agent.handle, &mut symbol) } {
            INVALID_SYMBOL_NAME => Ok(None),
            status => agent.api.check("finding a symbol", status).map(|()| Some(symbol)),
        }
    }

    /// A symbol's attribute. Each that kcc reads is an unsigned number of up to 8 bytes.
    fn attribute(&self, symbol: Handle, attribute: u32) -> Result<u64> {
        let api = self.hsa.agent.api;
        unsafe { api.query(api.hsa_executable_symbol_get_info, symbol, attribute) }
    }
}

impl Image for Executable {
    fn function(&self, entry: &Entry) -> Result<Option<Function>> {
        let Some(symbol) = self.symbol(&format!("{}.kd", entry.symbol))? else { return Ok(None) };
        let get = |attribute| self.attribute(symbol, attribute);
        let stack = if get(SYMBOL_DYNAMIC_STACK)? == 0 { 0 } else { DYNAMIC_STACK_BYTES };
        let hidden_at = entry.signature.buffer_size().next_multiple_of(8) as usize;
        let shared_bytes = get(SYMBOL_GROUP_SIZE)?;
        let launcher = Box::new(Kernel {
            hsa: self.hsa.clone(),
            slots: entry.signature.slots(),
            hidden_at,
            kernarg_bytes: (hidden_at + hidden::SIZE).max(get(SYMBOL_KERNARG_SIZE)? as usize),
            packet: PacketBody {
                kernel_object: get(SYMBOL_KERNEL_OBJECT)?,
                private_bytes: get(SYMBOL_PRIVATE_SIZE)? as u32 + stack,
                group_bytes: shared_bytes as u32,
                ..PacketBody::default()
            },
        });
        Ok(Some(Function { max_threads: max_threads(entry), shared_bytes, launcher }))
    }

    fn report_pointer(&self) -> Result<Option<u64>> {
        self.symbol(report::SYMBOL)?.map(|symbol| self.attribute(symbol, SYMBOL_VARIABLE_ADDRESS)).transpose()
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let api = self.hsa.agent.api;
        if self.handle != 0 {
            unsafe { (api.hsa_executable_destroy)(self.handle) };
        }
        if self.reader != 0 {
            unsafe { (api.hsa_code_object_reader_destroy)(self.reader) };
        }
    }
}

struct Kernel {
    hsa: Arc<Hsa>,
    slots: Vec<Slot>,
    hidden_at: usize,
    kernarg_bytes: usize,
    /// What every dispatch has in common.
    packet: PacketBody,
}

impl Launcher for Kernel {
    fn launch(&self, _kernel: &str, stream: u64, dispatch: &Dispatch, args: &[u64]) -> Result<()> {
        let mut grid = [0; 3];
        for (threads, (&blocks, &block)) in grid.iter_mut().zip(dispatch.grid.iter().zip(&dispatch.block)) {
            *threads = blocks.checked_mul(block).ok_or_else(|| {
                let most = u32::MAX;
                Error::Invalid(format!(
                    "{blocks} blocks of {block} are over AMD's limit of {most} threads an axis"
                ))
            })?;
        }
        let workgroup = dispatch.block.map(|threads| threads as u16);
        let group_bytes = self.packet.group_bytes + dispatch.shared_bytes;
        let packet = PacketBody { workgroup, grid, group_bytes, ..self.packet };
        self.hsa.queue(stream).lock().submit(packet, self.kernarg_bytes, |buffer| {
            pack(&self.slots, args, buffer);
            write_hidden(dispatch, &mut buffer[self.hidden_at..]);
        })
    }
}

/// The remainders and offsets stay 0, since a grid is whole blocks and starts at the origin.
fn write_hidden(dispatch: &Dispatch, block: &mut [u8]) {
    let mut put = |at: usize, bytes: &[u8]| block[at..][..bytes.len()].copy_from_slice(bytes);
    for axis in 0..3 {
        put(hidden::BLOCK_COUNT + 4 * axis, &dispatch.grid[axis].to_le_bytes());
        put(hidden::GROUP_SIZE + 2 * axis, &(dispatch.block[axis] as u16).to_le_bytes());
    }
    put(hidden::GRID_DIMS, &3u16.to_le_bytes());
    put(hidden::DYNAMIC_LDS_SIZE, &dispatch.shared_bytes.to_le_bytes());
}
