//! Gives a band's iterations to threads: maps, transposes, and reductions over the whole band.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y, Z};

use super::band::{Band, assemble};
use super::histogram::Histogram;
use super::pattern::{Step, cost, is_light, lanes, step};
use super::{either, rows, tagged};
use crate::analysis::{Access, accesses};
use crate::context::{Context, Role, Staged, Staging};
use crate::rewrite::expand;
use crate::tree::{ArrayId, Body, Expr, Frame, Head, Stmt, Tree, What};
use crate::{Scope, Tag};

pub const THREADS: i64 = 256;
/// Fewer threads than this leave much of a device idle.
const ENOUGH: i64 = 1 << 17;
/// The rows of a transposed tile, and the bytes in each. Long rows waste less where stores are not aligned.
const TILE: [i64; 2] = [32, 512];

pub fn spread(cx: &mut Context, band: Band, path: &[Frame]) -> Body {
    let all = accesses(&band.body, &band.frames(path));
    if band.reduces {
        return reduction(cx, band, &all, path);
    }
    if let Some(tiled) = transpose(cx, &band, &all, path) {
        return tiled;
    }
    let plain = |cx: &mut Context, band| vec![one_thread_each(cx, band, path)];
    match rows::lone_length(cx, &band, path).filter(|_| band.heads.len() == 1) {
        Some(length) => {
            let starves = band.count().lt(ENOUGH).and(Expr::from(4 * THREADS).le(length));
            let deep = |cx: &mut Context, mut band: Band| {
                rows::cut_into_blocks(cx, &mut band, path, THREADS);
                let parts = [(THREADS / 2, Tag::Thread(X))];
                finish(vec![band.tile_last(cx, path, Tag::Block(X), &parts)], band)
            };
            either(cx, starves, band, deep, plain)
        }
        None => plain(cx, band),
    }
}

/// Puts last the loop that is best for neighbouring threads.
pub fn order(cx: &Context, band: &mut Band, path: &[Frame]) {
    let all = &accesses(&band.body, &band.frames(path));
    let costs = band.heads.iter().map(|head| cost(cx, all, head.var)).collect_vec();
    let best = (0..costs.len()).rev().min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
    band.heads[best..].rotate_left(1);
}

/// The threads for a loop: no more than it can use, and at most `most`.
fn width(head: &Head, most: i64) -> i64 {
    head.count().as_int().map_or(most, |count| ((count.clamp(1, most)) as u64).next_power_of_two() as i64)
}

pub fn one_thread_each(cx: &mut Context, mut band: Band, path: &[Frame]) -> Stmt {
    order(cx, &mut band, path);
    band.collapse_to(cx, 3);
    let across = width(&band.heads[band.heads.len() - 1], if band.heads.len() == 1 { THREADS } else { 64 });
    let mut tilings = vec![band.tile_last(cx, path, Tag::Block(X), &[(across, Tag::Thread(X))])];
    if let Some(down) = band.heads.last().map(|head| width(head, THREADS / across)) {
        tilings.insert(0, band.tile_last(cx, path, Tag::Block(Y), &[(down, Tag::Thread(Y))]));
    }
    finish(tilings, band).remove(0)
}

/// Gives variables a copy in registers for each iteration of some loops of fixed length; gives the allocations.
pub fn copy_for_each(cx: &mut Context, loops: &[Head], variables: Vec<ArrayId>, body: &mut Body) -> Body {
    body.retain(|stmt| !matches!(stmt.what, What::Allocate(array) if variables.contains(&array)));
    for &variable in &variables {
        loops
            .iter()
            .rev()
            .for_each(|head| expand(cx, variable, head, &[], body).expect("its length is fixed"));
        cx[variable].role = Role::Placed(Scope::Private);
    }
    variables.into_iter().map(|variable| What::Allocate(variable).at(loops[0].span)).collect()
}

/// Nests the tilings, with what is left of the band on the last block axis.
pub fn finish(tilings: Vec<super::band::Tiling>, band: Band) -> Body {
    assemble(tilings, band.heads.iter().map(|head| tagged(head, Tag::Block(Z))).collect(), band.body)
}

/// Passes through shared memory the arrays that are dense along another loop than the stores are.
fn transpose(cx: &mut Context, band: &Band, all: &[Access], path: &[Frame]) -> Option<Body> {
    let (across, others) = band.heads.split_last()?;
    let written = band.body.written();
    let turned = |down: &Head| {
        let is_turned = |access: &&Access| {
            let is_plain =
                access.place.indices().is_some_and(|indices| indices.iter().all(|index| index.depth <= 1));
            is_plain
                && access.heads().count() == crate::tree::heads(path).count() + band.heads.len()
                && step(cx, access, across.var) == Step::Far
                && step(cx, access, down.var) == Step::Near
        };
        let arrays = all.iter().filter(is_turned).map(|access| access.array).unique();
        let is_only_turned =
            |array: &_| all.iter().filter(|access| access.array == *array).all(|access| is_turned(&access));
        arrays
            .filter(|array| !written.contains(array) && cx[*array].element.size() <= 16)
            .filter(is_only_turned)
            .take(2)
            .collect_vec()
    };
    let (at, arrays) = others.iter().map(turned).find_position(|arrays| !arrays.is_empty())?;
    if [across, &others[at]].iter().any(|head| width(head, TILE[0]) < TILE[0]) {
        return None;
    }
    let mut band = band.clone();
    let last = band.heads.len() - 1;
    band.heads[at..last].rotate_left(1);
    band.collapse_to(cx, 3);
    let size = arrays.iter().map(|&array| cx[array].element.size().next_power_of_two().max(4)).max()?;
    let columns = width(across, TILE[1] / i64::from(size));
    let (rows, height) = (THREADS / columns, cx.parameter("transpose_rows", TILE[0], &[16, 32, 64]));
    let x = band.tile_last(cx, path, Tag::Block(X), &[(columns, Tag::Thread(X))]);
    let y = band.tile_last(cx, path, Tag::Block(Y), &[(height / rows, Tag::Ilp), (rows, Tag::Thread(Y))]);
    let over = x.parts.iter().chain(&y.parts).map(|head| head.var).collect_vec();
    for array in arrays {
        cx.stagings.push(Staging::new(Staged::Array(array), over.clone(), Some(Scope::Shared), across.span));
    }
    Some(finish(vec![y, x], band))
}

/// Each thread takes many iterations, so that few results are left to combine.
fn reduction(cx: &mut Context, mut band: Band, all: &[Access], path: &[Frame]) -> Body {
    let lanes = if let [only] = &band.heads[..] { lanes(cx, all, only.var) } else { 1 };
    band.collapse_to(cx, 1);
    let is_light = is_light(&band.body, all);
    let (rounds, lanes) = if is_light {
        (cx.parameter("reduction_loads", (32 / lanes).min(8), &[1, 2, 4, 8, 16]), lanes)
    } else {
        (1, 1)
    };
    let parts = [(rounds, Tag::Ilp), (THREADS, Tag::Thread(X)), (lanes, Tag::Vector)];
    let direct = |cx: &mut Context, mut band: Band| {
        finish(vec![band.tile_last(cx, path, Tag::Block(X), &parts)], band)
    };
    match Histogram::find(cx, &band, all).filter(|_| is_light) {
        Some(found) => either(
            cx,
            found.condition(cx, &band),
            band,
            |cx, band| found.spread(cx, band, path, lanes),
            direct,
        ),
        None => direct(cx, band),
    }
}
