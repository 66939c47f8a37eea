//! Parts the kernel into launches and the host's loops and conditions around them.
//!
//! Requires: block loops are hoisted.
//! Ensures: what passes from one launch to another is in global memory, and the host can evaluate its operands.

use itertools::Itertools;
use kcc_ir::{MAX_BLOCK, MAX_BLOCK_THREADS, Span, Type};

use super::why_serial;
use crate::context::{Context, Role};
use crate::emit::{is_on_host, unit_of};
use crate::error::Result;
use crate::rewrite::loosen;
use crate::tree::{Body, Expr, Fill, Frame, Mode, Stmt, Tree, Var, What};
use crate::{Problem, Scope, Tag, auto};

/// A loop that is surely no longer than this is not worth threads, or a warning that it has none.
const SHORT: i64 = 32;

fn needs_host(stmt: &Stmt) -> bool {
    stmt.alone().has_tag(Tag::is_block)
        || stmt.alone().walk().any(|inner| matches!(inner.what, What::Fetch { .. }))
}

/// How many times a statement's innermost body may run, if that is fixed.
fn work(stmt: &Stmt) -> Option<i64> {
    let own = stmt.as_loop().map_or(Some(1), |nest| nest.head.count().as_int())?;
    let inner: Vec<i64> = stmt.bodies().into_iter().flatten().map(work).collect::<Option<_>>()?;
    Some(own.saturating_mul(inner.into_iter().max().unwrap_or(1)))
}

pub fn is_short(stmt: &Stmt) -> bool {
    work(stmt).is_some_and(|work| work <= SHORT)
}

pub fn form(cx: &mut Context, mut body: Body, path: &[Frame]) -> Result<Body> {
    for stmt in body.iter_mut().filter(|_| !cx.in_order).collect_vec() {
        if stmt.as_loop().is_some_and(|nest| nest.head.fill == Some(Fill::Free)) && !is_short(stmt) {
            *stmt = auto::spread_fill(cx, stmt.clone().into_loop(), path);
        }
    }
    if !cx.in_order && body.iter().any(needs_host) {
        loosen(cx, &mut body);
    }
    let mut former = Former { cx, path, out: Vec::new(), run: Vec::new() };
    body.into_iter().try_for_each(|stmt| former.add(stmt))?;
    former.flush()?;
    let out = former.out;
    Ok(share_between_launches(cx, out))
}

struct Former<'a> {
    cx: &'a mut Context,
    path: &'a [Frame],
    out: Body,
    /// The statements for the next launch of one block.
    run: Body,
}

impl Former<'_> {
    fn add(&mut self, mut stmt: Stmt) -> Result<()> {
        if stmt.as_loop().is_some_and(|nest| nest.head.tag.is_block()) {
            self.flush()?;
            return self.launch(vec![stmt]);
        }
        if let What::Fetch { var, value } = &stmt.what {
            let fetch = self.fetch(*var, value, stmt.span);
            self.flush()?;
            self.out.push(fetch);
        } else if needs_host(&stmt) || matches!(stmt.what, What::Break(_)) {
            let (mut fetches, span) = (Vec::new(), stmt.span);
            stmt.map_operands(|operand| {
                if is_on_host(operand) {
                    return operand.clone();
                }
                let var = self.cx.new_var("");
                fetches.push(self.fetch(var, &operand.cast(Type::I64), span));
                Expr::from(var).cast(operand.ty)
            });
            self.flush()?;
            for (frame, inner) in stmt.parts() {
                *inner = form(self.cx, std::mem::take(inner), &[self.path, &[frame]].concat())?;
            }
            self.out.extend(fetches.into_iter().chain([stmt]));
        } else {
            self.run.push(stmt);
        }
        Ok(())
    }

    /// Has the device work out a value; gives the statement that waits for it.
    fn fetch(&mut self, var: Var, value: &Expr, span: Span) -> Stmt {
        let cell = self.cx.hold(value, span, &mut self.run);
        self.cx.fetched.push(var);
        What::Fetch { var, value: cell }.at(span)
    }

    fn flush(&mut self) -> Result<()> {
        let run = std::mem::take(&mut self.run);
        for stmt in
            run.iter().filter(|stmt| !self.cx.in_order && !stmt.alone().has_tag(Tag::is_thread)).collect_vec()
        {
            self.warn_if_long(stmt);
        }
        if run.is_empty() { Ok(()) } else { self.launch(run) }
    }

    fn warn_if_long(&mut self, stmt: &Stmt) {
        let (cx, mut warned) = (&mut *self.cx, false);
        stmt.alone().visit(&mut self.path.to_vec(), &mut |stmt, path| {
            if let Some(nest) =
                stmt.as_loop().filter(|nest| !warned && nest.head.fill.is_none() && !is_short(stmt))
            {
                let why = why_serial(&mut cx.clone(), nest, path);
                let problem = Problem::new("one-thread", stmt.span, "this loop nest runs on one thread");
                cx.warnings.push(*problem.note(format!("the loop is serial: {why}")));
                warned = true;
            }
        });
    }

    fn launch(&mut self, mut body: Body) -> Result<()> {
        let block = unit_of(self.cx, &body)
            .map_or_else(|| block_shape(self.cx, &body, self.path), |unit| Ok([unit.threads, 1, 1]))?;
        body.visit_mut(&mut Vec::new(), &mut |stmt, path| {
            let has_threads = block != [1; 3] && !crate::tree::heads(path).any(|head| head.tag.is_thread());
            if let What::Loop(nest) = &mut stmt.what
                && nest.head.fill.is_some()
            {
                nest.head.fill = has_threads.then_some(Fill::Collective);
            }
        });
        let span = body[0].span;
        self.out.push(What::Launch { block, body }.at(span));
        Ok(())
    }
}

