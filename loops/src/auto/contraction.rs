//! Matrix products and their like: a reduction in which one operand ignores the columns and the other the rows.
//!
//! A block computes a square tile, and each of its threads a smaller one in registers. The operands pass through
//! shared memory a slab at a time; the next slab is loaded while this one is used.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y, Z};
use kcc_ir::{Op, Prim, Span, ValueType};

use super::band::{Band, wrap};
use super::grid::THREADS;
use super::pattern::cost;
use super::{either, tagged, units};
use crate::analysis::accesses;
use crate::context::{Array, Context, Role};
use crate::map::{barrier, identity, is_short};
use crate::rewrite::{duplicate, expand, guard_each};
use crate::tree::{ArrayId, Body, Expr, Frame, Head, Kind, Mode, Stmt, Tree, Var, What};
use crate::{Library, Scope, Tag};

/// The threads along a tile's side.
const SIDE: i64 = 16;
/// The neighbours that a thread takes at once.
const RUN: i64 = 4;
/// The steps of the reduction in a slab.
const DEPTH: i64 = 16;
/// Large tiles are used where there are at least this many.
const LARGE_TILES: i64 = 96;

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
fn find(cx: &Context, band: &Band, path: &[Frame]) -> Option<Contraction> {
    let [.., rows, columns] = &band.heads[..] else { return None };
    let at = band.body.iter().positions(|stmt| !is_short(stmt)).exactly_one().ok()?;
    let nest = band.body[at].as_loop()?;
    let [Stmt { what: What::Store { place, value, mode: Mode::Update(_) }, .. }] = &nest.body[..] else {
        return None;
    };
    let mut found = [Vec::new(), Vec::new()];
    operands(cx, value, [rows.var, columns.var], &mut found).then_some(())?;
    let [a, b] = found.map(|side| side.into_iter().unique().exactly_one().ok());
    let (operands, own) = ([a?, b?], band.body.declared());
    let is_long = |head: &Head| head.count().as_int().is_none_or(|count| count >= SIDE);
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
    let fits = is_box
        && stays
        && !has_temporaries
        && [rows, columns].into_iter().all(is_long)
        && operands.iter().all(is_shared);
    (fits && cx.clone().is_parallel(nest, &band.frames(path))).then_some(Contraction { at, operands })
}

pub fn spread(cx: &mut Context, band: &Band, path: &[Frame], library: Library) -> Option<Body> {
    let last = band.heads.len() - 1;
    let (band, found) = (0..last).rev().find_map(|rows| {
        let mut band = band.clone();
        band.heads[rows..last].rotate_left(1);
        band.collapse_to(cx, 3);
        find(cx, &band, path).map(|found| (band, found))
    })?;
    let side = 2 * SIDE * RUN;
    let (others, sides) = band.heads.split_at(band.heads.len() - 2);
    let counts = others
        .iter()
        .map(Head::count)
        .chain(sides.iter().map(|head| head.count().floor_div(side)))
        .collect_vec();
    let is_narrow = found.operands.iter().all(|operand| operand.ty.size() <= 4);
    let is_large = Expr::from(LARGE_TILES).le(Expr::product(&counts)).and(is_narrow);
    let product = units::product(cx, &band, &found, library);
    let plain = |cx: &mut Context, band| {
        either(cx, is_large, band, |cx, band| tiled(cx, band, path, 2), |cx, band| tiled(cx, band, path, 1))
    };
    Some(match product {
        Some((is_right, launch)) => either(cx, is_right, band, |_, _| launch, plain),
        None => plain(cx, band),
    })
}

pub fn is_product(value: &Expr, operands: &[Expr]) -> bool {
    value
        .as_prim()
        .is_some_and(|(prim, args)| prim == Prim::Mul && operands.iter().all(|each| args.contains(each)))
}

/// The rows or the columns.
struct Side {
    head: Head,
    block: Head,
    /// A thread's runs, and the places in a run.
    own: [Head; 2],
    /// The place in the tile that those stand for.
    place: Expr,
    slab: ArrayId,
    operand: Expr,
}

struct Tiler<'a> {
    cx: &'a mut Context,
    span: Span,
    thread: Expr,
    /// The side of a block's tile.
    tile: i64,
    reduction: Head,
}

