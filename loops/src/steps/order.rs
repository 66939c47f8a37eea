//! The steps that nest, join and part loops.

use itertools::Itertools;

use super::Editor;
use super::tag::ends_early;
use crate::analysis::{Access, Conflict, Order, Question, Sign, accesses};
use crate::context::Context;
use crate::error::Result;
use crate::rewrite::{collapse, distribute, guard_each, loosen, rectangular};
use crate::tree::{Body, Expr, Frame, Head, Loop, Stmt, Tree, Var, What, heads, inside, locate};
use crate::{Problem, Tag};

/// The most that a refused `fuse` tries to shift by.
const MAX_SHIFT: i64 = 4;

/// The accesses in a loop's iterations whose order matters to other iterations.
fn ordered(cx: &Context, head: &Head, path: &[Frame], part: &[Stmt], whole: &[Stmt]) -> Vec<Access> {
    let own = whole.declared();
    let mut all = accesses(part, &inside(path, head));
    all.retain(|access| !own.contains(&access.array) && (!head.trusted || cx[access.array].is_variable()));
    all
}

/// What forbids running all iterations of each group of a loop's statements before those of the next.
pub fn fission_conflict(cx: &mut Context, head: &Head, path: &[Frame], groups: &[Body]) -> Option<Conflict> {
    let whole = groups.concat();
    let (question, order) = (Question::within(&whole, path), Order::of(&[(head.var, Sign::Less)]));
    let mut earlier = Vec::new();
    for group in groups.iter().filter(|_| !head.tag.is_parallel()) {
        let later = ordered(cx, head, path, group, &whole);
        if let Some(conflict) = cx.conflict(&question, &later, &earlier, |_, _| order.clone()) {
            return Some(conflict);
        }
        earlier.extend(later);
    }
    None
}

/// The statements before a loop, the loop under its conditions, and the statements after it.
fn around(cx: &Context, mut body: Body, var: Var) -> Vec<Body> {
    loosen(cx, &mut body);
    let at = body.iter().position(|stmt| stmt.alone().has_loop(var)).expect("the loop is in the body");
    let after = body.split_off(at + 1);
    let stmt = body.remove(at);
    let What::If { condition, yes, no } = stmt.what else { return vec![body, vec![stmt], after] };
    let (condition, holder, other) =
        if yes.has_loop(var) { (condition, yes, no) } else { (!&condition, no, yes) };
    let parts = guard_each(std::slice::from_ref(&condition), around(cx, holder, var));
    vec![
        [body, parts[0].clone()].concat(),
        parts[1].clone(),
        [parts[2].clone(), Stmt::when(!&condition, other), after].concat(),
    ]
}

/// Leaves in a loop only the next loop inside it, under some conditions; takes both apart.
fn isolate(
    cx: &mut Context,
    body: &mut Body,
    path: &[Frame],
    outer: Var,
    inner: Var,
) -> Result<(Head, Vec<Expr>, Loop)> {
    let (list, at, path) = locate(body, path, outer);
    let Loop { head, body: stmts } = list[at].clone().into_loop();
    if let Some(nest) =
        list[at].alone().loops().find(|nest| [outer, inner].contains(&nest.head.var) && nest.breaks())
    {
        return Err(ends_early(&cx.var_name(nest.head.var)));
    }
    let groups = around(cx, stmts, inner);
    if let Some(conflict) = fission_conflict(cx, &head, &path, &groups) {
        let (outer, inner) = (cx.var_name(outer), cx.var_name(inner));
        return Err(conflict
            .refuse(cx, &format!("the other statements of `{outer}` cannot be parted from `{inner}`")));
    }
    list.splice(at..=at, distribute(cx, &head, &path, groups, 1)?);
    let (mut guards, mut only) = (Vec::new(), &list.find_loop(outer).body[0]);
    while let Some((condition, guarded)) = only.as_guard() {
        guards.push(condition.clone());
        only = &guarded[0];
    }
    Ok((head, guards, only.clone().into_loop()))
}

fn replace(body: &mut Body, var: Var, new: Loop) {
    let (list, at, _) = locate(body, &[], var);
    list[at] = new.into();
}

