//! All-pairs work: each iteration of a band reduces over one list, such as all bodies or all centroids.
//!
//! A thread takes several iterations, which share the list's loads. What belongs to an iteration stays in registers.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y};
use kcc_ir::{Lowering, Prim, Unroll, ValueType};
use rustc_hash::{FxHashMap, FxHashSet};

use super::band::{Band, Tiling, wrap};
use super::grid::copy_for_each;
use super::pieces::Parted;
use super::{either, rows, tagged};
use crate::analysis::accesses;
use crate::context::{Array, Context, Role};
use crate::emit::is_on_host;
use crate::map::{barrier, is_short};
use crate::rewrite::duplicate;
use crate::tree::{Body, Expr, Frame, Head, Kind, Loop, Mode, Stmt, Tree, Var, What};
use crate::{Scope, Tag};

/// The most steps in a loop over one pair's coordinates, and the iterations that a thread then has registers for.
const TIERS: [[i64; 2]; 2] = [[8, 4], [32, 2]];
/// Such a loop is unrolled, and what is past its end is skipped this many steps at a time.
const GROUP: i64 = 4;
const THREADS: i64 = 128;
/// The band's iterations, times the pieces of the list, that keep a device evenly busy.
const ENOUGH: i64 = 1 << 23;
/// The fewest of the list's iterations in a piece.
const PIECE: i64 = 256;
/// The iterations of the list whose loads from shared memory are in flight together.
const UNROLL: u32 = 16;
const LIGHT: u32 = 50;
const MOST_SHARED: usize = 8;

fn is_plain(stmt: &Stmt) -> bool {
    matches!(stmt.what, What::Store { .. } | What::Check(_))
}

/// Whether many copies of a pair's arithmetic are still little code.
fn is_light(body: &Body) -> bool {
    let nodes = body.walk().flat_map(Stmt::operands).flat_map(Expr::nodes).unique();
    let cost = |(prim, _): (Prim, _)| if prim.info().lowering == Lowering::Library { 10 } else { 1 };
    body.loops().all(|nest| nest.head.tag == Tag::Ilp)
        && nodes.filter_map(Expr::as_prim).map(cost).sum::<u32>() <= LIGHT
}

/// The body's only long statement, if that is a loop.
fn list(band: &Band) -> Option<&Loop> {
    band.body.iter().filter(|stmt| !is_short(stmt)).exactly_one().ok()?.as_loop()
}

/// Of a band that is all-pairs work: the most steps that a loop over coordinates has.
fn coordinates(cx: &mut Context, band: &Band, path: &[Frame]) -> Option<Expr> {
    let ([head], false, list) = (&band.heads[..], band.reduces, list(band)?) else { return None };
    let inner = list.body.iter().filter(|stmt| !is_short(stmt)).map(Stmt::as_loop);
    let inner: Vec<&Loop> = inner.collect::<Option<_>>()?;
    let is_box = |nest: &Loop| {
        let is_fixed = !nest.head.mentions(head.var) && !nest.head.mentions(list.head.var);
        is_fixed && is_on_host(&nest.head.lo) && is_on_host(&nest.head.hi) && !nest.breaks()
    };
    (is_box(list) && inner.iter().all(|nest| is_box(nest) && nest.body.iter().all(is_plain))).then_some(())?;

    let parted = Parted::of(&mut cx.clone(), &band.body, list.head.var)?;
    let needs_both = |place: &Expr| place.mentions(head.var) && place.mentions(list.head.var);
    let streams = accesses(&parted.nest.body, &[]).iter().any(|access| needs_both(&access.place));
    let mut trial = cx.clone();
    (!streams && trial.is_parallel(list, &band.frames(path))).then(|| *cx = trial)?;
    Some(inner.iter().fold(0.into(), |most, nest| most.greatest(nest.head.count())))
}

