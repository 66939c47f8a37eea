//! A function as a flat list of steps on registers.
//!
//! Steps keep the order of the source, and a loop's only backward jump is its last step. So if the threads at
//! the lowest step always run first, threads that part at a branch meet again where the paths join.

mod allocate;
mod decode;
pub mod kernels;
mod usage;

use kcc_ir::{Access, Alloc, AtomicOp, Axis, Op, Order, Position, Scope, Span, Type};
use smallvec::SmallVec;

pub use decode::decode;
pub use usage::Usage;

use crate::race::Place;

pub type Reg = usize;
pub type Regs = SmallVec<[Reg; 3]>;

#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// Computes one result from three operands.
    Map(kernels::Kernel),
    /// Copies the operands to the results and goes to this later step.
    Jump(usize),
    /// Goes to this later step where the operand is false.
    Branch(usize),
    /// Starts an iteration of an `Op::Loop`.
    Head,
    /// Copies the operands to the results and goes back to `head`, using `cost` of the threads' turn.
    Repeat {
        head: usize,
        cost: u32,
    },
    Exit,
    Load(Transfer, Access),
    Store(Transfer),
    Atomic(Transfer, AtomicOp, Order, Scope),
    /// An operation that needs no decoding, with its operands and results as in the IR.
    Plain(&'a Op, Type),
}

/// What a step that touches memory moves.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub ty: Type,
    pub align: u32,
    /// An index into [`Code::places`].
    pub place: u32,
}

pub struct Step<'a> {
    pub action: Action<'a>,
    pub args: Regs,
    pub results: Regs,
    pub span: Span,
}

/// What a register holds before the first step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Const(u64),
    Slot(usize),
    Position(Position, Axis),
    LaneId,
    SharedBytes,
    Address(Alloc),
}

#[derive(Default)]
pub struct Code<'a> {
    pub steps: Vec<Step<'a>>,
    pub registers: usize,
    /// No step writes an input's register.
    pub inputs: Vec<(Reg, Input, Usage)>,
    pub places: Vec<Place>,
    /// Whether nothing but barriers orders the threads.
    pub barriers_only: bool,
}