/// Swaps a loop and the next one inside it. After an error the body means what it did.
pub fn interchange(cx: &mut Context, body: &mut Body, path: &[Frame], outer: Var, inner: Var) -> Result<()> {
    let (head, guards, nest) = isolate(cx, body, path, outer, inner)?;
    let (list, at, path) = locate(body, path, outer);
    let stmts = &list[at].as_loop().expect("it was located").body;
    let all = if head.tag.is_parallel() { Vec::new() } else { ordered(cx, &head, &path, stmts, stmts) };
    let order = Order::of(&[(outer, Sign::Less), (inner, Sign::Greater)]);
    if let Some(conflict) = cx.conflict(&Question::within(stmts, &path), &all, &all, |_, _| order.clone()) {
        let (outer, inner) = (cx.var_name(outer), cx.var_name(inner));
        return Err(conflict.refuse(
            cx,
            &format!("moving `{inner}` outside `{outer}` would swap two accesses to one place"),
        ));
    }
    let Loop { head: mut moved, body: stmts } = rectangular(cx, nest, &head)?;
    moved.trusted &= head.trusted;
    list[at] = moved.around(vec![head.around(Stmt::under(&guards, stmts))]);
    Ok(())
}

impl Editor<'_> {
    /// The loops around a loop, and itself.
    fn chain(&mut self, var: Var) -> Vec<Var> {
        heads(&locate(self.body, &[], var).2).map(|head| head.var).chain([var]).collect()
    }

    /// The first nest that has a loop for each name: those loops, and all from the outermost to the innermost.
    fn nest_of(&mut self, named: &[Vec<Var>], done: &[Var]) -> Option<(Vec<Var>, Vec<Var>)> {
        let is_named = |head: &Head, names: &[Var]| head.stems_from(names);
        let candidates =
            self.body.loops().map(|nest| nest.head.var).filter(|var| !done.contains(var)).collect_vec();
        candidates.into_iter().find_map(|last| {
            let chain = self.chain(last);
            let pick = |names: &Vec<Var>| {
                chain.iter().copied().find(|&var| is_named(&self.body.find_loop(var).head, names))
            };
            let picked: Vec<Var> = named.iter().map(pick).collect::<Option<_>>()?;
            let first = chain.iter().position(|var| picked.contains(var))?;
            (picked.contains(&last) && picked.iter().all_unique()).then(|| (picked, chain[first..].to_vec()))
        })
    }

    pub(super) fn reorder(&mut self, names: &[String]) -> Result<()> {
        let named: Vec<Vec<Var>> = names.iter().map(|name| self.loops_named(name)).try_collect()?;
        let mut done = Vec::new();
        while let Some((picked, mut chain)) = self.nest_of(&named, &done) {
            let mut next = picked.iter();
            let wanted = chain
                .iter()
                .map(|var| *if picked.contains(var) { next.next().unwrap_or(var) } else { var })
                .collect_vec();
            for (place, var) in wanted.iter().enumerate() {
                for at in (place..chain.iter().position(|each| each == var).unwrap_or(0)).rev() {
                    interchange(self.cx, self.body, &[], chain[at], *var)?;
                    chain.swap(at, at + 1);
                }
            }
            done.extend(chain.last());
        }
        if done.is_empty() {
            return Err(Problem::step("these are not different loops of one nest"));
        }
        Ok(())
    }

    pub(super) fn collapse(&mut self, outer: &str, inner: &str, name: &str) -> Result<()> {
        let (outers, inners) = (self.loops_named(outer)?, self.loops_named(inner)?);
        let mut any = false;
        for var in inners {
            let parent = self.chain(var).into_iter().rev().nth(1);
            let Some(parent) = parent.filter(|&parent| self.body.find_loop(parent).head.stems_from(&outers))
            else {
                continue;
            };
            let (head, guards, nest) = isolate(self.cx, self.body, &[], parent, var)?;
            if head.tag.is_parallel() || nest.head.tag.is_parallel() {
                return Err(Problem::step("a tagged loop cannot be collapsed")
                    .help("collapse first, and tag the result"));
            }
            let mut nest = rectangular(self.cx, nest, &head)?;
            nest.body = Stmt::under(&guards, nest.body);
            replace(self.body, parent, collapse(self.cx, &head, nest, name));
            any = true;
        }
        if any {
            Ok(())
        } else {
            Err(Problem::step(format!("`{inner}` is not the next loop inside `{outer}`")))
        }
    }

    pub(super) fn fission(&mut self, var: Var) -> Result<()> {
        let (list, at, path) = locate(self.body, &[], var);
        let nest = list[at].clone().into_loop();
        let name = self.cx.var_name(var);
        if nest.breaks() {
            return Err(ends_early(&name));
        }
        let groups = statements(nest.body);
        if let Some(conflict) = fission_conflict(self.cx, &nest.head, &path, &groups) {
            return Err(conflict.refuse(
                self.cx,
                &format!("a statement of `{name}` depends on a later one's earlier iterations"),
            ));
        }
        list.splice(at..=at, distribute(self.cx, &nest.head, &path, groups, 0)?);
        Ok(())
    }

    pub(super) fn fuse(&mut self, first: &str, second: &str) -> Result<()> {
        let (firsts, seconds) = (self.loops_named(first)?, self.loops_named(second)?);
        let mut any = false;
        for var in seconds {
            let (list, at, path) = locate(self.body, &[], var);
            let before = list[..at].iter().rposition(|stmt| stmt.as_loop().is_some());
            let Some(before) = before
                .filter(|&before| list[before].as_loop().is_some_and(|nest| nest.head.stems_from(&firsts)))
            else {
                continue;
            };
            let fused = fuse(self.cx, &list[before..=at], &path)?;
            list.splice(before..=at, fused);
            any = true;
        }
        if any {
            Ok(())
        } else {
            Err(Problem::step(format!("`{second}` is not the next loop after `{first}`")))
        }
    }
}

