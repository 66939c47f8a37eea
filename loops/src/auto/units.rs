//! Gives products of `f16` or `bf16` matrices to the target's matrix units.
//!
//! The launch that this makes is already mapped: a loop over blocks, and in it loops over the layers, rows and
//! columns, whose body starts with the effect [`PRODUCT`]. The emitter puts the library's kernel in place of those three.

use std::rc::Rc;

use itertools::Itertools;
use kcc_ir::Axis::{X, Y, Z};
use kcc_ir::{Op, Prim, Space, Type, ValueType};

use super::band::{Band, wrap};
use super::contraction::is_product;
use super::pieces::Parted;
use super::{grid, tagged};
use crate::analysis::{End, bound};
use crate::context::{Array, Context, Role};
use crate::emit::is_on_host;
use crate::source::PRODUCT;
use crate::tree::{ArrayId, Body, Expr, Frame, Head, Kind, Mode, Stmt, What};
use crate::{Library, MatrixUnit, Scope, Tag};

/// The elements in 16 bytes, to which the library wants rows aligned.
const ALIGN: i64 = 8;
/// The library's limit on an extent, and on the number of tiles.
const LONGEST: i64 = 1 << 30;
/// A product of no more multiplications than this would leave a tile all but empty.
const TINY: i64 = 1 << 15;
/// The results that it takes to fill a device, and the fewest terms that are worth a piece.
const ENOUGH: i64 = 132 * 128 * 128;
const PIECE: i64 = 1024;

fn count(head: &Head) -> Expr {
    head.count().greatest(0)
}

fn product_of<'a>(heads: impl IntoIterator<Item = &'a Head>) -> Expr {
    Expr::product(&heads.into_iter().map(count).collect_vec())
}

fn base(cx: &mut Context, array: ArrayId) -> Expr {
    cx[array].pinned = true;
    Expr::node(Kind::Base(array), Vec::new(), Type::Ptr(Space::Global))
}

fn temporary(cx: &mut Context, name: &str, ty: Type, extents: Vec<Expr>) -> ArrayId {
    cx.add(Array { extents, ..Array::new(name, Role::Placed(Scope::Global), ValueType::Scalar(ty)) })
}

/// An operand as a stack of matrices.
#[derive(Clone)]
struct Stack {
    load: Expr,
    /// The loops over the layers, unless the operand ignores them, and then its own two, the dense one last.
    heads: Vec<Head>,
    /// Whether its own two are in the product's order.
    is_c: bool,
    /// In elements, where the first is, and the step along each of `heads`.
    offset: Expr,
    strides: Vec<Expr>,
    /// What the host must find for no index to be out of range.
    in_range: Expr,
}

impl Stack {
    fn of(cx: &Context, operand: &Expr, layers: &[Head], sides: [&Head; 2]) -> Option<Stack> {
        let load =
            operand.args.first().filter(|_| operand.kind == Kind::Op(Op::Cast) && operand.ty == Type::F32)?;
        let (indices, array) = (load.indices()?, &cx[load.array()]);
        let is_plain =
            matches!(load.ty, Type::F16 | Type::Bf16) && array.element == ValueType::Scalar(load.ty);
        (is_plain && (array.is_param() || array.role == Role::Temporary)).then_some(())?;
        let factors =
            |head: &Head| indices.iter().map(|index| index.factor_of(&head.var.into())).collect_vec();
        let is_c = factors(sides[1])[array.axes().pop()?] != 0;
        let layers = if layers.iter().any(|head| load.mentions(head.var)) { layers } else { &[] };
        let heads =
            layers.iter().chain([sides[usize::from(!is_c)], sides[usize::from(is_c)]]).cloned().collect_vec();

        let (mut in_range, mut guard) = (Expr::from(true), load.guard());
        while let (Kind::Op(Op::Bounds(_)), [earlier, index, extent]) = (&guard.kind, &guard.args[..]) {
            let (least, over) =
                (bound(index, End::Least, heads.iter())?, bound(&(index - extent), End::Most, heads.iter())?);
            (in_range, guard) = (in_range.and(Expr::from(0).le(least)).and(over.lt(0)), earlier);
        }
        let start = |index: &Expr| {
            heads.iter().fold(index.clone(), |index, head| index.substitute(head.var, &head.lo))
        };
        let is_linear = |index: &Expr| {
            let moved = heads.iter().map(|head| (index.factor_of(&head.var.into()), head.offset()));
            *index == start(index) + Expr::sum(moved, 0)
        };
        let pitches = array.storage().0;
        let offset = indices
            .iter()
            .zip(&pitches)
            .fold(Expr::from(0), |all, (index, pitch)| all + start(index) * pitch);
        let strides =
            heads.iter().map(|head| Expr::sum(factors(head).into_iter().zip(pitches.clone()), 0)).collect();
        let is_known = guard.is(true) && is_on_host(&in_range) && is_on_host(&offset);
        (is_known && indices.iter().all(is_linear)).then(|| Stack {
            load: load.clone(),
            heads,
            is_c,
            offset,
            strides,
            in_range,
        })
    }

