//! The inner loop of a sparse row: a reduction, between bounds that are data, over arrays that it indexes directly.
//!
//! Its time is in latency and in integer instructions. So a thread sends out several entries' loads before it uses
//! any; one test of the row's bounds stands for those loads' checks, and one test of the entries for the checks of
//! what they gather. Where a test fails, the loop runs as it was written.

use itertools::Itertools;
use kcc_ir::Axis::X;
use kcc_ir::{Lowering, Op, Prim, Type, Unroll};
use rustc_hash::FxHashMap;

use super::tagged;
use crate::Tag;
use crate::analysis::accesses;
use crate::context::Context;
use crate::map::{guarded, identity};
use crate::rewrite::duplicate;
use crate::tree::{Body, Expr, Head, Kind, Mode, Stmt, Tree, Var, What};

/// The most entries of a row that are counted in 32 bits.
const LONGEST: i64 = 1 << 30;
/// The most bytes of loads in flight with which a thread still fits in 32 registers.
const LEAN: i64 = 48;

/// A parallel loop shared among `threads`, each with `rounds` entries in flight.
pub fn batched(cx: &mut Context, head: &Head, body: &Body, threads: i64, rounds: i64) -> Option<Stmt> {
    (head.count().loads && only_reduces(body, head.var)).then_some(())?;
    let (index, span, written) = (Expr::from(head.var), head.span, body.written());
    let is_stream = |node: &&Expr| {
        node.indices() == Some(std::slice::from_ref(&index))
            && !node.args[1].loads
            && cx[node.array()].is_param()
            && !written.contains(&node.array())
    };
    let streams = body.iter().flat_map(Stmt::operands).flat_map(Expr::nodes).filter(is_stream);
    let streams = streams.map(Expr::unguarded).unique().collect_vec();
    let extents = streams.iter().map(|load| cx[load.array()].extents[0].clone()).unique().collect_vec();
    let in_range = extents.iter().map(|extent| head.hi.le(extent)).reduce(|a, b| a.and(b))?;
    let in_range = in_range.and(Expr::from(0).le(&head.lo)).and(head.count().le(LONGEST));
    let mut streaming = body.clone();
    drop_checks(&mut streaming, |at, extent| *at == index && extents.contains(extent));

    let lane = tagged(&Head::new(cx.new_var("lane"), 0, threads, span), Tag::Thread(X));
    let (name, count) = (format!("{}_outer", cx.var_name(head.var)), head.count().cast(Type::I32));
    let [batch, round] =
        [(count.cast(Type::I64), threads * rounds), (head.count(), threads)].map(|(count, size)| Head {
            unroll: Unroll::By(1),
            ..Head::new(cx.new_var(&name), 0, count.ceil_div(size), span)
        });
    let reads = accesses(body, &[]).into_iter().filter(|access| !access.writes()).map(|access| access.place);
    let bytes =
        reads.filter(|load| !cx[load.array()].is_variable()).unique().map(|load| load.ty.size()).sum::<u32>();
    let is_call =
        |node: &Expr| node.as_prim().is_some_and(|(prim, _)| prim.info().lowering == Lowering::Library);
    let is_simple = !body.iter().flat_map(Stmt::operands).flat_map(Expr::nodes).any(is_call);
    cx.crowded.extend((i64::from(bytes) * rounds <= LEAN && is_simple).then_some(lane.var));
    let first = Expr::from(batch.var) * (threads * rounds) + lane.var;
    let (left, mut loads, mut uses) =
        (count.binary(Prim::Sub, first.cast(Type::I32)), Vec::new(), Vec::new());
    for at in (0..rounds).map(|round| round * threads) {
        let (entry, exists) = (&head.lo + &first + at, Expr::from(at).cast(Type::I32).lt(&left));
        let hold = |load: &Expr| {
            let guarded = load.substitute(head.var, &entry).with_guard(exists.clone());
            (load.clone(), cx.hold(&guarded, span, &mut loads))
        };
        let held: FxHashMap<Expr, Expr> = streams.iter().map(hold).collect();
        let mut copy = duplicate(cx, &streaming);
        for stmt in &mut copy {
            stmt.map_operands(|operand| operand.replace(&held));
            if let What::Store { value, mode, .. } = &mut stmt.what {
                *value = guarded(cx, value, &exists);
                if let Mode::Update(op) = mode {
                    *value = exists.select(&*value, identity(*op, value.ty));
                }
            } else {
                stmt.map_operands(|operand| guarded(cx, operand, &exists));
            }
        }
        copy.substitute(head.var, &entry);
        uses.extend(copy);
    }
    let (mut gathers, mut unchecked, own) = (Vec::new(), duplicate(cx, &uses), loads.declared());
    drop_checks(&mut unchecked, |at, extent| {
        let is_known = |value: &Expr| !value.checks && value.reads().all(|array| own.contains(&array));
        let can_test = is_known(at) && is_known(extent);
        gathers.extend(can_test.then(|| below(at, extent)));
        can_test
    });
    loads.push(What::If { condition: Expr::all(gathers), yes: unchecked, no: uses }.at(span));

    let entry = &head.lo + Expr::from(round.var) * threads + lane.var;
    let mut checked = Stmt::when(index.lt(&head.hi), body.clone());
    checked.substitute(head.var, &entry);
    let (yes, no) = (vec![batch.around(loads)], vec![round.around(checked)]);
    Some(lane.around(vec![What::If { condition: in_range, yes, no }.at(span)]))
}

/// Whether all that a loop's iterations do is to update places that they have in common.
fn only_reduces(body: &[Stmt], var: Var) -> bool {
    let is_common = |place: &Expr| !place.mentions(var) && place.args.iter().all(|arg| !arg.loads);
    body.iter().all(|stmt| match &stmt.what {
        What::Store { place, mode: Mode::Update(_), .. } => is_common(place),
        What::Store { mode, .. } => *mode == Mode::Declare,
        what => matches!(what, What::Check(_)),
    })
}

/// Removes the index checks for which `is_tested` says so of the index and the extent.
fn drop_checks(body: &mut Body, mut is_tested: impl FnMut(&Expr, &Expr) -> bool) {
    body.rewrite(|node| match (&node.kind, &node.args[..]) {
        (Kind::Op(Op::Bounds(_)), [earlier, at, extent]) if is_tested(at, extent) => Some(earlier.clone()),
        _ => None,
    });
}

/// Implies that an index is in range. For one that was stored in 32 bits, it is one comparison of as many.
fn below(index: &Expr, extent: &Expr) -> Expr {
    let [index, extent] = [index, extent].map(|value| value.cast(Type::I64));
    match index.args.first().filter(|_| index.kind == Kind::Op(Op::Cast)) {
        Some(stored) if matches!(stored.ty, Type::I32 | Type::U32) => {
            stored.cast(Type::U32).lt(extent.least(i64::from(i32::MAX)).cast(Type::U32))
        }
        _ => index.within(0, extent),
    }
}
