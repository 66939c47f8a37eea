//! Running sums, and their like for other operations: a loop that only one variable's updates keep serial.
//!
//! It takes one pass. A block holds a tile's terms in registers, learns the total of all that comes before each run of
//! them, and then does the iterations.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y};
use kcc_ir::{Prim, Type, ValueType};
use rustc_hash::FxHashMap;

use super::band::{Band, Tiling, assemble, wrap};
use super::pattern::{cost, is_light, lanes};
use super::{either, grid, idioms};
use crate::analysis::accesses;
use crate::context::{Array, Context, Role};
use crate::emit::{is_on_host, words_of};
use crate::map::{identity, is_short};
use crate::rewrite::duplicate;
use crate::tree::{ArrayId, Body, Chain, Expr, Frame, Head, Loop, Mode, Scan, Stmt, Tree, What, inside};
use crate::{Scope, Tag};

/// The bytes of terms that a thread holds. The larger a tile, the less of its time goes in waiting for others.
const HELD: i64 = 128;
const ALIGN: i64 = 32;
/// A shorter row stays in one thread.
const SHORTEST: i64 = 32;

struct Running {
    total: Expr,
    op: Prim,
    /// What an iteration adds, as it is at the iteration's start.
    term: Expr,
}

fn find(cx: &mut Context, nest: &Loop, path: &[Frame]) -> Option<Running> {
    let (last, rest) = nest.body.split_last()?;
    let What::Store { place: total, value, mode: Mode::Update(op) } = &last.what else { return None };
    let (variable, written) = (total.array(), rest.written());
    let is_plain = cx[variable].is_variable() && value.ty == total.ty && is_on_host(&nest.head.count());
    (is_plain && !written.contains(&variable) && rest.iter().all(is_short)).then_some(())?;

    let mut early: FxHashMap<Expr, Expr> = FxHashMap::default();
    // Were they one view, a store could change what later iterations add.
    let mut trial = cx.clone();
    let feeds = |a, b| written.contains(&a) && value.reads().contains(&b);
    trial.same_view.retain(|&(a, b)| !feeds(a, b) && !feeds(b, a));
    let changes = |array| {
        rest.walk().any(|stmt| {
            stmt.declares().is_none()
                && stmt.targets().iter().any(|place| trial.may_alias(place.array(), array))
        })
    };
    for stmt in rest {
        let What::Store { place, value, mode: Mode::Declare } = &stmt.what else { break };
        if !changes(place.array()) {
            early.insert(place.clone(), value.replace(&early));
        }
    }
    let term = value.replace(&early);
    let is_late = |array| array == variable || (cx[array].is_variable() && written.contains(&array));
    (!value.reads().any(changes) && !term.reads().any(is_late)).then_some(())?;

    let terms = [What::Check(term.clone()).at(last.span)];
    trial
        .is_parallel(&Loop { head: nest.head.clone(), body: [&terms[..], rest].concat() }, path)
        .then(|| *cx = trial)?;
    Some(Running { total: total.clone(), op: *op, term })
}

/// Who shares a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Launch,
    /// It goes through the tiles in turn.
    Warp,
}

pub fn spread(cx: &mut Context, nest: &Loop, path: &[Frame]) -> Option<Body> {
    in_any_form(cx, nest, path, Reach::Launch)
}

/// Gives a warp to each iteration of a band that is a running total along a row of memory.
pub fn along_rows(cx: &mut Context, band: &Band, path: &[Frame]) -> Option<Body> {
    let at = band.body.iter().positions(|stmt| !is_short(stmt)).exactly_one().ok()?;
    let (nest, within) = (band.body[at].as_loop()?, band.frames(path));
    let all = accesses(band.body[at].alone(), &within);
    let is_along = band.heads.iter().all(|head| cost(cx, &all, nest.head.var) < cost(cx, &all, head.var));
    (is_along && !band.reduces && !cx.clone().is_parallel(nest, &within)).then_some(())?;

    let mut trial = cx.clone();
    let mut rows = band.duplicate(&mut trial);
    rows.collapse_to(&mut trial, 1);
    let nest = rows.body[at].as_loop()?;
    let scanned = in_any_form(&mut trial, nest, &rows.frames(path), Reach::Warp)?;
    *cx = trial;
    rows.body.splice(at..=at, scanned);
    let warps = grid::THREADS / cx.warp_size;
    let tiling = rows.tile_last(cx, path, Tag::Block(X), &[(warps, Tag::Thread(Y))]);
    let shared = grid::finish(vec![tiling], rows);
    let alone = |cx: &mut Context, band| vec![grid::one_thread_each(cx, band, path)];
    let length = band.body[at].as_loop()?.head.count();
    let is_short = if length.varies { false.into() } else { length.lt(SHORTEST) };
    Some(either(cx, is_short, band.clone(), alone, |_, _| shared))
}

