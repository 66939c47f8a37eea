//! Rewrites what is serial, or in memory, only in the way that it is written.

use itertools::Itertools;
use kcc_ir::{Prim, Type, ValueType};

use crate::analysis::accesses;
use crate::context::{Context, Role};
use crate::lift::{regroups, simplify};
use crate::rewrite::duplicate;
use crate::tree::{Body, Expr, Frame, Head, Kind, Loop, Mode, Stmt, Tree, What, inside, tidy_variables};

/// `any` and `all`: a search that only raises flags when it ends may as well go on, as a reduction.
pub fn without_exit(cx: &Context, nest: &Loop) -> Option<Loop> {
    let What::Break(ends) = &nest.body.last()?.what else { return None };
    let (flags, mut found) = (nest.body.written(), 0);
    for stmt in nest.body.walk() {
        let is_plain =
            |operand: &&Expr| !operand.checks && !operand.reads().any(|array| flags.contains(&array));
        let fits = match &stmt.what {
            What::Break(condition) => condition == ends,
            What::Loop(inner) => !inner.head.is_endless() && stmt.operands().iter().all(is_plain),
            What::If { condition, yes, no } => {
                let stores = yes.iter().chain(no).filter(|inner| !inner.targets().is_empty()).count();
                let is_last = [yes, no].iter().any(|arm| {
                    arm.len() == stores
                        && arm.iter().any(|inner| inner.targets() == std::slice::from_ref(ends))
                });
                found += if is_last { stores } else { 0 };
                is_plain(&condition) && (stores == 0 || (is_last && stores == flags.len()))
            }
            What::Store { place, value, mode: Mode::Assign } => {
                cx[place.array()].is_variable() && (value.is(true) || (value.is(false) && place != ends))
            }
            _ => false,
        };
        fits.then_some(())?;
    }
    let stores = nest.body.walk().filter(|stmt| !stmt.targets().is_empty()).count();
    (!nest.head.is_endless() && found == stores && stores == flags.len()).then_some(())?;
    let mut whole = vec![Stmt::from(nest.clone())];
    whole.walk_mut(&mut |stmt| match &mut stmt.what {
        What::Loop(inner) => inner.body.retain(|stmt| !matches!(stmt.what, What::Break(_))),
        What::Store { value, mode, .. } => {
            *mode = Mode::Update(if value.is(true) { Prim::Or } else { Prim::And })
        }
        _ => {}
    });
    Some(whole.remove(0).into_loop())
}

/// `out[i] = out[i - 1] + x[i]`, as the statements that start a running variable and a loop that uses it.
pub fn with_running_variable(cx: &mut Context, nest: &Loop) -> Option<(Body, Loop)> {
    let [Stmt { what: What::Store { place, value, mode }, span }] = &nest.body[..] else { return None };
    let value = &match *mode {
        Mode::Assign => value.clone(),
        Mode::Update(op) if value.ty == place.ty => place.binary(op, value),
        _ => return None,
    };
    let (head, span) = (&nest.head, *span);
    let previous = place.substitute(head.var, &(Expr::from(head.var) - 1)).unguarded();
    let old = value.args.iter().find(|arg| arg.place_of().is_some() && arg.unguarded() == previous)?;
    let (op, term) = match (&value.kind, value.as_prim()) {
        (Kind::Sum { .. }, _) if value.ty == Type::I64 && value.factor_of(old) == 1 => {
            (Prim::Add, value - old)
        }
        (_, Some((op, [a, b] | [b, a]))) if regroups(op) && a == old => (op, b.clone()),
        _ => return None,
    };
    // Each later element that is read has just been stored, under a check of its own.
    (!place.args.iter().any(|arg| arg.loads) && !head.count().loads).then_some(())?;
    let (mut before, mut body) = (Vec::new(), Vec::new());
    let first = head.lo.lt(&head.hi).choose(old.substitute(head.var, &head.lo), Expr::zero(old.ty));
    let (total, term) = (cx.hold(&first, span, &mut before), cx.hold(&term, span, &mut body));
    body.push(Stmt::store(place, total.binary(op, &term), Mode::Assign, span));
    body.push(Stmt::store(&total, term, Mode::Update(op), span));
    (!old.checks || place.checks).then(|| (before, Loop { head: head.clone(), body }))
}

/// A loop that asks whether it is in its first iteration, as that iteration and a loop that need not ask.
pub fn peeled(cx: &mut Context, nest: &Loop, path: &[Frame]) -> Option<(Body, Loop)> {
    let (head, index) = (&nest.head, Expr::from(nest.head.var));
    (!nest.breaks() && !head.count().loads).then_some(())?;
    let (later, mut changed) = (Head { lo: &head.lo + 1, ..head.clone() }, false);
    let (within, mut body) = (inside(path, &later), nest.body.clone());
    body.rewrite(|node| {
        let is_test = node.ty == Type::Bool && node.args.contains(&index) && !node.loads && !node.checks;
        let holds = [true, false]
            .into_iter()
            .find(|&holds| is_test && cx.proves(&if holds { node.clone() } else { !node }, &within))?;
        changed = true;
        Some(holds.into())
    });
    changed.then_some(())?;
    tidy_variables(cx, &mut body);
    simplify::run(cx, &mut body);
    let mut first = duplicate(cx, &nest.body);
    first.substitute(head.var, &head.lo);
    Some((Stmt::when(head.lo.lt(&head.hi), first), Loop { head: later, body }))
}