/// The smallest block that holds every thread loop, unless the schedule fixes one.
fn block_shape(cx: &Context, body: &Body, path: &[Frame]) -> Result<[u32; 3]> {
    let mut loops = Vec::new();
    body.visit(&mut path.to_vec(), &mut |stmt, path| {
        if let Some(nest) = stmt.as_loop()
            && let Tag::Thread(axis) = nest.head.tag
        {
            loops.push((nest.head.clone(), axis as usize, cx.most(&nest.head.count(), path)));
        }
    });
    let fixed = cx.block.filter(|_| !loops.is_empty()).map(|block| block.0);
    let mut shape = [1; 3];
    for (head, axis, most) in loops {
        let (name, tag) = (cx.var_name(head.var), head.tag.name());
        let limit = fixed.unwrap_or(MAX_BLOCK)[axis];
        let refuse = |message: String| {
            let help =
                format!("`split(\"{name}\", {}, inner=\"{tag}\")` gives a loop that fits", limit.min(32));
            Err(Problem::step(message).help(help).at(head.tagged_at))
        };
        match most {
            None => return refuse(format!("`{name}` is tagged `{tag}`, but its length has no bound")),
            Some(most) if most > limit.into() => {
                return refuse(format!(
                    "`{name}` has up to {most} iterations, but the block has {limit} threads along that axis"
                ));
            }
            Some(most) => shape[axis] = shape[axis].max(most.max(1) as u32),
        }
        let [x, y, z] = shape;
        if x * y * z > MAX_BLOCK_THREADS {
            return refuse(format!(
                "`{name}` makes the block {x} x {y} x {z}, which is over the limit of {MAX_BLOCK_THREADS} threads"
            ));
        }
    }
    Ok(fixed.unwrap_or(shape))
}

/// Moves to global memory what one launch declares and something after it uses.
fn share_between_launches(cx: &mut Context, mut stmts: Body) -> Body {
    let mut out = Vec::new();
    let touched = stmts.iter().map(|stmt| stmt.alone().touched()).collect_vec();
    let is_last = |at: usize| at + 1 == touched.len();
    for (at, mut stmt) in stmts.drain(..).enumerate() {
        if let What::Launch { body, .. } = &mut stmt.what {
            body.retain_mut(|inner| {
                let is_needed = |&array: &_| {
                    touched[at + 1..].iter().any(|later| later.contains(&array))
                        || (cx[array].pinned && !is_last(at))
                };
                let Some(array) = inner.declares().filter(is_needed) else { return true };
                cx[array].role = Role::Placed(Scope::Global);
                out.push(What::Allocate(array).at(inner.span));
                let What::Store { mode, .. } = &mut inner.what else { return false };
                *mode = Mode::Assign;
                true
            });
        }
        if !matches!(&stmt.what, What::Launch { body, .. } if body.is_empty()) {
            out.push(stmt);
        }
    }
    out
}
