//! kcc's analyses, optimisations and kernel variants.

mod aggregate;
mod contract;
mod cost;
mod counted;
mod dce;
mod dense;
mod dispatch;
mod flow;
mod fuse;
mod inspect;
mod invariant;
mod mask;
mod merge;
mod narrow;
mod offsets;
mod order;
mod peephole;
mod pipeline;
mod pitched;
mod postpone;
mod predicate;
mod promote;
mod prove;
mod range;
mod redirect;
mod registers;
mod simplify;
mod slope;
mod structure;
mod unroll;
mod vectorise;

use kcc_ir::{Expr, Function, Kernel, Module, ParamKind};
use rustc_hash::{FxHashMap, FxHashSet};

pub use inspect::{Findings, inspect};

/// What each variant's symbol ends in. A `$` cannot come from the source, so no kernel has such a name.
const SUFFIXES: [&str; 2] = ["$dense", "$merged"];

/// How a module is optimised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// 0 only does what the source asks for, such as unrolling. 1 simplifies. 2 adds the variant that launchers
    /// pick for dense arrays. 3 adds the one that merges threads.
    pub level: u8,
    /// Whether to add variants at all. The `cpu` device runs the general entry, so that it checks the source's
    /// own threads.
    pub variants: bool,
    /// The block shape, where the one launch that the build is for is known.
    pub block: Option<[u32; 3]>,
    /// Launches with fewer threads than this are not merged, because they would no longer fill the device.
    pub merge_from: i64,
    pub warp_size: u32,
    /// Whether variants may fuse a product into a sum.
    pub fuses: bool,
    /// Whether a guarded access is one instruction, as on NVIDIA, and not a branch.
    pub guards_are_free: bool,
    /// The bytes of shared memory that each real thread may have before too few are resident.
    pub shared_per_thread: u64,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            level: 3,
            variants: true,
            block: None,
            merge_from: 1 << 19,
            warp_size: 32,
            fuses: false,
            guards_are_free: true,
            shared_per_thread: 448,
        }
    }
}

/// Optimises every function, marks read-only parameters, and adds variants and the steps that choose them.
pub fn optimise(module: &mut Module, options: &Options) {
    let written: FxHashMap<&str, _> =
        module.functions.iter().map(|func| (&*func.symbol, flow::written_slots(func))).collect();
    module.kernels.iter_mut().for_each(|kernel| mark_read_only(kernel, &written));

    let run = |func: &Function| {
        // A loop kernel's launches have shapes of their own.
        let block =
            options.block.filter(|_| module.kernels.iter().any(|kernel| kernel.symbol == func.symbol));
        pipeline::run(func, &Options { block, ..*options })
    };
    let functions: Vec<&Function> = module.functions.iter().collect();
    let optimised = kcc_ir::in_parts(&functions, |_, part| part.iter().copied().map(run).collect::<Vec<_>>());

    let mut choices = dispatch::Variants::default();
    let mut variants: Vec<Function> = Vec::new();
    for (func, (general, own)) in module.functions.iter_mut().zip(optimised.into_iter().flatten()) {
        *func = general;
        for ((mut variant, mut contract), suffix) in own.into_iter().zip(SUFFIXES) {
            variant.symbol += suffix;
            contract.launch.entry.clone_from(&variant.symbol);
            choices.entry(func.symbol.clone()).or_default().push(contract);
            variants.push(variant);
        }
    }
    for kernel in &mut module.kernels {
        dispatch::add_choices(&mut kernel.plan.steps, &choices, Default::default());
    }
    let launches = module.kernels.iter().flat_map(|kernel| dispatch::launches(&kernel.plan.steps));
    let launched: FxHashSet<&str> = launches.map(|launch| &*launch.entry).collect();
    module.functions.extend(variants.into_iter().filter(|variant| launched.contains(&*variant.symbol)));
}

/// `written` has the slots that each function may write through.
fn mark_read_only(kernel: &mut Kernel, written: &FxHashMap<&str, FxHashSet<usize>>) {
    let launches = dispatch::launches(&kernel.plan.steps);
    let pointers =
        launches.iter().flat_map(|launch| written[&*launch.entry].iter().map(|&slot| &launch.args[slot]));
    let pointers: Vec<&Expr> = pointers.collect();
    let firsts: Vec<usize> = kernel.signature.slot_ranges().map(|slots| slots.start).collect();
    for (param, data) in kernel.signature.params.iter_mut().zip(firsts) {
        let untouched = pointers.iter().all(|pointer| pointer.reads_only(&|slot| slot as usize != data));
        param.read_only = untouched && !matches!(param.kind, ParamKind::Value(_));
    }
}
