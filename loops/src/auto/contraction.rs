//! Matrix products and their like: a reduction in which one operand ignores the columns and the other the rows.
//!
//! The host picks the tile that wastes least at the result's edges. Where the tiles would be too few to fill a
//! device, the reduction is cut into pieces, which a second launch adds up.

mod operand;
mod tile;

use itertools::Itertools;
use kcc_ir::{Op, Prim};

use super::band::Band;
use super::pieces::Parted;
use super::{either, units};
use crate::Library;
use crate::context::Context;
use crate::map::is_short;
use crate::tree::{Body, Expr, Frame, Head, Kind, Mode, Stmt, Tree, Var, What};
use tile::{Tile, tiled};

/// A side that is surely shorter than this is not worth tiles.
const SHORTEST: i64 = 16;
/// With fewer results than this, large tiles would load the multiprocessors unevenly.
const ENOUGH_FOR_LARGE: i64 = 224 * 128 * 128;
/// The results that it takes to fill a device with small tiles.
const ENOUGH: i64 = 1 << 21;
/// The fewest steps of the reduction in a piece.
const PIECE: i64 = 256;

/// Where the reduction is in the band's body, and its operands: first the one that changes with the rows.
pub struct Contraction {
    pub at: usize,
    operands: [Expr; 2],
}

/// The largest costly parts of a value that each ignore one of two loops. False if some part needs both.
fn operands(cx: &Context, value: &Expr, loops: [Var; 2], found: &mut [Vec<Expr>; 2]) -> bool {
    if !cx.is_costly(value) {
        return true;
    }
    match loops.map(|var| value.mentions(var)) {
        [true, true] => {
            let is_plain = matches!(value.kind, Kind::Sum { .. } | Kind::Op(Op::Prim(_) | Op::Cast));
            return is_plain && value.args.iter().all(|arg| operands(cx, arg, loops, found));
        }
        [_, is_column] => found[usize::from(is_column)].push(value.clone()),
    }
    true
}

/// Of a band whose last two loops are the rows and the columns.
fn find(cx: &Context, band: &Band) -> Option<Contraction> {
    let [.., rows, columns] = &band.heads[..] else { return None };
    let at = band.body.iter().positions(|stmt| !is_short(stmt)).exactly_one().ok()?;
    let [Stmt { what: What::Store { value, mode: Mode::Update(_), .. }, .. }] =
        &band.body[at].as_loop()?.body[..]
    else {
        return None;
    };
    let mut found = [Vec::new(), Vec::new()];
    operands(cx, value, [rows.var, columns.var], &mut found).then_some(())?;
    let [a, b] = found.map(|side| side.into_iter().unique().exactly_one().ok());
    Some(Contraction { at, operands: [a?, b?] })
}

/// Whether tiles can compute what was found, and would pay.
fn suits_tiles(
    cx: &Context,
    band: &Band,
    Contraction { at, operands }: &Contraction,
    path: &[Frame],
) -> bool {
    let (Some(nest), [.., rows, columns]) = (band.body[*at].as_loop(), &band.heads[..]) else { return false };
    let (place, own) = (&nest.body[0].targets()[0], band.body.declared());
    let is_long = |head: &Head| head.count().as_int().is_none_or(|count| count >= SHORTEST);
    let is_shared = |operand: &Expr| {
        operand.mentions(nest.head.var)
            && operand.ty.space().is_none()
            && !operand.reads().any(|array| own.contains(&array))
    };
    let is_box = [&nest.head.lo, &nest.head.hi].iter().all(|limit| {
        crate::emit::is_on_host(limit) && !limit.mentions(rows.var) && !limit.mentions(columns.var)
    });
    let stays = !place.mentions(nest.head.var) && !place.args.iter().any(|arg| arg.loads);
    let has_temporaries = band.body.walk().any(|stmt| matches!(stmt.what, What::Allocate(_)));
    is_box
        && stays
        && !has_temporaries
        && [rows, columns].into_iter().all(is_long)
        && operands.iter().all(is_shared)
        && cx.clone().is_parallel(nest, &band.frames(path))
}

