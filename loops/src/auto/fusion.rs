//! Joins neighbouring parallel loops over one range, or over a range and its interior, so that what one writes or
//! reads is at hand for the next. A nest's loops may change places to that end.

use itertools::Itertools;

use super::band::wrap;
use super::pattern::cost;
use crate::analysis::{Updates, accesses};
use crate::context::Context;
use crate::rewrite::loosen;
use crate::steps::{fuse, interchange};
use crate::tree::{Body, Expr, Frame, Head, Loop, Mode, Stmt, Tree, Var, What, inside};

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
    let (mut first, mut second) = (first.clone(), second.clone());
    let between = &stmts[1..stmts.len() - 1];
    if let Some(fused) = fused(cx, [&first, &second], between, path, false) {
        return Some(fused);
    }
    [&mut first, &mut second].into_iter().for_each(|nest| loosen(cx, &mut nest.body));
    let [ours, theirs] =
        [&first, &second].map(|nest| nest.band().take(3).map(|each| &each.head).enumerate().collect_vec());
    let mut pairs =
        ours.iter().cartesian_product(&theirs).skip(1).filter(|(a, b)| a.1.covers(b.1) && b.1.covers(a.1));
    pairs.find_map(|(a, b)| {
        let mut trial = cx.clone();
        let mut outermost = |nest: &Loop, depth: usize| {
            let nest = raised(&mut trial, nest, path, depth)?;
            // A reduction is better left inside.
            trial.clone().carried(&nest, path, Updates::Conflict).is_none().then_some(nest)
        };
        let nests = [outermost(&first, a.0)?, outermost(&second, b.0)?];
        fused(&mut trial, nests.each_ref(), between, path, true).inspect(|_| *cx = trial)
    })
}

/// A perfect nest with its loop at this depth outermost.
pub fn raised(cx: &mut Context, nest: &Loop, path: &[Frame], depth: usize) -> Option<Loop> {
    let vars: Vec<Var> = nest.band().map(|each| each.head.var).collect();
    let mut body = vec![Stmt::from(nest.clone())];
    for &outer in vars[..depth].iter().rev() {
        interchange(cx, &mut body, path, outer, vars[depth]).ok()?;
    }
    body.into_iter().exactly_one().ok()?.as_loop().cloned()
}

fn fused(
    cx: &mut Context,
    [first, second]: [&Loop; 2],
    between: &[Stmt],
    path: &[Frame],
    is_reordered: bool,
) -> Option<Body> {
    let stmts = [&[first.clone().into()], between, &[second.clone().into()]].concat();
    let (mut trial, mut alike) = (cx.clone(), stmts.clone());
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
    overwritten(&trial, &mut nest.body);
    // A deep nest needs all its loops to tile well, and half a fusion would part them.
    let inner = nest.body.iter().filter(|stmt| depth(stmt.alone()) > 0).collect_vec();
    // Nor is it worth a new order, unless that is memory's.
    let is_along_rows = || {
        let all = accesses(&nest.body, &inside(path, &nest.head));
        let is_nearer = |pass: &Loop| cost(&trial, &all, pass.head.var) < cost(&trial, &all, nest.head.var);
        nest.body.loops().all(is_nearer)
    };
    (inner.len() < 2 || (depth(&stmts) < 3 && (!is_reordered || is_along_rows()))).then(|| *cx = trial)?;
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

/// A store, and a test under which its place is stored again, as the two arms of that test.
fn overwritten(cx: &Context, body: &mut Body) -> Option<()> {
    let [.., first, test] = &body[..] else { return None };
    let What::Store { place, value, mode: Mode::Assign } = &first.what else { return None };
    let (mut conditions, mut yes) = (Vec::new(), test.alone());
    while let [only] = yes
        && let Some((condition, inner)) = only.as_guard().filter(|guard| !guard.0.loads && !guard.0.checks)
    {
        conditions.push(condition.clone());
        yes = inner;
    }
    let is_again =
        matches!(&yes.last()?.what, What::Store { place: again, mode: Mode::Assign, .. } if again == place);
    let is_unseen = !yes.read().iter().any(|&array| cx.may_alias(array, place.array()));
    let is_plain = !place.args.iter().any(|arg| arg.loads) && !value.checks;
    (!conditions.is_empty()
        && is_again
        && is_unseen
        && is_plain
        && yes.iter().all(|stmt| matches!(stmt.what, What::Store { .. })))
    .then_some(())?;
    let both = What::If { condition: Expr::all(conditions), yes: yes.to_vec(), no: vec![first.clone()] }
        .at(test.span);
    body.splice(body.len() - 2.., [both]);
    Some(())
}
