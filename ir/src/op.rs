//! What an instruction does. Each variant lists its operands, regions and results.
//!
//! An operation with a `guard` does nothing, and gives zeros, in a thread where that `Bool` is false.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Alloc, Prim, Site, Type};

/// Defines an enum whose variants have names in source and in printed IR.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $type { $($(#[$variant_doc])* $variant),* }

        impl $type {
            pub const ALL: &[$type] = &[$($type::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $($type::$variant => $name),* }
            }

            pub fn from_name(name: &str) -> Option<$type> {
                Self::ALL.iter().copied().find(|each| each.name() == name)
            }
        }
    };
}

named! {
    /// An axis of a grid or block. `axis as usize` indexes a shape.
    Axis { X "x", Y "y", Z "z", }
}

named! {
    /// A thread's place in the launch, or the launch's shape, along one axis.
    Position {
        ThreadIdx "thread_idx",
        BlockIdx "block_idx",
        BlockDim "block_dim",
        GridDim "grid_dim",
        /// `BlockIdx * BlockDim + ThreadIdx`.
        GlobalId "global_id",
        /// `GridDim * BlockDim`.
        GlobalSize "global_size",
    }
}

named! {
    /// The operation of an [`Op::Atomic`]. Each gives the old value, except `Store`, which gives nothing.
    AtomicOp {
        /// Takes no value.
        Load "load",
        Store "store",
        Exch "exch",
        /// Takes the expected value, then the new one, and compares bits.
        Cas "cas",
        Add "add",
        Sub "sub",
        /// On floats, ignores NaN.
        Min "min",
        /// On floats, ignores NaN.
        Max "max",
        And "and",
        Or "or",
        Xor "xor",
        /// Stores 0 if `old >= value`, else `old + 1`, comparing as unsigned.
        Inc "inc",
        /// Stores `value` if `old == 0 || old > value`, else `old - 1`, comparing as unsigned.
        Dec "dec",
    }
}

named! {
    /// How an atomic orders the accesses around it.
    Order { Relaxed "relaxed", Acquire "acquire", Release "release", AcqRel "acq_rel", }
}

named! {
    /// The threads for which an atomic or a fence holds.
    Scope { Block "block", Device "device", System "system", }
}

named! {
    /// What a block-wide barrier also works out.
    Barrier {
        /// `()`.
        Plain "plain",
        /// `(Bool) -> I32`: how many threads passed true.
        Count "count",
        /// `(Bool) -> Bool`.
        And "and",
        /// `(Bool) -> Bool`.
        Or "or",
    }
}

named! {
    /// Which lane a shuffle reads, as in CUDA. A source outside the segment of `width` lanes gives the
    /// thread's own value (for `Xor`, only one in a later segment does).
    Shuffle { Index "index", Up "up", Down "down", Xor "xor", }
}

named! {
    /// A warp's [matrix instruction](crate::matrix): NVIDIA's, or that of AMD's CDNA or RDNA 3.
    Matrix { Mma "mma", Mfma "mfma", Wmma "wmma", }
}

/// What a `for` loop asks of the unroller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unroll {
    /// The compiler's choice.
    #[default]
    Auto,
    Full,
    /// This many copies of the body. `By(1)` forbids unrolling, by later compilers too.
    By(u32),
}

/// The attributes of a `for` loop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ForInfo {
    /// The loop variable's name in the source.
    pub name: Option<Arc<str>>,
    pub unroll: Unroll,
    /// The user's word that the iterations are independent.
    pub parallel: bool,
}

/// What is known of a load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    /// The address is a multiple of this many bytes.
    pub align: u32,
    /// Nothing writes the place during the launch.
    pub invariant: bool,
}

impl Access {
    pub fn aligned(align: u32) -> Access {
        Access { align, invariant: false }
    }
}

/// Inline assembly, in LLVM's syntax.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Asm {
    /// Operands are `$0`, `$1`, ..., results first.
    pub template: String,
    /// Such as `=r,r,l`.
    pub constraints: String,
    /// The library's assembly writes an argument only through a pointer operand, and reads none through the
    /// non-coherent cache.
    pub library: bool,
}