/// Makes variables of the temporaries that fusion has left with one element.
pub fn scalarise(cx: &mut Context, body: &mut Body) {
    let is_single = |&id: &_| {
        let array: &crate::context::Array = &cx[id];
        let is_scalar = matches!(array.element, ValueType::Scalar(_)) && !array.pinned;
        is_scalar
            && array.role == Role::Temporary
            && array.extents.iter().all(|extent| extent.as_int() == Some(1))
    };
    let mut single = body.declared().into_iter().filter(is_single).collect_vec();
    for access in if single.is_empty() { Vec::new() } else { accesses(body, &[]) } {
        let is_whole = access.place.indices().is_some()
            && cx[access.array].element == ValueType::Scalar(access.place.ty);
        if !is_whole || !access.place.guard().is(true) {
            single.retain(|&array| array != access.array);
        }
    }
    if single.is_empty() {
        return;
    }
    body.rewrite(|node| {
        node.place_of().filter(|array| single.contains(array)).map(|array| node.moved(array, []))
    });
    body.walk_mut(&mut |stmt| {
        if let What::Allocate(array) = stmt.what
            && single.contains(&array)
        {
            let ty = cx[array].element.leaves()[0].1;
            (cx[array].role, cx[array].extents) = (Role::Scalar, Vec::new());
            *stmt =
                Stmt::store(&Expr::element(array, ty, Vec::new()), Expr::zero(ty), Mode::Declare, stmt.span);
        }
    });
    simplify::run(cx, body);
}

/// Puts a statement in the form that the mappings look for.
pub fn restate(cx: &Context, stmt: &mut Stmt) {
    match &mut stmt.what {
        What::Loop(nest) => drop(row_start(cx, nest).map(|start| nest.shift(&start))),
        What::Store { place, value, mode: mode @ Mode::Assign } => {
            if let Some((op, other)) = as_extreme(place, value).filter(|_| place.ty.is_int()) {
                (*value, *mode) = (other, Mode::Update(op));
            }
        }
        _ => {}
    }
}

/// `start`, in a loop over a sparse row's length that reads `a[start + j]`.
fn row_start(cx: &Context, nest: &Loop) -> Option<Expr> {
    (nest.head.hi.loads && nest.head.lo.as_int() == Some(0)).then_some(())?;
    let (var, written) = (nest.head.var, nest.body.written());
    accesses(&nest.body, &[]).into_iter().find_map(|access| {
        let start = access.place.indices()?.last()? - var;
        let is_steady = start.vars().all(|other| other != var && !nest.body.has_loop(other))
            && !start.reads().any(|array| written.contains(&array));
        (start.loads && is_steady && !cx.is_costly(&start)).then_some(start)
    })
}

/// `best = v if v > best else best`, as the operation and `v`.
fn as_extreme(place: &Expr, value: &Expr) -> Option<(Prim, Expr)> {
    let is_choice = matches!(value.kind, Kind::Choose | Kind::Op(kcc_ir::Op::Prim(Prim::Select)));
    let [condition, yes, no] = &value.args[..] else { return None };
    let (Prim::Lt | Prim::Le, [less, more]) = condition.as_prim()? else { return None };
    let op = match (yes, no) {
        _ if !is_choice => return None,
        arms if arms == (more, less) => Prim::Max,
        arms if arms == (less, more) => Prim::Min,
        _ => return None,
    };
    let other = [(yes, no), (no, yes)].into_iter().find(|arms| arms.0 == place)?.1;
    Some((op, other.clone()))
}

/// Makes reductions of the loops that only look for the extreme of some floats by comparing them. Which of two zeros
/// wins depends on the order, so where the result is a zero the loop runs again, as it was written.
pub fn float_extremes(cx: &mut Context, body: &mut Body) {
    for mut stmt in std::mem::take(body) {
        stmt.bodies_mut().into_iter().for_each(|inner| float_extremes(cx, inner));
        let Some((best, reduction)) = stmt.as_loop().and_then(|nest| as_reduction(cx, nest)) else {
            body.push(stmt);
            continue;
        };
        let start = cx.hold(&best, stmt.span, body);
        let again = [vec![Stmt::store(&best, start, Mode::Assign, stmt.span)], duplicate(cx, stmt.alone())];
        body.push(reduction.into());
        body.extend(Stmt::when(best.equals(Expr::zero(best.ty)), again.concat()));
    }
}

fn as_reduction(cx: &Context, nest: &Loop) -> Option<(Expr, Loop)> {
    let [Stmt { what: What::Store { place, value, mode: Mode::Assign }, span }] = &nest.body[..] else {
        return None;
    };
    let (op, other) = as_extreme(place, value)?;
    // Beside a NaN the comparison fails, and that must keep the variable as it is.
    let fits = place.ty.is_float() && cx[place.array()].is_variable() && value.args[2] == *place;
    (fits && !other.reads().contains(&place.array()) && !nest.head.count().reads().contains(&place.array()))
        .then_some(())?;
    let number = other.equals(&other).select(&other, crate::map::identity(op, place.ty));
    let body = vec![Stmt::store(place, number, Mode::Update(op), *span)];
    Some((place.clone(), Loop { head: nest.head.clone(), body }))
}
