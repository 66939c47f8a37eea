//! Reads what a kernel needs from LLVM's notes in the assembly.

use kcc_backend_llvm::{Occupancy, Resources, block_threads};
use kcc_ir::{Function, MAX_BLOCK_THREADS};

use crate::Gfx;

/// The first number after `label` that itself follows `start`.
fn figure(assembly: &str, start: &str, label: &str) -> u32 {
    let rest = assembly.split_once(start).and_then(|(_, rest)| rest.split_once(label));
    rest.and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

pub fn read(gfx: Gfx, func: &Function, assembly: &str) -> Resources {
    let comment = |label| figure(assembly, &format!(".amdhsa_kernel {}\n", func.symbol), label);
    let metadata = |label| figure(assembly, &format!(" {}.kd\n", func.symbol), label);
    let most_warps = match gfx.version() {
        [9, 0, 8] => 10,
        [9, ..] => 8,
        _ => 16,
    };
    let block_threads = block_threads(func).unwrap_or(MAX_BLOCK_THREADS);
    Resources {
        symbol: func.symbol.clone(),
        registers: metadata(".vgpr_count:"),
        scalar_registers: Some(comment("; TotalNumSgprs:")),
        spill_bytes: 4 * metadata(".vgpr_spill_count:"),
        shared_bytes: comment("; LDSByteSize:"),
        scratch_bytes: comment("; ScratchSize:"),
        occupancy: Occupancy { warps: comment("; Occupancy:"), most_warps, block_threads },
    }
}