impl Tiler<'_> {
    fn unrolled(&mut self, name: &str, count: i64) -> Head {
        tagged(&Head::new(self.cx.new_var(name), 0, count, self.span), Tag::Unroll)
    }

    fn array(&mut self, name: &str, scope: Scope, value: &Expr, extents: &[i64]) -> ArrayId {
        let array = Array::new(name, Role::Placed(scope), ValueType::Scalar(value.ty));
        self.cx.add(Array {
            extents: extents.iter().map(|&extent| extent.into()).collect(),
            pad: Some(0),
            ..array
        })
    }

    fn side(&mut self, head: Head, operand: &Expr, axis: kcc_ir::Axis) -> Side {
        let name = self.cx.var_name(head.var);
        let block = Head::new(
            self.cx.new_var(&format!("{name}_outer")),
            0,
            head.count().ceil_div(self.tile),
            self.span,
        );
        let own = [
            self.unrolled(&format!("{name}_run"), self.tile / (SIDE * RUN)),
            self.unrolled(&format!("{name}_inner"), RUN),
        ];
        // A warp is 4 threads by 8, which share the most.
        let (warp, lane) = (self.thread.floor_div(32), self.thread.modulo(32));
        let thread = if axis == X {
            warp.modulo(2) * 8 + lane.modulo(8)
        } else {
            warp.floor_div(2) * 4 + lane.floor_div(8)
        };
        let place = (Expr::from(own[0].var) * SIDE + thread) * RUN + own[1].var;
        let slab = self.array(&format!("{name}_slab"), Scope::Shared, operand, &[2, DEPTH, self.tile + RUN]);
        Side { head, block: tagged(&block, Tag::Block(axis)), own, place, slab, operand: operand.clone() }
    }

    fn index(&self, side: &Side, place: &Expr) -> Expr {
        &side.head.lo + Expr::from(side.block.var) * self.tile + place
    }

    /// The statements that load a thread's part of a slab into registers, and those that store it.
    fn copy(&mut self, side: &Side, slab: &Expr) -> [Body; 2] {
        let loads = accesses(What::Check(side.operand.clone()).at(self.span).alone(), &[]);
        let along_depth = cost(self.cx, &loads, self.reduction.var) < cost(self.cx, &loads, side.head.var);
        let (across, rounds) =
            (if along_depth { DEPTH } else { self.tile } / RUN, self.tile * DEPTH / (THREADS * RUN));
        let held = self.array("next", Scope::Private, &side.operand, &[rounds, RUN]);
        let parts = [true, false].map(|is_load| {
            let own = [self.unrolled("", rounds), self.unrolled("", RUN)];
            let fast = self.thread.modulo(across) * RUN + own[1].var;
            let slow = self.thread.floor_div(across) + Expr::from(own[0].var) * (THREADS / across);
            let (depth, place) = if along_depth { (fast, slow) } else { (slow, fast) };
            let cell = Expr::element(held, side.operand.ty, own.iter().map(|head| head.var.into()).collect());
            let stmt = if is_load {
                let (index, step) = (self.index(side, &place), &self.reduction.lo + slab * DEPTH + depth);
                let value =
                    side.operand.substitute(side.head.var, &index).substitute(self.reduction.var, &step);
                let exists = index.fits(&side.head.hi).and(step.fits(&self.reduction.hi));
                Stmt::store(&cell, exists.choose(value, Expr::zero(cell.ty)), Mode::Assign, self.span)
            } else {
                Stmt::store(
                    &Expr::element(side.slab, cell.ty, vec![slab.modulo(2), depth, place]),
                    cell,
                    Mode::Assign,
                    self.span,
                )
            };
            wrap(own, vec![stmt])
        });
        let [load, store] = parts;
        [[vec![What::Allocate(held).at(self.span)], load].concat(), store]
    }

    fn copies(&mut self, sides: &[Side; 2], slab: &Expr) -> [Body; 2] {
        let [[a, b], [c, d]] = sides.each_ref().map(|side| self.copy(side, slab));
        [[a, c].concat(), [b, d, vec![barrier(self.span)]].concat()]
    }
}

