//! Makes a `for` loop of `while j < end: ...; j += 1`, so that its iterations can be told apart.

use itertools::Itertools;
use kcc_ir::{Prim, Type};

use crate::context::Context;
use crate::rewrite::duplicate;
use crate::tree::{Body, Expr, Head, Loop, Mode, Stmt, Tree, What};

/// Says whether it has changed anything.
pub fn run(cx: &mut Context, body: &mut Body) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(body) {
        stmt.bodies_mut().into_iter().for_each(|inner| changed |= run(cx, inner));
        let counted = stmt.as_loop().filter(|nest| nest.head.is_endless()).and_then(|nest| count(cx, nest));
        changed |= counted.is_some();
        body.extend(counted.unwrap_or(vec![stmt]));
    }
    changed
}

/// A lifted `while` copies the variables that it carries, and then either works or raises the flag that ends it.
fn count(cx: &mut Context, nest: &Loop) -> Option<Body> {
    let [copies @ .., test, Stmt { what: What::Break(flag), .. }] = &nest.body[..] else { return None };
    let What::If { condition, yes, no } = &test.what else { return None };
    let (Prim::Lt, [compared, end]) = condition.as_prim()? else { return None };
    let is_variable = |place: &Expr| place.place_of().is_some_and(|array| cx[array].is_variable());
    let copied = |stmt: &Stmt| match &stmt.what {
        What::Store { place, value, mode: Mode::Declare } if is_variable(value) => {
            Some((place.clone(), value.clone()))
        }
        _ => None,
    };
    let pairs: Vec<_> = copies.iter().map(copied).collect::<Option<_>>()?;
    let counter = pairs.iter().find(|pair| pair.0 == *compared).map_or(compared, |pair| &pair.1);
    (is_variable(counter) && is_variable(flag) && matches!(counter.ty, Type::I32 | Type::U32 | Type::I64))
        .then_some(())?;

    let (ty, span, written) = (counter.ty, nest.head.span, nest.body.written());
    let at =
        yes.iter().positions(|stmt| stmt.alone().written().contains(&counter.array())).exactly_one().ok()?;
    let steps = matches!(&yes[at].what, What::Store { place, value, mode: Mode::Update(Prim::Add) }
        if place == counter && *value == Expr::from(1).cast(ty));
    let ends = matches!(&no.last()?.what, What::Store { place, value, mode: Mode::Assign } if place == flag && value.is(true));
    let moves = end.reads().any(|read| written.iter().any(|&array| cx.may_alias(array, read)));
    let is_hidden = nest.body.walk().any(|stmt| matches!(stmt.what, What::Effect { .. }));
    let is_numbered =
        nest.body.walk().flat_map(Stmt::operands).any(|operand| operand.mentions(nest.head.var));
    (steps && ends && !moves && !is_hidden && !is_numbered && !yes.touches(flag.array())).then_some(())?;

    let mut out = Vec::new();
    let [lo, hi] = [counter, end].map(|limit| cx.hold(&limit.cast(Type::I64), span, &mut out));
    let head = Head::new(cx.new_var("turn"), &lo, &hi, span);
    let mut parts = [[copies, &yes[..at]].concat(), yes[at + 1..].to_vec()];
    for (part, done) in parts.iter_mut().zip(0..) {
        let index = Expr::from(head.var) + done;
        let known = [(counter.cast(Type::I64), index.clone()), (counter.clone(), index.cast(ty))];
        let known = known.into_iter().collect();
        part.walk_mut(&mut |stmt| stmt.map_operands(|operand| operand.replace(&known)));
    }
    out.push(head.around(parts.concat()));
    out.push(Stmt::store(counter, lo.binary(Prim::Max, &hi).cast(ty), Mode::Assign, span));
    out.extend(duplicate(cx, &[copies, no].concat()));
    Some(out)
}
