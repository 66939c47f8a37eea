//! Bounds on values, and proofs of conditions, over all the iterations of loops.

use kcc_ir::{Op, Prim};

use super::formula::{Formula, Side};
use super::isl::Answer;
use crate::context::Context;
use crate::tree::{Expr, Frame, Head, Kind, heads};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Least,
    Most,
}

impl End {
    fn times(self, factor: i64) -> End {
        if (self == End::Most) == (factor > 0) { End::Most } else { End::Least }
    }

    /// The further of two bounds.
    pub fn of(self, a: &Expr, b: &Expr) -> Expr {
        if self == End::Most { a.greatest(b) } else { a.least(b) }
    }
}

/// A bound on an `I64` over the iterations of these loops, outermost first, that loads nothing.
pub fn bound<'a>(expr: &Expr, end: End, loops: impl DoubleEndedIterator<Item = &'a Head>) -> Option<Expr> {
    bound_of(expr, end, loops, &|_| false)
}

/// As [`bound`], but it may hold the loads that are `steady`.
pub fn bound_of<'a>(
    expr: &Expr,
    end: End,
    loops: impl DoubleEndedIterator<Item = &'a Head>,
    steady: &dyn Fn(&Expr) -> bool,
) -> Option<Expr> {
    let unsteady = |expr: &Expr| {
        expr.checks || expr.loads && expr.nodes().any(|node| node.place_of().is_some() && !steady(node))
    };
    let mut expr = expr.clone();
    for head in loops.rev() {
        let last = (!head.is_endless()).then(|| &head.hi - 1);
        let limit = |leaf: &Expr, end| match end {
            _ if leaf.kind != Kind::Var(head.var) => None,
            End::Least => Some(head.lo.clone()),
            End::Most => last.clone(),
        };
        expr = eliminate(&expr, end, &|part| part.mentions(head.var), &limit)?;
    }
    eliminate(&expr, end, &unsteady, &|_, _| None)
}

/// Replaces the unwanted parts of an expression by their limits, wherever the expression is monotonic in them.
fn eliminate(
    expr: &Expr,
    end: End,
    unwanted: &dyn Fn(&Expr) -> bool,
    limit: &dyn Fn(&Expr, End) -> Option<Expr>,
) -> Option<Expr> {
    if !unwanted(expr) {
        return Some(expr.clone());
    }
    let inner = |part: &Expr, end| eliminate(part, end, unwanted, limit);
    let scales = |by: &Expr| by.is_natural() && !unwanted(by);
    let pick = |least: Expr, most: Expr| Some(if end == End::Most { most } else { least });
    match (&expr.kind, expr.as_prim()) {
        _ if expr.size > 1000 => None,
        (Kind::Sum { .. }, _) => {
            let (terms, constant) = expr.terms();
            let terms =
                terms.into_iter().map(|(factor, atom)| Some((factor, inner(&atom, end.times(factor))?)));
            Some(Expr::sum(terms.collect::<Option<Vec<_>>>()?, constant))
        }
        (_, Some((prim @ (Prim::Min | Prim::Max), [a, b]))) => {
            let toward = if prim == Prim::Max { End::Most } else { End::Least };
            match (inner(a, end), inner(b, end)) {
                (Some(a), Some(b)) => Some(toward.of(&a, &b)),
                (a, b) => a.or(b).filter(|_| toward != end),
            }
        }
        (Kind::Choose, _) | (_, Some((Prim::Select, _))) => {
            Some(end.of(&inner(&expr.args[1], end)?, &inner(&expr.args[2], end)?))
        }
        (_, Some((Prim::FloorDiv, [a, by]))) if scales(by) => Some(inner(a, end)?.floor_div(by)),
        (_, Some((Prim::Mul, [a, by] | [by, a]))) if scales(by) => Some(inner(a, end)? * by),
        (_, Some((Prim::Mul, [a, by] | [by, a]))) if !unwanted(by) => {
            Some(end.of(&(inner(a, End::Least)? * by), &(inner(a, End::Most)? * by)))
        }
        (_, Some((Prim::Mod, [_, by]))) if !unwanted(by) => match by.as_int() {
            Some(by) => pick((by + 1).min(0).into(), (by - 1).max(0).into()),
            None if by.is_natural() => pick(0.into(), (by - 1).greatest(0)),
            None => pick((by + 1).least(0), (by - 1).greatest(0)),
        },
        (_, Some((Prim::And, [mask, _] | [_, mask]))) if scales(mask) => pick(0.into(), mask.clone()),
        (Kind::Op(Op::Cast), _) if expr.args[0].ty.size() == 1 => {
            let (least, most) = expr.args[0].ty.range();
            pick((least as i64).into(), (most as i64).into())
        }
        _ => limit(expr, end),
    }
}

impl Context {
    /// Whether a condition holds wherever the path is reached. Only sums of `modest` atoms are taken not to wrap.
    pub fn proves_with(&self, condition: &Expr, path: &[Frame], modest: &dyn Fn(&Expr) -> bool) -> bool {
        condition.conjuncts().iter().all(|part| {
            part.is(true) || plainly_holds(part, path, modest) || {
                let mut formula = Formula::new(&|_| true, modest);
                formula.assume(&!part, Side::First);
                formula.coordinates() > 0 && {
                    formula.assume_promises(self);
                    formula.enter(path, Side::First);
                    formula.solve(self) == Answer::Empty
                }
            }
        })
    }

    pub fn proves(&self, condition: &Expr, path: &[Frame]) -> bool {
        self.proves_with(condition, path, &|_| true)
    }

    /// A number that an `I64` never passes, wherever the path is reached.
    pub fn most(&self, expr: &Expr, path: &[Frame]) -> Option<i64> {
        bound(expr, End::Most, heads(path)).and_then(|most| most.as_int()).or_else(|| {
            let mut formula = Formula::new(&|_| true, &|_| true);
            let result = Expr::node(Kind::Checked, Vec::new(), expr.ty);
            formula.assume(&result.equals(expr), Side::First);
            formula.assume_promises(self);
            formula.enter(path, Side::First);
            let position = formula.position(&result, Side::First)?;
            self.solver.maximum(formula.take(formula.coordinates()), position)
        })
    }
}

/// Settles the commonest comparisons from the loops' bounds alone, which is much quicker than isl.
fn plainly_holds(condition: &Expr, path: &[Frame], modest: &dyn Fn(&Expr) -> bool) -> bool {
    let (prim, a, b) = match (&condition.kind, condition.args.as_slice()) {
        (Kind::Op(Op::Prim(prim @ (Prim::Lt | Prim::Le))), [a, b]) => (*prim, a, b),
        (Kind::Fits, [a, b]) => (Prim::Lt, a, b),
        _ => return false,
    };
    let plain = |side: &Expr| {
        let small = |(factor, atom): &(i64, Expr)| {
            factor.unsigned_abs() < 1 << 16 && atom.args.is_empty() && modest(atom)
        };
        side.ty == kcc_ir::Type::I64
            && side.terms().0.iter().all(small)
            && side.terms().1.unsigned_abs() < 1 << 60
    };
    let slack = || bound(&(b - a), End::Least, heads(path)).and_then(|least| least.as_int());
    plain(a) && plain(b) && slack().is_some_and(|slack| slack >= i64::from(prim == Prim::Lt))
}
