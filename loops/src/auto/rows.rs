//! Gives each iteration of a band a group of threads, which share its inner loops: row sums, sparse rows, and
//! several passes over one row.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y};
use kcc_ir::MAX_BLOCK_THREADS;

use super::band::{Band, TINY, Tiling, assemble};
use super::cache::Passes;
use super::grid::{self, THREADS};
use super::pattern::{cost, is_light, lanes};
use super::{either, sparse};
use crate::Tag;
use crate::analysis::{accesses, vars};
use crate::context::Context;
use crate::emit::is_on_host;
use crate::rewrite::hoist_invariants;
use crate::tree::{Body, Expr, Frame, Head, Loop, Stmt, Tree, Var, inside, locate};

/// The threads for a short row.
const GROUP: i64 = 8;
const WARP: i64 = 32;
/// Rows this long get a whole block each.
const LONG: i64 = 1024;
/// Fewer rows than this do not fill a device, so long ones are cut into pieces.
const FEW_ROWS: i64 = 256;
const PIECE: i64 = 1 << 14;

/// The loops in a body to give to neighbouring threads, each with its cost. None is inside another.
fn inner_loops(cx: &mut Context, body: &[Stmt], path: &[Frame]) -> Vec<(Head, f64)> {
    let mut found = Vec::new();
    for stmt in body {
        let parts = stmt.frames().into_iter().zip(stmt.bodies());
        let deeper =
            parts.flat_map(|(frame, inner)| inner_loops(cx, inner, &[path, &[frame]].concat())).collect_vec();
        let is_long = |nest: &&Loop| {
            nest.head.fill.is_none() && nest.head.count().as_int().is_none_or(|count| count > 2 * TINY)
        };
        let own = stmt.as_loop().filter(is_long).filter(|nest| cx.is_parallel(nest, path));
        match own.map(|nest| (nest.head.clone(), cost(cx, &accesses(stmt.alone(), path), nest.head.var))) {
            Some(own) if deeper.is_empty() || own.1 < deeper.iter().map(|each| each.1).sum() => {
                found.push(own)
            }
            _ => found.extend(deeper),
        }
    }
    found
}

/// Whether neighbouring threads are better spent on the inner loops than on the band.
pub fn suit(cx: &Context, band: &Band, path: &[Frame]) -> bool {
    let within = band.frames(path);
    let (inner, all) = (inner_loops(&mut cx.clone(), &band.body, &within), accesses(&band.body, &within));
    let inside = |head: &Head| {
        all.iter().filter(|access| access.heads().any(|each| each.var == head.var)).cloned().collect_vec()
    };
    let shared = inner.iter().flat_map(|each| inside(&each.0)).collect_vec();
    let total: f64 = inner.iter().map(|each| each.1).sum();
    !inner.is_empty() && band.heads.iter().all(|head| total < cost(cx, &shared, head.var))
}

/// The length of the body's only long loop, if that is parallel and the host knows it.
pub fn lone_length(cx: &Context, band: &Band, path: &[Frame]) -> Option<Expr> {
    let nest = band.body.iter().filter(|stmt| !crate::map::is_short(stmt)).exactly_one().ok()?.as_loop()?;
    let is_known = is_fixed(&nest.head, path) && nest.body.iter().all(crate::map::is_short);
    (is_known && cx.clone().is_parallel(nest, &band.frames(path))).then(|| nest.head.count())
}

fn is_fixed(head: &Head, path: &[Frame]) -> bool {
    [&head.lo, &head.hi]
        .into_iter()
        .all(|limit| is_on_host(limit) && limit.vars().all(|var| vars(path).contains(&var)))
}

