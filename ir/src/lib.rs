//! kcc's typed, structured SSA, and the launch plans that go with it.
//!
//! Values are scalars and pointers. The front end takes tuples, vectors, structs and array views apart, so an
//! access is a [`Op::Bounds`] per axis, an [`Op::Element`] that keeps its separate indices, and a guarded
//! [`Op::Load`], [`Op::Store`] or [`Op::Atomic`]. Device functions are already inlined.
//!
//! A [`Module`] is what the stages hand each other. The front end makes, for each thread kernel, one
//! [`Function`] and one [`Kernel`] whose [`Plan`] checks the arguments and launches that function. The passes
//! add variants of the function and the steps that choose between them. A back end turns the functions into
//! device code, and the [`Manifest`] is all that a launcher needs beside that code.

mod abi;
mod builder;
mod eval;
mod fold;
mod function;
mod host;
mod manifest;
pub mod matrix;
mod module;
mod op;
mod parts;
mod plan;
mod prim;
pub mod report;
mod rewrite;
mod source;
mod style;
pub mod text;
mod types;
mod verify;

pub use abi::{ArrayType, Field, Layout, Param, ParamKind, Signature, Slot, SlotRole, StructType, ValueType};
pub use builder::Builder;
pub use eval::cast;
pub use function::{
    Alloc, AllocData, Function, FunctionKind, Inst, InstData, LaunchBounds, Region, RegionData, Terminator,
    Value, ValueDef, Values,
};
pub use host::Host;
pub use manifest::{Entry, FORMAT_VERSION, Manifest, SiteInfo};
pub use module::{FpMode, Kernel, KernelKind, Module, Site, SiteData, Temporary};
pub use op::{
    Access, Asm, AtomicOp, Axis, Barrier, Effect, ForInfo, Matrix, Op, Order, Position, Scope, Shuffle,
    Unroll,
};
pub use parts::in_parts;
pub use plan::{Expr, HostOp, Inputs, Launch, Plan, Step};
pub use prim::{Class, Lowering, Operand, Prim, PrimInfo};
pub use report::{Message, Piece};
pub use rewrite::{Bindings, Rewrite, Rewriter};
pub use source::{FileId, Location, SourceFile, Sources, Span};
pub use style::Style;
pub use types::{Const, Space, Type};
pub use verify::{VerifyError, verify, verify_function};

/// The most threads in a block, on every device.
pub const MAX_BLOCK_THREADS: u32 = 1024;
/// The most blocks along each axis of a grid.
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// How the name of a parameter starts if it is added to the block's index along an axis, because the grid is one
/// batch of a larger one.
pub const FIRST_BLOCK: [&str; 3] = ["kcc_first_x", "kcc_first_y", "kcc_first_z"];
/// The most threads along each axis of a block.
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
/// The most bytes of fixed-size shared memory in a kernel.
pub const MAX_STATIC_SHARED: u64 = 48 * 1024;
