//! Running launch plans.
//!
//! A plan is flattened once, at load, into instructions over a small file of registers. Each distinct
//! expression is computed once on any path, and a launch allocates nothing on the host.

mod dry_run;
mod flatten;
mod interval;
mod run;

use kcc_ir::{HostOp, Message, Type};

pub(crate) use dry_run::entries_used;
pub(crate) use flatten::flatten;

use crate::{Error, Result};

/// What a plan asks of a device.
pub(crate) trait Host {
    fn refuse(&self, reason: String) -> Error;
    /// `entry` is a position in the manifest, and the grid is not empty.
    fn launch(
        &mut self,
        entry: usize,
        grid: [i64; 3],
        block: [i64; 3],
        shared: i64,
        args: &[u64],
    ) -> Result<()>;
    fn allocate(&mut self, bytes: u64, zeroed: bool) -> Result<u64>;
    fn free(&mut self, address: u64);
    fn read(&mut self, address: u64) -> Result<i64>;
}

/// An index into a launch's registers. The kernel's slots come first.
type Register = u32;
/// An index into the instructions.
type Label = u32;

/// How many registers the launch shape takes: the grid, the block and the shared memory.
const SHAPE_REGISTERS: u32 = 7;

#[derive(Default)]
pub(crate) struct FlatPlan {
    /// Where the launch shape goes. The plan's variables follow it.
    shape: Register,
    /// What the registers start as, which is how constants get there.
    initial: Vec<u64>,
    instructions: Vec<Instruction>,
    tests: Vec<Test>,
    refusals: Vec<(Message, Vec<Register>)>,
    launches: Vec<FlatLaunch>,
    /// Each holds the address of a live temporary, or 0.
    temporaries: Vec<Register>,
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Instruction {
    /// The result's register comes first, as in the next four.
    Binary(HostOp, Register, Register, Register),
    /// The commonest operations skip `Binary`'s second dispatch.
    Mul(Register, Register, Register),
    Min(Register, Register, Register),
    Wrap(Type, Register, Register),
    BitLength(Register, Register),
    Copy {
        to: Register,
        from: Register,
    },
    Jump(Label),
    /// Makes these tests in order, up to the first that jumps. Most of a plan is such runs.
    Test {
        first: u32,
        count: u32,
    },
    Refuse(u32),
    Launch(u32),
    /// Jumps unless `counter` is short of `stop`, in the direction of `step`.
    JumpIfDone {
        counter: Register,
        stop: Register,
        step: Register,
        to: Label,
    },
    Advance {
        counter: Register,
        step: Register,
    },
    Allocate {
        temporary: Register,
        bytes: Register,
        zeroed: bool,
    },
    Read {
        to: Register,
        address: Register,
    },
}

/// Jumps if `a - least` is over `b + span`, wrapping and unsigned. With 0 in `b` that tests an interval, and
/// with `i64::MIN` for both numbers it tests `a > b`.
#[derive(Clone, Copy)]
struct Test {
    a: Register,
    b: Register,
    least: i64,
    span: i64,
    to: Label,
}

struct FlatLaunch {
    entry: usize,
    grid: [Register; 3],
    block: [Register; 3],
    shared_bytes: Register,
    /// The registers that hold the entry's slots.
    args: std::ops::Range<usize>,
}