    /// The steps between layers, between rows and within a row.
    fn steps(&self) -> [Expr; 3] {
        let step = |back: usize| self.strides.iter().nth_back(back).cloned().unwrap_or(0.into());
        [step(2), step(1), step(0)]
    }

    /// Whether the library can take the operand where it is.
    fn lies_well(&self, cx: &Context, unit: &MatrixUnit) -> Expr {
        let address = match cx[self.load.array()].role {
            Role::Param(index) => Expr::node(Kind::Slot { index, extent: false }, Vec::new(), Type::I64),
            _ => 0.into(),
        };
        let [layer, row, item] = self.steps();
        let (row, item) = if unit.any_order { (row.greatest(&item), row.least(&item)) } else { (row, item) };
        let bits = (address + &self.offset * 2).binary(Prim::Or, layer.binary(Prim::Or, &row) * 2);
        let layers = self.heads.iter().zip(&self.strides).take(self.heads.len() - 2);
        let even =
            layers.tuple_windows().map(|((_, outer), (head, inner))| outer.equals(count(head) * inner));
        let own =
            [bits.modulo(16).equals(0), item.equals(1), layer.within(0, 1 << 39), row.within(1, 1 << 39)];
        Expr::all(own.into_iter().chain(even))
    }

    /// Whether a copy would be no larger than the array, as it would be where rows overlap.
    fn is_compact(&self, cx: &Context) -> Expr {
        product_of(&self.heads).le(Expr::product(&cx[self.load.array()].extents))
    }

    /// Copies an operand that does not lie well. Gives the address and the strides that the library should take.
    fn place(&self, cx: &mut Context, unit: &MatrixUnit, path: &[Frame], out: &mut Body) -> Vec<Expr> {
        let (stays, span, ty) = (self.lies_well(cx, unit), self.heads[0].span, self.load.ty);
        let mut extents = self.heads.iter().map(count).collect_vec();
        let length = extents.pop().expect("it has two sides");
        extents.push(stays.select(0, length.ceil_div(ALIGN) * ALIGN));
        let packed = temporary(cx, "packed", ty, extents);
        let cell = Expr::element(packed, ty, self.heads.iter().map(Head::offset).collect());
        let body = vec![Stmt::store(&cell, &self.load, Mode::Assign, span)];
        let copy = Band { heads: self.heads.clone(), body, reduces: false }.duplicate(cx);
        out.push(What::Allocate(packed).at(span));
        out.extend(Stmt::when(!&stays, vec![grid::one_thread_each(cx, copy, path)]));

        let element = Kind::Op(Op::Element { unit: ty.size(), offset: 0 });
        let terms = vec![base(cx, self.load.array()), self.offset.clone(), 1.into()];
        let address = stays.select(Expr::node(element, terms, Type::Ptr(Space::Global)), base(cx, packed));
        let moved = Stack { strides: cx[packed].storage().0, ..self.clone() }.steps();
        let [layer, row, item] = [0, 1, 2].map(|at| stays.select(&self.steps()[at], &moved[at]));
        let item = if unit.any_order { item } else { 1.into() };
        if self.is_c { vec![address, layer, row, item] } else { vec![address, layer, item, row] }
    }
}

