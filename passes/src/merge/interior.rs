//! Finds the box of threads that are away from a kernel's edges, and the kernel that is left for them.
//!
//! A test such as `i < n` or `r > 0` bounds the box on one side, and is then constant inside it. Which side is
//! the inside is a guess; the launcher checks that the box holds most of the threads.

use kcc_ir::{Axis, Expr, Function, HostOp, Inst, InstData, Op, Position, Prim, Rewrite, Rewriter, Value};

use crate::contract::Contract;
use crate::range::{Poly, Ranged, Ranges};
use crate::slope::{Slope, Slopes};
use crate::{cost, flow};

const MOST_EDGES: usize = 64;

/// Global ids from `first` up to `end`.
#[derive(Clone)]
pub struct Extent {
    pub first: Expr,
    pub end: Expr,
}

/// The kernel for threads inside the box, and the box. Only the `axes` given bound it.
///
/// Requires: `simplify` has just run.
pub fn find(func: &Function, contract: &mut Contract, axes: &[Axis]) -> (Function, [Extent; 3]) {
    let ranges = Ranges::new(func, contract);
    let mut pass =
        Interior { r: Rewriter::new(func), ranges, slopes: Slopes::of(func), axes, edges: Vec::new() };
    pass.body();
    let mut extents = [0, 1, 2].map(|axis| Extent { first: Expr::Const(0), end: contract.threads(axis) });
    for Edge { axis, slope, rest } in &pass.edges {
        let (Extent { first, end }, rest) = (&mut extents[*axis as usize], rest.on_host(&pass.ranges.host));
        let room = rest.op(HostOp::FloorDiv, slope.abs());
        if *slope > 0 {
            *first = first.clone().op(HostOp::Max, Expr::Const(0).op(HostOp::Sub, room));
        } else {
            *end = end.clone().op(HostOp::Min, room.op(HostOp::Add, 1));
        }
    }
    (pass.r.b.func, extents)
}

/// `slope * id + rest >= 0`.
struct Edge {
    axis: Axis,
    slope: i64,
    rest: Poly,
}

struct Interior<'a> {
    r: Rewriter<'a>,
    ranges: Ranges<'a>,
    slopes: Slopes,
    axes: &'a [Axis],
    edges: Vec<Edge>,
}

