//! Expressions, in Python's order of evaluation.

use super::value::Val;
use super::{Lower, Res};
use crate::Code;
use crate::syntax::ast::{CompareOp, Expr, ExprKind, Link, UnaryOp};
use kcc_ir::Value;
use std::rc::Rc;

impl Lower {
    pub fn eval(&mut self, expr: &Expr) -> Res<Val> {
        let val = self.eval_optional(expr)?;
        let Val::Optional(there, inner) = &val else { return Ok(val) };
        self.check(*there, "this is `None`, where a number is needed", &[]);
        Ok((**inner).clone())
    }

    /// The result may be a [`Val::Optional`].
    pub fn eval_optional(&mut self, expr: &Expr) -> Res<Val> {
        let val = self.eval_lazily(expr)?;
        self.usable(&val).map(|()| val)
    }

    /// The result may be a conflict, which is an error only if it is used.
    pub fn eval_lazily(&mut self, expr: &Expr) -> Res<Val> {
        self.at(expr.span);
        let val = self.nested(|this| this.eval_kind(expr))?;
        self.at(expr.span);
        Ok(val)
    }

    fn eval_kind(&mut self, expr: &Expr) -> Res<Val> {
        match &expr.kind {
            ExprKind::Name(name) => self.lookup(name, expr.span),
            ExprKind::None => Ok(Val::None),
            ExprKind::Ellipsis => Ok(Val::Ellipsis),
            ExprKind::Bool(value) => Ok(self.bool(*value)),
            ExprKind::Int(value) => Ok(Val::Int(value.clone())),
            ExprKind::Float(value) => Ok(Val::Float(*value)),
            ExprKind::Imaginary(value) => Ok(Val::complex(Val::Float(0.0), Val::Float(*value))),
            ExprKind::Str(text) => Ok(Val::Str(text.clone())),
            ExprKind::Format(parts) => self.eval_all(parts).and_then(|parts| self.format(parts)),
            ExprKind::Styled(inner, style) => self.eval(inner).and_then(|val| self.styled(&val, *style)),
            ExprKind::Tuple(items) => self.eval_all(items).and_then(|items| self.tuple(items)),
            ExprKind::Starred(_) => self.refuse(Code::Syntax, "`*` unpacks only inside a tuple or a call"),
            ExprKind::Unary(op, operand) => {
                let val = self.eval(operand)?;
                self.at(expr.span);
                self.unary(*op, &val)
            }
            ExprKind::Binary(first, links) => links.iter().try_fold(self.eval(first)?, |left, link| {
                let right = self.eval(&link.right)?;
                self.at(link.span);
                self.binary(link.op, &left, &right)
            }),
            ExprKind::Compare(first, links)
                if let [Link { op: op @ (CompareOp::Is | CompareOp::IsNot), right, .. }] = &links[..]
                    && let ExprKind::None = right.kind =>
            {
                let there = self.eval_optional(first).map(|val| self.is_there(&val))?;
                Ok(Val::Scalar(if *op == CompareOp::Is { self.b.not(there) } else { there }))
            }
            ExprKind::Compare(first, links) => {
                self.eval(first).and_then(|left| self.comparisons(&left, links))
            }
            ExprKind::And(items) => self.short_circuit(items, true, Self::eval),
            ExprKind::Or(items) => self.short_circuit(items, false, Self::eval),
            ExprKind::Conditional(parts) => {
                let condition = self.condition(&parts[0])?;
                self.at(expr.span);
                self.branch(condition, None, |this, taken| this.eval(&parts[if taken { 1 } else { 2 }]))
            }
            ExprKind::Walrus(parts) => {
                let val = self.eval(&parts[1])?;
                self.assign(&parts[0], &val, None).map(|()| val)
            }
            ExprKind::Attribute(..) | ExprKind::Index(_) => self.place(expr).map(|place| self.read(&place)),
            ExprKind::Slice(parts) => {
                Ok(Val::Slice(Rc::new([self.eval(&parts[0])?, self.eval(&parts[1])?, self.eval(&parts[2])?])))
            }
            ExprKind::Call(callee, arguments) => self.call_expression(callee, arguments, expr.span),
            ExprKind::Lambda(function) => self.define(function),
            ExprKind::Generator(generator) => self.generator(generator),
            ExprKind::Comprehension(generator) => {
                let items = self.generator(generator).and_then(|items| self.collect(&items))?;
                self.tuple(items)
            }
        }
    }

    /// The values of expressions, with the starred ones spread out.
    fn eval_all(&mut self, exprs: &[Expr]) -> Res<Vec<Val>> {
        let mut vals = Vec::with_capacity(exprs.len());
        for expr in exprs {
            match &expr.kind {
                ExprKind::Starred(inner) => vals.extend(self.eval(inner).and_then(|val| self.collect(&val))?),
                _ => vals.push(self.eval(expr)?),
            }
        }
        Ok(vals)
    }

    /// Whether an expression is true. Here the operands of `and` and `or` need have no common type.
    pub fn condition(&mut self, expr: &Expr) -> Res<Value> {
        let as_bool = |this: &mut Self, item: &Expr| this.condition(item).map(Val::Scalar);
        let val = match &expr.kind {
            ExprKind::And(items) => self.nested(|this| this.short_circuit(items, true, as_bool))?,
            ExprKind::Or(items) => self.nested(|this| this.short_circuit(items, false, as_bool))?,
            ExprKind::Unary(UnaryOp::Not, inner) => {
                return self.condition(inner).map(|holds| self.b.not(holds));
            }
            _ => self.eval(expr)?,
        };
        self.truth(&val)
    }

    /// Goes on to the next item while each one's truth is `going_on`.
    fn short_circuit(
        &mut self,
        items: &[Expr],
        going_on: bool,
        eval: fn(&mut Self, &Expr) -> Res<Val>,
    ) -> Res<Val> {
        let mut val = eval(self, &items[0])?;
        for item in &items[1..] {
            let truth = self.truth(&val)?;
            let is_bool = matches!(val, Val::Scalar(value) if value == truth);
            let stopped = if is_bool { self.bool(!going_on) } else { val };
            val = self.branch(truth, None, |this, holds| {
                if holds == going_on { eval(this, item) } else { Ok(stopped.clone()) }
            })?;
        }
        Ok(val)
    }

    fn comparisons(&mut self, left: &Val, links: &[Link<CompareOp>]) -> Res<Val> {
        let right = self.eval(&links[0].right)?;
        self.at(links[0].span);
        let result = self.compare(links[0].op, left, &right)?;
        if links.len() == 1 {
            return Ok(result);
        }
        let holds = self.truth(&result)?;
        self.branch(holds, None, |this, holds| match holds {
            true => this.nested(|this| this.comparisons(&right, &links[1..])),
            false => Ok(this.bool(false)),
        })
    }
}
