//! Orders the threads of a block.
//!
//! A statement that writes memory outside the thread loops is given to one thread. Then a barrier goes before each
//! statement that conflicts with what another thread has done since the last one.

use itertools::Itertools;
use kcc_ir::{Axis, Barrier, Op};

use super::Launch;
use crate::Tag;
use crate::analysis::{Access, Order, Question, Sign, Updates, accesses, own_accesses};
use crate::context::Context;
use crate::error::Result;
use crate::tree::{Body, Fill, Frame, Head, Stmt, Tree, What, heads};

pub fn order_threads(cx: &mut Context, launch: Launch) -> Result<()> {
    let axes = Axis::ALL.iter().copied().filter(|&axis| launch.block[axis as usize] > 1).collect_vec();
    if !axes.is_empty() {
        give_to_one_thread(cx, launch.body, &axes);
        Placer { cx, axes: &axes }.body(launch.body, launch.path, Vec::new());
    }
    Ok(())
}

pub fn barrier(span: kcc_ir::Span) -> Stmt {
    What::Effect { op: Op::Barrier(Barrier::Plain), args: Vec::new(), results: Vec::new() }.at(span)
}

/// Whether all the block's threads must reach a statement.
pub fn needs_every_thread(stmt: &Stmt) -> bool {
    stmt.alone().walk().any(|inner| match &inner.what {
        What::Loop(nest) => nest.head.fill == Some(Fill::Collective),
        what => inner.is_exchange() || matches!(what, What::Effect { op: Op::Barrier(_), .. }),
    })
}

pub fn thread_loop(access: &Access, axis: Axis) -> Option<&Head> {
    access.heads().find(|head| head.tag == Tag::Thread(axis))
}

pub fn is_collective(access: &Access) -> bool {
    access.heads().any(|head| head.fill == Some(Fill::Collective))
}

/// That two accesses are made by threads that differ along one of the axes.
pub fn other_threads(a: &Access, b: &Access, axes: &[Axis]) -> Order {
    let differ = |&axis: &Axis| {
        Some(vec![(thread_loop(a, axis)?.offset(), Sign::Unequal, thread_loop(b, axis)?.offset())])
    };
    axes.iter().map(differ).collect::<Option<_>>().map_or(Order::any(), Order)
}

fn involves_the_block(stmt: &Stmt) -> bool {
    stmt.alone().walk().any(|inner| match &inner.what {
        What::Loop(nest) => nest.head.tag.is_spread() || nest.head.fill == Some(Fill::Collective),
        _ => inner.is_exchange(),
    })
}

/// Wraps such statements in a thread loop of one iteration for each of the `missing` axes.
fn give_to_one_thread(cx: &mut Context, body: &mut Body, missing: &[Axis]) {
    for stmt in body.iter_mut().filter(|_| !missing.is_empty()) {
        let head = stmt.as_loop().map(|nest| &nest.head);
        if head.is_some_and(|head| head.fill == Some(Fill::Collective)) {
            continue;
        }
        let (private, memory): (Vec<_>, Vec<_>) = accesses(stmt.alone(), &[])
            .into_iter()
            .filter(Access::writes)
            .partition(|write| cx[write.array].is_private());
        let own = stmt.alone().declared();
        if !memory.is_empty()
            && !involves_the_block(stmt)
            && private.iter().all(|write| own.contains(&write.array))
        {
            for &axis in missing {
                let head = Head { tag: Tag::Thread(axis), ..Head::new(cx.new_var(""), 0, 1, stmt.span) };
                *stmt = head.around(vec![stmt.clone()]);
            }
        } else if !memory.is_empty() {
            let missing = missing
                .iter()
                .copied()
                .filter(|&axis| head.is_none_or(|head| head.tag != Tag::Thread(axis)))
                .collect_vec();
            stmt.bodies_mut().into_iter().for_each(|inner| give_to_one_thread(cx, inner, &missing));
        }
    }
}

struct Placer<'a> {
    cx: &'a mut Context,
    axes: &'a [Axis],
}

/// The accesses of some statements that no barrier of theirs parts from what comes before, and after.
#[derive(Default)]
struct Exposed {
    first: Vec<Access>,
    last: Vec<Access>,
    /// Whether they surely reach a barrier.
    waits: bool,
}