fn in_any_form(cx: &mut Context, nest: &Loop, path: &[Frame], reach: Reach) -> Option<Body> {
    let spread = |cx: &mut Context, nest: &Loop| {
        let (before, nest) = idioms::with_running_variable(cx, nest).unwrap_or((Vec::new(), nest.clone()));
        tiled(cx, &nest, path, reach).map(|scanned| [before, scanned].concat())
    };
    spread(cx, nest).or_else(|| {
        let (first, rest) = idioms::peeled(cx, nest, path)?;
        Some([first, spread(cx, &rest)?].concat())
    })
}

fn tiled(cx: &mut Context, nest: &Loop, path: &[Frame], reach: Reach) -> Option<Body> {
    let Running { total, op, term } = find(cx, nest, path)?;
    let (span, ty, all) = (nest.head.span, total.ty, accesses(&nest.body, &inside(path, &nest.head)));
    let store = |place: &Expr, value: &Expr, mode| Stmt::store(place, value, mode, span);
    let is_chained = reach == Reach::Launch;
    let bytes = if is_chained { HELD } else { HELD / 4 };
    let usual = if is_light(&nest.body, &all) { bytes / i64::from(ty.size().max(4)) } else { 4 };
    let items = cx.parameter("scan_items", usual, &[4, 8, 16, 24, 32, 48]);
    let warps =
        if is_chained { cx.parameter("scan_threads", 512, &[128, 256, 512]) / cx.warp_size } else { 1 };
    let run = lanes(cx, &all, nest.head.var).min(4);
    let rounds = items / run;
    let [terms, before] = [("terms", items), ("before", rounds + 1)].map(|(name, length)| {
        let array = Array::new(name, Role::Placed(Scope::Private), ValueType::Scalar(ty));
        cx.add(Array { extents: vec![length.into()], ..array })
    });

    let (slot, running) = (cx.new_var(""), cx.scalar(ty));
    let held = Expr::element(terms, ty, vec![slot.into()]);
    let mut both = [vec![store(&held, &term, Mode::Assign)], reusing(cx, &nest.body, &term, &held)].concat();
    both.rewrite(|node| (*node == total).then(|| running.clone()));
    // Tiles start at a round index, so that a run's accesses are aligned.
    let skipped = nest.head.lo.as_int().map_or(0, |lo| lo.rem_euclid(ALIGN));
    let aligned = Head { lo: &nest.head.lo - skipped, ..nest.head.clone() };
    let has_begun = if skipped > 0 { (&nest.head.lo - 1).fits(nest.head.var) } else { true.into() };
    both.push(What::Check(has_begun).at(span));
    let parts = [
        (warps, if is_chained { Tag::Thread(Y) } else { Tag::Unroll }),
        (rounds, Tag::Unroll),
        (cx.warp_size, Tag::Thread(X)),
        (run, Tag::Unroll),
    ];
    let tiles = if is_chained { Tag::Block(X) } else { Tag::Serial };
    let Tiling { outer, parts, guard } = Tiling::of(cx, &aligned, &mut both, path, tiles, &parts);
    let guard = both.pop()?.operands()[0].and(guard);
    let [warp, round, lane, step]: [Head; 4] = parts.try_into().ok()?;
    let place = Expr::from(round.var) * run + step.var;
    both.substitute(slot, &place);
    let (held, work) = (held.substitute(slot, &place), both.split_off(1));
    let in_threads = |body: Body| wrap([warp.clone(), lane.clone()], body);
    let each = |body: Body| wrap([round.clone(), step.clone()], body);

    let mut out = Vec::new();
    let start = if is_chained { cx.hold(&total, span, &mut out) } else { total.clone() };
    let words = outer.count().greatest(0) * words_of(ty) + 1;
    let chain =
        is_chained.then(|| Chain { tile: outer.var, links: cleared(cx, &words, &nest.head, path, &mut out) });

    let (nothing, share) = (identity(op, ty), Expr::element(before, ty, vec![round.var.into()]));
    let gather = [
        each([vec![store(&held, &nothing, Mode::Assign)], Stmt::when(guard.clone(), both)].concat()),
        wrap([round.clone()], vec![store(&share, &nothing, Mode::Assign)]),
        each(vec![store(&share, &share.binary(op, &held), Mode::Assign)]),
    ];
    let mut tile = vec![What::Allocate(terms).at(span), What::Allocate(before).at(span)];
    tile.extend(gather.into_iter().flat_map(|part| duplicate(cx, &in_threads(part))));
    let first = cx.hold(&start, span, &mut tile);
    let mut partials = (0..=rounds).map(|at| share.substitute(round.var, &at.into())).collect_vec();
    // A round of nothing has the whole tile before it.
    let whole = partials.pop().filter(|_| !is_chained);
    tile.extend(whole.iter().map(|whole| store(whole, &nothing, Mode::Assign)));
    partials.extend(whole.clone());
    tile.push(What::Scan(Scan { partials, op, chain }).at(span));

    let is_last = |head: &Head| (&head.hi - 1).equals(head.var);
    let ends = Expr::all([&outer, &warp, &round, &lane].map(is_last)).and(is_chained);
    let one_run = [
        vec![store(&running, &first.binary(op, &share), Mode::Declare)],
        wrap([step.clone()], Stmt::when(guard, work)),
        Stmt::when(ends, vec![store(&total, &running, Mode::Assign)]),
    ];
    tile.extend(in_threads(wrap([round.clone()], one_run.concat())));
    tile.extend(whole.map(|whole| store(&total, &first.binary(op, &whole), Mode::Assign)));
    out.push(outer.around(tile));
    Some(out)
}