/// With `runs` runs for each thread along each side.
fn tiled(cx: &mut Context, mut band: Band, path: &[Frame], runs: i64) -> Body {
    let Contraction { at, operands } = find(cx, &band, path).expect("it was found");
    let mut after = band.body.split_off(at + 1);
    let mut nest = band.body.remove(at).into_loop();
    let (mut before, span) = (band.body, nest.head.span);
    let What::Store { mut place, value, mode: mode @ Mode::Update(op) } = nest.body.remove(0).what else {
        unreachable!("it was found")
    };
    if !cx[place.array()].is_variable() || place.ty != value.ty {
        let total = cx.hold(&identity(op, value.ty), span, &mut before);
        after.splice(
            0..0,
            Stmt::when(nest.head.lo.lt(&nest.head.hi), vec![Stmt::store(&place, &total, mode, span)]),
        );
        place = total;
    }

    let threads = tagged(&Head::new(cx.new_var("thread"), 0, THREADS, span), Tag::Thread(X));
    let mut tiler =
        Tiler { cx, span, thread: threads.var.into(), tile: runs * SIDE * RUN, reduction: nest.head.clone() };
    let (columns, rows) = (band.heads.pop(), band.heads.pop());
    let sides = [(rows, 0, Y), (columns, 1, X)]
        .map(|(head, at, axis)| tiler.side(head.expect("it was found"), &operands[at], axis));
    let slabs = Head::new(tiler.cx.new_var("slab"), 0, nest.head.count().ceil_div(DEPTH), span);
    let (slab, depth) = (Expr::from(slabs.var), tiler.unrolled("depth", DEPTH));
    let (first, next) = (tiler.copies(&sides, &0.into()).concat(), tiler.copies(&sides, &(&slab + 1)));

    // Past the end both operands are zeros, which change no sum of products.
    let ignores_zeros = op == Prim::Add && is_product(&value, &operands);
    let step = &nest.head.lo + &slab * DEPTH + depth.var;
    let exists = if ignores_zeros { true.into() } else { step.fits(&nest.head.hi) };
    let staged = |side: &Side| {
        (
            side.operand.clone(),
            Expr::element(
                side.slab,
                side.operand.ty,
                vec![slab.modulo(2), depth.var.into(), side.place.clone()],
            ),
        )
    };
    let value = value.replace(&sides.iter().map(staged).collect()).substitute(nest.head.var, &step);
    let inside = Expr::all(sides.iter().map(|side| tiler.index(side, &side.place).fits(&side.head.hi)));
    let mut groups = guard_each(
        &[inside],
        vec![before, vec![What::Check(value.clone()).at(span), What::Check(place.clone()).at(span)], after],
    );
    groups[1] = vec![Stmt::store(&place, value, mode, span)];
    let sizes = groups.iter().map(Vec::len).collect_vec();
    let mut all = groups.concat();
    for side in &sides {
        all.substitute(side.head.var, &tiler.index(side, &side.place));
    }

    // What passes from one group to another has a copy for each of the thread's results.
    let own = sides.iter().flat_map(|side| side.own.clone()).collect_vec();
    let mut body = Vec::new();
    for variable in all[..sizes[0]].iter().filter_map(Stmt::declares).collect_vec() {
        own.iter()
            .rev()
            .for_each(|head| expand(cx, variable, head, &[], &mut all).expect("its length is fixed"));
        cx[variable].role = Role::Placed(Scope::Private);
        body.push(What::Allocate(variable).at(span));
    }
    let mut each_result = |size: usize| duplicate(cx, &wrap(own.clone(), all.drain(..size).collect()));
    let [before, update, after] = [0, 1, 2].map(|group| each_result(sizes[group]));
    let [load, store] = next;
    let round = [load, wrap([depth], Stmt::when(exists, update)), store].concat();
    body.extend([before, first, wrap([slabs], round), after].concat());

    let shared = sides.iter().map(|side| What::Allocate(side.slab).at(span));
    let blocks = band
        .heads
        .iter()
        .map(|head| tagged(head, Tag::Block(Z)))
        .chain(sides.iter().map(|side| side.block.clone()));
    wrap(blocks, shared.chain([threads.around(body)]).collect())
}
