//! Joins neighbouring parallel loops over one range, so that what one writes or reads is at hand for the next.

use crate::context::Context;
use crate::steps::fuse;
use crate::tree::{Body, Frame, Loop, Stmt, Tree, inside};

/// No more statements than this are fused into one loop, which bounds the analysis.
const MAX_FUSED: usize = 64;

pub fn run(cx: &mut Context, body: &mut Body, path: &[Frame]) {
    for mut stmt in std::mem::take(body) {
        for (frame, inner) in stmt.parts() {
            run(cx, inner, &[path, &[frame]].concat());
        }
        body.push(stmt);
        let before = body[..body.len() - 1].iter().rposition(|stmt| !stmt.bodies().is_empty());
        if let Some((at, fused)) = before.and_then(|at| Some((at, joined(cx, &body[at..], path)?))) {
            body.splice(at.., fused);
        }
    }
}

fn depth(body: &[Stmt]) -> usize {
    let own = |stmt: &Stmt| usize::from(stmt.as_loop().is_some());
    body.iter()
        .map(|stmt| own(stmt) + stmt.bodies().into_iter().map(|inner| depth(inner)).max().unwrap_or(0))
        .max()
        .unwrap_or(0)
}

fn joined(cx: &mut Context, stmts: &[Stmt], path: &[Frame]) -> Option<Body> {
    let (first, second) = (stmts[0].as_loop()?, stmts[stmts.len() - 1].as_loop()?);
    let is_alike = first.head.lo == second.head.lo && first.head.hi == second.head.hi;
    let shares =
        first.body.touched().into_iter().any(|array| !cx[array].is_variable() && second.body.touches(array));
    let is_plain = |nest: &Loop| !nest.head.trusted;
    if !is_alike || !shares || !is_plain(first) || !is_plain(second) || stmts.walk().count() > MAX_FUSED {
        return None;
    }
    let mut trial = cx.clone();
    let mut fused = fuse(&mut trial, stmts, path).ok()?;
    let mut nest = fused.pop()?.into_loop();
    nest.head.fill = None;
    trial.is_parallel(&nest, path).then_some(())?;
    run(&mut trial, &mut nest.body, &inside(path, &nest.head));
    // A deep nest needs all its loops to tile well, and half a fusion would part them.
    let inner_loops = nest.body.iter().filter(|stmt| depth(stmt.alone()) > 0).count();
    (depth(stmts) < 3 || inner_loops < 2).then(|| *cx = trial)?;
    fused.push(nest.into());
    Some(fused)
}
