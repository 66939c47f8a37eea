//! Parts a loop's statements into loops of their own. The callers know that this keeps the order of conflicts.

use itertools::Itertools;
use kcc_ir::Op;
use rustc_hash::FxHashMap;

use crate::analysis::{End, bound};
use crate::context::{Context, Role};
use crate::emit::on_host;
use crate::error::Result;
use crate::tree::{ArrayId, Body, Expr, Frame, Head, Kind, Loop, Mode, Stmt, Tree, Var, What, heads};
use crate::{Problem, Scope};

/// A loop like `head`, with a variable of its own, around a body that uses the old one.
fn renewed(cx: &mut Context, head: &Head, mut body: Body) -> Stmt {
    let var = cx.new_var(&cx.name(head.var));
    body.substitute(head.var, &var.into());
    Head { var, lineage: [&head.lineage[..], &[var]].concat(), ..head.clone() }.around(body)
}

/// A copy of statements, with loops, variables and temporaries of its own.
pub fn duplicate(cx: &mut Context, body: &[Stmt]) -> Body {
    let mut copy = body.to_vec();
    let declared = body.walk().filter_map(Stmt::declares);
    let arrays: FxHashMap<ArrayId, ArrayId> = declared.map(|old| (old, cx.add(cx[old].clone()))).collect();
    let mut vars: FxHashMap<Var, Var> = FxHashMap::default();
    copy.walk_mut(&mut |stmt| match &mut stmt.what {
        What::Loop(Loop { head, .. }) => {
            let new = cx.new_var(&cx.name(head.var));
            vars.insert(std::mem::replace(&mut head.var, new), new);
            head.lineage.push(new);
        }
        What::Allocate(array) => *array = arrays[array],
        _ => {}
    });
    copy.rewrite(|node| {
        let kind = match node.kind {
            Kind::Var(var) => Kind::Var(*vars.get(&var)?),
            Kind::Element { array, align } => Kind::Element { array: *arrays.get(&array)?, align },
            Kind::Raw { array, align } => Kind::Raw { array: *arrays.get(&array)?, align },
            Kind::Base(array) => Kind::Base(*arrays.get(&array)?),
            _ => return None,
        };
        Some(Expr::node(kind, node.args.clone(), node.ty))
    });
    copy
}

/// Gives a variable or temporary one copy for each iteration of a loop that is inside `path`. Its declaration, if
/// that is among the statements, becomes an assignment; an allocation is the caller's to move.
pub fn expand(
    cx: &mut Context,
    array: ArrayId,
    head: &Head,
    path: &[Frame],
    body: &mut [Stmt],
) -> Result<()> {
    let is_fetched = |var| cx.fetched.contains(&var).then_some(0);
    let most =
        bound(&head.count(), End::Most, heads(path)).filter(|most| on_host(most, &is_fetched).is_some());
    let fixed = most.clone().filter(|most| most.as_int().is_some());
    let Some(copies) = fixed.or_else(|| cx.most(&head.count(), path).map(Expr::from)).or(most) else {
        let what =
            if cx[array].is_variable() { "a variable".into() } else { format!("`{}`", cx[array].name) };
        let name = cx.var_name(head.var);
        return Err(Problem::step(format!(
            "{what} needs a copy for each iteration of `{name}`, which has no bound"
        ))
        .at(head.tagged_at));
    };
    let (offset, stride, unit) = (head.offset(), cx[array].storage().1, cx[array].element.size());
    body.rewrite(|node| match node.kind {
        Kind::Element { array: of, .. } if of == array => {
            Some(node.moved(array, [offset.clone()].into_iter().chain(node.args[2..].iter().cloned())))
        }
        Kind::Base(of) if of == array => {
            let args = vec![node.clone(), offset.clone(), stride.clone()];
            Some(Expr::node(Kind::Op(Op::Element { unit, offset: 0 }), args, node.ty))
        }
        _ => None,
    });
    for stmt in body {
        if let What::Store { place, mode: mode @ Mode::Declare, .. } = &mut stmt.what
            && place.array() == array
        {
            *mode = Mode::Assign;
        }
    }
    cx[array].extents.insert(0, copies.greatest(0));
    if cx[array].is_variable() {
        cx[array].role = Role::Temporary;
    }
    Ok(())
}

/// Expands what one group of a loop's statements declares and another uses; gives the allocations for it.
fn expand_between(cx: &mut Context, head: &Head, path: &[Frame], groups: &mut [Body]) -> Result<Vec<Stmt>> {
    let touched = groups.iter().map(|group| group.touched()).collect_vec();
    let mut allocations = Vec::new();
    for at in 0..groups.len() {
        let declared = groups[at].iter().filter_map(|stmt| Some((stmt.declares()?, stmt.span))).collect_vec();
        for (array, span) in declared {
            let later = &mut groups[at..];
            if later.len() == 1
                || !cx[array].pinned && !touched[at + 1..].iter().any(|set| set.contains(&array))
            {
                continue;
            }
            let sizes = later.iter().map(Vec::len).collect_vec();
            let mut all = later.iter_mut().flat_map(std::mem::take).collect_vec();
            expand(cx, array, head, path, &mut all)?;
            later.iter_mut().zip(sizes).for_each(|(group, size)| group.extend(all.drain(..size)));
            groups[at].retain(|stmt| stmt.declares() != Some(array));
            allocations.push(What::Allocate(array).at(span));
        }
    }
    Ok(allocations)
}

