//! Gives each temporary of a launch the narrowest scope that serves it, with a copy for each thread or block
//! that has one of its own.

use itertools::Itertools;
use kcc_ir::{Axis, MAX_STATIC_SHARED};

use super::Launch;
use super::barriers::{is_collective, other_threads, thread_loop};
use crate::analysis::{Access, Question, Updates, accesses};
use crate::context::{Context, Role};
use crate::error::Result;
use crate::rewrite::{Footprint, expand};
use crate::tree::{ArrayId, Body, Expr, Frame, Head, Stmt, Tree, What, heads};
use crate::{Scope, Tag};

/// The most bytes of a temporary that is private because the compiler chose so, and because the schedule did.
const PRIVATE: [u64; 2] = [1 << 10, 64 << 10];
/// What the compiler's own choices may take of shared memory. The rest is left for reductions.
const SHARED: u64 = 40 << 10;
/// The bytes after which shared memory's banks repeat.
const BANKS: i64 = 128;

pub fn temporaries(cx: &mut Context, launch: Launch) -> Result<()> {
    let staged =
        launch.body.declared().into_iter().filter(|&array| cx[array].role == Role::Placed(Scope::Shared));
    let shared = staged.filter_map(|array| cx[array].bytes()).sum();
    let mut placer = Placer { cx, host: launch.path.len(), before: launch.before, shared };
    placer.body(launch.body, launch.path)
}

struct Placer<'a> {
    cx: &'a mut Context,
    /// How many frames are outside the launch's body.
    host: usize,
    before: &'a mut Body,
    /// The bytes of shared memory so far.
    shared: u64,
}

impl Placer<'_> {
    fn body(&mut self, body: &mut Body, path: &[Frame]) -> Result<()> {
        let mut at = 0;
        while at < body.len() {
            if let What::Allocate(array) = body[at].what
                && self.place(array, &mut body[at + 1..], path)? == Scope::Global
            {
                self.before.push(body.remove(at));
                continue;
            }
            body[at]
                .parts()
                .into_iter()
                .try_for_each(|(frame, inner)| self.body(inner, &[path, &[frame]].concat()))?;
            at += 1;
        }
        Ok(())
    }

    fn place(&mut self, array: ArrayId, rest: &mut [Stmt], path: &[Frame]) -> Result<Scope> {
        let all = accesses(rest, path).into_iter().filter(|access| access.array == array).collect_vec();
        let role = self.cx[array].role;
        let (scope, copies): (Scope, fn(Tag) -> bool) = match role {
            Role::Placed(Scope::Global) => (Scope::Global, Tag::is_block),
            Role::Placed(scope) => (scope, |_| false),
            _ if self.make_private(array, &all, rest, path) => (Scope::Private, |_| false),
            _ if self.fits_shared(array, path) => (Scope::Shared, Tag::is_thread),
            _ => (Scope::Global, Tag::is_spread),
        };
        for (depth, frame) in path.iter().enumerate().skip(self.host).rev() {
            if let Frame::Loop(head) = frame
                && copies(head.tag)
            {
                expand(self.cx, array, head, &path[..depth], rest)?;
            }
        }
        if scope == Scope::Shared {
            self.pad(array, &accesses(rest, path));
        }
        self.cx[array].role = Role::Placed(scope);
        Ok(scope)
    }

    fn fits_shared(&mut self, id: ArrayId, path: &[Frame]) -> bool {
        let array = &self.cx[id];
        let threads = path.iter().enumerate().filter_map(|(depth, frame)| match frame {
            Frame::Loop(head) if head.tag.is_thread() => self.cx.most(&head.count(), &path[..depth]),
            _ => None,
        });
        let bytes = array.bytes().map(|bytes| bytes * threads.product::<i64>().max(1) as u64);
        let limit = if array.scope == Some(Scope::Shared) { MAX_STATIC_SHARED } else { SHARED };
        let bytes = bytes.filter(|bytes| {
            self.shared + bytes <= limit && !array.pinned && array.scope != Some(Scope::Global)
        });
        self.shared += bytes.unwrap_or(0);
        bytes.is_some()
    }

    /// Pads rows where neighbouring threads would otherwise all use one bank.
    fn pad(&mut self, id: ArrayId, all: &[Access]) {
        let array = &mut self.cx[id];
        let mut others = array.axes();
        let (Some(dense), None) = (others.pop(), array.pad) else { return };
        let row = array.extents[dense].as_int().unwrap_or(1) * i64::from(array.element.size());
        let across = |access: &Access| {
            let (Some(head), Some(indices)) = (thread_loop(access, Axis::X), access.place.indices()) else {
                return false;
            };
            !is_collective(access)
                && !indices[dense].mentions(head.var)
                && others.iter().any(|&axis| indices[axis].mentions(head.var))
        };
        let is_roomy = array.bytes().is_some_and(|bytes| bytes < SHARED / 2);
        if row % (BANKS / 2) == 0 && is_roomy && all.iter().filter(|access| access.array == id).any(across) {
            array.pad = Some(1);
        }
    }

    /// Whether each thread can have the temporary to itself. If each uses its own part, it keeps only that.
    fn make_private(&mut self, id: ArrayId, all: &[Access], rest: &mut [Stmt], path: &[Frame]) -> bool {
        let array = &self.cx[id];
        let limit = PRIVATE[usize::from(array.scope.is_some())];
        if array.pinned
            || array.scope.is_some_and(|scope| scope != Scope::Private)
            || all.iter().any(|access| access.writes() && is_collective(access))
        {
            return false;
        }
        let inner = |access: &Access, axis| {
            thread_loop(access, axis).is_some() && !heads(path).any(|head| head.tag == Tag::Thread(axis))
        };
        let small = array.bytes().is_some_and(|bytes| bytes <= limit);
        if !all.iter().any(|access| access.writes() && Axis::ALL.iter().any(|&axis| inner(access, axis))) {
            return small && !all.iter().any(is_collective);
        }
        let axes = Axis::ALL
            .iter()
            .copied()
            .filter(|&axis| all.iter().any(|access| inner(access, axis)))
            .collect_vec();
        let question = Question::within(rest, path).with(Updates::Conflict);
        if all.iter().any(is_collective)
            || self.cx.conflict(&question, all, all, |a, b| other_threads(a, b, &axes)).is_some()
        {
            return false;
        }
        let Some(reach) = own_part(all, &axes, path) else { return small && self.cx[id].scope.is_some() };
        let shrunk = crate::context::Array { extents: reach.sizes(), ..self.cx[id].clone() };
        if shrunk.bytes().is_none_or(|bytes| bytes > limit) {
            return false;
        }
        self.cx[id] = shrunk;
        rest.visit_mut(&mut path.to_vec(), &mut |stmt, frames| {
            let threads = heads(frames)
                .filter(|head| axes.iter().any(|&axis| head.tag == Tag::Thread(axis)))
                .collect_vec();
            let shrink = |node: &Expr| {
                let indices = node.indices().filter(|_| node.array() == id)?;
                Some(node.moved(
                    id,
                    reach.relative(
                        &indices.iter().map(|index| in_first_thread(index, &threads)).collect_vec(),
                    ),
                ))
            };
            stmt.change(&mut |expr, _| expr.rewrite(shrink));
        });
        true
    }
}