impl Placer<'_> {
    fn shared(&self, mut all: Vec<Access>) -> Vec<Access> {
        all.retain(|access| !self.cx[access.array].is_private());
        all
    }

    /// `pending` is what has happened since the last barrier, inside the same frames.
    fn body(&mut self, body: &mut Body, path: &[Frame], mut pending: Vec<Access>) -> Exposed {
        let question = Question::within(body, path).with(Updates::CommuteIfAtomic);
        let mut whole = Exposed::default();
        for mut stmt in std::mem::take(body) {
            let own = self.statement(&mut stmt, path);
            if self.clash(&question, &pending, &own.first, path, None) {
                body.push(barrier(stmt.span));
                pending.clear();
                whole.waits = true;
            }
            if !whole.waits {
                whole.first.extend(own.first);
            }
            if own.waits {
                pending.clear();
                whole.waits = true;
            }
            pending.extend(own.last);
            body.push(stmt);
        }
        Exposed { last: pending, ..whole }
    }

    fn statement(&mut self, stmt: &mut Stmt, path: &[Frame]) -> Exposed {
        let head = stmt.as_loop().map(|nest| nest.head.clone());
        let is_inside = |axis: &Axis| heads(path).chain(&head).any(|head| head.tag == Tag::Thread(*axis));
        let fills = stmt
            .bodies()
            .into_iter()
            .any(|inner| inner.loops().any(|nest| nest.head.fill == Some(Fill::Collective)));
        let is_fill = head.as_ref().is_some_and(|head| head.fill == Some(Fill::Collective));
        if stmt.bodies().is_empty() || is_fill || (self.axes.iter().all(is_inside) && !fills) {
            let all = self.shared(accesses(stmt.alone(), path));
            return Exposed { first: all.clone(), last: all, waits: false };
        }
        let own = self.shared(own_accesses(stmt, path));
        let (mut whole, span) = (Exposed { first: own.clone(), last: own.clone(), waits: false }, stmt.span);
        for (frame, body) in stmt.parts() {
            let mut inner = self.body(body, &[path, &[frame]].concat(), own.clone());
            if let Some(head) = head.as_ref().filter(|head| !head.tag.is_spread()) {
                let question = Question::within(body, path).with(Updates::CommuteIfAtomic);
                if self.clash(&question, &inner.last, &inner.first, path, Some(head)) {
                    let end = body.len()
                        - usize::from(matches!(body.last(), Some(Stmt { what: What::Break(_), .. })));
                    body.insert(end, barrier(span));
                    inner.last = self.shared(accesses(&body[end..], &crate::tree::inside(path, head)));
                }
            }
            // Threads that skip a thread loop still reach its barriers.
            whole.waits = inner.waits && head.as_ref().is_some_and(|head| head.tag.is_thread());
            whole.first.extend(inner.first);
            whole.last.extend(inner.last);
        }
        whole
    }

    /// Whether a thread may touch what another has touched: earlier in this body, or in an earlier iteration.
    fn clash(
        &mut self,
        question: &Question,
        earlier: &[Access],
        later: &[Access],
        path: &[Frame],
        across: Option<&Head>,
    ) -> bool {
        // A fill is shared out with no regard for the thread loops around it.
        let fills = |a: &Access, b: &Access| is_collective(a) || is_collective(b);
        let mut pairs = earlier.iter().cartesian_product(later);
        if pairs
            .any(|(a, b)| fills(a, b) && (a.writes() || b.writes()) && self.cx.may_alias(a.array, b.array))
        {
            return true;
        }
        let open = self
            .axes
            .iter()
            .copied()
            .filter(|&axis| !heads(path).any(|head| head.tag == Tag::Thread(axis)))
            .collect_vec();
        let order = |a: &Access, b: &Access| {
            let mut order = other_threads(a, b, &open);
            let in_loop =
                |head: &&Head| [a, b].iter().all(|access| access.heads().any(|other| other.var == head.var));
            for way in &mut order.0 {
                way.extend(across.filter(in_loop).map(|head| (head.var.into(), Sign::Less, head.var.into())));
            }
            order
        };
        self.cx.conflict(question, earlier, later, order).is_some()
    }
}
