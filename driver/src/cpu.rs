//! The `cpu` device: the interpreter. A launch has ended when it returns, but reports as a GPU's would.

use std::sync::Arc;

use kcc_interp::{Finding, Kind, MemoryError};
use kcc_ir::{Entry, Module};
use parking_lot::Mutex;

use crate::backend::{Backend, Code, DEFAULT_STREAM, Dispatch, Function, Image, Launcher, max_threads};
use crate::reports::Inbox;
use crate::{CpuOptions, DeviceId, DeviceInfo, Error, Fault, Output, Result};

pub(crate) fn info(options: CpuOptions) -> DeviceInfo {
    DeviceInfo {
        id: DeviceId::Cpu,
        name: "interpreter and race checker".into(),
        target: "cpu".into(),
        warp_size: options.warp_size,
        memory_bytes: None,
        max_shared_bytes: kcc_interp::MAX_SHARED,
        processors: 1,
    }
}

pub(crate) fn open(options: CpuOptions) -> Arc<dyn Backend> {
    Arc::new(Cpu { options, memory: Mutex::default() })
}

struct Cpu {
    options: CpuOptions,
    memory: Mutex<kcc_interp::Memory>,
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Error {
        match error {
            MemoryError::OutOfMemory(bytes) => Error::OutOfMemory(bytes),
            other => Error::Invalid(other.to_string()),
        }
    }
}

impl Backend for Cpu {
    fn allocate(&self, bytes: u64) -> Result<u64> {
        Ok(self.memory.lock().allocate(bytes)?)
    }

    fn allocate_zeroed(&self, bytes: u64) -> Result<u64> {
        self.allocate(bytes)
    }

    fn free(&self, address: u64) {
        let freed = self.memory.lock().free(address);
        debug_assert_eq!(freed, Ok(()));
    }

    fn write(&self, address: u64, data: &[u8]) -> Result<()> {
        Ok(self.memory.lock().write(address, data)?)
    }

    fn read(&self, address: u64, data: &mut [u8]) -> Result<()> {
        Ok(self.memory.lock().read(address, data)?)
    }

    fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        let data = self.memory.lock().bytes(from, bytes)?.to_vec();
        self.write(to, &data)
    }

    fn create_stream(&self) -> Result<u64> {
        Ok(DEFAULT_STREAM)
    }

    fn destroy_stream(&self, _stream: u64) {}

    fn wait(&self, _stream: u64) -> Result<()> {
        Ok(())
    }

    fn wait_for_all(&self) -> Result<()> {
        Ok(())
    }

    fn load(self: Arc<Self>, code: Code, inbox: &Arc<Inbox>) -> Result<Box<dyn Image>> {
        match code {
            Code::Ir(module) => Ok(Box::new(Interpreted { cpu: self, inbox: inbox.clone(), module })),
            Code::Binary(_) => {
                Err(Error::Load("`cpu` runs IR, not device code; see `Program::interpret`".into()))
            }
        }
    }
}

#[derive(Clone)]
struct Interpreted {
    cpu: Arc<Cpu>,
    inbox: Arc<Inbox>,
    module: Arc<Module>,
}

impl Image for Interpreted {
    fn function(&self, entry: &Entry) -> Result<Option<Function>> {
        let index = self.module.functions.iter().position(|function| function.symbol == entry.symbol);
        Ok(index.map(|index| Function {
            max_threads: max_threads(entry),
            shared_bytes: entry.shared_bytes,
            launcher: Box::new(InterpretedFunction { image: self.clone(), index }),
        }))
    }

    fn report_pointer(&self) -> Result<Option<u64>> {
        Ok(None)
    }
}

struct InterpretedFunction {
    image: Interpreted,
    index: usize,
}

impl Launcher for InterpretedFunction {
    fn launch(&self, kernel: &str, _stream: u64, dispatch: &Dispatch, slots: &[u64]) -> Result<()> {
        let Interpreted { cpu, inbox, module } = &self.image;
        let (function, &Dispatch { grid, block, shared_bytes }) = (&module.functions[self.index], dispatch);
        let shared_bytes = shared_bytes.into();
        let dispatch = kcc_interp::Dispatch { module, function, slots, grid, block, shared_bytes };
        let outcome = kcc_interp::launch(&mut cpu.memory.lock(), &dispatch, &cpu.options);

        let fault = |finding: Finding| Fault {
            kernel: kernel.into(),
            location: (module
                .sources
                .locate(finding.labels.first().map_or(function.span, |label| label.span)))
            .unwrap_or_default(),
            message: finding.render(&module.sources),
            values: if let Kind::Fault { values, .. } = finding.kind {
                values.map(u64::cast_signed)
            } else {
                [0; 2]
            },
            finding: Some(finding),
        };
        inbox.deliver_lines(&outcome.printed);
        outcome.warnings.into_iter().for_each(|race| inbox.deliver(Output::Race(fault(race))));
        match outcome.error {
            Some(finding) if finding.kind == Kind::Refused => return Err(Error::Invalid(finding.message)),
            Some(finding) => inbox.post(fault(finding)),
            None => {}
        }
        Ok(())
    }
}
