//! Moves temporaries into the loops whose iterations pass nothing on through them, and shrinks them there.

use itertools::Itertools;

use super::Footprint;
use crate::Scope;
use crate::analysis::{Access, Order, Question, Sign, Updates, Use, accesses, vars};
use crate::context::{Context, Role};
use crate::tree::{ArrayId, Body, Frame, Loop, Stmt, Tree, What, inside};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Only as far as frees a loop of conflicts.
    Needed,
    Furthest,
}

pub fn localise(cx: &mut Context, body: &mut Body, path: &[Frame], depth: Depth) {
    for stmt in body.iter_mut() {
        for (frame, inner) in stmt.parts() {
            localise(cx, inner, &[path, &[frame]].concat(), depth);
        }
    }
    let allocations =
        body.iter().filter(|stmt| matches!(stmt.what, What::Allocate(_))).cloned().collect_vec();
    for allocation in allocations {
        let array = allocation.declares().expect("an allocation");
        let stays = cx[array].pinned
            || cx[array].role != Role::Temporary
            || (depth == Depth::Furthest && cx[array].scope == Some(Scope::Global));
        if !stays && (Mover { cx, allocation, array, depth }).push_down(body, path) {
            body.retain(|stmt| stmt.declares() != Some(array));
        }
    }
}

struct Mover<'a> {
    cx: &'a mut Context,
    allocation: Stmt,
    array: ArrayId,
    depth: Depth,
}

impl Mover<'_> {
    /// Puts the allocation inside the one statement that uses it, if it can.
    fn push_down(&mut self, body: &mut Body, path: &[Frame]) -> bool {
        let array = self.array;
        let Ok(user) = body.iter_mut().filter(|stmt| stmt.alone().touches(array)).exactly_one() else {
            return false;
        };
        if user.operands().iter().any(|operand| operand.reads().contains(&array)) {
            return false;
        }
        let wanted = match user.as_loop().map(|nest| self.is_wanted_in(nest, path)) {
            Some(None) => return false,
            Some(Some(wanted)) => wanted,
            None => false,
        };
        let Ok((frame, inner)) = user.parts().into_iter().filter(|part| part.1.touches(array)).exactly_one()
        else {
            return false;
        };
        let path = [path, &[frame]].concat();
        if self.push_down(inner, &path) {
            return true;
        }
        let settles = wanted || self.depth == Depth::Furthest;
        if settles {
            self.shrink(inner, &path);
            inner.insert(0, self.allocation.clone());
        }
        settles
    }

    fn own_accesses(&self, body: &[Stmt], path: &[Frame]) -> Vec<Access> {
        accesses(body, path).into_iter().filter(|access| access.array == self.array).collect()
    }

    /// Whether a loop's iterations conflict on the temporary; `None` if they may pass values through it.
    fn is_wanted_in(&mut self, nest: &Loop, path: &[Frame]) -> Option<bool> {
        let within = inside(path, &nest.head);
        let all = self.own_accesses(&nest.body, &within);
        let question = Question::within(&nest.body, path).with(Updates::Conflict);
        let order = Order::of(&[(nest.head.var, Sign::Less)]);
        if self.cx.conflict(&question, &all, &all, |_, _| order.clone()).is_none() {
            return Some(false);
        }
        let question = Question { same: vars(&within), ..question };
        let writes = all
            .iter()
            .filter(|access| access.how == Use::Write && access.place.indices().is_some())
            .collect_vec();
        let covered = |read: &Access| self.cx.is_covered(&question, within.len(), read, &writes);
        (!nest.body.loops().any(Loop::breaks) && all.iter().filter(|access| access.reads()).all(covered))
            .then_some(true)
    }

    /// Keeps, along each axis where that is a fixed and smaller number, only the elements that the body reaches.
    fn shrink(&mut self, body: &mut Body, path: &[Frame]) {
        let (all, outer) = (self.own_accesses(body, path), vars(path).len());
        for axis in 0..self.cx[self.array].extents.len() {
            let boxes = all.iter().map(|access| {
                let loops = access.heads().skip(outer).collect_vec();
                Footprint::of(&access.place.indices()?[axis..=axis], &loops, &|_| false)
            });
            let Some(reach) = boxes.reduce(|a, b| a?.union(&b?)).flatten() else { continue };
            let extent = &mut self.cx[self.array].extents[axis];
            let Some(size) =
                reach.sizes()[0].as_int().filter(|&size| extent.as_int().is_none_or(|old| size < old))
            else {
                continue;
            };
            *extent = size.max(0).into();
            body.rewrite(|node| {
                let mut indices = node.indices().filter(|_| node.array() == self.array)?.to_vec();
                indices[axis] = &indices[axis] - &reach.first[0];
                Some(node.moved(self.array, indices))
            });
        }
    }
}