/// An instruction's operation, with its compile-time attributes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// A row of the op table.
    Prim(Prim),
    /// `(value) -> other type`: converts a scalar as [`cast`](crate::cast) does, or a pointer to `Generic`.
    Cast,
    /// `(value) -> other type`: the same bits as a scalar of the same width. A pointer gives its address in its
    /// own space, as a `U64`; no argument may be written through that.
    Bitcast,

    /// `() -> I64`.
    Position(Position, Axis),
    /// `() -> I64`: the thread's index in its block, `x` fastest, modulo the warp size.
    LaneId,
    /// `() -> I64`: the bytes of dynamic shared memory that the launch gave.
    SharedBytes,

    /// `() -> Ptr`: the start of one of the function's allocations.
    Address(Alloc),
    /// `(base, index, stride, index, stride, ...) -> Ptr`: `base + unit * sum(index * stride) + offset` bytes.
    /// The indices and strides are all `I64` or all `I32`; the sum wraps in that type. It may point anywhere.
    Element { unit: u32, offset: i64 },
    /// `(guard, pointer) -> values`: one or more consecutive values of one scalar type.
    Load(Access),
    /// `(guard, pointer, values...)`: one or more consecutive values of one scalar type.
    Store(Access),
    /// `(guard, pointer, values...) -> old`: on global or shared memory, at any integer or float type.
    Atomic(AtomicOp, Order, Scope),
    /// `()`: an acquire and release fence.
    Fence(Scope),

    /// `(guard, index, extent) -> Bool`: `guard && 0 <= index < extent`, on two `I64`s or two `I32`s, where
    /// `extent` is not negative. It faults if only `guard` holds; the site's message takes both numbers.
    Bounds(Site),
    /// `(condition, values...)`: faults unless `condition`. The site's message takes the values, of which there
    /// are at most two, each `I64`.
    Assert(Site),
    /// `(values...)`: prints the site's message, which takes the scalar values, and a newline.
    Print(Site),

    /// Waits for the block's threads that have not exited, and orders their memory accesses.
    Barrier(Barrier),
    /// `(mask: U64)`: a barrier for the lanes of the mask.
    ///
    /// In every mask, the lanes that are absent or have exited, and the bits past the warp size, are ignored.
    SyncWarp,
    /// `(mask: U64, value, lane: I32, width: I32) -> value`, of any scalar type. Only the low bits of `lane`,
    /// those of a lane number, count.
    Shuffle(Shuffle),
    /// `(mask: U64, Bool) -> U64`: the lanes of the mask that passed true.
    Ballot,
    /// `(mask: U64, value: U32 | U64) -> U64`: the lanes of the mask that passed the same value.
    MatchAny,
    /// `() -> U64`: the lanes that are executing this instruction together.
    ActiveMask,
    /// `(mask: U64, left..., right..., sums...) -> sums`, on `F16` or `Bf16` operands. Every lane takes part, and
    /// the mask names them all. The sums' rounding is the device's.
    Matrix(Matrix, Type),

    /// `(values...) -> values`: may do anything.
    Asm(Arc<Asm>),
    /// `(values...) -> value?`: calls a function of linked bitcode, which may do anything.
    Extern(Arc<str>),
    /// `(value)`: the source variable of this name now holds the value. Only unoptimised builds have these.
    Variable(Arc<str>),

    /// `(Bool) {then} {else} -> values`: what the region that ran yields.
    If,
    /// `(start, stop, step, initial...) {body(index, carried...)} -> carried`: Python's `range`, on `I64`s or
    /// `I32`s. The index never wraps, and a step of zero runs no iteration. The body yields the next `carried`.
    For(ForInfo),
    /// `(initial...) {body(carried...)}`: runs the body for ever, on what it last yielded. Only `Leave` and
    /// `Exit` end it.
    Loop,
    /// `() {body} -> values`: what the body yields, or what a `Leave` that names the body passes.
    Block,
}

/// How far an operation, apart from its regions, may be moved, merged or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Depends on its operands and the thread alone.
    Pure,
    /// Only runs its regions.
    Control,
    /// Reads memory; may be dropped if unused.
    Read,
    /// May fault.
    Check,
    /// Writes memory, or is otherwise seen from outside.
    Write,
    /// Involves or orders other threads, or may do anything.
    Sync,
}

impl Op {
    pub fn effect(&self) -> Effect {
        match self {
            Op::Prim(_) | Op::Cast | Op::Bitcast | Op::Address(_) | Op::Element { .. } => Effect::Pure,
            Op::Position(..) | Op::LaneId | Op::SharedBytes => Effect::Pure,
            Op::If | Op::For(_) | Op::Loop | Op::Block => Effect::Control,
            Op::Load(_) => Effect::Read,
            Op::Bounds(_) | Op::Assert(_) => Effect::Check,
            Op::Store(_) | Op::Print(_) | Op::Variable(_) => Effect::Write,
            Op::Atomic(op, Order::Relaxed, _) if *op != AtomicOp::Load => Effect::Write,
            Op::Atomic(..) | Op::Fence(_) | Op::Barrier(_) | Op::Asm(_) | Op::Extern(_) => Effect::Sync,
            Op::SyncWarp | Op::Shuffle(_) | Op::Ballot | Op::MatchAny | Op::ActiveMask => Effect::Sync,
            Op::Matrix(..) => Effect::Sync,
        }
    }

    /// Whether this runs the user's own assembly or bitcode, of which nothing is known.
    pub fn is_foreign(&self) -> bool {
        matches!(self, Op::Extern(_)) || matches!(self, Op::Asm(asm) if !asm.library)
    }

    /// Whether the first operand is a guard.
    pub fn is_guarded(&self) -> bool {
        matches!(self, Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Bounds(_))
    }
}
