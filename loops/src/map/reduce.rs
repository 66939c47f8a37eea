//! Makes updates from many threads safe.
//!
//! An update whose place is the same throughout a loop goes to a variable of the thread's own, and the threads'
//! variables are combined after the loop. The updates that can still meet become atomic.

use itertools::Itertools;
use kcc_ir::{Const, Op, Prim, Type};
use rustc_hash::FxHashSet;

use super::Launch;
use crate::Tag;
use crate::analysis::{Access, Order, Question, Sign, Updates, Use, accesses};
use crate::context::{Context, Role};
use crate::error::Result;
use crate::tree::{Body, Expr, Frame, Mode, Stmt, Tree, What, heads};

pub fn reductions(cx: &mut Context, launch: Launch) -> Result<()> {
    promote(cx, launch.body, launch.path);
    if launch.block != [1; 3] {
        share_variables(cx, launch.body);
    }
    make_atomic(cx, launch.body, launch.path);
    Ok(())
}

/// The value that changes nothing.
pub fn identity(op: Prim, ty: Type) -> Expr {
    let constant = match op {
        _ if ty.is_float() => Const::float(
            ty,
            match op {
                Prim::Add => -0.0,
                Prim::Mul => 1.0,
                Prim::Min => f64::INFINITY,
                Prim::Max => f64::NEG_INFINITY,
                _ => f64::NAN,
            },
        ),
        Prim::Mul => Const::int(ty, 1),
        Prim::And => Const::int(ty, -1),
        Prim::Min => Const::int(ty, ty.range().1 as i64),
        Prim::Max => Const::int(ty, ty.range().0 as i64),
        _ => Const::int(ty, 0),
    };
    constant.into()
}

pub fn is_identity(op: Prim, value: &Expr) -> Expr {
    let ty = value.ty;
    let bits = if ty.is_float() { Type::int(ty.bits(), false) } else { ty };
    value.bitcast(bits).equals(identity(op, ty).bitcast(bits))
}

/// Updates that can share one variable.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Reduction {
    place: Expr,
    op: Prim,
    ty: Type,
    /// The thread loops that they are in.
    axes: [bool; 3],
}

impl Reduction {
    fn of(stmt: &Stmt, path: &[Frame]) -> Option<Reduction> {
        let What::Store { place, value, mode: Mode::Update(op) } = &stmt.what else { return None };
        let axes =
            [0, 1, 2].map(|axis| heads(path).any(|head| head.tag == Tag::Thread(kcc_ir::Axis::ALL[axis])));
        Some(Reduction { place: place.clone(), op: *op, ty: value.ty, axes })
    }
}

fn promote(cx: &mut Context, body: &mut Body, path: &[Frame]) {
    for mut stmt in std::mem::take(body) {
        let mut after = Vec::new();
        for reduction in candidates(cx, &stmt, path) {
            if is_alone(cx, &reduction, &stmt, path) {
                after.extend(redirect(cx, &reduction, &mut stmt, body));
            }
        }
        for (frame, inner) in stmt.parts() {
            promote(cx, inner, &[path, &[frame]].concat());
        }
        body.push(stmt);
        body.append(&mut after);
    }
}

/// The reductions in a loop whose places do not change in it.
fn candidates(cx: &Context, stmt: &Stmt, path: &[Frame]) -> Vec<Reduction> {
    let mut found = Vec::new();
    if stmt.as_loop().is_some_and(|nest| !nest.head.tag.is_block()) {
        stmt.alone().visit(&mut Vec::new(), &mut |inner, path| found.extend(Reduction::of(inner, path)));
    }
    if found.is_empty() {
        return found;
    }
    let (question, own) = (Question::within(stmt.alone(), path), stmt.alone().declared());
    let gains = |reduction: &Reduction| {
        let array = &cx[reduction.place.array()];
        array.role != Role::Partial && (!array.is_private() || reduction.axes != [false; 3])
    };
    let stays = |reduction: &Reduction| {
        !own.contains(&reduction.place.array())
            && reduction.place.args.iter().all(|arg| question.is_steady(cx, arg))
    };
    found.into_iter().unique().filter(|reduction| gains(reduction) && stays(reduction)).collect()
}

