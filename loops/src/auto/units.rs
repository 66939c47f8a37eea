//! Gives products of `f16` or `bf16` matrices to the target's matrix units.
//!
//! The launch that this makes is already mapped: block loops, and then a loop over each side of a tile, whose body
//! starts with the effect [`PRODUCT`]. The emitter puts the library's tile kernel in place of those three.

use std::rc::Rc;

use kcc_ir::Axis::{X, Y, Z};
use kcc_ir::{Op, Prim, Space, Type, ValueType};

use super::band::{Band, wrap};
use super::contraction::{Contraction, is_product};
use super::tagged;
use crate::analysis::{End, bound};
use crate::context::Context;
use crate::emit::is_on_host;
use crate::source::PRODUCT;
use crate::tree::{Body, Expr, Head, Kind, Mode, Stmt, What};
use crate::{Library, Tag};

/// An operand as a matrix.
struct Matrix {
    /// The element at the start of both loops.
    corner: Expr,
    /// In elements, along each loop.
    strides: [Expr; 2],
    /// Whether the second loop runs along the array's dense axis.
    is_c: bool,
    /// What the host must find for no index to be out of range.
    in_range: Expr,
}

impl Matrix {
    fn of(cx: &Context, operand: &Expr, loops: [&Head; 2], all: &[Head]) -> Option<Matrix> {
        let load =
            operand.args.first().filter(|_| operand.kind == Kind::Op(Op::Cast) && operand.ty == Type::F32)?;
        let (indices, array) = (load.indices()?, &cx[load.array()]);
        (matches!(load.ty, Type::F16 | Type::Bf16) && array.element == ValueType::Scalar(load.ty))
            .then_some(())?;
        let (mut in_range, mut guard) = (Expr::from(true), load.guard());
        while let (Kind::Op(Op::Bounds(_)), [earlier, index, extent]) = (&guard.kind, &guard.args[..]) {
            let (least, over) =
                (bound(index, End::Least, all.iter())?, bound(&(index - extent), End::Most, all.iter())?);
            (in_range, guard) = (in_range.and(Expr::from(0).le(least)).and(over.lt(0)), earlier);
        }
        let factors =
            |head: &Head| indices.iter().map(|index| index.factor_of(&head.var.into())).collect::<Vec<_>>();
        let start = |index: &Expr| {
            loops.iter().fold(index.clone(), |index, head| index.substitute(head.var, &head.lo))
        };
        let is_linear = |index: &Expr| {
            let moved = loops.map(|head| (index.factor_of(&head.var.into()), head.offset()));
            !index.loads && !index.checks && *index == start(index) + Expr::sum(moved, 0)
        };
        (guard.is(true) && is_on_host(&in_range) && indices.iter().all(is_linear)).then_some(())?;
        Some(Matrix {
            corner: load.moved(load.array(), indices.iter().map(start)),
            strides: loops.map(|head| Expr::sum(factors(head).into_iter().zip(array.storage().0), 0)),
            is_c: factors(loops[1])[array.axes().pop()?] != 0,
            in_range,
        })
    }

    /// Its address, extents and strides.
    fn slots(&self, cx: &mut Context, loops: [&Head; 2]) -> Vec<Expr> {
        let (array, pointer) = (self.corner.array(), Type::Ptr(Space::Global));
        cx[array].pinned = true;
        let terms =
            self.corner.args[2..].iter().cloned().zip(cx[array].storage().0).flat_map(<[Expr; 2]>::from);
        let args = std::iter::once(Expr::node(Kind::Base(array), Vec::new(), pointer)).chain(terms).collect();
        let address =
            Expr::node(Kind::Op(Op::Element { unit: self.corner.ty.size(), offset: 0 }), args, pointer);
        [address]
            .into_iter()
            .chain(loops.map(|head| head.count().greatest(0)))
            .chain(self.strides.clone())
            .collect()
    }
}

/// The launch, and the condition on which it is right.
pub fn product(cx: &mut Context, band: &Band, found: &Contraction, library: Library) -> Option<(Expr, Body)> {
    let mut band = band.duplicate(cx);
    let nest = band.body[found.at].as_loop()?.clone();
    let What::Store { place, value, mode: mode @ Mode::Update(Prim::Add) } = &nest.body[0].what else {
        return None;
    };
    let all = [&band.heads[..], std::slice::from_ref(&nest.head)].concat();
    let (columns, rows, span) = (band.heads.pop()?, band.heads.pop()?, nest.head.span);
    let mut operands: [Expr; 2] = value.args.clone().try_into().ok()?;
    operands.sort_by_key(|operand| operand.mentions(columns.var));
    let loops = [[&rows, &nest.head], [&nest.head, &columns]];
    let [a, b] = [0, 1].map(|at| Matrix::of(cx, &operands[at], loops[at], &all));
    let (a, b) = (a?, b?);
    let is_global = |matrix: &Matrix| {
        cx[matrix.corner.array()].is_param()
            || cx[matrix.corner.array()].role == crate::context::Role::Temporary
    };
    let is_known = all.iter().all(|head| is_on_host(&head.count()));
    (is_product(value, &operands)
        && a.corner.ty == b.corner.ty
        && is_global(&a)
        && is_global(&b)
        && is_known)
        .then_some(())?;
    let unit = Rc::new(library(a.corner.ty, [a.is_c, b.is_c])?);

    let (mut blocks, mut sides, mut corner) = (Vec::new(), Vec::new(), Vec::new());
    let mut body = Vec::new();
    let total = cx.hold(&Expr::zero(Type::F32), span, &mut body);
    let add = Stmt::when(nest.head.lo.lt(&nest.head.hi), vec![Stmt::store(place, &total, *mode, span)]);
    band.body.splice(found.at..=found.at, add);
    for ((head, axis), size) in [(&rows, Y), (&columns, X)].into_iter().zip(unit.tile) {
        let var = cx.new_var(&format!("{}_outer", cx.var_name(head.var)));
        blocks.push(tagged(&Head::new(var, 0, head.count().ceil_div(size), span), Tag::Block(axis)));
        corner.push(Expr::from(var) * size);
        let lo = &head.lo + Expr::from(var) * size;
        sides.push(Head { hi: (&lo + size).least(&head.hi), lo, ..tagged(head, Tag::Thread(axis)) });
    }
    let unit_number = (cx.units.len() as i64).into();
    let args = [
        vec![unit_number, rows.lo.clone(), columns.lo.clone()],
        a.slots(cx, loops[0]),
        b.slots(cx, loops[1]),
        corner,
    ]
    .concat();
    cx.units.push(unit);
    body.push(What::Effect { op: Op::Extern(PRODUCT.into()), args, results: vec![total] }.at(span));
    body.append(&mut band.body);
    let batches = band.heads.iter().map(|head| tagged(head, Tag::Block(Z)));
    Some((a.in_range.and(b.in_range), wrap(batches.chain(blocks).chain(sides), body)))
}
