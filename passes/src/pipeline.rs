//! The order of the passes, for the general entry and for each variant.

use kcc_ir::{Function, FunctionKind};

use crate::contract::Contract;
use crate::merge::{self, Coupling};
use crate::prove::{self, Reach};
use crate::unroll::{self, Which};
use crate::{
    Options, aggregate, cost, counted, dce, dense, fuse, invariant, narrow, offsets, order, pitched,
    postpone, predicate, promote, redirect, registers, simplify, structure, vectorise,
};

/// A kernel larger than this gets no variants, which would multiply the time that it takes to compile.
const LARGEST_SPECIALISED: u64 = 60_000;

/// The general entry, and the variants from the least demanding to the most.
pub fn run(func: &Function, options: &Options) -> (Function, Vec<(Function, Contract)>) {
    if options.level == 0 {
        return (unroll::run(func, Which::Requested).unwrap_or_else(|| func.clone()), Vec::new());
    }
    let func = tidy(&structure::run(&dense::fix_declared_block(func)), Which::Revealing);
    let mut variants = Vec::new();
    let is_kernel = matches!(func.kind, FunctionKind::Kernel(_));
    if is_kernel
        && options.variants
        && options.level >= 2
        && cost::size(&func, func.body) <= LARGEST_SPECIALISED
    {
        let (dense, mut contract) = specialise(&func, func.bounds().block.or(options.block));
        let merged = (options.level >= 3).then(|| merged(&func, &dense, &contract, options)).flatten();
        variants.push((finish(&dense, &mut contract, false, options), contract));
        variants.extend(merged);
    }
    let mut contract = Contract::general(&func);
    let proved = prove::run(&simplify::run(&func), &mut contract, Reach::Anywhere);
    for (variant, _) in &mut variants {
        aggregate::run(variant, options.warp_size).into_iter().for_each(|joined| *variant = joined);
        if let Some(fused) = options.fuses.then(|| fuse::run(variant)).flatten() {
            *variant = dce::run(&fused);
        }
    }
    (finish(&proved, &mut contract, false, options), variants)
}

/// Simplifies, and unrolls some loops.
fn tidy(func: &Function, which: Which) -> Function {
    let simplified = simplify::run(func);
    match unroll::run(&simplified, which) {
        // An unrolled `while` loop leaves a block behind, for `structure` to remove.
        Some(unrolled) => dce::run(&structure::run(&simplify::run(&unrolled))),
        None => dce::run(&simplified),
    }
}

/// The kernel for dense arrays, with as few checks as may be.
fn specialise(func: &Function, block: Option<[u32; 3]>) -> (Function, Contract) {
    let (mut dense, mut contract) = dense::run(func, block);
    if block != func.bounds().block {
        dense = tidy(&dense, Which::Revealing);
    }
    let mut dense = simplify::run(&dense);
    if let Some(turned) = counted::run(&dense, &mut contract) {
        dense = simplify::run(&dce::run(&structure::run(&simplify::run(&turned))));
    }
    let proved = prove::run(&dense, &mut contract, Reach::Anywhere);
    let mut func = dce::run(&simplify::run(&proved));
    invariant::run(&mut func, &mut contract);
    if let Some(promoted) = promote::run(&func) {
        func = dce::run(&simplify::run(&promoted));
    }
    (func, contract)
}

fn merged(
    func: &Function,
    dense: &Function,
    contract: &Contract,
    options: &Options,
) -> Option<(Function, Contract)> {
    if dense.bounds().merge == Some([1; 3]) {
        return widened(dense, contract, options);
    }
    let coupled = merge::coupling(dense) != Coupling::None;
    let (func, mut contract) = match dense.bounds().block {
        None if coupled => specialise(func, Some(merge::likely_shape(dense, contract)?)),
        _ => (dense.clone(), contract.clone()),
    };
    // Neighbours share the loads of short loops, such as a filter's. A tile's inner loop stays one.
    let func = if coupled { func } else { tidy(&func, Which::Small) };
    let merged = merge::run(&func, &mut contract, options)?;
    let proved = prove::run(&simplify::run(&dce::run(&merged)), &mut contract, Reach::Nowhere);
    Some((finish(&proved, &mut contract, true, options), contract))
}

/// A kernel whose threads are as large as they should be, for aligned arrays, if that widens an access.
fn widened(dense: &Function, contract: &Contract, options: &Options) -> Option<(Function, Contract)> {
    let mut contract = contract.clone();
    let pitched = pitched::run(dense, &mut contract);
    let known = contract.conditions.len();
    let func = finish(&pitched, &mut contract, true, options);
    (contract.conditions.len() > known).then_some((func, contract))
}

/// Picks instructions: 32-bit indices, unrolled inner loops and wide accesses.
fn finish(func: &Function, contract: &mut Contract, may_align: bool, options: &Options) -> Function {
    let ordered = contract.is_variant.then(|| order::run(func, contract)).flatten();
    let narrowed =
        narrow::run(&simplify::run(&tidy(ordered.as_ref().unwrap_or(func), Which::Small)), contract);
    let mut func = dce::run(&simplify::run(&narrowed));
    if contract.is_variant {
        func = predicate::run(&func).unwrap_or(func);
        let which = if options.guards_are_free { Which::Guarded } else { Which::Inner };
        if let Some(unrolled) = unroll::run(&func, which) {
            func = simplify::run(&unrolled);
            registers::run(&mut func);
        }
    }
    let func = simplify::run(&offsets::run(&func));
    let mut func = dce::run(&vectorise::run(&func, may_align.then_some(&mut *contract)));
    if contract.is_variant {
        func = redirect::run(&func, contract, !options.guards_are_free).map_or(func, |sent| dce::run(&sent));
        postpone::run(&mut func);
    }
    func
}
