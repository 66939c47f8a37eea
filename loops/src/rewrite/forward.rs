//! Replaces variables that never change by their values, wherever those still hold.

use kcc_ir::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::Context;
use crate::tree::{ArrayId, Body, Expr, Mode, Stmt, Tree, What, tidy_variables};

/// With `deep`, the body's own variables go into its loops too, although that repeats their loads.
pub fn forward(cx: &Context, body: &mut Body, deep: bool) {
    let assigned = body.walk().filter(|stmt| stmt.declares().is_none()).flat_map(Stmt::targets);
    let changing = assigned.map(Expr::array).collect();
    let deep = body.iter().filter_map(Stmt::declares).filter(|_| deep).collect();
    Forward { cx, changing, deep }.body(body, FxHashMap::default());
}

/// Removes the variables between a body's statements where it can, so that the statements can be parted.
pub fn loosen(cx: &Context, body: &mut Body) {
    if body.len() > 1 && body.iter().any(|stmt| stmt.declares().is_some()) {
        forward(cx, body, true);
        tidy_variables(cx, body);
    }
}

struct Forward<'a> {
    cx: &'a Context,
    changing: FxHashSet<ArrayId>,
    deep: FxHashSet<ArrayId>,
}

type Known = FxHashMap<ArrayId, Expr>;

impl Forward<'_> {
    fn body(&self, body: &mut Body, mut known: Known) {
        for stmt in body {
            if stmt.bodies().is_empty() {
                self.simple(stmt, &mut known);
                continue;
            }
            let before = known.clone();
            stmt.alone().walk().for_each(|inner| self.forget(inner, &mut known));
            let entering = if stmt.as_loop().is_some() {
                let is_free = |value: &Expr| {
                    !value.checks && value.args.iter().all(|arg| !arg.loads) && !self.cx.is_costly(value)
                };
                let kept = known.iter().filter(|(array, value)| self.deep.contains(array) || is_free(value));
                let entering: Known = kept.map(|(&array, value)| (array, value.clone())).collect();
                substitute(stmt, &entering);
                entering
            } else {
                substitute(stmt, &known);
                before
            };
            stmt.bodies_mut().into_iter().for_each(|inner| self.body(inner, entering.clone()));
        }
    }

    fn simple(&self, stmt: &mut Stmt, known: &mut Known) {
        substitute(stmt, known);
        match &stmt.what {
            What::Store { place, value, mode: Mode::Declare } => {
                let is_plain = !value.is_large() && value.ty.space().is_none();
                if is_plain && !self.changing.contains(&place.array()) {
                    known.insert(place.array(), value.clone());
                }
            }
            _ => self.forget(stmt, known),
        }
    }

    /// Drops the values that a statement may change.
    fn forget(&self, stmt: &Stmt, known: &mut Known) {
        if let What::Effect { op: Op::Asm(_) | Op::Extern(_), .. } = stmt.what {
            known.retain(|_, value| !self.cx.is_costly(value));
        }
        for place in stmt.targets().iter().filter(|_| stmt.declares().is_none()) {
            let array = place.array();
            let changes = |load: &Expr| {
                load.place_of().is_some_and(|other| self.cx.may_alias(array, other)) && !disjoint(place, load)
            };
            let alone = self.cx[array].is_variable();
            known.retain(|_, value| {
                !value.loads || (alone && value.mask & array.bit() == 0) || !value.nodes().any(changes)
            });
        }
    }
}

fn substitute(stmt: &mut Stmt, known: &Known) {
    if !known.is_empty() {
        let value = |node: &Expr| known.get(&node.place_of()?).cloned();
        stmt.map_operands(|operand| if operand.loads { operand.rewrite(value) } else { operand.clone() });
    }
}

/// Whether two places of one array plainly do not overlap.
fn disjoint(a: &Expr, b: &Expr) -> bool {
    let (Some(first), Some(second)) = (a.indices(), b.indices()) else { return false };
    let gap = (&b.args[1] - &a.args[1]).as_int().filter(|_| !a.args[1].loads);
    gap.is_some_and(|gap| gap >= a.ty.size().into() || -gap >= b.ty.size().into())
        || first.iter().zip(second).any(|(x, y)| !x.loads && (x - y).as_int().is_some_and(|gap| gap != 0))
}
