//! Asks for more registers where a loop has many loads in flight.
//!
//! Left alone, `ptxas` keeps to the 32 registers of full occupancy, and undoes a loop's batching to do so. Half the
//! threads with twice the loads in flight are faster.
//! Preserves: the code; only the launch bounds change.

use kcc_ir::{Function, FunctionKind, LaunchBounds, MAX_BLOCK_THREADS, Op, Region};

use crate::flow;

/// How many loads in a loop's body need more than the usual registers.
const BATCH: usize = 16;

/// The most values that a loop may carry and still fit in those.
const MOST_CARRIED: usize = 24;

pub fn run(func: &mut Function) {
    let loads =
        |body: Region| func[body].insts.iter().filter(|&&inst| matches!(func[inst].op, Op::Load(_))).count();
    let batches = flow::contains(func, func.body, |inst| {
        // A loop that strides over the grid is usually launched to fill the device once, at full occupancy.
        matches!(inst.op, Op::For(_))
            && func.as_const(inst.args[2]).is_some()
            && loads(inst.regions[0]) >= BATCH
    });
    // The room is also a cap, of 64, which would spill a register tile.
    let needs_more = flow::contains(func, func.body, |inst| {
        matches!(inst.op, Op::Asm(_) | Op::Extern(_))
            || flow::carried(func, inst).is_some_and(|all| all.len() > MOST_CARRIED)
    });
    if let FunctionKind::Kernel(bounds @ LaunchBounds { min_blocks: None, .. }) = &mut func.kind
        && batches
        && !needs_more
    {
        let threads = bounds.block.map_or_else(
            || *bounds.max_threads.get_or_insert(MAX_BLOCK_THREADS),
            |block| block.iter().product(),
        );
        bounds.min_blocks = Some((MAX_BLOCK_THREADS / threads).min(16));
    }
}
