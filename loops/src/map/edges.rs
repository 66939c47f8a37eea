//! Gives each nest of fixed length a copy for whole tiles, which tests no edge. In the other copy the tests guard
//! the loads where they can, since loads in different branches do not go out together.

use itertools::Itertools;
use kcc_ir::Op;

use super::{Launch, needs_every_thread};
use crate::analysis::{End, bound_of};
use crate::context::Context;
use crate::error::Result;
use crate::tree::{Body, Expr, Kind, Mode, Stmt, Tree, What, heads};

/// A larger value is worth a branch.
const MAX_GUARDED: u32 = 400;

pub fn whole_tiles(cx: &mut Context, launch: Launch) -> Result<()> {
    split(cx, launch.body, launch.block.iter().product::<u32>().into());
    Ok(())
}

fn split(cx: &Context, body: &mut Body, threads: i64) {
    for stmt in body {
        let fixed =
            stmt.as_loop().filter(|nest| !nest.head.tag.is_spread() && nest.head.count().as_int().is_some());
        let is_fill = stmt.as_loop().is_some_and(|nest| nest.head.fill.is_some());
        let is_tile = fixed.is_some_and(|nest| match is_fill {
            // One guarded load for each thread costs no more than the test would.
            true => nest.band().filter_map(|each| each.head.count().as_int()).product::<i64>() > 2 * threads,
            false => !needs_every_thread(stmt),
        });
        let mut edges = if is_tile { edges(cx, stmt) } else { Vec::new() };
        // The block must agree on which fill to run.
        edges.retain(|edge| !is_fill || !edge.1.loads);
        let descend = |stmt: &mut Stmt| {
            stmt.bodies_mut().into_iter().filter(|_| !is_fill).for_each(|inner| split(cx, inner, threads));
        };
        if edges.is_empty() {
            descend(stmt);
            continue;
        }
        let mut whole = vec![stmt.clone()];
        let is_guarded = !is_fill && stmt.bodies_mut().into_iter().all(|inner| guard_loads(cx, inner));
        // Where data decides, a warp would often run both copies.
        if is_guarded && edges.iter().any(|edge| edge.1.loads) {
            continue;
        }
        whole.rewrite(|node| edges.iter().any(|edge| edge.0 == *node).then(|| true.into()));
        descend(&mut whole[0]);
        let condition = Expr::all(edges.into_iter().map(|edge| edge.1).unique());
        *stmt = What::If { condition, yes: whole, no: vec![stmt.clone()] }.at(stmt.span);
    }
}

/// Turns the edge tests around cheap statements that load arguments into guards. True if no test is left.
fn guard_loads(cx: &Context, body: &mut Body) -> bool {
    let mut all = true;
    for mut stmt in std::mem::take(body) {
        stmt.bodies_mut().into_iter().for_each(|inner| all &= guard_loads(cx, inner));
        let is_edge = |condition: &Expr| {
            !cx.is_costly(condition) && condition.nodes().any(|node| node.kind == Kind::Fits)
        };
        match stmt.as_guard().filter(|guard| is_edge(guard.0)) {
            Some((condition, guarded))
                if guarded.iter().all(is_cheap)
                    && guarded.read().iter().any(|&array| cx[array].is_param()) =>
            {
                body.extend(guarded.iter().map(|stmt| under(cx, stmt.clone(), condition)));
            }
            edge => {
                all &= edge.is_none();
                body.push(stmt);
            }
        }
    }
    all
}

fn is_cheap(stmt: &Stmt) -> bool {
    matches!(&stmt.what, What::Store { value, .. } if value.size < MAX_GUARDED)
}

fn also_under(node: &Expr, condition: &Expr) -> Expr {
    let args = std::iter::once(condition.and(node.guard())).chain(node.args[1..].iter().cloned());
    Expr::node(node.kind.clone(), args.collect(), node.ty)
}

/// A value that loads and checks nothing unless the condition holds.
pub fn guarded(cx: &Context, value: &Expr, condition: &Expr) -> Expr {
    let is_access = |node: &Expr| {
        matches!(node.kind, Kind::Op(Op::Bounds(_)))
            || node.place_of().is_some_and(|array| !cx[array].is_variable())
    };
    value.rewrite(|node| is_access(node).then(|| also_under(node, condition)))
}

/// A store that does nothing unless the condition holds.
fn under(cx: &Context, mut stmt: Stmt, condition: &Expr) -> Stmt {
    stmt.map_operands(|operand| guarded(cx, operand, condition));
    if let What::Store { place, mode, .. } = &mut stmt.what
        && *mode != Mode::Declare
    {
        *place = also_under(place, condition);
    }
    stmt
}

/// A nest's edge tests, if some change in it, each with the condition on which it holds throughout.
fn edges(cx: &Context, nest: &Stmt) -> Vec<(Expr, Expr)> {
    let (mut found, written) = (Vec::new(), nest.alone().written());
    let steady = |load: &Expr| cx[load.array()].is_variable() && !written.contains(&load.array());
    nest.alone().visit(&mut Vec::new(), &mut |stmt, path| {
        for edge in stmt.operands().into_iter().flat_map(Expr::nodes).filter(|node| node.kind == Kind::Fits) {
            let mut own = heads(path).filter(|head| edge.mentions(head.var));
            if own.all(|head| head.count().as_int().is_some()) {
                let over = bound_of(&(&edge.args[0] - &edge.args[1]), End::Most, heads(path), &steady);
                found.extend(over.map(|over| (edge.clone(), over.lt(0))));
            }
        }
    });
    found.retain(|edge| !edge.1.is(false));
    let changes = nest.alone().loops().any(|inner| found.iter().any(|edge| edge.0.mentions(inner.head.var)));
    found.into_iter().unique().filter(|_| changes).collect()
}