/// The launches for a band whose last two loops are the rows and the columns, and the condition on which they are
/// right. `at` is the place of the reduction in its body.
pub fn product(
    cx: &mut Context,
    band: &Band,
    at: usize,
    path: &[Frame],
    library: Library,
) -> Option<(Expr, Body)> {
    let mut band = band.duplicate(cx);
    let nest = band.body[at].as_loop()?.clone();
    let What::Store { value, mode: Mode::Update(Prim::Add), .. } = &nest.body[0].what else { return None };
    let [layers @ .., rows, columns] = &band.heads.clone()[..] else { return None };
    let mut operands: [Expr; 2] = value.args.clone().try_into().ok()?;
    operands.sort_by_key(|operand| operand.mentions(columns.var));
    let a = Stack::of(cx, &operands[0], layers, [rows, &nest.head])?;
    let b = Stack::of(cx, &operands[1], layers, [&nest.head, columns])?;
    let is_box = band.heads.iter().all(|head| is_on_host(&head.count()) && !nest.head.mentions(head.var));
    (is_product(value, &operands) && a.load.ty == b.load.ty && is_box).then_some(())?;
    let unit = Rc::new(library(a.load.ty, [a.is_c, b.is_c])?);

    let [s, m, n, k] = [product_of(layers), count(rows), count(columns), count(&nest.head)];
    let tiles = m.ceil_div(128) * n.ceil_div(64);
    let is_tiny = Expr::product(&[&m, &n, &k].map(|extent| extent.least(TINY + 1))).le(TINY);
    let sizes = [&s, &m, &n, &k].map(|extent| extent.within(1, LONGEST));
    let usable =
        [&a, &b].map(|stack| stack.in_range.and(stack.lies_well(cx, &unit).or(stack.is_compact(cx))));
    let few = tiles.lt(Expr::from(LONGEST).floor_div(s.greatest(1)));
    let is_right = Expr::all(sizes.into_iter().chain(usable).chain([few, !&is_tiny]));
    is_on_host(&is_right).then_some(())?;

    let mut out = Vec::new();
    let mut args = Vec::new();
    for (stack, extents) in [(a, [&s, &m, &k]), (b, [&s, &k, &n])] {
        let mut slots = stack.place(cx, &unit, path, &mut out);
        slots.splice(1..1, extents.map(Expr::clone));
        args.extend(slots);
    }
    if unit.workspace_bytes > 0 {
        let workspace = temporary(cx, "workspace", Type::U8, vec![unit.workspace_bytes.into()]);
        out.push(What::Allocate(workspace).at(nest.head.span));
        args.extend([base(cx, workspace), unit.workspace_bytes.into()]);
    }
    band.collapse_to(cx, 3);
    let is_whole = cx.scalar(Type::Bool);
    let launches = match layers.is_empty().then(|| Parted::of(cx, &band.body, nest.head.var)).flatten() {
        Some(parted) => {
            let wanted =
                Expr::from(ENOUGH).floor_div((m.ceil_div(128) * n.ceil_div(128) * (128 * 128)).greatest(1));
            parted.spread(cx, band.heads, path, [wanted, PIECE.into()], |cx, mut band| {
                let (at, pieces) = (band.body.len() - 2, band.heads[0].count());
                // The library makes this test once for many results.
                if let What::If { condition, .. } = &mut band.body[at + 1].what {
                    *condition = is_whole.clone();
                }
                launch(cx, band, at, unit, [args, vec![pieces]].concat(), is_whole)
            })
        }
        None => launch(cx, band, at, unit, [args, vec![1.into()]].concat(), is_whole),
    };
    Some((is_right, [out, launches].concat()))
}

fn launch(
    cx: &mut Context,
    mut band: Band,
    at: usize,
    unit: Rc<MatrixUnit>,
    args: Vec<Expr>,
    is_whole: Expr,
) -> Body {
    let nest = band.body[at].clone().into_loop();
    let (span, What::Store { place, mode, .. }) = (nest.head.span, &nest.body[0].what) else {
        unreachable!("it is a reduction")
    };
    if band.heads.len() == 2 {
        band.heads.insert(0, Head::new(cx.new_var("layer"), 0, 1, span));
    }
    let [layers, rows, columns] = [0, 1, 2].map(|at| count(&band.heads[at]));
    let clusters = layers * rows.ceil_div(unit.tile[0] * unit.cluster) * columns.ceil_div(unit.tile[1]);
    let blocks = Head::new(cx.new_var("block"), 0, (clusters * unit.cluster).least(unit.blocks), span);

    let mut body = vec![Stmt::store(&is_whole, true, Mode::Declare, span)];
    let total = cx.hold(&Expr::zero(Type::F32), span, &mut body);
    band.body[at] = Stmt::store(place, &total, *mode, span);
    let args = [vec![(cx.units.len() as i64).into()], args].concat();
    cx.units.push(unit);
    body.push(What::Effect { op: Op::Extern(PRODUCT.into()), args, results: vec![total, is_whole] }.at(span));
    body.append(&mut band.body);
    let shared = band.heads.iter().zip([Z, Y, X]).map(|(head, axis)| tagged(head, Tag::Thread(axis)));
    wrap([tagged(&blocks, Tag::Block(X))].into_iter().chain(shared), body)
}