/// `otherwise` maps a band that is not all-pairs work, or has too many coordinates.
pub fn spread(
    cx: &mut Context,
    band: Band,
    path: &[Frame],
    otherwise: impl FnOnce(&mut Context, Band) -> Body,
) -> Body {
    let Some(steps) = coordinates(cx, &band, path) else { return otherwise(cx, band) };
    let [few, more] = TIERS.map(|tier| {
        move |cx: &mut Context, band: Band| {
            let parted = list(&band).and_then(|list| Parted::of(cx, &band.body, list.head.var));
            let wanted = Expr::from(ENOUGH).floor_div(band.count().greatest(1));
            let launch = |cx: &mut Context, band| launch(cx, band, path, tier);
            parted.expect("it was found").spread(cx, band.heads, path, [wanted, PIECE.into()], launch)
        }
    });
    // Most of a block would have nothing to do, where its threads could share the list.
    let starves = band.count().lt(THREADS).and(rows::suit(cx, &band, path));
    let [are_few, are_more] = TIERS.map(|tier| steps.le(tier[0]).and(!&starves));
    either(cx, are_few, band, few, |cx, band| either(cx, are_more, band, more, otherwise))
}

fn launch(
    cx: &mut Context,
    Band { heads, mut body, .. }: Band,
    path: &[Frame],
    [steps, each]: [i64; 2],
) -> Body {
    let ([piece, head], ending) = ([&heads[0], &heads[1]], body.split_off(body.len() - 1));
    let mut list = body.pop().expect("the loop is there").into_loop();
    body.extend(hold_own(cx, &mut list));
    body.extend(unroll_coordinates(cx, &mut list, steps));
    let (variables, shared) =
        (body.iter().filter_map(Stmt::declares).collect(), shared_loads(cx, &list, head.var));

    // Threads past the end repeat the last iteration's loop, so that it has no edge to test.
    body.push(list.into());
    body.substitute(head.var, &Expr::from(head.var).least(&head.hi - 1));
    body.extend(Stmt::when(Expr::from(head.var).fits(&head.hi), ending));
    let parts = [(cx.parameter("pairs_each", each, &[1, 2, 4, 8]), Tag::Ilp), (THREADS, Tag::Thread(X))];
    let Tiling { outer, parts, .. } = Tiling::of(cx, head, &mut body, path, Tag::Block(X), &parts);
    let mut out = copy_for_each(cx, &parts[..1], variables, &mut body);

    let at = body.iter().position(|stmt| !is_short(stmt)).expect("the list is long");
    let (after, list) = (body.split_off(at + 1), body.remove(at).into_loop());
    let [before, each, after] =
        [body, list.body, after].map(|body| duplicate(cx, &wrap([parts[0].clone()], body)));
    let (tiles, list) = through_shared(cx, Loop { head: list.head, body: each }, &shared, &parts[1]);
    out.extend([before, vec![list], after].concat());
    wrap([tagged(piece, Tag::Block(Y)), outer], [tiles, vec![parts[1].clone().around(out)]].concat())
}

/// The loads that some statements surely make, and whose places no variable decides.
fn sure_loads<'a>(cx: &Context, body: impl IntoIterator<Item = &'a Stmt>) -> Vec<Expr> {
    let mut work = body.into_iter().filter(|stmt| is_plain(stmt)).flat_map(Stmt::operands).collect_vec();
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(node) = work.pop() {
        if node.place_of().is_some() && !node.reads().any(|array| cx[array].is_private()) {
            found.push(node.clone());
        } else if !matches!(node.kind, Kind::Choose | Kind::Call { .. }) {
            work.extend(node.args.iter().filter(|&arg| arg.loads && seen.insert(arg)));
        }
    }
    found.into_iter().unique().collect()
}

/// The list's loads that are the same for every iteration of the band, as far as they fit in shared memory.
fn shared_loads(cx: &Context, list: &Loop, band: Var) -> Vec<Expr> {
    let loads = sure_loads(cx, &list.body).into_iter();
    loads.filter(|load| load.mentions(list.head.var) && !load.mentions(band)).take(MOST_SHARED).collect()
}

