//! Running sums, and their like for other operations: a loop that only one variable's updates keep serial.
//!
//! One launch reduces each block's share of the iterations. In the next, a block starts from the shares before
//! its own, and takes its iterations a tile at a time.

use kcc_ir::Axis::X;
use kcc_ir::{Prim, ValueType};
use rustc_hash::FxHashMap;

use super::band::{Tiling, assemble, wrap};
use super::grid::THREADS;
use super::tagged;
use crate::Tag;
use crate::context::{Array, Context, Role};
use crate::emit::is_on_host;
use crate::map::{identity, is_short};
use crate::tree::{Body, Expr, Frame, Head, Loop, Mode, Stmt, Tree, What};

const BLOCKS: i64 = 4096;
/// The neighbouring iterations that one thread takes.
const RUN: i64 = 8;

struct Scan {
    total: Expr,
    op: Prim,
    /// What an iteration adds, as it is at the iteration's start.
    term: Expr,
}

fn find(cx: &mut Context, nest: &Loop, path: &[Frame]) -> Option<Scan> {
    let (last, rest) = nest.body.split_last()?;
    let What::Store { place: total, value, mode: Mode::Update(op) } = &last.what else { return None };
    let (variable, written) = (total.array(), rest.written());
    let is_plain = cx[variable].is_variable() && value.ty == total.ty && is_on_host(&nest.head.count());
    (is_plain && !written.contains(&variable) && rest.iter().all(is_short)).then_some(())?;

    let mut early: FxHashMap<Expr, Expr> = FxHashMap::default();
    let changes = |array| {
        rest.walk().any(|stmt| {
            stmt.declares().is_none() && stmt.targets().iter().any(|place| cx.may_alias(place.array(), array))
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
    let mut trial = cx.clone();
    trial
        .is_parallel(&Loop { head: nest.head.clone(), body: [&terms[..], rest].concat() }, path)
        .then(|| *cx = trial)?;
    Some(Scan { total: total.clone(), op: *op, term })
}

pub fn spread(cx: &mut Context, nest: &Loop, path: &[Frame]) -> Option<Body> {
    let Scan { total, op, term } = find(cx, nest, path)?;
    let (span, ty) = (nest.head.span, total.ty);
    let store = |place: &Expr, value: &Expr, mode| Stmt::store(place, value, mode, span);
    let shares = Array::new("shares", Role::Temporary, ValueType::Scalar(ty));
    let shares = cx.add(Array { extents: vec![BLOCKS.into()], scope: Some(crate::Scope::Global), ..shares });
    let share = |block: &Head| Expr::element(shares, ty, vec![block.var.into()]);
    let tiles = nest.head.count().ceil_div(THREADS * RUN).greatest(0);
    let each = tiles.ceil_div(BLOCKS).greatest(1);
    let blocks = tiles.ceil_div(&each);
    // A block's loop, and its loop over tiles, in which `body` is for one iteration.
    let tiled = |cx: &mut Context, body: &mut Body| {
        let mut tiling = Tiling::of(
            cx,
            &nest.head,
            body,
            path,
            Tag::Serial,
            &[(THREADS, Tag::Thread(X)), (RUN, Tag::Unroll)],
        );
        let block = tagged(&Head::new(cx.new_var("share"), 0, &blocks, span), Tag::Block(X));
        tiling.outer.lo = Expr::from(block.var) * &each;
        tiling.outer.hi = (&tiling.outer.lo + &each).least(&tiles);
        (block, tiling)
    };
    let mut out = vec![What::Allocate(shares).at(span)];
    let start = cx.hold(&total, span, &mut out);

    let mut body = Vec::new();
    let sum = cx.hold(&identity(op, ty), span, &mut body);
    let mut add = vec![store(&sum, &term, Mode::Update(op))];
    let (block, tiling) = tiled(cx, &mut add);
    body.extend(assemble(vec![tiling], Vec::new(), add));
    body.push(store(&share(&block), &sum, Mode::Assign));
    out.push(block.around(body));

    let [carry, before, within, running] = [(); 4].map(|()| cx.scalar(ty));
    let mut both = [vec![store(&before, &term, Mode::Update(op))], nest.body.clone()].concat();
    both.rewrite(|node| (*node == total).then(|| running.clone()));
    let (block, Tiling { outer, parts, guard }) = tiled(cx, &mut both);
    let work = both.split_off(1);
    let gather = crate::rewrite::duplicate(cx, &wrap(parts.clone(), Stmt::when(guard.clone(), both)));
    let mut tile = [vec![store(&before, &identity(op, ty), Mode::Declare)], gather].concat();
    tile.push(store(&within, &before, Mode::Declare));
    for (partial, exclusive) in [(&before, true), (&within, false)] {
        cx[partial.array()].role = Role::Partial;
        tile.push(
            What::Combine { partial: partial.clone(), op, axes: [true, false, false], exclusive }.at(span),
        );
    }
    let run = vec![
        store(&running, &carry.binary(op, &before), Mode::Declare),
        parts[1].clone().around(Stmt::when(guard, work)),
    ];
    tile.extend([parts[0].clone().around(run), store(&carry, &carry.binary(op, &within), Mode::Assign)]);

    let mut body = Vec::new();
    let earlier = cx.hold(&start, span, &mut body);
    let other = Head::new(cx.new_var("earlier"), 0, block.var, span);
    let mut add = vec![store(&earlier, &share(&other), Mode::Update(op))];
    let tiling = Tiling::of(cx, &other, &mut add, path, Tag::Serial, &[(THREADS, Tag::Thread(X))]);
    body.extend(assemble(vec![tiling], Vec::new(), add));
    body.extend([store(&carry, &earlier, Mode::Declare), outer.around(tile)]);
    body.extend(Stmt::when((&blocks - 1).equals(block.var), vec![store(&total, &carry, Mode::Assign)]));
    out.push(block.around(body));
    Some(out)
}
