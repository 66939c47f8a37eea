//! The limits on a program. Past one, the refusal is quick and names it.

/// Bytes in one source file.
pub const SOURCE_BYTES: u64 = 16 << 20;
/// Brackets inside brackets, indented blocks inside blocks, and tuples inside tuples.
pub const NESTING: usize = 200;
/// Operators, calls and subscripts inside one another. A chain such as `a + b + c` counts once.
pub const EXPRESSION_DEPTH: usize = 1000;
/// Calls inside calls, compile-time recursion included.
pub const CALL_DEPTH: usize = 500;
/// Expressions, statements and constants inside one another, through all the calls that lead to them.
pub const TOTAL_DEPTH: usize = 5000;
/// Run-time branches and loops inside one another, once functions are inlined.
pub const CONTROL_DEPTH: usize = 1000;
/// Instructions in one kernel, once functions are inlined.
pub const INSTRUCTIONS: usize = 500_000;
/// Expressions that are worked through for one kernel.
pub const STEPS: usize = 5_000_000;
/// Bits in an integer constant.
pub const CONSTANT_BITS: u64 = 16_384;
/// Items in a tuple, those of nested tuples included, and bytes in a string.
pub const ITEMS: usize = 1 << 20;
/// Copies of a loop's body that `unroll=` may ask for.
pub const UNROLL: u64 = 65_536;
/// Axes of an array.
pub const RANK: usize = 8;
/// Bytes in a struct.
pub const STRUCT_BYTES: u32 = 4096;
/// Bytes of `local` arrays in one kernel.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// Bytes in one `constant` table.
pub const TABLE_BYTES: u64 = 8 << 20;
/// Errors that are reported in one run, and warnings likewise.
pub const MESSAGES: usize = 20;

/// The stack that a thread needs to compile any program within these limits.
pub const STACK_BYTES: usize = 128 << 20;
