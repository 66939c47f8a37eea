//! Removes stores that nothing reads, and the loops and conditions that this leaves empty. Checks stay.

use kcc_ir::Op;
use rustc_hash::FxHashSet;

use super::{ArrayId, Body, Expr, Kind, Stmt, Tree, What};
use crate::context::Context;

/// Of what the body declares, removes all that is of no use.
pub fn tidy(cx: &Context, body: &mut Body) {
    while sweep(body, &dead(body, |array| !cx[array].pinned), true) {}
}

/// Removes only variables, so that a schedule still finds every loop and temporary of the source.
pub fn tidy_variables(cx: &Context, body: &mut Body) {
    while sweep(body, &dead(body, |array| cx[array].is_variable()), false) {}
}

/// The candidates that nothing seen from outside depends on.
fn dead(body: &Body, is_candidate: impl Fn(ArrayId) -> bool) -> FxHashSet<ArrayId> {
    let mut dead = body.declared();
    dead.retain(|&array| is_candidate(array));
    let stmts: Vec<&Stmt> = body.walk().collect();
    loop {
        let before = dead.len();
        for stmt in stmts.iter().rev() {
            let unseen = matches!(&stmt.what, What::Store { place, .. } if dead.contains(&place.array()));
            let operands = stmt.operands().into_iter().filter(|operand| !unseen || operand.checks);
            let results = if let What::Effect { results, .. } = &stmt.what { &results[..] } else { &[] };
            for array in operands.chain(results).flat_map(Expr::reads) {
                dead.remove(&array);
            }
        }
        if dead.len() == before {
            return dead;
        }
    }
}

fn sweep(body: &mut Body, dead: &FxHashSet<ArrayId>, loops_too: bool) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(body) {
        for inner in stmt.bodies_mut() {
            changed |= sweep(inner, dead, loops_too);
        }
        let useless = match &mut stmt.what {
            What::Store { place, .. } => dead.contains(&place.array()),
            What::Allocate(array) => dead.contains(array),
            What::Check(value) => !value.checks,
            What::Break(condition) => condition.is(false),
            What::Effect { op: Op::Assert(_), args, .. } => args[0].is(true),
            What::Loop(nest) if loops_too => {
                nest.body.is_empty() || nest.head.count().as_int().is_some_and(|count| count <= 0)
            }
            What::If { condition, yes, no } if condition.as_const().is_some() => {
                body.append(if condition.is(true) { yes } else { no });
                true
            }
            What::If { yes, no, .. } => yes.is_empty() && no.is_empty(),
            _ => false,
        };
        if useless {
            let checked = stmt.operands().into_iter().filter(|operand| operand.checks);
            body.extend(checked.map(|operand| What::Check(operand.clone()).at(stmt.span)));
        } else {
            body.push(stmt);
        }
        changed |= useless;
    }
    changed | drop_repeated_checks(body)
}

/// Removes the checks that a later statement is sure to make.
fn drop_repeated_checks(body: &mut Body) -> bool {
    let before = body.len();
    let mut made = FxHashSet::default();
    body.reverse();
    body.retain(|stmt| {
        if let What::Check(value) = &stmt.what {
            let is_check = |node: &&Expr| matches!(node.kind, Kind::Op(Op::Bounds(_)));
            if made.contains(value) || value.nodes().filter(is_check).all(|check| made.contains(check)) {
                return false;
            }
        }
        stmt.operands().into_iter().for_each(|operand| note_evaluated(operand, &mut made));
        true
    });
    body.reverse();
    body.len() < before
}

fn note_evaluated(expr: &Expr, made: &mut FxHashSet<Expr>) {
    if expr.checks && made.insert(expr.clone()) {
        let sure = if expr.kind == Kind::Choose { &expr.args[..1] } else { &expr.args[..] };
        sure.iter().for_each(|arg| note_evaluated(arg, made));
    }
}