pub fn spread(cx: &mut Context, band: &Band, path: &[Frame], library: Library) -> Option<Body> {
    let last = band.heads.len() - 1;
    let (whole, band, found) = (0..last).rev().find_map(|rows| {
        let mut band = band.clone();
        band.heads[rows..last].rotate_left(1);
        let whole = band.clone();
        band.collapse_to(cx, 3);
        let found = find(cx, &band)?;
        suits_tiles(cx, &band, &found, path).then_some((whole, band, found))
    })?;
    let with = |tile| move |cx: &mut Context, band| tiled(cx, band, tile);
    if let Some((is_right, launch)) = units::product(cx, &whole, found.at, path, library) {
        return Some(either(cx, is_right, band, |_, _| launch, with(Tile::SQUARE)));
    }
    let [is_large, is_square, is_flat] = choice(cx, &band, &found);
    let small = |cx: &mut Context, band| {
        let narrow = |cx: &mut Context, band| either(cx, is_flat, band, with(Tile::FLAT), with(Tile::TALL));
        in_pieces(cx, band, path, |cx, band| either(cx, is_square, band, with(Tile::SQUARE), narrow))
    };
    Some(either(cx, is_large, band, with(Tile::LARGE), small))
}

/// When to use the large tile; failing that, the square one; and failing that, the flat one.
fn choice(cx: &mut Context, band: &Band, found: &Contraction) -> [Expr; 3] {
    let update = band.body[found.at].bodies()[0];
    // A large tile's results take half of a thread's registers, which leaves room for nothing else of theirs.
    let is_light = found.operands.iter().chain(update[0].operands().pop()).all(|value| value.ty.size() <= 4)
        && update.read().is_disjoint(&band.body[..found.at].written());
    let tiles = [Tile::LARGE, Tile::SQUARE, Tile::FLAT, Tile::TALL];
    if let given @ 1.. = cx.parameter("product_tile", 0, &[1, 2, 3, 4][usize::from(!is_light)..]) {
        return [1, 2, 3].map(|tile| (tile == given).into());
    }
    let (batches, sides) = band.heads.split_at(band.heads.len() - 2);
    let [large, square, flat, tall] = tiles.map(|tile| covered(sides, tile.sides()));
    let results = Expr::product(&batches.iter().map(Head::count).chain([large.clone()]).collect_vec());
    let narrow = flat.least(&tall);
    // A small tile takes about 8/7 as long for each result.
    let pays = (large * 7).le(narrow.least(&square) * 8);
    // With 64 lanes, the one such block that fits a compute unit's shared memory would use half of its SIMDs.
    let suits = is_light && cx.warp_size == 32;
    [Expr::from(ENOUGH_FOR_LARGE).le(results).and(pays).and(suits), square.le(narrow), flat.le(tall)]
}

/// The results that whole tiles cover.
fn covered(sides: &[Head], tile: [i64; 2]) -> Expr {
    sides[0].count().ceil_div(tile[0]) * sides[1].count().ceil_div(tile[1]) * (tile[0] * tile[1])
}

pub fn is_product(value: &Expr, operands: &[Expr]) -> bool {
    value
        .as_prim()
        .is_some_and(|(prim, args)| prim == Prim::Mul && operands.iter().all(|each| args.contains(each)))
}

/// Has `spread` map the band, with the reduction in pieces where the tiles would be too few.
fn in_pieces(
    cx: &mut Context,
    band: Band,
    path: &[Frame],
    spread: impl FnOnce(&mut Context, Band) -> Body,
) -> Body {
    let reduction =
        band.body.iter().find(|stmt| !is_short(stmt)).and_then(Stmt::as_loop).expect("it was found");
    // The pieces take the block axis that a batch would.
    let parted = (band.heads.len() == 2).then(|| Parted::of(cx, &band.body, reduction.head.var)).flatten();
    // Parting can bring into the reduction a load that needs both the row and the column.
    let is_intact = |parted: &Parted| {
        let alone = Band { body: vec![parted.nest.clone().into()], ..band.clone() };
        find(cx, &alone).map(|found| found.operands) == find(cx, &band).map(|found| found.operands)
    };
    match parted.filter(is_intact) {
        Some(parted) => {
            let wanted = Expr::from(ENOUGH).floor_div(covered(&band.heads, [32; 2]).greatest(1));
            parted.spread(cx, band.heads, path, [wanted, PIECE.into()], spread)
        }
        None => spread(cx, band),
    }
}
