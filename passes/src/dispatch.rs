//! Adds to a launch plan the steps that choose between a kernel's variants.

use kcc_ir::{Expr, Launch, Step};
use rustc_hash::FxHashMap;

use crate::contract::Contract;

/// For a general entry's symbol, its variants from the least demanding to the most. Each is only tried where
/// the one before it would do.
pub type Variants = FxHashMap<String, Vec<Contract>>;

pub fn add_choices(steps: &mut [Step], variants: &Variants) {
    for step in steps {
        match step {
            Step::Launch(launch) => {
                let chosen = variants
                    .get(&launch.entry)
                    .map(|all| choose(all, launch, launch.clone(), &mut Vec::new()));
                chosen.into_iter().for_each(|chosen| *step = chosen);
            }
            Step::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|arm| add_choices(arm, variants))
            }
            Step::For { body, .. } => add_choices(body, variants),
            Step::Require { .. } | Step::Allocate { .. } | Step::Read { .. } | Step::Break => {}
        }
    }
}

fn choose(variants: &[Contract], general: &Launch, fallback: Launch, known: &mut Vec<Expr>) -> Step {
    let Some((variant, later)) = variants.split_first() else { return Step::Launch(fallback) };
    let apply = |expr: &Expr| substitute(expr, general);
    let tested = known.len();
    for condition in variant.conditions.iter().map(apply) {
        match condition {
            Expr::Const(0) => return Step::Launch(fallback),
            Expr::Const(_) => {}
            _ if known.contains(&condition) => {}
            _ => known.push(condition),
        }
    }
    let own = &variant.launch;
    let launch = Launch {
        entry: own.entry.clone(),
        grid: own.grid.each_ref().map(apply),
        block: own.block.each_ref().map(apply),
        shared_bytes: apply(&own.shared_bytes),
        args: own.args.iter().map(apply).collect(),
    };
    let all = known[tested..].to_vec();
    Step::If {
        all,
        then: vec![choose(later, general, launch, known)],
        otherwise: vec![Step::Launch(fallback)],
    }
}

/// Turns an expression in an entry's arguments and shape into one in what a launch of it is made from.
fn substitute(expr: &Expr, launch: &Launch) -> Expr {
    let inner = |expr| substitute(expr, launch);
    match expr {
        Expr::Slot(slot) => launch.args[*slot as usize].clone(),
        Expr::Grid(axis) => launch.grid[usize::from(*axis)].clone(),
        Expr::Block(axis) => launch.block[usize::from(*axis)].clone(),
        Expr::SharedBytes => launch.shared_bytes.clone(),
        Expr::Const(_) | Expr::Var(_) => expr.clone(),
        Expr::Binary(op, a, b) => inner(a).op(*op, inner(b)),
        Expr::Wrap(ty, value) => Expr::Wrap(*ty, Box::new(inner(value))),
        Expr::BitLength(value) => Expr::BitLength(Box::new(inner(value))),
    }
}

/// Every launch in some steps.
pub fn launches(steps: &[Step]) -> Vec<&Launch> {
    let under = steps.iter().flat_map(|step| match step {
        Step::Launch(launch) => vec![launch],
        Step::If { then, otherwise, .. } => [launches(then), launches(otherwise)].concat(),
        Step::For { body, .. } => launches(body),
        _ => Vec::new(),
    });
    under.collect()
}
