//! Tiles two-dimensional stencils across time steps, where two arrays take turns.
//!
//! A block loads a tile with a wide margin, makes several sweeps in shared memory, and stores the middle, which is
//! all that is still right. The number of sweeps is odd, so a launch reads one array and writes the other. The array
//! that it read is then out of date, so the last step is always left to the plain loop.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y};
use kcc_ir::{Span, ValueType};

use super::band::wrap;
use super::grid::THREADS;
use super::tagged;
use crate::context::{Array, Context, Role};
use crate::emit::is_on_host;
use crate::map::barrier;
use crate::tree::{ArrayId, Body, Expr, Fill, Head, Loop, Mode, Stmt, What};
use crate::{Scope, Tag};

const WIDTH: i64 = 64;
/// The bytes in a column of a tile.
const HEIGHT: i64 = 256;
/// The most margin that the sweeps may use up on each side.
const MARGIN: i64 = 6;

/// `to[r, c] = value`, over a box.
struct Sweep {
    heads: [Head; 2],
    to: ArrayId,
    value: Expr,
}

/// The place that statements surely store to, and the value.
fn as_store(body: &[Stmt]) -> Option<(&Expr, Expr)> {
    match &body.iter().exactly_one().ok()?.what {
        What::Store { place, value, mode: Mode::Assign } => Some((place, value.clone())),
        What::If { condition, yes, no } => {
            let ((place, yes), (other, no)) = (as_store(yes)?, as_store(no)?);
            (place == other).then(|| (place, condition.choose(yes, no)))
        }
        _ => None,
    }
}

impl Sweep {
    fn of(cx: &Context, stmt: &Stmt, time: &Head) -> Option<Sweep> {
        let (rows, columns) = (stmt.as_loop()?, stmt.as_loop()?.only_inner()?);
        let (place, value) = as_store(&columns.body)?;
        let (heads, to) = ([rows.head.clone(), columns.head.clone()], place.array());
        let is_fixed =
            |limit: &Expr| is_on_host(limit) && !limit.mentions(time.var) && !limit.mentions(rows.head.var);
        let is_plain = *place
            == Expr::element(to, place.ty, heads.iter().map(|head| head.var.into()).collect())
            && cx[to].element == ValueType::Scalar(place.ty)
            && !cx[to].pinned;
        let is_pure = !value.checks
            && !value.mentions(time.var)
            && value.reads().all(|array| array != to && array != ArrayId::UNKNOWN);
        (is_plain && is_pure && heads.iter().all(|head| is_fixed(&head.lo) && is_fixed(&head.hi)))
            .then_some(Sweep { heads, to, value })
    }

    /// How far from its own element the sweep reads an array.
    fn reach(&self, from: ArrayId) -> Option<i64> {
        let mut loads = self.value.nodes().filter(|node| node.place_of() == Some(from));
        loads.try_fold(0, |most, load| {
            let gaps = load
                .indices()
                .filter(|_| load.ty == self.value.ty)?
                .iter()
                .zip(&self.heads)
                .map(|(index, head)| (index - head.var).as_int());
            { gaps }.try_fold(most, |most, gap| Some(gap?.checked_abs()?.max(most)))
        })
    }

    fn covers(&self, at: &[Expr; 2]) -> Expr {
        Expr::all(
            self.heads
                .iter()
                .zip(at)
                .map(|(head, index)| (&head.lo - 1).fits(index).and(index.fits(&head.hi))),
        )
    }
}

/// The launches for most of the steps, and the loop for the rest.
pub fn tile(cx: &mut Context, nest: &Loop) -> Option<(Body, Loop)> {
    let time = &nest.head;
    let (mut out, body): (Body, Body) =
        nest.body.iter().cloned().partition(|stmt| matches!(stmt.what, What::Allocate(_)));
    let (stmts, each) = match &body[..] {
        [first, second] => ([first, second], 2),
        [Stmt { what: What::If { condition, yes, no }, .. }]
            if *condition == time.offset().modulo(2).equals(0) =>
        {
            ([yes.iter().exactly_one().ok()?, no.iter().exactly_one().ok()?], 1)
        }
        _ => return None,
    };
    let [first, second] = [Sweep::of(cx, stmts[0], time)?, Sweep::of(cx, stmts[1], time)?];
    let reach = first.reach(second.to)?.max(second.reach(first.to)?);
    let is_alike = first.to != second.to && first.value.ty == second.value.ty;
    (is_alike && (1..=2).contains(&reach) && is_on_host(&time.count())).then_some(())?;
    cx.same_view.retain(|pair| [pair.0, pair.1].iter().all(|array| ![first.to, second.to].contains(array)));

    let pairs = MARGIN / reach / 2;
    let steps = (4 * pairs + 2) / each;
    let rounds =
        Head::new(cx.new_var("round"), 0, (time.count() - 1).greatest(0).floor_div(steps), time.span);
    let rest = Loop { head: Head { lo: &time.lo + &rounds.hi * steps, ..time.clone() }, body };
    let launches =
        [[&first, &second], [&second, &first]].map(|sweeps| launch(cx, sweeps, reach, pairs, time.span));
    out.push(rounds.around(launches.concat()));
    Some((out, rest))
}

