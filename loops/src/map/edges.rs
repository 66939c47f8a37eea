//! Gives each nest of fixed length a copy for whole tiles, which tests no edge.

use itertools::Itertools;

use super::{Launch, needs_every_thread};
use crate::analysis::{End, bound_of};
use crate::context::Context;
use crate::error::Result;
use crate::tree::{Body, Expr, Kind, Stmt, Tree, What, heads};

pub fn whole_tiles(cx: &mut Context, launch: Launch) -> Result<()> {
    split(cx, launch.body);
    Ok(())
}

fn split(cx: &Context, body: &mut Body) {
    for stmt in body {
        let is_tile = stmt
            .as_loop()
            .is_some_and(|nest| !nest.head.tag.is_spread() && nest.head.count().as_int().is_some());
        let edges = if is_tile && !needs_every_thread(stmt) { edges(cx, stmt) } else { Vec::new() };
        if edges.is_empty() {
            stmt.bodies_mut().into_iter().for_each(|inner| split(cx, inner));
            continue;
        }
        let mut whole = vec![stmt.clone()];
        whole.rewrite(|node| edges.iter().any(|edge| edge.0 == *node).then(|| true.into()));
        whole[0].bodies_mut().into_iter().for_each(|inner| split(cx, inner));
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