/// Whether the reduction may wait until the loop has ended.
fn is_alone(cx: &mut Context, reduction: &Reduction, stmt: &Stmt, path: &[Frame]) -> bool {
    let all = accesses(stmt.alone(), path);
    let is_own =
        |access: &&Access| access.place == reduction.place && access.how == Use::Update(reduction.op);
    let own = all.iter().filter(is_own).cloned().collect_vec();
    // This only saves time, so it must not cost the launch its right to one view for two arguments.
    let same_view = cx.same_view.clone();
    let alone = cx.conflict(&Question::within(stmt.alone(), path), &own, &all, |_, _| Order::any()).is_none();
    if reduction.axes == [false; 3]
        && stmt.alone().loops().all(|nest| nest.head.count().as_int().is_some())
        && same_view != cx.same_view
    {
        cx.same_view = same_view;
        return false;
    }
    alone
}

/// Sends the updates to a new variable, declared in `before`; gives the statements that finish the reduction.
fn redirect(cx: &mut Context, reduction: &Reduction, stmt: &mut Stmt, before: &mut Body) -> Body {
    let Reduction { place, op, ty, axes } = reduction;
    let (nothing, mut span) = (identity(*op, *ty), stmt.span);
    let partial = cx.hold(&nothing, span, before);
    cx[partial.array()].role = Role::Partial;
    std::slice::from_mut(stmt).visit_mut(&mut Vec::new(), &mut |inner, path| {
        if Reduction::of(inner, path).as_ref() == Some(reduction)
            && let What::Store { place: target, .. } = &mut inner.what
        {
            let checks = Expr::all(place.args.iter().map(Expr::checked));
            (*target, span) = (partial.with_guard(checks), inner.span);
        }
    });
    let combine = (*axes != [false; 3])
        .then(|| What::Combine { partial: partial.clone(), op: *op, axes: *axes }.at(span));
    // If no iteration reached the update, its place may not exist.
    let exists = place.indices().is_some_and(<[Expr]>::is_empty);
    let changed = if exists { true.into() } else { !&is_identity(*op, &partial) };
    combine
        .into_iter()
        .chain(Stmt::when(changed, vec![Stmt::store(place, &partial, Mode::Update(*op), span)]))
        .collect()
}

/// Turns into temporaries the variables that only some of the threads that have them write.
fn share_variables(cx: &mut Context, body: &mut Body) {
    let threaded = body.loops().filter(|nest| nest.head.tag.is_thread());
    let mut written: FxHashSet<_> = threaded.flat_map(|nest| nest.body.written()).collect();
    let calls =
        body.walk().filter(|stmt| matches!(stmt.what, What::Effect { op: Op::Asm(_) | Op::Extern(_), .. }));
    written.extend(calls.flat_map(Stmt::targets).map(Expr::array));
    for mut stmt in std::mem::take(body) {
        if let What::Store { place, mode: mode @ Mode::Declare, .. } = &mut stmt.what
            && written.contains(&place.array())
            && cx[place.array()].role == Role::Scalar
        {
            (cx[place.array()].role, *mode) = (Role::Temporary, Mode::Assign);
            body.push(What::Allocate(place.array()).at(stmt.span));
        }
        stmt.bodies_mut().into_iter().for_each(|inner| share_variables(cx, inner));
        body.push(stmt);
    }
}

fn make_atomic(cx: &mut Context, body: &mut Body, path: &[Frame]) {
    body.visit_mut(&mut path.to_vec(), &mut |stmt, path| {
        let What::Loop(nest) = &mut stmt.what else { return };
        let is_update = |stmt: &Stmt| matches!(&stmt.what, What::Store { place, mode: Mode::Update(_), .. } if !cx[place.array()].is_private());
        if !nest.head.tag.is_spread() || !nest.body.walk().any(is_update) {
            return;
        }
        let (question, mut updates) = cx.shared_accesses(nest, path);
        updates.retain(|access| access.reads() && access.writes());
        let (question, order) = (question.with(Updates::Conflict), Order::of(&[(nest.head.var, Sign::Unequal)]));
        let meets = |a: &Access, b: &Access| a.array == b.array && cx.meet(&question, a, b, &order).is_some();
        let plain = updates.iter().filter(|access| matches!(access.how, Use::Update(_)));
        let racing: FxHashSet<usize> = plain.filter(|a| updates.iter().any(|b| meets(a, b))).map(|a| a.position).collect();
        let mut position = 0;
        nest.body.walk_mut(&mut |stmt| {
            if let What::Store { mode, .. } = &mut stmt.what
                && let Mode::Update(op) = *mode
                && racing.contains(&position)
            {
                *mode = Mode::Atomic(op);
            }
            position += 1;
        });
    });
}
