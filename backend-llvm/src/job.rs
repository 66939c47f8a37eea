//! What a back end is asked for, and what it answers.

use std::sync::Arc;

use kcc_ir::{FpMode, Function, FunctionKind, Module, Span};

/// LLVM bitcode or IR text that defines `extern` functions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    /// What messages call it.
    pub name: String,
    pub bytes: Arc<[u8]>,
}

/// How code is generated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// False for `-O0`, which keeps variables in stack slots and never fuses `a * b + c`.
    pub optimise: bool,
    pub fp: FpMode,
    /// Whether the output carries line tables for debuggers and profilers.
    pub line_tables: bool,
    pub libraries: Vec<Library>,
}

impl Default for Options {
    fn default() -> Self {
        Options { optimise: true, fp: FpMode::default(), line_tables: false, libraries: Vec::new() }
    }
}

/// Some of a module's functions, to be compiled into one image.
#[derive(Clone, Debug)]
pub struct Job<'a> {
    pub module: &'a Module,
    pub functions: Vec<&'a Function>,
    pub options: &'a Options,
}

impl<'a> Job<'a> {
    /// Every function of the module.
    pub fn whole(module: &'a Module, options: &'a Options) -> Self {
        Job { module, functions: module.functions.iter().collect(), options }
    }

    /// The functions that are entry points.
    pub fn kernels(&self) -> impl Iterator<Item = &'a Function> {
        self.functions.iter().copied().filter(|func| matches!(func.kind, FunctionKind::Kernel(_)))
    }
}

/// The most threads in a kernel's block, if it says.
pub fn block_threads(func: &Function) -> Option<u32> {
    let bounds = func.bounds();
    bounds.block.map(|shape| shape.iter().product()).or(bounds.max_threads)
}

/// Why code could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    /// The source that is at fault, if any is.
    pub span: Option<Span>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Error { message: message.into(), span: None }
    }

    pub fn at(span: Span, message: impl Into<String>) -> Error {
        Error { message: message.into(), span: Some(span).filter(|&span| span != Span::default()) }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// What one entry point needs of the device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub symbol: String,
    /// 32-bit registers for each thread.
    pub registers: u32,
    /// Registers that a warp's lanes share, which only AMD reports.
    pub scalar_registers: Option<u32>,
    /// The bytes for each thread that are stored to memory for want of registers.
    pub spill_bytes: u32,
    /// Bytes of fixed-size shared memory for each block.
    pub shared_bytes: u32,
    /// Bytes of memory for each thread: local arrays and spills.
    pub scratch_bytes: u32,
    pub occupancy: Occupancy,
}

/// How many warps a multiprocessor (on AMD, a SIMD) can hold at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occupancy {
    pub warps: u32,
    /// The hardware's limit.
    pub most_warps: u32,
    /// The threads in a block that the figure assumes.
    pub block_threads: u32,
}