/// Gives each piece of the loop that [`lone_length`] found to a block of its own.
pub fn cut_into_blocks(cx: &mut Context, band: &mut Band, path: &[Frame], piece: i64) {
    let within = band.frames(path);
    for stmt in band.body.iter_mut().filter(|stmt| !crate::map::is_short(stmt)) {
        let Loop { head, mut body } = stmt.clone().into_loop();
        cx.is_parallel(&Loop { head: head.clone(), body: body.clone() }, &within);
        let tiling = Tiling::of(cx, &head, &mut body, &within, Tag::Block(Y), &[(piece, Tag::Serial)]);
        *stmt = assemble(vec![tiling], Vec::new(), body).remove(0);
    }
}

pub fn spread(cx: &mut Context, mut band: Band, path: &[Frame]) -> Body {
    band.collapse_to(cx, 1);
    hoist_invariants(cx, &mut band.body);
    let inner = inner_loops(cx, &band.body, &band.frames(path));
    let known = inner.iter().filter(|each| is_fixed(&each.0, path)).map(|each| each.0.count());
    let Some(length) = known.reduce(|a, b| a.greatest(b)) else {
        let is_sparse = inner.iter().any(|each| each.0.count().loads);
        return if is_sparse {
            sparse_rows(cx, band, path, &inner[0].0)
        } else {
            groups(cx, band, path, WARP)
        };
    };
    let few = lone_length(cx, &band, path)
        .map_or(false.into(), |length| band.count().lt(FEW_ROWS).and(Expr::from(PIECE).lt(length)));
    let found = passes(&mut cx.clone(), &band, path).filter(|passes| passes.head.count() == length);
    let (lanes, block) = (cx.warp_size, i64::from(MAX_BLOCK_THREADS));
    // Fewer rows at once leave more of each in the cache for its next pass.
    let usual = if found.is_some() { block } else { THREADS };
    let tiers = match found {
        Some(passes) => {
            let (items, most) = (cx.parameter("row_items", 8, &[4, 8, 12, 16, 24, 32]), passes.most_items());
            let mut shapes = vec![[items, GROUP, 1], [items, WARP, 1], [items, lanes, block / lanes]];
            shapes.extend((most > items).then_some([most, lanes, block / lanes]));
            shapes
                .into_iter()
                .map(|shape| (length.le(shape.iter().product::<i64>()), Mapping::Held(shape)))
                .collect()
        }
        None => {
            vec![(length.le(16 * GROUP), Mapping::Shared(GROUP)), (length.le(LONG), Mapping::Shared(WARP))]
        }
    };
    let longest = Mapping::Shared(cx.parameter("row_threads", usual, &[256, 512, 1024]));
    let tiers = [vec![(few, Mapping::Cut), (length.le(2 * TINY), Mapping::Alone)], tiers].concat();
    first_of(cx, band, path, &tiers, longest)
}

/// Who takes a row.
#[derive(Clone, Copy)]
enum Mapping {
    Alone,
    /// This many threads.
    Shared(i64),
    /// Threads that hold it: see [`Passes::share`].
    Held([i64; 3]),
    /// Several blocks.
    Cut,
}

/// The first mapping whose condition the launch meets.
fn first_of(
    cx: &mut Context,
    mut band: Band,
    path: &[Frame],
    tiers: &[(Expr, Mapping)],
    other: Mapping,
) -> Body {
    match (tiers, other) {
        ([(condition, first), rest @ ..], _) => either(
            cx,
            condition.clone(),
            band,
            |cx, band| first_of(cx, band, path, &[], *first),
            |cx, band| first_of(cx, band, path, rest, other),
        ),
        (_, Mapping::Alone) => vec![grid::one_thread_each(cx, band, path)],
        (_, Mapping::Shared(threads)) => groups(cx, band, path, threads),
        (_, Mapping::Held(shape)) => held(cx, band, path, shape),
        (_, Mapping::Cut) => {
            cut_into_blocks(cx, &mut band, path, PIECE);
            groups(cx, band, path, THREADS)
        }
    }
}