/// An iteration that takes its term from `held`.
fn reusing(cx: &Context, body: &[Stmt], term: &Expr, held: &Expr) -> Body {
    let replace = |body: &mut [Stmt], value: &Expr| {
        let known = std::iter::once((value.clone(), held.clone())).filter(|_| value.loads).collect();
        body.walk_mut(&mut |stmt| stmt.map_operands(|operand| operand.replace(&known)));
    };
    let keeps = |stmt: &&Stmt| {
        stmt.alone().written().iter().all(|&array| !term.reads().any(|read| cx.may_alias(array, read)))
    };
    let (mut reused, early) = (body.to_vec(), body.iter().take_while(keeps).count());
    // A store evaluates its operands first.
    let early = early + usize::from(body.get(early).is_some_and(|stmt| stmt.bodies().is_empty()));
    replace(&mut reused[..early], term);
    // No statement changes what the update's own operand reads.
    if let Some(What::Store { value, .. }) = body.last().map(|last| &last.what) {
        replace(&mut reused, value);
    }
    reused
}

/// Makes [`Chain::links`]. One block clears them, in the launch that the statements before have in any case.
fn cleared(cx: &mut Context, length: &Expr, of: &Head, path: &[Frame], out: &mut Body) -> ArrayId {
    let links = Array::new("links", Role::Temporary, ValueType::Scalar(Type::U64));
    let links = cx.add(Array { extents: vec![length.clone()], pinned: true, ..links });
    let head = Head::new(cx.new_var("link"), 0, length, of.span);
    let link = Expr::element(links, Type::U64, vec![head.var.into()]);
    let mut clear = vec![Stmt::store(&link, Expr::zero(Type::U64), Mode::Assign, of.span)];
    let tiling = Tiling::of(cx, &head, &mut clear, path, Tag::Serial, &[(512, Tag::Thread(X))]);
    out.push(What::Allocate(links).at(of.span));
    out.extend(assemble(vec![tiling], Vec::new(), clear));
    links
}
