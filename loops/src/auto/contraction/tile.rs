//! One launch of a contraction. A block computes a tile, and each of its threads a smaller one in registers.
//!
//! The operands pass through shared memory a slab at a time; the next slab is loaded while this one is used.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y, Z};
use kcc_ir::{Prim, Unroll};

use super::operand::{Operand, Side, counted, step};
use super::{Contraction, find, is_product};
use crate::Tag;
use crate::auto::band::{Band, wrap};
use crate::auto::grid::copy_for_each;
use crate::auto::pieces::to_total;
use crate::auto::tagged;
use crate::context::Context;
use crate::map::barrier;
use crate::rewrite::{duplicate, guard_each};
use crate::tree::{Body, Expr, Head, Loop, Mode, Stmt, Tree, What};

/// The neighbours that a thread takes at once.
pub const RUN: i64 = 4;
/// The steps of the reduction in a slab.
pub const DEPTH: i64 = 16;
const THREADS: i64 = 128;
/// A warp's threads along the rows and the columns, which share the most.
const WARP: [i64; 2] = [4, 8];

/// Pairs are for the rows, then the columns.
#[derive(Clone, Copy)]
pub struct Tile {
    threads: [i64; 2],
    /// Each thread's.
    runs: [i64; 2],
    /// The runs of steps that are unrolled together.
    unroll: u32,
}

impl Tile {
    pub const LARGE: Tile = Tile { threads: [8, 16], runs: [4, 2], unroll: 2 };
    pub const SQUARE: Tile = Tile { threads: [8, 16], runs: [2, 1], unroll: 1 };
    pub const FLAT: Tile = Tile { threads: [4, 32], ..Tile::SQUARE };
    pub const TALL: Tile = Tile { threads: [16, 8], ..Tile::SQUARE };

    pub fn sides(&self) -> [i64; 2] {
        [0, 1].map(|at| self.threads[at] * self.runs[at] * RUN)
    }

    /// A thread's row and column among the block's threads.
    fn position(&self, thread: &Head) -> [Expr; 2] {
        let (warp, lane) = (Expr::from(thread.var).floor_div(32), Expr::from(thread.var).modulo(32));
        // A 16-byte load from shared memory is quicker where pairs of neighbours read the same place.
        let (row, column) = (lane.floor_div(16) * 2 + lane.modulo(2), lane.floor_div(2).modulo(WARP[1]));
        let across = self.threads[1] / WARP[1];
        [warp.floor_div(across) * WARP[0] + row, warp.modulo(across) * WARP[1] + column]
    }

    fn side(&self, cx: &mut Context, at: usize, head: &Head, thread: &Head) -> Side {
        let (name, length) = (cx.var_name(head.var), self.sides()[at]);
        let mut part = |part, count: Expr, tag| counted(cx, &format!("{name}_{part}"), count, tag, head.span);
        let block = part("outer", head.count().ceil_div(length), Tag::Block([Y, X][at]));
        let own = [("run", self.runs[at]), ("inner", RUN)]
            .map(|(name, count)| part(name, count.into(), Tag::Unroll));
        let place =
            (Expr::from(own[0].var) * self.threads[at] + &self.position(thread)[at]) * RUN + own[1].var;
        Side { head: head.clone(), block, length, own, place }
    }
}

