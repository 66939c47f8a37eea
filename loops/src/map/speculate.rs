//! Lets the threads past a tile's edge compute along with the rest, on staged zeros, where nothing can come of it.
//! The block's inner loops then have no branch that differs between threads.

use kcc_ir::Op;
use rustc_hash::FxHashSet;

use super::{Launch, needs_every_thread};
use crate::context::Context;
use crate::error::Result;
use crate::rewrite::declarations_of;
use crate::tree::{ArrayId, Body, Expr, Fill, Kind, Stmt, Tree, What};

/// An edge test, and what is declared under it.
type Edge = (Expr, FxHashSet<ArrayId>);

pub fn past_edges(cx: &mut Context, launch: Launch) -> Result<()> {
    *launch.body = push_in(cx, std::mem::take(launch.body), &[], false);
    Ok(())
}

/// What stands for a body that runs where the edge tests hold.
fn push_in(cx: &Context, body: Body, edges: &[Edge], in_threads: bool) -> Body {
    let mut out = Vec::new();
    for mut stmt in body {
        let is_plain = needs_every_thread(&stmt)
            && stmt.operands().iter().all(|operand| !operand.loads && !operand.checks);
        match &mut stmt.what {
            What::If { condition, yes, no }
                if is_plain
                    && in_threads
                    && no.is_empty()
                    && condition.conjuncts().iter().all(|part| part.kind == Kind::Fits) =>
            {
                let edges = [edges, &[(condition.clone(), yes.declared())]].concat();
                out.extend(push_in(cx, std::mem::take(yes), &edges, true));
            }
            What::Loop(nest)
                if is_plain
                    && nest.head.fill.is_none()
                    && (edges.is_empty() || is_box(&nest.head))
                    && !nest.breaks() =>
            {
                nest.body = push_in(
                    cx,
                    std::mem::take(&mut nest.body),
                    edges,
                    in_threads || nest.head.tag.is_thread(),
                );
                out.push(stmt);
            }
            // Every thread runs these in any case.
            What::Loop(nest) if nest.head.fill == Some(Fill::Collective) => out.push(stmt),
            What::Effect { op: Op::Barrier(_), .. } => out.push(stmt),
            _ if edges.is_empty() => out.push(stmt),
            _ => {
                let needed =
                    edges.iter().filter(|edge| !is_harmless(cx, &stmt, &edge.1)).map(|edge| edge.0.clone());
                let (condition, mut alone) = (Expr::all(needed), vec![stmt]);
                out.extend(declarations_of(&mut alone, |_| !condition.is(true)));
                out.extend(Stmt::when(condition, alone));
            }
        }
    }
    out
}

/// Whether a loop is no longer past an edge than before it.
fn is_box(head: &crate::tree::Head) -> bool {
    !head.count().varies
}

/// Whether a statement only sets some of these variables, from variables and staged tiles.
fn is_harmless(cx: &Context, stmt: &Stmt, own: &FxHashSet<ArrayId>) -> bool {
    let is_at_hand = |node: &Expr| match (node.place_of(), node.indices()) {
        (None, _) => true,
        (Some(array), Some(indices)) => {
            cx[array].is_variable() || (cx[array].is_filled && indices.iter().all(|index| !index.loads))
        }
        _ => false,
    };
    stmt.alone().walk().all(|inner| {
        let is_simple = match &inner.what {
            What::Store { place, .. } => cx[place.array()].is_variable() && own.contains(&place.array()),
            What::Loop(nest) => {
                nest.head.count().as_int().is_some() && !nest.head.lo.loads && nest.head.fill.is_none()
            }
            what => matches!(what, What::If { .. }),
        };
        let operands = inner.operands();
        is_simple && operands.iter().all(|operand| !operand.checks && operand.nodes().all(is_at_hand))
    })
}
