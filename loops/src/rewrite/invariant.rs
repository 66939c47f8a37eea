//! Works out ahead of a loop the floats that it does not change. Once the loop has been unrolled under guards, no
//! later pass can.

use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::tree::{Body, Expr, Kind, Loop, Stmt, Tree};

/// For each of the body's own loops that holds no other.
pub fn hoist_invariants(cx: &mut Context, body: &mut Body) {
    for stmt in std::mem::take(body) {
        if !stmt.as_loop().is_some_and(|nest| nest.body.loops().next().is_none() && !nest.breaks()) {
            body.push(stmt);
            continue;
        }
        let mut nest = stmt.into_loop();
        let mut held = FxHashMap::default();
        for value in invariants(cx, &nest) {
            // A loop with no iterations loads and checks nothing.
            let runs = if cx.is_costly(&value) { nest.head.lo.lt(&nest.head.hi) } else { true.into() };
            let place = cx.hold(&runs.choose(value.clone(), Expr::zero(value.ty)), nest.head.span, body);
            held.insert(value, place);
        }
        nest.body.walk_mut(&mut |stmt| stmt.map_operands(|operand| operand.replace(&held)));
        body.push(nest.into());
    }
}

/// The largest such values that every iteration evaluates.
fn invariants(cx: &Context, nest: &Loop) -> Vec<Expr> {
    let written = nest.body.written();
    let is_steady = |value: &Expr| {
        let changes = |read| written.iter().any(|&array| cx.may_alias(array, read));
        !value.mentions(nest.head.var) && !value.reads().any(changes)
    };
    let (mut found, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
    let mut open: Vec<&Expr> = nest.body.iter().flat_map(Stmt::operands).collect();
    while let Some(value) = open.pop() {
        let is_leaf = value.args.is_empty() || value.place_of().is_some_and(|array| cx[array].is_variable());
        if is_leaf || !seen.insert(value) {
            continue;
        }
        if value.ty.is_float() && is_steady(value) {
            found.push(value.clone());
        } else {
            open.extend(if value.kind == Kind::Choose { &value.args[..1] } else { &value.args[..] });
        }
    }
    found
}