/// Takes the list a block's worth at a time, in which each thread makes one iteration's `loads` for all.
/// Gives the allocations and the loop.
fn through_shared(cx: &mut Context, mut list: Loop, loads: &[Expr], thread: &Head) -> (Body, Stmt) {
    if loads.is_empty() {
        return (Vec::new(), list.into());
    }
    let (head, span) = (list.head.clone(), list.head.span);
    let rounds = Head::new(cx.new_var("round"), 0, head.count().ceil_div(THREADS), span);
    let first = &head.lo + Expr::from(rounds.var) * THREADS;
    let own = &first + thread.var;
    let (mut tiles, mut fill, mut cells) = (Vec::new(), Vec::new(), FxHashMap::default());
    for ty in loads.iter().map(|load| load.ty).unique() {
        let loads = loads.iter().filter(|load| load.ty == ty).collect_vec();
        let extents = vec![THREADS.into(), (loads.len().next_power_of_two() as i64).into()];
        let tile = Array::new("list", Role::Placed(Scope::Shared), ValueType::Scalar(ty));
        let tile = cx.add(Array { extents, pad: Some(0), ..tile });
        tiles.push(What::Allocate(tile).at(span));
        for (at, load) in (0..).zip(loads) {
            let cell = |row: Expr| Expr::element(tile, ty, vec![row, Expr::from(at)]);
            fill.push(Stmt::store(
                &cell(thread.var.into()),
                load.substitute(head.var, &own),
                Mode::Assign,
                span,
            ));
            cells.insert(load.clone(), cell(Expr::from(head.var) - &first));
        }
    }
    list.body.walk_mut(&mut |stmt| stmt.map_operands(|operand| operand.replace(&cells)));
    (list.head.lo, list.head.hi) = (first.clone(), (&first + THREADS).least(&head.hi));
    list.shift(&-&first);
    list.head.unroll = if is_light(&list.body) { Unroll::By(UNROLL) } else { Unroll::Auto };
    let round = [Stmt::when(own.lt(&head.hi), fill), vec![barrier(span), list.into(), barrier(span)]];
    (tiles, rounds.around(round.concat()))
}

/// Makes ahead of the list's loop the loads that it would repeat.
fn hold_own(cx: &mut Context, list: &mut Loop) -> Body {
    let (mut out, mut held) = (Vec::new(), FxHashMap::default());
    for load in sure_loads(cx, &list.body).into_iter().filter(|load| !load.mentions(list.head.var)) {
        let value = list.head.lo.lt(&list.head.hi).choose(load.clone(), Expr::zero(load.ty));
        held.insert(load, cx.hold(&value, list.head.span, &mut out));
    }
    list.body.walk_mut(&mut |stmt| stmt.map_operands(|operand| operand.replace(&held)));
    out
}

/// Unrolls the loops over coordinates, and makes ahead of the list's loop those of their loads that it would repeat.
fn unroll_coordinates(cx: &mut Context, list: &mut Loop, steps: i64) -> Body {
    let mut out = Vec::new();
    for stmt in list.body.iter_mut().filter(|stmt| !is_short(stmt)) {
        let Loop { head, mut body } = stmt.clone().into_loop();
        let (mut fills, mut held) = (Vec::new(), FxHashMap::default());
        for load in sure_loads(cx, &body).into_iter().filter(|load| !load.mentions(list.head.var)) {
            let array = Array::new("own", Role::Placed(Scope::Private), ValueType::Scalar(load.ty));
            let array = cx.add(Array { extents: vec![steps.into()], ..array });
            let cell = Expr::element(array, load.ty, vec![head.offset()]);
            out.push(What::Allocate(array).at(head.span));
            fills.push(Stmt::store(&cell, &load, Mode::Assign, head.span));
            held.insert(load, cell);
        }
        body.iter_mut().for_each(|stmt| stmt.map_operands(|operand| operand.replace(&held)));
        out.extend(Stmt::when(list.head.lo.lt(&list.head.hi), vec![in_groups(cx, &head, &fills, steps)]));
        *stmt = in_groups(cx, &head, &body, steps);
    }
    out
}

fn in_groups(cx: &mut Context, head: &Head, body: &Body, steps: i64) -> Stmt {
    let mut body = duplicate(cx, body);
    let [group, within] = [steps / GROUP, GROUP]
        .map(|count| tagged(&Head::new(cx.new_var(&cx.name(head.var)), 0, count, head.span), Tag::Unroll));
    let first = Expr::from(group.var) * GROUP;
    let offset = &first + within.var;
    body.substitute(head.var, &(&head.lo + &offset));
    let each = within.around(Stmt::when(offset.lt(head.count()), body));
    group.around(Stmt::when(first.lt(head.count()), vec![each]))
}
