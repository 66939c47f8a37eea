//! Shares the elements of each collective fill among the block's threads, neighbours to neighbours.

use itertools::Itertools;
use kcc_ir::Axis;

use super::Launch;
use crate::Tag;
use crate::context::Context;
use crate::error::Result;
use crate::tree::{Body, Expr, Fill, Head, Kind, Loop, Mode, Stmt, Tree, What};

/// The most rounds that are written out, so that their loads are in flight together.
const MAX_UNROLLED: i64 = 20;

pub fn share_out(cx: &mut Context, launch: Launch) -> Result<()> {
    launch.body.walk_mut(&mut |stmt| {
        if let Some(nest) = stmt.as_loop().filter(|nest| nest.head.fill == Some(Fill::Collective)) {
            *stmt = rounds(cx, nest, launch.block);
        }
    });
    Ok(())
}

fn rounds(cx: &mut Context, nest: &Loop, block: [u32; 3]) -> Stmt {
    let is_box = |inner: &&Loop| nest.band().all(|outer| !inner.head.mentions(outer.head.var));
    let band = nest.band().take_while(is_box).collect_vec();
    let counts = band.iter().map(|each| each.head.count().greatest(0)).collect_vec();
    let (total, threads) = (Expr::product(&counts), i64::from(block.iter().product::<u32>()));
    let mut head = Head {
        fill: nest.head.fill,
        ..Head::new(cx.new_var(""), 0, total.ceil_div(threads), nest.head.span)
    };
    if head.hi.as_int().is_some_and(|rounds| rounds <= MAX_UNROLLED) {
        head.tag = Tag::Unroll;
    }
    let along = |flat: Expr, &axis: &Axis| flat * i64::from(block[axis as usize]) + Expr::thread(axis, block);
    let flat = Axis::ALL.iter().rev().fold(head.var.into(), along);

    let (mut body, mut rest) = (zero_filled(cx, band[band.len() - 1].body.clone()), flat.clone());
    for (depth, (each, count)) in band.iter().zip(&counts).enumerate().rev() {
        let index;
        (rest, index) = if depth == 0 { (0.into(), rest) } else { divide(&rest, count) };
        body.substitute(each.head.var, &(&each.head.lo + index));
    }
    let is_whole = total.divided_exactly(threads).is_some();
    head.around(Stmt::when(if is_whole { true.into() } else { flat.lt(total) }, body))
}

/// The quotient and the remainder, dividing only the terms that need it.
fn divide(value: &Expr, by: &Expr) -> (Expr, Expr) {
    let Some(size) = by.as_int().filter(|&size| size > 0) else {
        return (value.floor_div(by), value.modulo(by));
    };
    let (whole, part): (Vec<_>, Vec<_>) = value.terms().0.into_iter().partition(|term| term.0 % size == 0);
    let whole = Expr::sum(whole.into_iter().map(|(factor, atom)| (factor / size, atom)), 0);
    let most = |(factor, atom): &(i64, Expr)| match atom.kind {
        Kind::Thread(_, count) => factor * (i64::from(count) - 1),
        _ => size,
    };
    let is_small = part.iter().map(most).sum::<i64>() < size;
    let part = Expr::sum(part, 0);
    if is_small { (whole, part) } else { (whole + part.floor_div(size), part.modulo(size)) }
}

/// Stores zeros where a staged box passes its array's edge, which takes no branch.
fn zero_filled(cx: &Context, body: Body) -> Body {
    let [only] = body.as_slice() else { return body };
    let Some((inside, copies)) = only.as_guard().filter(|guard| !guard.0.loads) else { return body };
    let guarded = |stmt: &Stmt| match &stmt.what {
        What::Store { place, value, mode: Mode::Assign } if value.place_of().is_some() => {
            let is_tile = cx[place.array()].is_filled;
            is_tile.then(|| {
                Stmt::store(place, value.with_guard(value.guard().and(inside)), Mode::Assign, stmt.span)
            })
        }
        _ => None,
    };
    copies.iter().map(guarded).collect::<Option<_>>().unwrap_or(body)
}