impl Interior<'_> {
    /// An edge that makes a polynomial non-negative here.
    fn edge(&self, goal: &Poly) -> Option<Edge> {
        let Ranges { facts, host, .. } = &self.ranges;
        self.axes.iter().find_map(|&axis| {
            let id = facts.poly(self.ranges.position(Position::GlobalId, axis)?);
            let pivot = id.terms().iter().rev().find(|term| term.0.len() == 1 && term.1 == 1)?.0[0];
            let sufficient =
                facts.sufficient(goal, &|atom| host.knows(atom) || id.atoms().any(|own| own == atom));
            sufficient.into_iter().find_map(|poly| {
                let slope =
                    poly.split(pivot)?.0.as_constant().filter(|slope| (1..1 << 20).contains(&slope.abs()))?;
                let rest = poly.minus(&id.times(&Poly::constant(slope))?);
                let range = facts.interval_of(&rest);
                let usable =
                    rest.atoms().all(|atom| host.knows(atom)) && range.lo.abs().max(range.hi.abs()) < 1 << 62;
                usable.then_some(Edge { axis, slope: slope as i64, rest })
            })
        })
    }

    fn add(&mut self, new: Edge) {
        let parallel = self.edges.iter_mut().filter(|old| (old.axis, old.slope) == (new.axis, new.slope));
        match { parallel }.find_map(|old| Some((new.rest.minus(&old.rest).as_constant()?, old))) {
            Some((..0, old)) => *old = new,
            Some(_) => {}
            None => self.edges.push(new),
        }
    }

    /// Shrinks the box so that `a + gap <= b` in it, if an edge can do that.
    fn order(&mut self, a: Value, gap: i128, b: Value) -> bool {
        let edge = self.edge(&self.ranges.facts.difference(b, a).offset(-gap));
        edge.filter(|_| self.edges.len() < MOST_EDGES).map(|edge| self.add(edge)).is_some()
    }

    /// A condition as it is inside a box that is shrunk to give it the value `wanted`, as far as that can be done.
    fn settle(&mut self, condition: Value, wanted: bool, depth: u32) -> Value {
        let old = self.r.old;
        let inst = old.producer(condition).filter(|_| depth > 0);
        match (inst.map(|inst| (&inst.op, &inst.args[..])), wanted) {
            (Some((Op::Prim(Prim::Not), &[inner])), _) => {
                let inner = self.settle(inner, !wanted, depth - 1);
                self.r.b.not(inner)
            }
            (Some((&Op::Prim(prim @ Prim::And), &[a, b])), true)
            | (Some((&Op::Prim(prim @ Prim::Or), &[a, b])), false) => {
                let (a, b) = (self.settle(a, wanted, depth - 1), self.settle(b, wanted, depth - 1));
                self.r.b.binary(prim, a, b)
            }
            _ if self.settles(condition, wanted) => self.r.b.bool(wanted),
            _ => self.r.get(condition),
        }
    }

    fn settles(&mut self, condition: Value, wanted: bool) -> bool {
        let Some((prim, [a, b])) = flow::comparison(self.r.old, condition) else { return false };
        match (prim, wanted) {
            (Prim::Lt | Prim::Le, true) => self.order(a, (prim == Prim::Lt).into(), b),
            (Prim::Lt | Prim::Le, false) => self.order(b, (prim == Prim::Le).into(), a),
            (Prim::Eq, false) | (Prim::Ne, true) => {
                let (moving, fixed) = if self.moves(a) { (a, b) } else { (b, a) };
                // A constant is near the start, and anything else near the end.
                if self.r.old.as_const(fixed).is_some() {
                    self.order(fixed, 1, moving)
                } else {
                    self.order(moving, 1, fixed)
                }
            }
            _ => false,
        }
    }

    fn moves(&self, value: Value) -> bool {
        self.axes.iter().any(|&axis| self.slopes.along(value, axis) != Slope::FLAT)
    }

    /// Takes the arm with more work to be the inside.
    fn branch(&mut self, inst: &InstData) {
        let [yes, no] = [0, 1].map(|arm| cost::size(self.r.old, inst.regions[arm]));
        let condition = self.settle(inst.args[0], yes >= no, 16);
        self.rebuild(inst, Op::If, &[condition]);
    }

    /// Takes the operand that moves with the thread to be the inside of a clamp or a wrap-around.
    fn choice(&mut self, prim: Prim, args: &[Value]) -> Option<Value> {
        let &[.., a, b] = args else { return None };
        let first_moves =
            Some(self.moves(a)).filter(|&moves| moves != self.moves(b) && self.r.old.ty(a).is_int())?;
        let (moving, fixed) = if first_moves { (a, b) } else { (b, a) };
        let settled = match prim {
            Prim::Min => self.order(moving, 0, fixed),
            Prim::Max => self.order(fixed, 0, moving),
            _ => {
                let condition = self.settle(args[0], first_moves, 16);
                self.r
                    .b
                    .func
                    .as_const(condition)
                    .is_some_and(|settled| settled.bits == u64::from(first_moves))
            }
        };
        settled.then_some(moving)
    }
}

impl<'a> Ranged<'a> for Interior<'a> {
    fn ranges(&mut self) -> &mut Ranges<'a> {
        &mut self.ranges
    }
}

impl<'a> Rewrite<'a> for Interior<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        match data.op {
            Op::If => self.branch(data),
            Op::Prim(prim @ (Prim::Min | Prim::Max | Prim::Select))
                if let Some(value) = self.choice(prim, &data.args) =>
            {
                let new = self.r.get(value);
                self.r.bind(data.results[0], new);
                return self.ranges.equate(data.results[0], value);
            }
            _ => self.copy_ranged(inst),
        }
        self.ranges.step(data);
    }
}
