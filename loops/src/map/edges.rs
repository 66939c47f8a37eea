//! Gives each nest of fixed length a copy for whole tiles, which tests no edge.

use itertools::Itertools;

use super::{Launch, needs_every_thread};
use crate::analysis::{End, bound_of};
use crate::context::Context;
use crate::error::Result;
use crate::tree::{Body, Expr, Kind, Stmt, Tree, What, heads};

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
        whole.rewrite(|node| edges.iter().any(|edge| edge.0 == *node).then(|| true.into()));
        descend(&mut whole[0]);
        let condition = Expr::all(edges.into_iter().map(|edge| edge.1).unique());
        *stmt = What::If { condition, yes: whole, no: vec![stmt.clone()] }.at(stmt.span);
    }
}

/// The edge tests that change in a nest, each with the condition on which it holds throughout.
fn edges(cx: &Context, nest: &Stmt) -> Vec<(Expr, Expr)> {
    let (mut found, written) = (Vec::new(), nest.alone().written());
    let steady = |load: &Expr| cx[load.array()].is_variable() && !written.contains(&load.array());
    nest.alone().visit(&mut Vec::new(), &mut |stmt, path| {
        for edge in stmt.operands().into_iter().flat_map(Expr::nodes).filter(|node| node.kind == Kind::Fits) {
            let mut own = heads(path).filter(|head| edge.mentions(head.var)).peekable();
            if own.peek().is_some() && own.all(|head| head.count().as_int().is_some()) {
                let over = bound_of(&(&edge.args[0] - &edge.args[1]), End::Most, heads(path), &steady);
                found.extend(over.map(|over| (edge.clone(), over.lt(0))));
            }
        }
    });
    found.into_iter().unique().filter(|edge| !edge.1.is(false)).collect()
}
