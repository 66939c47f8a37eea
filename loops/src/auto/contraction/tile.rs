//! One launch of a contraction. A block computes a tile, and each of its threads a smaller one in registers.
//!
//! The operands pass through shared memory a slab at a time; the next slab is loaded while this one is used.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y, Z};
use kcc_ir::{Prim, Span, ValueType};

use super::{Contraction, find, is_product};
use crate::analysis::accesses;
use crate::auto::band::{Band, wrap};
use crate::auto::grid::copy_for_each;
use crate::auto::pattern::cost;
use crate::auto::tagged;
use crate::context::{Array, Context, Role};
use crate::map::{barrier, identity};
use crate::rewrite::{duplicate, guard_each};
use crate::tree::{ArrayId, Body, Expr, Head, Loop, Mode, Stmt, Tree, What};
use crate::{Scope, Tag};

/// The neighbours that a thread takes at once.
const RUN: i64 = 4;
/// A warp's threads along the rows and the columns, which share the most.
const WARP: [i64; 2] = [4, 8];

/// Pairs are for the rows, then the columns.
#[derive(Clone, Copy)]
pub struct Tile {
    pub threads: [i64; 2],
    /// Each thread's.
    pub runs: [i64; 2],
    /// The steps of the reduction in a slab.
    pub depth: i64,
    pub unroll: i64,
    pub layout: i64,
}

impl Tile {
    pub fn sides(&self) -> [i64; 2] {
        [0, 1].map(|at| self.threads[at] * self.runs[at] * RUN)
    }

    fn block(&self) -> i64 {
        self.threads[0] * self.threads[1]
    }
}

/// The rows or the columns.
struct Side {
    head: Head,
    length: i64,
    block: Head,
    /// A thread's runs, and the places in a run.
    own: [Head; 2],
    /// The place in the tile that those stand for.
    place: Expr,
    slab: ArrayId,
    operand: Expr,
    /// A thread's part of the next slab.
    next: ArrayId,
}

impl Side {
    fn index(&self, place: impl Into<Expr>) -> Expr {
        &self.head.lo + Expr::from(self.block.var) * self.length + place.into()
    }
}

struct Tiler<'a> {
    cx: &'a mut Context,
    span: Span,
    thread: Expr,
    tile: Tile,
    reduction: Head,
}