pub fn tiled(cx: &mut Context, band: Band, tile: Tile) -> Body {
    let Contraction { at, operands } = find(cx, &band).expect("it was found");
    let (before, nest, after) = around_total(cx, band.body, at);
    let (reduction, span) = (&nest.head, nest.head.span);
    let threads = counted(cx, "thread", THREADS, Tag::Thread(X), span);
    let (batches, sides) = band.heads.split_at(band.heads.len() - 2);
    let sides = [0, 1].map(|at| tile.side(cx, at, &sides[at], &threads));
    let ignores_zeros = matches!(&nest.body[0].what,
        What::Store { value, mode: Mode::Update(Prim::Add), .. } if is_product(value, &operands));
    let operands = [0, 1].map(|at| Operand::new(cx, operands[at].clone(), &sides[at], reduction, &threads));

    let slabs = counted(cx, "slab", reduction.count().ceil_div(DEPTH), Tag::Serial, span);
    let groups =
        Head { unroll: Unroll::By(tile.unroll), ..counted(cx, "group", DEPTH / RUN, Tag::Serial, span) };
    let steps = [groups, counted(cx, "step", RUN, Tag::Unroll, span)];
    let (slab, depth) = (Expr::from(slabs.var), steps.each_ref().map(|head| Expr::from(head.var)));
    let (fetches, cells): (Vec<_>, _) = operands.iter().map(|each| each.fetch(cx, &slab, &depth)).unzip();
    let (mut update, step) = (nest.body.clone(), step(reduction, &slab, &depth));
    update[0].map_operands(|operand| operand.replace(&cells).substitute(reduction.var, &step));
    let (registers, [before, update, after]) = for_each_result(cx, &sides, [before, update, after]);

    // Past the end both operands are zeros, which change no sum of products.
    let exists = step.fits(&reduction.hi).or(ignores_zeros);
    let compute = wrap(steps, Stmt::when(exists, [fetches.concat(), update].concat()));
    let first = operands.iter().flat_map(|each| each.load_any(cx, &0.into())).collect_vec();
    let store = operands.iter().flat_map(|each| each.store(cx, &slab)).collect_vec();
    // After the barrier, `ptxas` would put the loads off until the arithmetic is nearly done.
    let round = [store, vec![load(cx, &operands, reduction, &(&slab + 1)), barrier(span)], compute].concat();

    let allocate = |array| What::Allocate(array).at(span);
    let next = operands.iter().map(|each| allocate(each.next)).collect();
    let body = [registers, next, before, first, wrap([slabs], round), after].concat();
    let shared = operands.iter().map(|each| allocate(each.slabs));
    let blocks = batches.iter().map(|head| tagged(head, Tag::Block(Z)));
    let blocks = blocks.chain(sides.iter().map(|side| side.block.clone()));
    wrap(blocks, shared.chain([threads.clone().around(body)]).collect())
}

/// The whole block takes one arm, and nearly always the one that tests nothing.
fn load(cx: &mut Context, operands: &[Operand; 2], reduction: &Head, slab: &Expr) -> Stmt {
    let is_full = (&reduction.lo + (slab + 1) * DEPTH).le(&reduction.hi);
    What::If {
        condition: is_full.and(Expr::all(operands.iter().map(Operand::is_whole))),
        yes: operands.iter().flat_map(|each| each.load_whole(cx, slab)).collect(),
        no: operands.iter().flat_map(|each| each.load_any(cx, slab)).collect(),
    }
    .at(reduction.span)
}

/// What comes before the reduction, the reduction and what follows, once it goes to a variable of its own.
///
/// Results that were stored as they are, four at once, would have to be in neighbouring registers, whose banks
/// then clash with the operands'.
fn around_total(cx: &mut Context, mut before: Body, at: usize) -> (Body, Loop, Body) {
    let after = before.split_off(at + 1);
    let mut nest = before.remove(at).into_loop();
    // What the reduction does not need can wait, and take no registers meanwhile.
    let waits = nest.body.read().is_disjoint(&before.written());
    let waiting = if waits { std::mem::take(&mut before) } else { Vec::new() };
    let (_, ending) = to_total(cx, &nest.head, &mut nest.body[0], &mut before);
    (before, nest, [waiting, ending, after].concat())
}

/// Repeats for each of a thread's results what comes before the reduction, its update, and what follows. Gives
/// first the allocations of what passes between those.
fn for_each_result(
    cx: &mut Context,
    sides: &[Side; 2],
    [before, update, after]: [Body; 3],
) -> (Body, [Body; 3]) {
    let inside = Expr::all(sides.iter().map(|side| side.index(&side.place).fits(&side.head.hi)));
    let later = [&update[..], &after].concat();
    let before = guard_each(std::slice::from_ref(&inside), vec![before, later]).remove(0);
    let (sizes, variables) =
        ([before.len(), update.len()], before.iter().filter_map(Stmt::declares).collect());
    let mut all = [before, update, after].concat();
    for side in sides {
        all.substitute(side.head.var, &side.index(&side.place));
    }
    let own = sides.iter().flat_map(|side| side.own.clone()).collect_vec();
    let registers = copy_for_each(cx, &own, variables, &mut all);
    let [before, update] =
        sizes.map(|size| repeated(cx, &own, &true.into(), &all.drain(..size).collect_vec()));
    (registers, [before, update, repeated(cx, &own, &inside, &all)])
}

/// Loops around a guarded body. A branch that is the same for all their iterations goes outside them.
fn repeated(cx: &mut Context, loops: &[Head], guard: &Expr, body: &[Stmt]) -> Body {
    if let [Stmt { what: What::If { condition, yes, no }, span }] = body
        && !condition.loads
        && !condition.checks
        && !loops.iter().any(|head| condition.mentions(head.var))
    {
        let [yes, no] = [yes, no].map(|arm| repeated(cx, loops, guard, arm));
        return vec![What::If { condition: condition.clone(), yes, no }.at(*span)];
    }
    duplicate(cx, &wrap(loops.to_vec(), Stmt::when(guard.clone(), body.to_vec())))
}