/// Rows whose lengths are data. They are taken to share out the array that `inner` runs along.
fn sparse_rows(cx: &mut Context, band: Band, path: &[Frame], inner: &Head) -> Body {
    let given = cx.parameter("sparse_lanes", 0, &[1, 2, 4, 8, 16, 32]);
    let entries = accesses(&band.body, &[]).into_iter().find_map(|access| {
        let is_along = access.place.indices()? == [inner.var.into()];
        is_along.then(|| cx[access.array].extents[0].clone())
    });
    let tier = |(mean, threads): (i64, i64)| {
        Some((entries.as_ref()?.lt(band.count() * mean), Mapping::Shared(threads)))
    };
    let tiers: Option<Vec<_>> = [(20, 2), (56, 4), (200, GROUP)].into_iter().map(tier).collect();
    match tiers.filter(|tiers| given == 0 && is_on_host(&tiers[0].0)) {
        Some(tiers) => first_of(cx, band, path, &tiers, Mapping::Shared(WARP)),
        None => groups(cx, band, path, if given > 0 { given } else { GROUP }),
    }
}

fn passes(cx: &mut Context, band: &Band, path: &[Frame]) -> Option<Passes> {
    let within = band.frames(path);
    let shared = inner_loops(cx, &band.body, &within).into_iter().map(|each| each.0.var).collect_vec();
    Passes::find(cx, &band.body, &within, &shared)
}

/// As [`groups`], where the threads can hold a row.
fn held(cx: &mut Context, mut band: Band, path: &[Frame], shape @ [_, lanes, warps]: [i64; 3]) -> Body {
    let (threads, within) = (if warps > 1 { THREADS } else { lanes }, band.frames(path));
    let Some(passes) = passes(cx, &band, path) else { return groups(cx, band, path, threads) };
    passes.share(cx, &mut band.body, &within, shape);
    in_blocks(cx, band, path, threads)
}

/// Gives each row this many threads.
fn groups(cx: &mut Context, mut band: Band, path: &[Frame], threads: i64) -> Body {
    let within = band.frames(path);
    let chosen: Vec<Var> = match band.body.loops().find(|nest| nest.head.tag.is_block()) {
        Some(piece) => piece.only_inner().iter().map(|nest| nest.head.var).collect(),
        None => inner_loops(cx, &band.body, &within).into_iter().map(|each| each.0.var).collect(),
    };
    for var in chosen {
        let (list, at, path) = locate(&mut band.body, &within, var);
        list[at] = share(cx, list[at].clone().into_loop(), &path, threads);
    }
    in_blocks(cx, band, path, threads)
}

fn in_blocks(cx: &mut Context, mut band: Band, path: &[Frame], threads: i64) -> Body {
    let block =
        if threads < THREADS { cx.parameter("row_block", THREADS, &[64, 128, 256, 512]) } else { THREADS };
    let parts = [(block / threads, Tag::Thread(Y))];
    let tiling = band.tile_last(cx, path, Tag::Block(X), &parts[..usize::from(threads < THREADS)]);
    grid::finish(vec![tiling], band)
}

fn share(cx: &mut Context, nest: Loop, path: &[Frame], threads: i64) -> Stmt {
    let Loop { head, mut body } = nest;
    let all = accesses(&body, &inside(path, &head));
    let is_light = is_light(&body, &all);
    // Rows are often not aligned, so a thread takes no more than four bytes of neighbours.
    let lanes = if is_light && threads >= THREADS { (lanes(cx, &all, head.var) / 4).max(1) } else { 1 };
    let rounds = if is_light { cx.parameter("row_loads", 4, &[2, 3, 4, 6, 8]) } else { 1 };
    if is_light && let Some(batched) = sparse::batched(cx, &head, &body, threads, rounds) {
        return batched;
    }
    let parts = [(rounds, Tag::Ilp), (threads, Tag::Thread(X)), (lanes, Tag::Vector)];
    let mut tiling = Tiling::of(cx, &head, &mut body, path, Tag::Serial, &parts);
    tiling.outer.unroll = kcc_ir::Unroll::By(1);
    assemble(vec![tiling], Vec::new(), body).remove(0)
}
