//! Makes lifted statements look like the source's again: whole expressions, conditional values and updates.

use kcc_ir::Prim;
use rustc_hash::FxHashMap;

use super::accumulator::regroups;
use crate::context::Context;
use crate::rewrite::forward;
use crate::tree::{ArrayId, Body, Expr, Kind, Loop, Mode, Stmt, Tree, What, tidy_variables};

/// Each round can only merge branches one level further out.
const MAX_ROUNDS: usize = 12;

pub fn run(cx: &mut Context, body: &mut Body) {
    for _ in 0..MAX_ROUNDS {
        forward(cx, body, false);
        tidy_variables(cx, body);
        if !settle(cx, body) {
            break;
        }
    }
    unwrap_calls(cx, body);
    forward(cx, body, false);
    body.walk_mut(&mut find_update);
    tidy_variables(cx, body);
}

/// Turns branches that only assign into choices, and first assignments into declarations.
fn settle(cx: &mut Context, body: &mut Body) -> bool {
    let mut changed = false;
    // Where the variables that still hold their first constant are declared.
    let mut untouched: FxHashMap<ArrayId, usize> = FxHashMap::default();
    let mut out: Vec<Option<Stmt>> = Vec::new();
    for mut stmt in std::mem::take(body) {
        for inner in stmt.bodies_mut() {
            changed |= settle(cx, inner);
        }
        let simpler = as_choices(cx, &stmt).or_else(|| as_calls(cx, stmt.as_loop()?));
        changed |= simpler.is_some();
        for mut stmt in simpler.unwrap_or(vec![stmt]) {
            for array in stmt.alone().read() {
                untouched.remove(&array);
            }
            if let What::Store { place, mode: mode @ Mode::Assign, .. } = &mut stmt.what
                && let Some(at) = untouched.remove(&place.array())
            {
                (out[at], *mode, changed) = (None, Mode::Declare, true);
            }
            for array in stmt.alone().written() {
                untouched.remove(&array);
            }
            if let What::Store { place, value, mode: Mode::Declare } = &stmt.what
                && value.as_const().is_some()
            {
                untouched.insert(place.array(), out.len());
            }
            out.push(Some(stmt));
        }
    }
    *body = out.into_iter().flatten().collect();
    changed
}

/// The variable and the value of an assignment.
fn assignment<'a>(cx: &Context, stmt: &'a Stmt) -> Option<(&'a Expr, &'a Expr)> {
    match &stmt.what {
        What::Store { place, value, mode: Mode::Assign } if cx[place.array()].is_variable() => {
            Some((place, value))
        }
        _ => None,
    }
}

fn as_choices(cx: &Context, stmt: &Stmt) -> Option<Body> {
    let What::If { condition, yes, no } = &stmt.what else { return None };
    let choice = |(yes, no)| {
        let ((place, yes), (other, no)) = (assignment(cx, yes)?, assignment(cx, no)?);
        let value = (place == other).then(|| condition.choose(yes.clone(), no.clone()))?;
        Some(Stmt::store(place, value, Mode::Assign, stmt.span))
    };
    (yes.len() == no.len()).then(|| yes.iter().zip(no).map(choice).collect())?
}

/// The function whose call a loop marks.
fn marked(cx: &Context, nest: &Loop) -> Option<String> {
    cx.name(nest.head.var).strip_suffix("()").map(str::to_owned)
}

/// A marked call whose results are expressions. Inner marks add their arguments to it.
fn as_calls(cx: &Context, nest: &Loop) -> Option<Body> {
    let name = marked(cx, nest)?;
    let call = |stmt: &Stmt| {
        let (place, value) = assignment(cx, stmt)?;
        let (mut params, mut args) = match &value.kind {
            Kind::Call { name: inner, params }
                if **inner == name && !value.args[1..].iter().any(|arg| arg.mentions(nest.head.var)) =>
            {
                (params.clone(), value.args.clone())
            }
            _ => (Vec::new(), vec![value.clone()]),
        };
        params.insert(0, nest.head.var);
        args.insert(1, nest.head.lo.clone());
        let value = Expr::node(Kind::Call { name: name.as_str().into(), params }, args, value.ty);
        Some(Stmt::store(place, value, Mode::Assign, stmt.span))
    };
    nest.body.iter().map(call).collect()
}

/// Removes the marks of calls that are more than an expression.
fn unwrap_calls(cx: &Context, body: &mut Body) {
    for mut stmt in std::mem::take(body) {
        stmt.bodies_mut().into_iter().for_each(|inner| unwrap_calls(cx, inner));
        if stmt.as_loop().is_some_and(|nest| marked(cx, nest).is_some()) {
            let mut nest = stmt.into_loop();
            nest.body.substitute(nest.head.var, &nest.head.lo);
            body.append(&mut nest.body);
        } else {
            body.push(stmt);
        }
    }
}

/// Turns `place = op(place, value)` into an update, also where it is computed in a wider type.
fn find_update(stmt: &mut Stmt) {
    let What::Store { place, value, mode: mode @ Mode::Assign } = &mut stmt.what else { return };
    if value.mask & place.array().bit() == 0 {
        return;
    }
    let is_cast = |expr: &Expr| expr.kind == Kind::Op(kcc_ir::Op::Cast);
    let wide = if is_cast(value) { value.args[0].clone() } else { value.clone() };
    let bare = place.unguarded();
    let is_place = |expr: &Expr| {
        let loaded = if is_cast(expr) && wide.ty != place.ty { &expr.args[0] } else { expr };
        loaded.place_of() == Some(place.array()) && loaded.unguarded() == bare
    };
    let (prim, operand) = match (&wide.kind, wide.as_prim()) {
        (Kind::Sum { .. }, _) => {
            match wide.terms().0.into_iter().find(|term| term.0 == 1 && is_place(&term.1)) {
                Some((_, old)) => (Prim::Add, &wide - old),
                None => return,
            }
        }
        (_, Some((Prim::Sub, [old, operand]))) if is_place(old) => (Prim::Add, -operand),
        (_, Some((prim, [old, operand] | [operand, old]))) if regroups(prim) && is_place(old) => {
            (prim, operand.clone())
        }
        _ => return,
    };
    // The low bits of a sum need only its operands' low bits, which is not so of a minimum.
    let narrow_operand = is_cast(&operand) && operand.args[0].ty == place.ty;
    let wraps =
        wide.ty.is_int() && place.ty.is_int() && (narrow_operand || !matches!(prim, Prim::Min | Prim::Max));
    let rounds = wide.ty.is_float() && place.ty.is_float();
    if wide.ty == place.ty || (rounds && wide.ty.size() > place.ty.size()) {
        (*value, *mode) = (operand, Mode::Update(prim));
    } else if wraps && wide.ty.size() > place.ty.size() {
        (*value, *mode) = (operand.cast(place.ty), Mode::Update(prim));
    }
}
