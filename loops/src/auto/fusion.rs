//! Joins neighbouring parallel loops over one range, or over a range and its interior, so
//! that what one writes or reads is at hand for the next.

use super::band::wrap;
use crate::context::Context;
use crate::steps::fuse;
use crate::tree::{Body, Expr, Frame, Head, Loop, Stmt, Tree, inside};

/// No more statements than this are fused into one loop, which bounds the analysis.
const MAX_FUSED: usize = 64;

pub fn run(cx: &mut Context, body: &mut Body, path: &[Frame]) {
    for mut stmt in std::mem::take(body) {
        for (frame, inner) in stmt.parts() {
            run(cx, inner, &[path, &[frame]].concat());
        }
        body.push(stmt);
        while let Some(at) = body[..body.len() - 1].iter().rposition(|stmt| !stmt.bodies().is_empty())
            && let Some(fused) = joined(cx, &body[at..], path)
        {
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
    let shares =
        first.body.touched().into_iter().any(|array| !cx[array].is_variable() && second.body.touches(array));
    let is_plain = |nest: &Loop| !nest.head.trusted;
    if !shares || !is_plain(first) || !is_plain(second) || stmts.walk().count() > MAX_FUSED {
        return None;
    }
    let (mut trial, mut alike) = (cx.clone(), stmts.to_vec());
    let is_like = first.band().count() == second.band().count();
    match (first.head.covers(&second.head), second.head.covers(&first.head)) {
        (true, true) => {}
        (true, false) if is_like => alike[stmts.len() - 1] = widened(cx, second, &first.head)?,
        (false, true) if is_like => alike[0] = widened(cx, first, &second.head)?,
        _ => return None,
    }
    let mut fused = fuse(&mut trial, &alike, path).ok()?;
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

/// A perfect nest over a wider range, with the test of its own range innermost, where it parts no loops.
fn widened(cx: &Context, nest: &Loop, range: &Head) -> Option<Stmt> {
    let mut heads: Vec<Head> = nest.band().map(|each| each.head.clone()).collect();
    let is_box = |head: &Head| [&head.lo, &head.hi].iter().all(|limit| !limit.varies && !cx.is_costly(limit));
    let body = nest.band().last()?.body.clone();
    (heads.iter().all(is_box) && !nest.band().any(Loop::breaks) && body.iter().all(crate::map::is_short))
        .then_some(())?;
    (heads[0].lo, heads[0].hi) = (range.lo.clone(), range.hi.clone());
    wrap(heads, Stmt::when(Expr::from(nest.head.var).within(&nest.head.lo, &nest.head.hi), body)).pop()
}
