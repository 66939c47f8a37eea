//! Adds to a launch plan the steps that choose between a kernel's variants.

use std::mem::discriminant;

use kcc_ir::{Expr, HostOp, Launch, Step};
use rustc_hash::FxHashMap;

use crate::contract::Contract;

/// For a general entry's symbol, its variants from the least demanding to the most. Each is only tried where
/// the one before it would do.
pub type Variants = FxHashMap<String, Vec<Contract>>;

pub fn add_choices(steps: &mut [Step], variants: &Variants, mut known: Known) {
    for step in steps {
        match step {
            Step::Launch(launch) => {
                if let Some(all) = variants.get(&launch.entry) {
                    *step = choose(all, launch, launch.clone(), known.clone());
                }
            }
            Step::Require { condition, .. } => known.learn(condition),
            Step::If { all, then, otherwise } => {
                add_choices(then, variants, known.with(all));
                add_choices(otherwise, variants, known.clone());
            }
            Step::For { var, start, step, body, .. } => {
                let from_start = start.clone().op(HostOp::Le, Expr::Var(*var));
                let rises = matches!((start, step), (Expr::Const(_), Expr::Const(1..)));
                add_choices(body, variants, known.with(rises.then_some(from_start).as_slice()));
            }
            Step::Allocate { .. } | Step::Read { .. } | Step::Break => {}
        }
    }
}

/// What the steps so far have established, and so need not test again.
#[derive(Clone, Default)]
pub struct Known {
    holds: Vec<Expr>,
    /// Slots, each with a constant or another slot that it equals.
    equal: Vec<(u32, Expr)>,
}

impl Known {
    fn learn(&mut self, condition: &Expr) {
        let condition = self.reduce(condition);
        if let Expr::Binary(HostOp::Eq, a, b) = &condition
            && let (Expr::Slot(slot), Expr::Slot(_) | Expr::Const(_)) = (&**a, &**b)
        {
            self.equal.push((*slot, (**b).clone()));
        }
        self.holds.push(condition);
    }

    fn with(&self, conditions: &[Expr]) -> Known {
        let mut more = self.clone();
        conditions.iter().for_each(|condition| more.learn(condition));
        more
    }

    fn reduce(&self, expr: &Expr) -> Expr {
        rewrite(expr, &|node| match &node {
            Expr::Slot(slot) => self
                .equal
                .iter()
                .find(|each| each.0 == *slot)
                .map_or(node.clone(), |each| self.reduce(&each.1)),
            Expr::Binary(HostOp::Le | HostOp::Eq, a, b) if a == b => Expr::Const(1),
            _ => node,
        })
    }

    /// Of a reduced condition.
    fn implies(&self, condition: &Expr) -> bool {
        match condition {
            Expr::Const(value) => *value != 0,
            Expr::Binary(HostOp::Or, a, b) if self.implies(a) || self.implies(b) => true,
            _ => self.holds.contains(condition),
        }
    }
}

fn choose(variants: &[Contract], general: &Launch, fallback: Launch, mut known: Known) -> Step {
    let Some((variant, later)) = variants.split_first() else { return Step::Launch(fallback) };
    let apply = |expr: &Expr| substitute(expr, general);
    let mut all = Vec::new();
    for condition in &variant.conditions {
        match known.reduce(&apply(condition)) {
            Expr::Const(0) => return Step::Launch(fallback),
            condition if known.implies(&condition) => {}
            condition => {
                known.learn(&condition);
                all.push(condition);
            }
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
    Step::If {
        all,
        then: vec![choose(later, general, launch, known)],
        otherwise: vec![Step::Launch(fallback)],
    }
}

/// Turns an expression in an entry's arguments and shape into one in what a launch of it is made from.
fn substitute(expr: &Expr, launch: &Launch) -> Expr {
    rewrite(expr, &|node| match node {
        Expr::Slot(slot) => launch.args[slot as usize].clone(),
        Expr::Grid(axis) => launch.grid[usize::from(axis)].clone(),
        Expr::Block(axis) => launch.block[usize::from(axis)].clone(),
        Expr::SharedBytes => launch.shared_bytes.clone(),
        _ => node,
    })
}

/// Rebuilds an expression from the leaves up, passing each node through `change`.
fn rewrite(expr: &Expr, change: &impl Fn(Expr) -> Expr) -> Expr {
    let inner = |expr| rewrite(expr, change);
    let rebuilt = match expr {
        Expr::Binary(op, a, b) => inner(a).op(*op, inner(b)),
        Expr::Wrap(ty, value) => Expr::Wrap(*ty, Box::new(inner(value))),
        Expr::BitLength(value) => Expr::BitLength(Box::new(inner(value))),
        _ => return change(expr.clone()),
    };
    // What folded to one of its parts has been changed already.
    if discriminant(&rebuilt) == discriminant(expr) { change(rebuilt) } else { rebuilt }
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
