//! Moves block loops outward until they are perfectly nested, with only serial loops and conditions around them.

use crate::analysis::Updates;
use crate::context::Context;
use crate::error::Result;
use crate::rewrite::{Entry, Sink, loosen};
use crate::tree::{Body, Frame, Head, Loop, Stmt, Tree, heads, inside};
use crate::{Problem, Tag};

pub fn block_loops(cx: &mut Context, body: Body) -> Result<Body> {
    check_axes(cx, &body)?;
    hoist(cx, body, &[])
}

fn check_axes(cx: &Context, body: &Body) -> Result<()> {
    let mut result = Ok(());
    body.visit(&mut Vec::new(), &mut |stmt, path| {
        let Some(inner) = stmt.as_loop().map(|nest| &nest.head).filter(|head| head.tag.is_spread()) else {
            return;
        };
        if let Some(outer) = heads(path).find(|outer| outer.tag == inner.tag) {
            let [first, second] = [outer, inner].map(|head| cx.var_name(head.var));
            let message =
                format!("`{second}` is inside `{first}`, and both are tagged `{}`", inner.tag.name());
            let problem = Problem::step(message).help("give one of them another axis, or `collapse` them");
            result = Err(problem.at(outer.tagged_at.max(inner.tagged_at)));
        }
    });
    result
}

fn hoist(cx: &mut Context, body: Body, path: &[Frame]) -> Result<Body> {
    let mut out = Vec::new();
    for mut stmt in body {
        if !stmt.bodies().iter().any(|inner| inner.has_tag(Tag::is_block)) {
            out.push(stmt);
            continue;
        }
        for (frame, inner) in stmt.parts() {
            loosen(cx, inner);
            *inner = hoist(cx, std::mem::take(inner), &[path, &[frame]].concat())?;
        }
        match stmt.as_loop() {
            Some(nest)
                if nest.head.tag.is_block()
                    && nest.only_inner().is_some_and(|inner| inner.head.tag.is_block()) =>
            {
                out.push(stmt)
            }
            Some(nest) if nest.head.tag.is_parallel() => {
                let entry = |_: &Context, stmt: &Stmt| {
                    if stmt.alone().has_tag(Tag::is_block) { Entry::Inside } else { Entry::Beside }
                };
                let Loop { head, body } = stmt.into_loop();
                out.extend(Sink { head: &head, path, entry: &entry, private: false }.through(
                    cx,
                    &[],
                    body,
                )?);
            }
            Some(nest) => out.push(pull(cx, nest, path).unwrap_or(stmt)),
            None => out.push(stmt),
        }
    }
    Ok(out)
}

/// Moves a serial loop inside the one nest of block loops that it holds, if no block then depends on another.
fn pull(cx: &mut Context, serial: &Loop, path: &[Frame]) -> Option<Stmt> {
    let (mut guards, mut body) = (Vec::new(), serial.body.as_slice());
    while let [only] = body
        && let Some((condition, guarded)) = only.as_guard()
    {
        guards.push(condition.clone());
        body = guarded;
    }
    let [only] = body else { return None };
    let blocks: Vec<&Loop> = only.as_loop()?.band().take_while(|nest| nest.head.tag.is_block()).collect();
    let is_fixed = |head: &Head| {
        !head.mentions(serial.head.var) && !head.lo.loads && !head.hi.loads && !head.count().checks
    };
    if !blocks.iter().all(|nest| is_fixed(&nest.head)) {
        return None;
    }
    let inner = serial.head.clone().around(Stmt::under(&guards, blocks.last()?.body.clone()));
    let wrap = |inner, nest: &&Loop| Head { trusted: false, ..nest.head.clone() }.around(vec![inner]);
    let pulled = blocks.iter().rev().fold(inner, wrap);
    let mut path = path.to_vec();
    for nest in pulled.as_loop()?.band().take(blocks.len()) {
        cx.carried(nest, &path, Updates::Commute).is_none().then_some(())?;
        path = inside(&path, &nest.head);
    }
    Some(pulled)
}