/// A body's statements as the source has them. What only prepares the next one stays with it.
fn statements(mut body: Body) -> Vec<Body> {
    if let [only] = body.as_slice()
        && let Some((condition, guarded)) = only.as_guard()
    {
        return guard_each(std::slice::from_ref(condition), statements(guarded.clone()));
    }
    let mut groups: Vec<Body> = Vec::new();
    while let Some(stmt) = body.pop() {
        let elsewhere = |array| groups.iter().rev().skip(1).any(|group| group.touches(array));
        let prepares = matches!(stmt.what, What::Check(_) | What::Allocate(_))
            || stmt.declares().is_some_and(|array| !elsewhere(array));
        match groups.last_mut() {
            Some(next) if prepares => next.insert(0, stmt),
            _ => groups.push(vec![stmt]),
        }
    }
    groups.reverse();
    groups
}

/// Joins the loops at both ends of some statements. Those between them go first.
pub fn fuse(cx: &mut Context, stmts: &[Stmt], path: &[Frame]) -> Result<Body> {
    let (ends, between) = ([&stmts[0], &stmts[stmts.len() - 1]], &stmts[1..stmts.len() - 1]);
    let [first, mut second] = ends.map(|stmt| stmt.clone().into_loop());
    let names = [&first, &second].map(|nest| cx.var_name(nest.head.var));
    if let Some(at) = [&first, &second].iter().position(|nest| nest.breaks()) {
        return Err(ends_early(&names[at]));
    }
    let question = Question::within(stmts, path);
    let [earlier, later] = ends.map(|stmt| accesses(stmt.alone(), path));
    let message = format!("joining `{}` and `{}` would swap two accesses to one place", names[0], names[1]);
    let within = |all: &[Access], var: Var| {
        all.iter().cloned().partition::<Vec<_>, _>(|access| access.heads().any(|head| head.var == var))
    };
    let ((inner_first, bounds_first), (inner_second, bounds_second)) =
        (within(&earlier, first.head.var), within(&later, second.head.var));
    let moved = [accesses(between, path), bounds_second].concat();
    let blocked = cx.conflict(&question, &earlier, &moved, |_, _| Order::any());
    if let Some(conflict) =
        blocked.or_else(|| cx.conflict(&question, &bounds_first, &later, |_, _| Order::any()))
    {
        return Err(conflict.refuse(cx, &message));
    }
    let ahead = |cx: &mut Context, by: i64| {
        let order =
            Order(vec![vec![(first.head.var.into(), Sign::Greater, Expr::from(second.head.var) + by)]]);
        cx.conflict(&question, &inner_first, &inner_second, |_, _| order.clone())
    };
    if let Some(conflict) = ahead(cx, 0) {
        let mut problem = conflict.refuse(cx, &message);
        let by = (1..=MAX_SHIFT).find(|&by| ahead(cx, by).is_none());
        problem.help =
            by.map(|by| format!("`shift(\"{}\", {by})`, as an earlier step, makes it legal", names[1]));
        return Err(problem);
    }

    second.body.substitute(second.head.var, &first.head.var.into());
    let tagged = if first.head.tag == Tag::Serial { &second.head } else { &first.head };
    let head = Head {
        lo: first.head.lo.least(&second.head.lo),
        hi: first.head.hi.greatest(&second.head.hi),
        lineage: [&first.head.lineage[..], &second.head.lineage].concat(),
        var: first.head.var,
        span: first.head.span,
        trusted: false,
        ..tagged.clone()
    };
    let guarded = |nest: Loop| {
        let index = Expr::from(head.var);
        let from = if nest.head.lo == head.lo { true.into() } else { nest.head.lo.le(&index) };
        let to = if nest.head.hi == head.hi { true.into() } else { index.lt(&nest.head.hi) };
        Stmt::when(from.and(to), nest.body)
    };
    let body = [guarded(first), guarded(second)].concat();
    Ok([between, &[head.around(body)]].concat())
}
