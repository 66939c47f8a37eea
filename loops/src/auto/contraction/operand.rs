//! An operand's way from global memory, through registers and a slab of shared memory, to the results that need it.

use kcc_ir::{Span, ValueType};

use super::tile::{DEPTH, RUN};
use crate::analysis::accesses;
use crate::auto::band::wrap;
use crate::auto::pattern::cost;
use crate::auto::tagged;
use crate::context::{Array, Context, Role};
use crate::map::guarded;
use crate::rewrite::duplicate;
use crate::tree::{ArrayId, Body, Expr, Head, Mode, Stmt, What};
use crate::{Scope, Tag};

/// What lies between groups of a slab's rows, so that a warp's transposing stores use all the banks.
const SKEW: i64 = 8;

/// A tile's rows or columns.
pub struct Side {
    pub head: Head,
    pub block: Head,
    pub length: i64,
    /// A thread's runs, and the places in a run.
    pub own: [Head; 2],
    /// The place in the tile that those stand for.
    pub place: Expr,
}

impl Side {
    pub fn index(&self, place: impl Into<Expr>) -> Expr {
        &self.head.lo + Expr::from(self.block.var) * self.length + place.into()
    }
}

pub struct Operand<'a> {
    value: Expr,
    side: &'a Side,
    reduction: &'a Head,
    threads: &'a Head,
    /// Two slabs, of which one is used while the other is filled.
    pub slabs: ArrayId,
    /// A thread's part of the next slab.
    pub next: ArrayId,
    /// Whether it is dense along the reduction, and not along the side.
    is_deep: bool,
    /// Whether it turns out to be a transposed view, and so dense the other way. Never so in a dense variant.
    is_turned: Expr,
}

/// How a block's threads share out a slab: each takes runs of neighbours.
struct Walk {
    loops: [Head; 2],
    /// The step of the reduction, as a group and a place in it.
    depth: [Expr; 2],
    place: Expr,
    cell: Expr,
}

pub fn counted(cx: &mut Context, name: &str, count: impl Into<Expr>, tag: Tag, span: Span) -> Head {
    tagged(&Head::new(cx.new_var(name), 0, count, span), tag)
}

fn array(cx: &mut Context, name: &str, scope: Scope, value: &Expr, extents: &[i64]) -> ArrayId {
    let array = Array::new(name, Role::Placed(scope), ValueType::Scalar(value.ty));
    cx.add(Array { extents: extents.iter().map(|&extent| extent.into()).collect(), pad: Some(0), ..array })
}

fn fixed(head: &Head) -> i64 {
    head.count().as_int().expect("its length is fixed")
}

/// The step of the reduction at some depth in a slab.
pub fn step(reduction: &Head, slab: &Expr, [group, within]: &[Expr; 2]) -> Expr {
    &reduction.lo + slab * DEPTH + group * RUN + within
}

impl<'a> Operand<'a> {
    pub fn new(
        cx: &mut Context,
        value: Expr,
        side: &'a Side,
        reduction: &'a Head,
        threads: &'a Head,
    ) -> Self {
        let loads = accesses(What::Check(value.clone()).at(reduction.span).alone(), &[]);
        let is_turned = match &loads[..] {
            [only] if cx[only.array].is_param() && cx[only.array].strides.len() > 1 => {
                let array = &cx[only.array];
                let axes = array.axes();
                let [other, dense] = [2, 1].map(|back| array.strides[axes[axes.len() - back]].equals(1));
                (!&dense).and(other)
            }
            _ => false.into(),
        };
        let name = format!("{}_slab", cx.var_name(side.head.var));
        Operand {
            is_deep: cost(cx, &loads, reduction.var) < cost(cx, &loads, side.head.var),
            slabs: array(cx, &name, Scope::Shared, &value, &[2, DEPTH / RUN, RUN * side.length + SKEW]),
            next: array(cx, "next", Scope::Private, &value, &[side.length * DEPTH / fixed(threads)]),
            is_turned,
            value,
            side,
            reduction,
            threads,
        }
    }

