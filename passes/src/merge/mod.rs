//! Gives one real thread the work of several of the source's, so that their accesses are batched, widened and
//! shared.
//!
//! Threads that only meet at barriers may run in any order between them, so interleaving some in one real
//! thread is one of the orders that the source allows.

mod block;
mod grid;
mod interior;
mod jam;

use kcc_ir::{AtomicOp, Barrier, Function, InstData, Op, Order, Space};

pub use block::likely_shape;

use crate::contract::Contract;
use crate::{Options, cost, flow};

/// The most code that merging may make.
const BUDGET: u64 = 2400;

/// How a kernel's threads depend on each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coupling {
    None,
    /// Through shared memory and barriers.
    Block,
    /// Through warp operations too.
    Warp,
    /// In a way that needs each to be a real thread.
    Unmergeable,
}

pub fn coupling(func: &Function) -> Coupling {
    let of = |inst: &InstData| match inst.op {
        Op::Address(alloc) if func.allocs[alloc].space == Space::Local => Coupling::Unmergeable,
        Op::Address(alloc) if func.allocs[alloc].space == Space::Shared => Coupling::Block,
        Op::Barrier(Barrier::Plain) | Op::SharedBytes => Coupling::Block,
        Op::LaneId | Op::SyncWarp | Op::Shuffle(_) | Op::Ballot | Op::MatchAny => Coupling::Warp,
        Op::Atomic(op, Order::Relaxed, _) if op != AtomicOp::Load => Coupling::None,
        Op::Atomic(..) | Op::Barrier(_) | Op::Fence(_) | Op::ActiveMask | Op::Asm(_) | Op::Extern(_) => {
            Coupling::Unmergeable
        }
        Op::Print(_) | Op::Loop | Op::Matrix(..) => Coupling::Unmergeable,
        _ => Coupling::None,
    };
    let own = func.walk(func.body).map(|inst| of(&func[inst])).max().unwrap_or(Coupling::None);
    if flow::escapes(func, func.body) || func.bounds().merge == Some([1; 3]) {
        Coupling::Unmergeable
    } else {
        own
    }
}

/// The merged kernel, if merging is legal and likely to pay. The contract is then that kernel's.
pub fn run(func: &Function, contract: &mut Contract, options: &Options) -> Option<Function> {
    let most = u32::try_from(BUDGET / cost::size(func, func.body).max(1)).ok().filter(|&most| most > 1)?;
    let most = 1 << most.ilog2();
    // In two steps, so that the product cannot wrap.
    let plane = contract.threads(0).op(kcc_ir::HostOp::Mul, contract.threads(1));
    let threads = plane.op(kcc_ir::HostOp::Min, 1 << 36).op(kcc_ir::HostOp::Mul, contract.threads(2));
    contract.require(kcc_ir::Expr::Const(options.merge_from).op(kcc_ir::HostOp::Le, threads));
    match coupling(func) {
        Coupling::None => grid::merge(func, contract, most, options),
        Coupling::Block => block::merge(func, contract, most, None, options),
        Coupling::Warp => block::merge(func, contract, most, Some(options.warp_size), options),
        Coupling::Unmergeable => None,
    }
}

/// Every combination of one number below each factor, the first changing fastest.
fn members([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    itertools::iproduct!(0..z, 0..y, 0..x).map(|(z, y, x)| [x, y, z])
}