fn in_first_thread(index: &Expr, threads: &[&Head]) -> Expr {
    threads.iter().rev().fold(index.clone(), |index, head| index.substitute(head.var, &head.lo))
}

/// What the first thread reaches, if every other thread reaches the same but for a fixed offset.
fn own_part(all: &[Access], axes: &[Axis], path: &[Frame]) -> Option<Footprint> {
    let outer = heads(path).count();
    let parts = all.iter().map(|access| {
        let threads: Vec<&Head> =
            axes.iter().map(|&axis| thread_loop(access, axis)).collect::<Option<_>>()?;
        let indices = access.place.indices()?;
        let first = indices.iter().map(|index| in_first_thread(index, &threads)).collect_vec();
        let steps = indices
            .iter()
            .map(|index| threads.iter().map(|head| index.factor_of(&head.var.into())).collect_vec())
            .collect_vec();
        let is_linear = |((index, first), steps): ((&Expr, &Expr), &Vec<i64>)| {
            *index
                == first + Expr::sum(steps.iter().copied().zip(threads.iter().map(|head| head.offset())), 0)
        };
        indices.iter().zip(&first).zip(&steps).all(is_linear).then_some(())?;
        let loops = access.heads().skip(outer).collect_vec();
        Some((steps, Footprint::of(&first, &loops, &|_| false)?))
    });
    let (_, reach) = parts.reduce(|a, b| {
        let ((steps, a), (others, b)) = (a?, b?);
        (steps == others).then_some((steps, a.union(&b)?))
    })??;
    reach.sizes().iter().all(|size| size.as_int().is_some_and(|size| size > 0)).then_some(reach)
}
