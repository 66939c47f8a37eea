//! Changes how iterations are numbered, but not their order.

use crate::Tag;
use crate::context::Context;
use crate::tree::{Body, Expr, Frame, Head, Loop, Stmt, Tree};

fn part(cx: &mut Context, of: &Head, name: &str, count: Expr) -> Head {
    let var = cx.new_var(name);
    let lineage = [&of.lineage[..], &[var]].concat();
    Head { var, lo: 0.into(), hi: count, tag: Tag::Serial, fill: None, lineage, ..of.clone() }
}

/// Writes a loop's variable as a number of whole tiles and digits with these bases, the fastest last. Gives a
/// loop for each, and the condition that is false past the loop's end.
pub fn digits(
    cx: &mut Context,
    head: &Head,
    body: &mut Body,
    path: &[Frame],
    bases: &[i64],
) -> (Vec<Head>, Expr) {
    let (name, count, tile) = (cx.var_name(head.var), head.count(), bases.iter().product::<i64>());
    let mut heads = vec![part(cx, head, &format!("{name}_outer"), count.ceil_div(tile))];
    heads[0].unroll = Default::default();
    let mut number = Expr::from(heads[0].var);
    for (at, &base) in bases.iter().enumerate() {
        let suffix = if bases.len() == 1 { "inner".into() } else { (at + 1).to_string() };
        heads.push(part(cx, head, &format!("{name}_{suffix}"), base.into()));
        number = number * base + heads[at + 1].var;
    }
    let index = &head.lo + number;
    body.substitute(head.var, &index);
    let whole = count.divided_exactly(tile).is_some()
        || (!cx.promises.is_empty() && cx.proves(&count.modulo(tile).equals(0), path));
    (heads, if whole { true.into() } else { index.fits(&head.hi) })
}

/// A loop over tiles around a loop over one tile, whose body is guarded unless every tile is whole.
pub fn split(cx: &mut Context, nest: Loop, path: &[Frame], factor: i64) -> Loop {
    let Loop { head, mut body } = nest;
    let (mut heads, guard) = digits(cx, &head, &mut body, path, &[factor]);
    Loop { body: vec![heads.remove(1).around(Stmt::when(guard, body))], head: heads.remove(0) }
}

/// One loop for a perfect nest of two, the inner one's bounds being the same in every iteration.
pub fn collapse(cx: &mut Context, outer: &Head, inner: Loop, name: &str) -> Loop {
    let Loop { head: inner, mut body } = inner;
    let length = inner.count().greatest(0);
    let mut head = part(cx, outer, name, outer.count().greatest(0) * &length);
    head.lineage.splice(0..0, inner.lineage);
    head.trusted &= inner.trusted;
    let index = Expr::from(head.var);
    body.substitute(inner.var, &(&inner.lo + index.modulo(&length)));
    body.substitute(outer.var, &(&outer.lo + index.floor_div(&length)));
    Loop { head, body }
}
