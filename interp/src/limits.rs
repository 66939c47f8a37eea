//! The dispatches that a GPU would refuse.

use kcc_ir::{MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID, Space};

use crate::{Dispatch, MAX_LOCAL, MAX_SHARED, Options};

pub fn check(dispatch: &Dispatch, options: &Options) -> Result<(), String> {
    let Dispatch { function, grid, block, .. } = *dispatch;
    let within = |what: &str, given: u64, most: u64| {
        if given <= most { Ok(()) } else { Err(format!("{given} {what} are over the limit of {most}")) }
    };
    if ![32, 64].contains(&options.warp_size) {
        return Err(format!("a warp has 32 or 64 lanes, not {}", options.warp_size));
    }
    if dispatch.slots.len() != function.params().len() {
        return Err(format!("`{}` takes {} slots", function.symbol, function.params().len()));
    }
    if block.contains(&0) {
        return Err("a block must have a thread along each axis".into());
    }
    if let Some(fixed) = function.bounds().block.filter(|&fixed| fixed != block) {
        return Err(format!("the block is {block:?}, but the kernel's is fixed at {fixed:?}"));
    }
    for axis in 0..3 {
        within("threads along an axis of a block", block[axis].into(), MAX_BLOCK[axis].into())?;
        within("blocks along an axis of a grid", grid[axis].into(), MAX_GRID[axis].into())?;
    }
    let most = function.bounds().max_threads.map_or(MAX_BLOCK_THREADS, |most| most.min(MAX_BLOCK_THREADS));
    within("threads in a block", block.iter().product::<u32>().into(), most.into())?;
    let shared = function.static_bytes(Space::Shared).saturating_add(dispatch.shared_bytes);
    within("bytes of shared memory", shared, MAX_SHARED)?;
    within("bytes of local memory", function.static_bytes(Space::Local), MAX_LOCAL)
}
