//! The extents in array annotations: the names that they bind, and the checks that they need.

use super::annotation::{Equality, Extent, mentions};
use super::value::Val;
use super::{Lower, Res};
use crate::Code;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind, Function, Link, Name};
use itertools::Itertools;
use kcc_ir::{Message, Prim, Span};

impl Lower {
    /// Binds the new names in extents, plain ones first, and checks every other extent.
    pub fn bind_extents(
        &mut self,
        function: &Function,
        mut shaped: Vec<(usize, usize, Extent, Span)>,
    ) -> Res<Vec<Equality>> {
        let mut equalities = Vec::new();
        while !shaped.is_empty() {
            let new_names = shaped.iter().map(|each| self.new_names(function, each.2)).collect_vec();
            let is_plain =
                |at: usize| matches!(shaped[at].2, Extent::Written(expr) if expr.as_name().is_some());
            let next = (0..shaped.len()).min_by_key(|&at| (new_names[at].len(), !is_plain(at))).unwrap_or(0);
            let (slot, axis, extent, span) = shaped.remove(next);
            let Some(Val::Array(array)) = self.variables()[slot].value.clone() else { continue };
            let (mut array, actual) = ((*array).clone(), array.extents[axis]);
            let (wanted, written) = match extent {
                Extent::Written(expr) => {
                    if let [name] = &new_names[next][..] {
                        self.at(expr.span);
                        let value = self.solve(expr, name, Val::Scalar(actual))?;
                        self.fix(name, value, expr.span);
                    }
                    let wanted = self.eval(expr).and_then(|val| self.integer(&val, "an extent"))?;
                    (wanted, format!("`{}`, which is ", self.source_text(expr.span).replace("{}", "{ }")))
                }
                Extent::Known(known) => (self.b.i64(known), String::new()),
                Extent::Any => continue,
            };
            if wanted == actual {
                continue;
            }
            self.b.span = span;
            let name = &function.parameters[slot].name.name;
            let message = Message::with_numbers(&format!(
                "axis {axis} of `{name}` has length {{}}, but must be {written}{{}}"
            ));
            if let (Some(actual), Some(wanted)) = (self.b.func.as_int(actual), self.b.func.as_int(wanted)) {
                return self.refuse(Code::Type, message.render(&[actual as u64, wanted as u64]));
            }
            // As an index check, it turns the array off, and the passes can leave it to the launcher.
            let site = self.site(Message::text(format!(
                "axis {axis} of `{name}` does not have the length that its annotation gives"
            )));
            let (difference, one) = (self.b.binary(Prim::Sub, actual, wanted), self.b.i64(1));
            array.guard = self.b.bounds(site, array.guard, difference, one);
            if self.b.func.as_int(wanted).is_some_and(|wanted| wanted >= 0) {
                array.extents[axis] = wanted;
            }
            self.frame().variables[slot].value = Some(array.into());
            equalities.push(Equality { actual, wanted, message });
        }
        Ok(equalities)
    }

    /// The names in an extent that are not parameters, constants, functions that it calls, or already bound.
    fn new_names(&mut self, function: &Function, extent: Extent) -> Vec<Name> {
        let Extent::Written(expr) = extent else { return Vec::new() };
        let (mut names, mut others) = (Vec::new(), Vec::new());
        expr.walk(&mut |inner| match &inner.kind {
            ExprKind::Name(name) => names.push(name.clone()),
            ExprKind::Call(base, _) | ExprKind::Attribute(base, _) => others.extend(base.as_name().cloned()),
            _ => {}
        });
        names.retain(|name| {
            let is_parameter = function.parameters.iter().any(|parameter| parameter.name.name == *name);
            let outer = self.chain(self.env).skip(1).any(|frame| self.frames[frame].slot(name).is_some());
            let fixed = self.chain(self.env).any(|frame| self.frames[frame].fixed(name).is_some());
            let is_global = self.owner_of(self.env.scope, name).is_some()
                || self.define_text(self.env.scope, name).is_some();
            !(is_parameter || outer || fixed || is_global || others.contains(name) || &**name == "warpsize")
        });
        names.into_iter().unique().collect()
    }

    /// The value of `name` that makes `expr` equal `value`, if any does; the check that follows tells.
    fn solve(&mut self, expr: &Expr, name: &str, value: Val) -> Res<Val> {
        match &expr.kind {
            ExprKind::Name(_) => Ok(value),
            ExprKind::Binary(first, links) => self.solve_chain(first, links, name, value),
            _ => self.unsolvable(name),
        }
    }

    fn solve_chain(&mut self, first: &Expr, links: &[Link<BinaryOp>], name: &str, value: Val) -> Res<Val> {
        use BinaryOp::{Add, FloorDiv, Mul, Sub};
        let Some((Link { op, right, .. }, before)) = links.split_last() else {
            return self.solve(first, name, value);
        };
        let on_the_left = mentions(first, name) || before.iter().any(|link| mentions(&link.right, name));
        let undo = match op {
            _ if on_the_left && mentions(right, name) => return self.unsolvable(name),
            Add => Sub,
            Sub => Add,
            Mul => FloorDiv,
            _ => return self.unsolvable(name),
        };
        if on_the_left {
            let value = self.eval(right).and_then(|known| self.binary(undo, &value, &known))?;
            return self.nested(|this| this.solve_chain(first, before, name, value));
        }
        let known = before.iter().try_fold(self.eval(first)?, |left, link| {
            self.eval(&link.right).and_then(|right| self.binary(link.op, &left, &right))
        })?;
        let value =
            if *op == Sub { self.binary(Sub, &known, &value) } else { self.binary(undo, &value, &known) }?;
        self.solve(right, name, value)
    }

    fn unsolvable(&mut self, name: &str) -> Res<Val> {
        let error = self.error(Code::Signature, format!("`{name}` cannot be worked out from this extent"));
        self.fail(
            error.help(format!("use `{name}` alone as another extent, or add a parameter `{name}: int`")),
        )
    }
}