    fn walk(&self, cx: &mut Context, is_deep: bool) -> Walk {
        let (thread, threads) = (Expr::from(self.threads.var), fixed(self.threads));
        let rounds = self.side.length * DEPTH / (threads * RUN);
        let loops = [rounds, RUN].map(|count| counted(cx, "", count, Tag::Unroll, self.reduction.span));
        let [round, within] = loops.each_ref().map(|head| Expr::from(head.var));
        let cell = Expr::element(self.next, self.value.ty, vec![&round * RUN + &within]);
        let across = if is_deep { DEPTH } else { self.side.length } / RUN;
        let (line, run, lines) = (thread.floor_div(across), thread.modulo(across), threads / across);
        let (depth, place) = if is_deep {
            ([run, within], line + round * lines)
        } else {
            ([line.floor_div(RUN) + round * (lines / RUN), line.modulo(RUN)], run * RUN + within)
        };
        Walk { loops, depth, place, cell }
    }

    fn assign(&self, loops: &[Head; 2], place: &Expr, value: Expr) -> Body {
        wrap(loops.clone(), vec![Stmt::store(place, value, Mode::Assign, self.reduction.span)])
    }

    /// What `code` gives for whichever way the operand is dense.
    fn either_way(&self, mut code: impl FnMut(bool) -> Body) -> Body {
        let no = code(self.is_deep);
        if self.is_turned.is(false) {
            return no;
        }
        vec![
            What::If { condition: self.is_turned.clone(), yes: code(!self.is_deep), no }
                .at(self.reduction.span),
        ]
    }

    /// Whether the block may use [`Operand::load_whole`] on a slab in which the reduction does not end.
    pub fn is_whole(&self) -> Expr {
        self.side.index(self.side.length).le(&self.side.head.hi).or(self.is_deep).and(!&self.is_turned)
    }

    pub fn load_whole(&self, cx: &mut Context, slab: &Expr) -> Body {
        self.load(cx, slab, self.is_deep, false)
    }

    /// With zeros past the reduction's end.
    pub fn load_any(&self, cx: &mut Context, slab: &Expr) -> Body {
        self.either_way(|is_deep| self.load(cx, slab, is_deep, true))
    }

    fn load(&self, cx: &mut Context, slab: &Expr, is_deep: bool, tests: bool) -> Body {
        let Walk { loops, depth, place, cell } = self.walk(cx, is_deep);
        let (index, step, hi) =
            (self.side.index(place), step(self.reduction, slab, &depth), &self.side.head.hi);
        let exists = step.lt(&self.reduction.hi).and(index.lt(hi).or(is_deep)).or(!tests);
        // Lines past the edge may as well repeat the last one, unless that would part a run.
        let index = if is_deep { index.least(hi - 1) } else { index };
        let value = self.value.substitute(self.side.head.var, &index).substitute(self.reduction.var, &step);
        let (is_load, value) = (value.place_of().is_some(), guarded(cx, &value, &exists));
        self.assign(&loops, &cell, exists.or(is_load).select(value, Expr::zero(cell.ty)))
    }

    fn staged(&self, slab: &Expr, [group, within]: &[Expr; 2], place: &Expr) -> Expr {
        let indices = vec![slab.modulo(2), group.clone(), within * self.side.length + place];
        Expr::element(self.slabs, self.value.ty, indices)
    }

    /// Moves to shared memory what was loaded last.
    pub fn store(&self, cx: &mut Context, slab: &Expr) -> Body {
        self.either_way(|is_deep| {
            let Walk { loops, depth, place, cell } = self.walk(cx, is_deep);
            self.assign(&loops, &self.staged(slab, &depth, &place), cell)
        })
    }

    /// Loads what a thread's results need at one step. Gives too the operand, and what stands for it in a result.
    pub fn fetch(&self, cx: &mut Context, slab: &Expr, depth: &[Expr; 2]) -> (Body, (Expr, Expr)) {
        let Side { own, place, .. } = self.side;
        let held = array(cx, "operand", Scope::Private, &self.value, &own.each_ref().map(fixed));
        let cell = Expr::element(held, self.value.ty, own.iter().map(|head| head.var.into()).collect());
        let loads = duplicate(cx, &self.assign(own, &cell, self.staged(slab, depth, place)));
        ([vec![What::Allocate(held).at(self.reduction.span)], loads].concat(), (self.value.clone(), cell))
    }
}