impl Tiler<'_> {
    fn counted(&mut self, name: &str, count: impl Into<Expr>, tag: Tag) -> Head {
        tagged(&Head::new(self.cx.new_var(name), 0, count, self.span), tag)
    }

    fn array(&mut self, name: &str, scope: Scope, value: &Expr, extents: &[i64]) -> ArrayId {
        let array = Array::new(name, Role::Placed(scope), ValueType::Scalar(value.ty));
        self.cx.add(Array {
            extents: extents.iter().map(|&extent| extent.into()).collect(),
            pad: Some(0),
            ..array
        })
    }

    /// The thread's row and column among the block's threads.
    fn position(&self) -> [Expr; 2] {
        let (warp, lane) = (self.thread.floor_div(32), self.thread.modulo(32));
        let across = self.tile.threads[1] / WARP[1];
        // A 16-byte load from shared memory takes half the time where pairs of neighbours read the same place.
        let (row, column) = if self.tile.layout & 1 == 1 {
            (lane.floor_div(16) * 2 + lane.modulo(2), lane.floor_div(2).modulo(8))
        } else {
            (lane.floor_div(8), lane.modulo(8))
        };
        [warp.floor_div(across) * WARP[0] + row, warp.modulo(across) * WARP[1] + column]
    }

    fn side(&mut self, at: usize, head: &Head, operand: &Expr) -> Side {
        let (name, length) = (self.cx.var_name(head.var), self.tile.sides()[at]);
        let block = self.counted(&format!("{name}_outer"), head.count().ceil_div(length), Tag::Block([Y, X][at]));
        let own = [("run", self.tile.runs[at]), ("inner", RUN)]
            .map(|(part, count)| self.counted(&format!("{name}_{part}"), count, Tag::Unroll));
        let place = (Expr::from(own[0].var) * self.tile.threads[at] + &self.position()[at]) * RUN + own[1].var;
        let slab = self.array(&format!("{name}_slab"), Scope::Shared, operand, &if self.tile.layout & 4 == 4 { [2, self.tile.depth / RUN, RUN * length + 8] } else { [2, self.tile.depth, length + RUN] });
        let next = self.array("next", Scope::Private, operand, &[length * self.tile.depth / self.tile.block()]);
        Side { next, head: head.clone(), length, block, own, place, slab, operand: operand.clone() }
    }

    fn step(&self, slab: &Expr, depth: impl Into<Expr>) -> Expr {
        &self.reduction.lo + slab * self.tile.depth + depth.into()
    }

    fn staged(&self, side: &Side, slab: &Expr, depth: &Expr, place: &Expr) -> Expr {
        let [row, at] = if self.tile.layout & 4 == 4 { [depth.floor_div(RUN), depth.modulo(RUN) * side.length + place] } else { [depth.clone(), place.clone()] };
        Expr::element(side.slab, side.operand.ty, vec![slab.modulo(2), row, at])
    }

    /// Loads what a thread's results need of an operand at one step. Gives a result's cell too.
    fn fetch(&mut self, side: &Side, slab: &Expr, depth: &Expr) -> (Body, Expr) {
        let (ty, runs) = (side.operand.ty, side.own[0].count().as_int().expect("it is fixed"));
        let held = self.array("operand", Scope::Private, &side.operand, &[runs, RUN]);
        let cell = Expr::element(held, ty, side.own.iter().map(|head| head.var.into()).collect());
        let staged = self.staged(side, slab, depth, &side.place);
        let loads = wrap(side.own.clone(), vec![Stmt::store(&cell, staged, Mode::Assign, self.span)]);
        ([vec![What::Allocate(held).at(self.span)], duplicate(self.cx, &loads)].concat(), cell)
    }

    fn copy(&mut self, side: &Side, slab: &Expr) -> Transfer {
        let loads = accesses(What::Check(side.operand.clone()).at(self.span).alone(), &[]);
        let along_depth = cost(self.cx, &loads, self.reduction.var) < cost(self.cx, &loads, side.head.var);
        let (threads, ty) = (self.tile.block(), side.operand.ty);
        let each = side.length * self.tile.depth / threads;
        let run = if self.tile.layout & (if along_depth { 8 } else { 16 }) != 0 { 1 } else { each.min(RUN) };
        let across = if along_depth { self.tile.depth } else { side.length } / run;

        let own = [each / run, run].map(|count| self.counted("", count, Tag::Unroll));
        let fast = self.thread.modulo(across) * run + own[1].var;
        let slow = self.thread.floor_div(across) + Expr::from(own[0].var) * (threads / across);
        let (depth, place) = if along_depth { (fast, slow) } else { (slow, fast) };
        let cell = Expr::element(side.next, ty, vec![Expr::from(own[0].var) * run + own[1].var]);
        let (index, step, hi) = (side.index(&place), self.step(slab, &depth), &side.head.hi);
        // Lines past the edge may as well repeat the last one, unless that would part a run.
        let (index, exists, is_whole) = match along_depth {
            true => (index.least(hi - 1), true.into(), true.into()),
            false => (index.clone(), index.lt(hi), side.index(side.length).le(hi)),
        };
        let value = side.operand.substitute(side.head.var, &index).substitute(self.reduction.var, &step);
        let exists = step.lt(&self.reduction.hi).and(exists);
        let tested = guarded(self.cx, &value, &exists);
        let tested = if value.place_of().is_some() { tested } else { exists.select(tested, Expr::zero(ty)) };

        let staged = self.staged(side, slab, &depth, &place);
        let mut nest = |place: &Expr, value: Expr| {
            duplicate(self.cx, &wrap(own.clone(), vec![Stmt::store(place, value, Mode::Assign, self.span)]))
        };
        Transfer {
            is_whole,
            whole: nest(&cell, value),
            tested: nest(&cell, tested),
            store: nest(&staged, cell),
        }
    }

    /// The statements that load a slab of each operand into registers, and those that store them.
    fn copies(&mut self, sides: &[Side; 2], slab: &Expr, is_first: bool) -> [Body; 2] {
        let [a, b] = sides.each_ref().map(|side| self.copy(side, slab));
        // The whole block takes one arm, and nearly always the one that tests nothing.
        let condition = self.step(slab, self.tile.depth).le(&self.reduction.hi).and(a.is_whole).and(b.is_whole);
        let (yes, no) = ([a.whole, b.whole].concat(), [a.tested, b.tested].concat());
        let load = if is_first { no } else { vec![What::If { condition, yes, no }.at(self.span)] };
        [load, [a.store, b.store].concat()]
    }
}

fn guarded(cx: &Context, value: &Expr, condition: &Expr) -> Expr {
    value.rewrite(|node| {
        let is_access = matches!(node.kind, crate::tree::Kind::Op(kcc_ir::Op::Bounds(_)))
            || node.place_of().is_some_and(|array| !cx[array].is_variable());
        is_access.then(|| node.with_guard(condition.and(node.guard())))
    })
}

/// A thread's part of one operand's slab, on its way to shared memory.
struct Transfer {
    /// Whether the block may load with `whole`, as far as the side's edge goes.
    is_whole: Expr,
    whole: Body,
    tested: Body,
    store: Body,
}

