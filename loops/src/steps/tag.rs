//! `split` and `tag`.

use super::{Editor, fission_conflict};
use crate::analysis::{Conflict, Updates};
use crate::context::Context;
use crate::error::Result;
use crate::rewrite::{duplicate, split};
use crate::tree::{Frame, Head, Loop, Stmt, Tree, Var, inside, locate};
use crate::{Problem, Tag};

/// The analysis takes a larger factor to be one that could wrap.
const MAX_FACTOR: i64 = (1 << 24) - 1;

impl Editor<'_> {
    pub(super) fn split(&mut self, var: Var, factor: i64, tags: [Option<Tag>; 2], peel: bool) -> Result<()> {
        if !(1..=MAX_FACTOR).contains(&factor) {
            return Err(Problem::step(format!("the factor must be from 1 to {MAX_FACTOR}, not {factor}")));
        }
        let (list, at, path) = locate(self.body, &[], var);
        let nest = list[at].clone().into_loop();
        let (name, tag) = (self.cx.var_name(var), nest.head.tag);
        if nest.breaks() {
            return Err(ends_early(&name));
        }
        if tag.is_parallel() {
            return Err(Problem::step(format!("`{name}` is already tagged `{}`", tag.name()))
                .help("split it first, and tag the parts"));
        }
        let slabs = if peel {
            peeled(self.cx, nest, &path, factor)
        } else {
            vec![split(self.cx, nest, &path, factor)]
        };
        let parts: Vec<Vec<Var>> =
            slabs.iter().map(|slab| slab.band().map(|part| part.head.var).collect()).collect();
        list.splice(at..=at, slabs.into_iter().map(Stmt::from));
        let kept = (tag == Tag::Unroll).then_some(tag);
        for (&part, tag) in parts.iter().flat_map(|parts| parts.iter().zip(tags)) {
            tag.or(kept).map_or(Ok(()), |tag| self.tag(part, tag))?;
        }
        Ok(())
    }

    pub(super) fn tag(&mut self, var: Var, tag: Tag) -> Result<()> {
        let (list, at, path) = locate(self.body, &[], var);
        let mut nest = list[at].clone().into_loop();
        (nest.head.tag, nest.head.tagged_at) = (tag, self.span);
        check(self.cx, &nest, &path)?;
        list[at] = nest.into();
        Ok(())
    }

    /// Checks that a step has left every tagged loop independent.
    pub(super) fn check_tags(&mut self) -> Result<()> {
        let mut result = Ok(());
        self.body.visit(&mut Vec::new(), &mut |stmt, path| {
            if let (Ok(()), Some(nest)) = (&result, stmt.as_loop()) {
                result = check(self.cx, nest, path);
            }
        });
        result
    }
}

/// The whole tiles, with no guard, and then the last one, which runs if it has any iteration.
fn peeled(cx: &mut Context, nest: Loop, path: &[Frame], factor: i64) -> Vec<Loop> {
    let Head { lo, hi, .. } = nest.head.clone();
    let end = &lo + (&hi - &lo).greatest(0).floor_div(factor) * factor;
    let mut last = duplicate(cx, Stmt::from(nest.clone()).alone()).remove(0).into_loop();
    last.head.lo = end.clone();
    let whole = Loop { head: Head { hi: end, ..nest.head }, body: nest.body };
    vec![split(cx, whole, path, factor), split(cx, last, path, factor)]
}

pub(super) fn ends_early(name: &str) -> Box<Problem> {
    let message = format!("`{name}` can end early, so it must stay as it is");
    Problem::new("unsafe-step", Default::default(), message)
        .help("replace the `break` or `return` by a condition")
}

fn check(cx: &mut Context, nest: &Loop, path: &[Frame]) -> Result<()> {
    let name = cx.var_name(nest.head.var);
    if !nest.head.tag.is_parallel() {
        return Ok(());
    }
    if nest.breaks() {
        return Err(ends_early(&name));
    }
    let Some(conflict) = cx.carried(nest, path, Updates::Commute) else { return Ok(()) };
    let message = format!(
        "`{name}` cannot be tagged `{}`, since its iterations are not independent",
        nest.head.tag.name()
    );
    let mut problem = conflict.refuse(cx, &message);
    problem.help = remedy(cx, nest, path, &conflict);
    Err(problem)
}

/// A step after which there would be independent iterations.
fn remedy(cx: &mut Context, nest: &Loop, path: &[Frame], conflict: &Conflict) -> Option<String> {
    let [first, second] = &conflict.accesses;
    let source_name = cx.var_name(nest.head.lineage[0]);
    if first.precedes(second) && first.position != second.position {
        // The statements are those of the innermost loop that came from the same one.
        let inner = nest.band().take_while(|inner| inner.head.lineage[0] == nest.head.lineage[0]).last()?;
        let stmts = inner
            .body
            .first()
            .and_then(Stmt::as_guard)
            .filter(|_| inner.body.len() == 1)
            .map_or(&inner.body, |guard| guard.1);
        let groups: Vec<_> = stmts.iter().map(|stmt| vec![stmt.clone()]).collect();
        if groups.len() > 1 && fission_conflict(cx, &inner.head, &inside(path, &nest.head), &groups).is_none()
        {
            return Some(format!(
                "`fission(\"{source_name}\")`, as an earlier step, gives each statement a loop of its own"
            ));
        }
    }
    let mut free = None;
    nest.body.visit(&mut inside(path, &nest.head), &mut |stmt, path| {
        let other =
            stmt.as_loop().filter(|inner| inner.head.lineage[0] != nest.head.lineage[0] && free.is_none());
        if let Some(inner) =
            other.filter(|inner| !cx.name(inner.head.var).is_empty() && cx.is_parallel(inner, path))
        {
            free = Some(cx.var_name(inner.head.var));
        }
    });
    match free {
        Some(free) => {
            Some(format!("leave it serial, and split or tag `{free}`, whose iterations are independent"))
        }
        None if conflict.certain => None,
        None => Some(format!("if they never are, say so with `for {source_name} in parallel(...)`")),
    }
}
