//! What the shared lowering asks of a target.

use inkwell::values::FunctionValue;
use kcc_ir::{AtomicOp, Axis, Barrier, Function, Matrix, Module, Order, Prim, Scope, Shuffle, Space, Type};

use crate::{Code, Result, Ty, Val};

/// A target's facts.
#[derive(Clone, Debug)]
pub struct Machine {
    pub triple: &'static str,
    pub cpu: String,
    pub features: String,
    pub kernel_convention: u32,
    /// The most bytes of local memory in a thread.
    pub local_limit: u64,
    /// The vendor's maths library, as bitcode.
    pub maths: &'static [u8],
    /// How the names of its functions start.
    pub maths_prefix: &'static str,
}

/// A special register that holds one axis of a thread's place or of the launch's shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    ThreadIdx,
    BlockIdx,
    BlockDim,
    GridDim,
}

/// A pointer with a constant number of bytes still to be added, so that they can go in the instruction.
#[derive(Clone, Copy, Debug)]
pub struct Address<'c> {
    pub space: Space,
    pub base: Val<'c>,
    pub offset: i64,
}

impl Address<'_> {
    pub fn plus(self, bytes: i64) -> Self {
        Address { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// One load or store of 1, 2 or 4 integer words, aligned to their whole size, which is at most 16 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Transfer<'c> {
    pub guard: Val<'c>,
    pub address: Address<'c>,
    pub word_bits: u32,
    pub words: u32,
    pub invariant: bool,
}

impl<'c> Transfer<'c> {
    pub(crate) fn ty(&self, code: &Code<'c>) -> Ty<'c> {
        code.packed_type(code.int_type(self.word_bits), self.words)
    }

    /// Loads the words at `pointer`, packed, whatever the guard says.
    pub fn read(&self, code: &Code<'c>, pointer: Val<'c>) -> Val<'c> {
        let load = if self.invariant { Code::load_invariant } else { Code::load };
        load(code, self.ty(code), pointer, self.words * self.word_bits / 8)
    }
}

/// An atomic operation.
#[derive(Clone, Copy, Debug)]
pub struct Atomic<'c> {
    pub op: AtomicOp,
    pub order: Order,
    pub scope: Scope,
    pub ty: Type,
    pub guard: Val<'c>,
    pub address: Address<'c>,
    /// Whether anything reads the old value.
    pub used: bool,
}

/// What differs between vendors. A method that gives an `Option` or a `bool` may decline, having built nothing,
/// and the portable form is used. Masks are `i64`.
pub trait Target: Sync {
    /// Registers the target with LLVM.
    fn initialise(&self);
    fn machine(&self, module: &Module) -> Machine;
    fn address_space(&self, space: Space) -> u16;
    /// LLVM's name for a scope.
    fn scope_name(&self, scope: Scope) -> &'static str;
    /// The attribute and address space of a pointer that stands for a vector, complex or struct parameter, if
    /// such a parameter is not passed as its scalars.
    fn aggregate_param(&self, kernel: bool) -> Option<(&'static str, u16)>;
    /// Gives a function its attributes, or refuses it.
    fn declare(&self, code: &Code, func: &Function, function: FunctionValue) -> Result<()>;
    /// What a function does before anything else.
    fn enter(&self, _: &Code, _: &Function) {}
    /// The width of the registers that a constraint of inline assembly names, if it has only one.
    fn register_bits(&self, constraint: &str) -> Option<u32>;

    /// Completes the module once the libraries are linked.
    fn finish(&self, code: &Code);
    /// The passes to run on the module, in the syntax of `opt -passes`; `linked` says whether it has library code.
    fn passes(&self, code: &Code, linked: bool) -> String;
    /// The last changes, which those passes would undo.
    fn after_passes(&self, _code: &Code) {}
    /// The code generator's passes to leave out, separated by spaces.
    fn skipped_passes(&self, code: &Code) -> String;
    /// Whether line tables are directives for a later assembler, which also fuses `a * b + c` where it can.
    fn is_virtual(&self) -> bool;

    /// An `i32`.
    fn register<'c>(&self, code: &Code<'c>, register: Register, axis: Axis) -> Val<'c>;
    /// An `i32`.
    fn lane_id<'c>(&self, code: &Code<'c>) -> Val<'c>;
    /// An `i32`.
    fn shared_bytes<'c>(&self, code: &Code<'c>) -> Val<'c>;

    /// The name of the maths library's function for an operation.
    fn maths_function(&self, code: &Code, prim: Prim, ty: Type) -> String;
    /// An operation that the target does better than the portable form.
    fn prim<'c>(&self, code: &Code<'c>, prim: Prim, ty: Type, args: &[Val<'c>]) -> Option<Val<'c>>;
    /// `f32` or `f64` to a 32-bit or 64-bit integer, saturating, with 0 for NaN.
    fn float_to_int<'c>(&self, code: &Code<'c>, value: Val<'c>, from: Type, to: Type) -> Val<'c>;

    /// A load under a guard, without a branch.
    fn predicated_load<'c>(&self, _: &Code<'c>, _: &Transfer<'c>) -> Option<Vec<Val<'c>>> {
        None
    }
    /// A store under a guard, without a branch.
    fn predicated_store<'c>(&self, _: &Code<'c>, _: &Transfer<'c>, _words: &[Val<'c>]) -> bool {
        false
    }
    /// An atomic update that takes one value, where the hardware has it.
    fn atomic<'c>(&self, code: &Code<'c>, atomic: &Atomic<'c>, value: Val<'c>) -> Option<Val<'c>>;

    /// A plain barrier.
    fn barrier(&self, code: &Code);
    /// A barrier of any other kind.
    fn barrier_vote<'c>(&self, code: &Code<'c>, kind: Barrier, vote: Val<'c>) -> Val<'c>;
    fn sync_warp<'c>(&self, code: &Code<'c>, mask: Val<'c>);
    /// Shuffles an `i32`, given the mask, it, the lane and the width.
    fn shuffle<'c>(&self, code: &Code<'c>, kind: Shuffle, args: [Val<'c>; 4]) -> Val<'c>;
    /// The result may include lanes outside the mask.
    fn ballot<'c>(&self, code: &Code<'c>, mask: Val<'c>, vote: Val<'c>) -> Val<'c>;
    /// The result may include lanes outside the mask.
    fn match_any<'c>(&self, code: &Code<'c>, mask: Val<'c>, value: Val<'c>) -> Val<'c>;
    fn active_mask<'c>(&self, code: &Code<'c>) -> Val<'c>;
    /// `Op::Matrix`, given its operands and sums. `None` if the target has another form, or none.
    fn matrix<'c>(&self, code: &Code<'c>, form: Matrix, ty: Type, args: [&[Val<'c>]; 3]) -> Option<Val<'c>>;
}