/// The first sweep, and then both in turn `pairs` times.
fn launch(cx: &mut Context, sweeps: [&Sweep; 2], reach: i64, pairs: i64, span: Span) -> Body {
    let (ty, margin) = (sweeps[0].value.ty, 2 * pairs * reach);
    let sides = [(HEIGHT / i64::from(ty.size())).min(WIDTH), WIDTH];
    let rows = sides[0] * WIDTH / THREADS;
    let new_loop =
        |cx: &mut Context, name, count: Expr, tag| tagged(&Head::new(cx.new_var(name), 0, count, span), tag);
    let new_array = |cx: &mut Context, name: &str, scope, extents: &[i64]| {
        let extents = extents.iter().map(|&extent| extent.into()).collect();
        cx.add(Array {
            extents,
            pad: Some(0),
            ..Array::new(name, Role::Placed(scope), ValueType::Scalar(ty))
        })
    };
    let blocks = [(0, Y), (1, X)].map(|(at, axis)| {
        new_loop(
            cx,
            ["down", "across"][at],
            sweeps[0].heads[at].count().ceil_div(sides[at] - 2 * margin),
            Tag::Block(axis),
        )
    });
    // The indices into the arrays for a place in the tile.
    let global = |cell: &[Expr; 2]| {
        [0, 1].map(|at| {
            &sweeps[0].heads[at].lo + Expr::from(blocks[at].var) * (sides[at] - 2 * margin) - margin
                + &cell[at]
        })
    };

    let (mut body, padded) = (Vec::new(), sides.map(|side| side + 2 * reach));
    let tiles =
        sweeps.map(|sweep| new_array(cx, &format!("{}_tile", cx[sweep.to].name), Scope::Shared, &padded));
    let staged =
        |turn: usize, cell: [Expr; 2]| Expr::element(tiles[turn], ty, cell.map(|index| index + reach).into());
    for (turn, sweep) in sweeps.iter().enumerate() {
        let mut loops = padded.map(|side| new_loop(cx, "", side.into(), Tag::Serial));
        loops[0].fill = Some(Fill::Collective);
        let cell = loops.each_ref().map(|head| Expr::from(head.var) - reach);
        let at = global(&cell);
        let exists = Expr::all(
            at.iter()
                .zip(&cx[sweep.to].extents)
                .map(|(index, extent)| Expr::from(-1).fits(index).and(index.fits(extent))),
        );
        // Of the array that the launch writes, only the border is needed, and other blocks are writing the rest.
        let needed = if turn == 0 { exists.and(!&sweep.covers(&at)) } else { exists };
        let load = Expr::element(sweep.to, ty, at.into()).with_guard(needed);
        body.push(What::Allocate(tiles[turn]).at(span));
        body.extend(wrap(loops, vec![Stmt::store(&staged(turn, cell), load, Mode::Assign, span)]));
    }

    let threads = new_loop(cx, "thread", THREADS.into(), Tag::Thread(X));
    let thread = Expr::from(threads.var);
    let once = |cx: &mut Context, turn: usize, is_last: bool| {
        let (sweep, results) = (sweeps[turn], new_array(cx, "results", Scope::Private, &[rows]));
        let mut each_cell = |make: &dyn Fn([Expr; 2], Expr) -> Body| {
            let row = new_loop(cx, "row", rows.into(), Tag::Unroll);
            let cell = [thread.floor_div(WIDTH) * rows + row.var, thread.modulo(WIDTH)];
            let stmts = Stmt::when(
                sweep.covers(&global(&cell)),
                make(cell, Expr::element(results, ty, vec![row.var.into()])),
            );
            wrap([row], stmts)
        };
        let compute = each_cell(&|cell, result| {
            let value = sweep.value.rewrite(|node| {
                let indices = node.indices().filter(|_| node.array() == sweeps[1 - turn].to)?;
                Some(staged(1 - turn, [0, 1].map(|at| &indices[at] - sweep.heads[at].var + &cell[at])))
            });
            let places = sweep.heads.iter().map(|head| head.var.into()).zip(global(&cell)).collect();
            vec![Stmt::store(&result, value.replace(&places), Mode::Assign, span)]
        });
        let keep = each_cell(&|cell, result| {
            let is_right = Expr::all([0, 1].map(|at| cell[at].within(margin, sides[at] - margin)));
            match is_last {
                true => Stmt::when(
                    is_right,
                    vec![Stmt::store(
                        &Expr::element(sweep.to, ty, global(&cell).into()),
                        result,
                        Mode::Assign,
                        span,
                    )],
                ),
                false => vec![Stmt::store(&staged(turn, cell), result, Mode::Assign, span)],
            }
        });
        [
            vec![What::Allocate(results).at(span)],
            compute,
            keep,
            Vec::from_iter((!is_last).then(|| barrier(span))),
        ]
        .concat()
    };
    let mut repeat = new_loop(cx, "pair", pairs.into(), Tag::Serial);
    repeat.unroll = kcc_ir::Unroll::By(1);
    let work =
        [wrap([repeat], [once(cx, 0, false), once(cx, 1, false)].concat()), once(cx, 0, true)].concat();
    body.push(threads.around(work));
    wrap(blocks, body)
}