/// Loops around a body, with a test that is the same for every result taken out of them.
fn for_each_result(cx: &mut Context, own: &[Head], inside: &Expr, body: &[Stmt]) -> Body {
    if let [Stmt { what: What::If { condition, yes, no }, span }] = body
        && !condition.loads
        && !condition.checks
        && !own.iter().any(|head| condition.mentions(head.var))
    {
        let [yes, no] = [yes, no].map(|arm| for_each_result(cx, own, inside, arm));
        return vec![What::If { condition: condition.clone(), yes, no }.at(*span)];
    }
    duplicate(cx, &wrap(own.to_vec(), Stmt::when(inside.clone(), body.to_vec())))
}

pub fn tiled(cx: &mut Context, band: Band, tile: Tile) -> Body {
    let Contraction { at, operands } = find(cx, &band).expect("it was found");
    let mut before = band.body;
    let mut after = before.split_off(at + 1);
    let Loop { head: reduction, mut body } = before.remove(at).into_loop();
    let What::Store { mut place, value: term, mode: mode @ Mode::Update(op) } = body.remove(0).what else {
        unreachable!("it was found")
    };
    let span = reduction.span;
    if !cx[place.array()].is_variable() || place.ty != term.ty {
        let total = cx.hold(&identity(op, term.ty), span, &mut before);
        after.splice(0..0, Stmt::when(reduction.lo.lt(&reduction.hi), vec![Stmt::store(&place, &total, mode, span)]));
        place = total;
    }

    let threads = tagged(&Head::new(cx.new_var("thread"), 0, tile.block(), span), Tag::Thread(X));
    let mut tiler = Tiler { cx, span, thread: threads.var.into(), tile, reduction: reduction.clone() };
    let (batches, sides) = band.heads.split_at(band.heads.len() - 2);
    let sides = [0, 1].map(|at| tiler.side(at, &sides[at], &operands[at]));
    let slabs = tiler.counted("slab", reduction.count().ceil_div(tile.depth), Tag::Serial);
    let rolled = tiler.counted("depth", tile.depth / tile.unroll, if tile.depth == tile.unroll { Tag::Unroll } else { Tag::Serial });
    let inner = tiler.counted("depth", tile.unroll, Tag::Unroll);
    let (slab, depth) = (Expr::from(slabs.var), Expr::from(rolled.var) * tile.unroll + inner.var);
    let [first, store0] = tiler.copies(&sides, &0.into(), true);
    let [load, store1] = tiler.copies(&sides, &(&slab + 1), false);
    let [_, store] = tiler.copies(&sides, &slab, false);

    // Past the end both operands are zeros, which change no sum of products.
    let ignores_zeros = op == Prim::Add && is_product(&term, &operands);
    let step = tiler.step(&slab, &depth);
    let exists = if ignores_zeros { true.into() } else { step.fits(&reduction.hi) };
    let (fetches, cells): (Vec<_>, Vec<_>) = sides.iter().map(|side| tiler.fetch(side, &slab, &depth)).unzip();
    let term = term.replace(&operands.into_iter().zip(cells).collect()).substitute(reduction.var, &step);
    let inside = Expr::all(sides.iter().map(|side| side.index(&side.place).fits(&side.head.hi)));
    let uses = [&term, &place].map(|used| What::Check(used.clone()).at(span));
    let mut groups = guard_each(std::slice::from_ref(&inside), vec![before, uses.into(), after.clone()]);
    (groups[1], groups[2]) = (vec![Stmt::store(&place, term, mode, span)], after);
    let sizes = groups.iter().map(Vec::len).collect_vec();
    let mut all = groups.concat();
    for side in &sides {
        all.substitute(side.head.var, &side.index(&side.place));
    }

    // What passes from one group to another has a copy for each of the thread's results.
    let own = sides.iter().flat_map(|side| side.own.clone()).collect_vec();
    let variables = all[..sizes[0]].iter().filter_map(Stmt::declares).collect_vec();
    let mut body = copy_for_each(cx, &own, variables, &mut all);
    let [before, update] =
        [0, 1].map(|group| duplicate(cx, &wrap(if tile.layout & 32 == 32 { [&own[2..], &own[..2]].concat() } else { own.clone() }, all.drain(..sizes[group]).collect())));
    let after = for_each_result(cx, &own, &inside, &all);
    let compute = wrap([rolled, inner], Stmt::when(exists, [fetches.concat(), update].concat()));
    let bar = vec![barrier(span)];
    let (first, round) = if tile.layout & 2 == 2 { (first, [store, load, bar, compute].concat()) } else { ([first, store0, bar.clone()].concat(), [load, compute, store1, bar].concat()) };
    body.extend(sides.iter().map(|side| What::Allocate(side.next).at(span)));
    body.extend([before, first, wrap([slabs], round), after].concat());

    let shared = sides.iter().map(|side| What::Allocate(side.slab).at(span));
    let blocks = batches.iter().map(|head| tagged(head, Tag::Block(Z)));
    wrap(blocks.chain(sides.iter().map(|side| side.block.clone())), shared.chain([threads.around(body)]).collect())
}
