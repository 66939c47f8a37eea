//! Moves `ilp` and `vector` loops to the inside of the nest, so that unrolling them interleaves their iterations,
//! and has all their iterations load before any stores.

use super::Launch;
use crate::analysis::Updates;
use crate::context::Context;
use crate::error::Result;
use crate::rewrite::{Entry, Sink};
use crate::tree::{Body, Expr, Frame, Loop, Mode, Stmt, Tree, What};
use crate::{Problem, Tag};

/// The most copies of a statement that unrolling may make.
const MAX_COPIES: i64 = 4096;

pub fn sink_loops(cx: &mut Context, launch: Launch) -> Result<()> {
    sink(cx, launch.body, launch.path, 1, true)
}

/// With `apart`, no two iterations of the interleaved loops around the body update one place.
fn sink(cx: &mut Context, body: &mut Body, path: &[Frame], copies: i64, apart: bool) -> Result<()> {
    for mut stmt in std::mem::take(body) {
        let mut copies = copies;
        if let What::Loop(nest) = &mut stmt.what
            && (nest.head.tag.is_interleaved() || nest.head.tag == Tag::Unroll)
        {
            copies *= fix_length(cx, nest, path, MAX_COPIES / copies)?.max(1);
        }
        let is_update =
            |stmt: &Stmt| matches!(stmt.what, What::Store { mode: Mode::Update(_), .. }) && stores(cx, stmt);
        let updating =
            stmt.as_loop().filter(|nest| nest.head.tag.is_interleaved() && nest.body.walk().any(is_update));
        let apart =
            apart && updating.is_none_or(|nest| cx.clone().carried(nest, path, Updates::Conflict).is_none());
        for (frame, inner) in stmt.parts() {
            sink(cx, inner, &[path, &[frame]].concat(), copies, apart)?;
        }
        if !stmt.as_loop().is_some_and(|nest| nest.head.tag.is_interleaved()) {
            body.push(stmt);
            continue;
        }
        let mut nest = stmt.into_loop();
        load_first(cx, &mut nest.body, apart);
        let (own, var) = (nest.body.declared(), nest.head.var);
        let is_fixed = |cx: &Context, limit: &Expr| {
            !limit.mentions(var) && !cx.is_costly(limit) && !limit.reads().any(|array| own.contains(&array))
        };
        let can_enter = |cx: &Context, inner: &Loop| {
            !inner.head.tag.is_interleaved()
                && !inner.breaks()
                && is_fixed(cx, &inner.head.lo)
                && is_fixed(cx, &inner.head.hi)
        };
        let entry = |cx: &Context, stmt: &Stmt| match &stmt.what {
            What::Loop(inner) if can_enter(cx, inner) => Entry::Inside,
            What::If { no, .. } if no.is_empty() && stmt.alone().walk().any(|inner| stores(cx, inner)) => {
                Entry::Inside
            }
            What::If { condition, no, .. } if no.is_empty() && is_fixed(cx, condition) => Entry::Inside,
            What::If { .. } if stmt.alone().loops().any(|inner| can_enter(cx, inner)) => Entry::Inside,
            _ if stmt.alone().walk().any(|inner| stores(cx, inner)) => Entry::Apart,
            _ => Entry::Beside,
        };
        body.extend(Sink { head: &nest.head, path, entry: &entry, private: true }.through(
            cx,
            &[],
            nest.body,
        )?);
    }
    Ok(())
}

/// Whether the statement itself writes an argument.
fn stores(cx: &Context, stmt: &Stmt) -> bool {
    stmt.targets().iter().any(|place| cx[place.array()].is_param())
}

/// Gives a loop a constant length, guarding the iterations past its end; gives that length.
fn fix_length(cx: &mut Context, nest: &mut Loop, path: &[Frame], limit: i64) -> Result<i64> {
    let count = nest.head.count();
    let Some(most) = cx.most(&count, path).filter(|&most| most <= limit) else {
        let (name, tag) = (cx.var_name(nest.head.var), nest.head.tag.name());
        let message = format!(
            "`{name}` is tagged `{tag}`, but unrolling it could make over {MAX_COPIES} copies of its body"
        );
        let help = format!("`split(\"{name}\", 4, inner=\"{tag}\")` gives a loop of a fixed length");
        return Err(Problem::step(message).help(help).at(nest.head.tagged_at));
    };
    if nest.breaks() && count.as_int().is_none() {
        return Ok(most);
    }
    nest.shift(&-&nest.head.lo);
    if count.as_int().is_none() {
        nest.body = Stmt::when(Expr::from(nest.head.var).fits(count), std::mem::take(&mut nest.body));
        nest.head.hi = most.into();
    }
    Ok(most)
}

/// Parts each store to an argument from the loads of its value. With `updates_too`, no two iterations share a place.
fn load_first(cx: &mut Context, body: &mut Body, updates_too: bool) {
    for mut stmt in std::mem::take(body) {
        let writes_argument = stores(cx, &stmt);
        match &mut stmt.what {
            What::Store { place, value, mode } if writes_argument => {
                if let (Mode::Update(op), true) = (*mode, updates_too) {
                    (*value, *mode) = (place.cast(value.ty).binary(op, &*value).cast(place.ty), Mode::Assign);
                }
                if value.reads().any(|array| cx[array].is_param()) {
                    *value = cx.hold(value, stmt.span, body);
                }
            }
            What::If { yes, no, .. } if no.is_empty() => load_first(cx, yes, updates_too),
            What::Loop(inner) if !inner.head.tag.is_interleaved() => load_first(cx, &mut inner.body, false),
            _ => {}
        }
        body.push(stmt);
    }
}