/// One loop for each group of a loop's statements. The loop at `keeps` has the old variable.
pub fn distribute(
    cx: &mut Context,
    head: &Head,
    path: &[Frame],
    mut groups: Vec<Body>,
    keeps: usize,
) -> Result<Body> {
    let mut out = expand_between(cx, head, path, &mut groups)?;
    for (at, group) in groups.into_iter().enumerate().filter(|(_, group)| !group.is_empty()) {
        out.push(if at == keeps { head.clone().around(group) } else { renewed(cx, head, group) });
    }
    Ok(out)
}

/// Takes out the declarations of what is used after a body, so that the body can go under a condition.
pub fn declarations_of(body: &mut Body, is_used_later: impl Fn(ArrayId) -> bool) -> Body {
    let mut taken = Vec::new();
    body.retain_mut(|stmt| match (stmt.declares().is_some_and(&is_used_later), &mut stmt.what) {
        (false, _) => true,
        (true, What::Store { place, value, mode }) if value.as_const().is_none() => {
            taken.push(Stmt::store(place, Expr::zero(place.ty), Mode::Declare, stmt.span));
            *mode = Mode::Assign;
            true
        }
        (true, _) => {
            taken.push(stmt.clone());
            false
        }
    });
    taken
}

/// Puts each group of statements under the conditions, after the declarations that later groups need.
pub fn guard_each(conditions: &[Expr], mut groups: Vec<Body>) -> Vec<Body> {
    for at in 0..groups.len() {
        let mut group = std::mem::take(&mut groups[at]);
        let declarations =
            declarations_of(&mut group, |array| groups[at + 1..].iter().any(|later| later.touches(array)));
        groups[at] = [declarations, Stmt::under(conditions, group)].concat();
    }
    groups
}

/// Widens a loop's bounds until they do not depend on the loop around it, and guards its body instead.
pub fn rectangular(cx: &Context, inner: Loop, outer: &Head) -> Result<Loop> {
    let Loop { head, body } = inner;
    let widen = |limit: &Expr, end| {
        let is_plain = !limit.mentions(outer.var) && !cx.is_costly(limit);
        if is_plain { Some(limit.clone()) } else { bound(limit, end, std::iter::once(outer)) }
    };
    let (Some(lo), Some(hi)) = (widen(&head.lo, End::Least), widen(&head.hi, End::Most)) else {
        let (name, outer_name) = (cx.var_name(head.var), cx.var_name(outer.var));
        let message = format!("`{outer_name}` would have to go inside `{name}`, whose bounds depend on data");
        return Err(Problem::step(message).at(outer.tagged_at));
    };
    let index = Expr::from(head.var);
    let from = if lo == head.lo { true.into() } else { head.lo.le(&index) };
    let to = if hi == head.hi { true.into() } else { index.lt(&head.hi) };
    Ok(Loop { body: Stmt::when(from.and(to), body), head: Head { lo, hi, ..head } })
}

/// How a sinking loop treats one of its statements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    /// It shares a loop with its neighbours.
    Beside,
    /// It gets a loop of its own.
    Apart,
    /// The sinking loop goes inside it.
    Inside,
}

/// Moves a loop inward. Its iterations must be independent.
pub struct Sink<'a> {
    pub head: &'a Head,
    pub path: &'a [Frame],
    pub entry: &'a dyn Fn(&Context, &Stmt) -> Entry,
    /// Whether the copies of a variable stay in the thread.
    pub private: bool,
}

impl Sink<'_> {
    /// What stands for the loop around `body`, which runs where the guards hold.
    pub fn through(&self, cx: &mut Context, guards: &[Expr], body: Body) -> Result<Body> {
        let mut groups: Vec<Body> = Vec::new();
        let mut entries = Vec::new();
        for stmt in body {
            let entry = (self.entry)(cx, &stmt);
            match groups.last_mut() {
                Some(group) if entry == Entry::Beside && entries.last() == Some(&entry) => group.push(stmt),
                _ => {
                    groups.push(vec![stmt]);
                    entries.push(entry);
                }
            }
        }
        let variables = groups
            .iter()
            .flatten()
            .filter_map(Stmt::declares)
            .filter(|&id| cx[id].is_private())
            .collect_vec();
        let mut out = expand_between(cx, self.head, self.path, &mut groups)?;
        for array in
            out.iter().filter_map(Stmt::declares).filter(|array| self.private && variables.contains(array))
        {
            cx[array].role = Role::Placed(Scope::Private);
        }
        for (mut group, entry) in groups.into_iter().zip(entries).filter(|(group, _)| !group.is_empty()) {
            match entry {
                Entry::Inside => out.extend(self.enter(cx, guards, group.remove(0))?),
                _ => out.push(renewed(cx, self.head, Stmt::under(guards, group))),
            }
        }
        Ok(out)
    }

    fn enter(&self, cx: &mut Context, guards: &[Expr], stmt: Stmt) -> Result<Body> {
        match stmt.what {
            What::If { condition, yes, no }
                if !condition.mentions(self.head.var) && !cx.is_costly(&condition) =>
            {
                let (yes, no) = (self.through(cx, guards, yes)?, self.through(cx, guards, no)?);
                Ok(vec![What::If { condition, yes, no }.at(stmt.span)])
            }
            What::If { condition, yes, no } => {
                let mut out = self.through(cx, &[guards, std::slice::from_ref(&condition)].concat(), yes)?;
                out.extend(self.through(cx, &[guards, &[!&condition]].concat(), no)?);
                Ok(out)
            }
            What::Loop(nest) if !nest.breaks() => {
                let Loop { head, body } = rectangular(cx, nest, self.head)?;
                Ok(vec![head.around(self.through(cx, guards, body)?)])
            }
            _ => {
                let message = format!(
                    "`{}` would have to go inside a loop that can end early",
                    cx.var_name(self.head.var)
                );
                Err(Problem::step(message).at(self.head.tagged_at))
            }
        }
    }
}
