//! The steps of a schedule. Each finds its loops by name, checks that the result stays the same, and rewrites.

mod inline;
mod order;
mod tag;

use itertools::Itertools;
use kcc_ir::{MAX_BLOCK, MAX_BLOCK_THREADS, Span};

pub use order::{fission_conflict, fuse, interchange};

use crate::context::{Context, Role, Staged, Staging};
use crate::error::Result;
use crate::rewrite::{Depth, localise};
use crate::tree::{ArrayId, Body, Head, Kind, Stmt, Tree, Var, locate};
use crate::{Action, Problem, Scope, Step};

pub fn apply(cx: &mut Context, body: &mut Body, steps: &[Step]) -> Result<()> {
    localise(cx, body, &[], Depth::Needed);
    for step in steps {
        let mut editor = Editor { cx, body, span: step.span };
        editor.apply(&step.action).map_err(|problem| Box::new(Problem { span: step.span, ..*problem }))?;
    }
    Ok(())
}

struct Editor<'a> {
    cx: &'a mut Context,
    body: &'a mut Body,
    /// The step.
    span: Span,
}

impl Editor<'_> {
    fn apply(&mut self, action: &Action) -> Result<()> {
        match action {
            Action::Split { name, factor, outer, inner, peel } => {
                self.each(name, |this, var| this.split(var, *factor, [*outer, *inner], *peel))
            }
            Action::Tag { name, tag } => self.each(name, |this, var| this.tag(var, *tag)),
            Action::Block(shape) => self.block(*shape),
            Action::Reorder(names) => self.reorder(names).and_then(|()| self.check_tags()),
            Action::Collapse { outer, inner, name } => self.collapse(outer, inner, name),
            Action::Fuse { first, second } => self.fuse(first, second).and_then(|()| self.check_tags()),
            Action::Fission(name) => self.each(name, Self::fission),
            Action::Shift { name, by } => self.each(name, |this, var| this.shift(var, *by)),
            Action::Prefetch { array, over, scope } => self.prefetch(array, over, *scope),
            Action::Inline(name) => self.inline(name, false).and_then(|()| self.check_tags()),
            Action::Precompute { name, over, scope } => self.precompute(name, over, *scope),
            Action::Scope { temporary, scope } => self.place(temporary, Some(*scope), None),
            Action::Layout { temporary, fortran, pad } => self.place(temporary, None, Some((*fortran, *pad))),
            // They hold from the start.
            Action::Fix { .. } | Action::Assume { .. } => Ok(()),
        }
    }

    fn each(&mut self, name: &str, mut step: impl FnMut(&mut Self, Var) -> Result<()>) -> Result<()> {
        self.loops_named(name)?.into_iter().try_for_each(|var| step(self, var))
    }

    fn loops_named(&self, given: &str) -> Result<Vec<Var>> {
        let (name, number) =
            given.split_once('#').map_or((given, None), |(name, number)| (name, Some(number)));
        let all = self
            .body
            .loops()
            .map(|nest| nest.head.var)
            .filter(|&var| !self.cx.name(var).is_empty())
            .collect_vec();
        // A fused loop also has the name of its second part.
        let is_named = |head: &&Head| {
            [head.var].iter().chain(head.lineage.last()).any(|&var| *self.cx.name(var) == *name)
        };
        let heads = self.body.loops().map(|nest| &nest.head).filter(|head| all.contains(&head.var));
        let named = heads.filter(is_named).map(|head| head.var).collect_vec();
        if named.is_empty() {
            let names = all.iter().map(|&var| self.cx.name(var));
            return Err(unknown("loop", given, names));
        }
        let Some(number) = number else { return Ok(named) };
        let picked = number.parse::<usize>().ok().and_then(|number| named.get(number.checked_sub(1)?));
        let help = format!("here the loops of that name are `{name}#1` to `{name}#{}`", named.len());
        picked
            .map(|&var| vec![var])
            .ok_or_else(|| Problem::step(format!("there is no loop `{given}`")).help(help))
    }

    /// The name of a loop that has been split stands for its parts.
    fn all_loops_named(&self, names: &[String]) -> Result<Vec<Var>> {
        let parts_of = |name: &str| {
            let ancestors = self.body.loops().flat_map(|nest| &nest.head.lineage);
            ancestors.copied().filter(|&var| *self.cx.name(var) == *name).unique().collect_vec()
        };
        let named = |name: &String| {
            self.loops_named(name)
                .or_else(|problem| Some(parts_of(name)).filter(|vars| !vars.is_empty()).ok_or(problem))
        };
        names.iter().map(named).flatten_ok().collect()
    }

    /// The arrays with a name among those that the kernel uses and that pass a test.
    fn arrays_named(&self, what: &str, name: &str, test: impl Fn(Role) -> bool) -> Result<Vec<ArrayId>> {
        let used = &self.body.touched() | &self.body.declared();
        let all = self.cx.ids().filter(|id| used.contains(id) && test(self.cx[*id].role)).collect_vec();
        let named = all.iter().copied().filter(|&id| *self.cx[id].name == *name).collect_vec();
        if named.is_empty() {
            return Err(unknown(what, name, all.iter().map(|&id| self.cx[id].name.clone())));
        }
        Ok(named)
    }

    fn block(&mut self, shape: [i64; 3]) -> Result<()> {
        let fits = shape.iter().zip(MAX_BLOCK).all(|(&size, most)| (1..=most.into()).contains(&size));
        if !fits || shape.iter().product::<i64>() > MAX_BLOCK_THREADS.into() {
            let message =
                format!("a block has 1 to {MAX_BLOCK_THREADS} threads, and at most {} along z", MAX_BLOCK[2]);
            return Err(Problem::step(message));
        }
        self.cx.block = Some((shape.map(|size| size as u32), self.span));
        Ok(())
    }

    fn shift(&mut self, var: Var, by: i64) -> Result<()> {
        let (list, at, _) = locate(self.body, &[], var);
        let mut nest = list[at].clone().into_loop();
        if by.unsigned_abs() >= 1 << 40 || nest.head.is_endless() {
            return Err(Problem::step("the shifted range would not fit in 64 bits"));
        }
        nest.shift(&by.into());
        list[at] = nest.into();
        Ok(())
    }

    fn prefetch(&mut self, name: &str, over: &[String], scope: Scope) -> Result<()> {
        let arrays =
            self.arrays_named("array", name, |role| !matches!(role, Role::Scalar | Role::Outside))?;
        let over = self.all_loops_named(over)?;
        for array in arrays {
            self.cx.stagings.push(Staging::new(Staged::Array(array), over.clone(), Some(scope), self.span));
        }
        Ok(())
    }

    fn precompute(&mut self, name: &str, over: &[String], scope: Option<Scope>) -> Result<()> {
        let over = self.all_loops_named(over)?;
        let is_call = |node: &crate::tree::Expr| matches!(&node.kind, Kind::Call { name: called, .. } if **called == *name);
        if !self.body.walk().flat_map(Stmt::operands).any(|operand| operand.nodes().any(is_call)) {
            self.inline(name, true).map_err(|problem| match problem.code {
                "unknown-name" => problem
                    .note("a function can be tabulated if it has integer arguments, and no loop or store"),
                _ => problem,
            })?;
            self.check_tags()?;
        }
        self.cx.stagings.push(Staging::new(Staged::Calls(name.into()), over, scope, self.span));
        Ok(())
    }

    /// Sets the scope or the layout of a temporary, or of the buffers that earlier steps stage it in.
    fn place(&mut self, name: &str, scope: Option<Scope>, layout: Option<(bool, i64)>) -> Result<()> {
        if layout.is_some_and(|(_, pad)| !(0..=1024).contains(&pad)) {
            return Err(Problem::step("the padding must be from 0 to 1024 elements"));
        }
        let is_staged = |staging: &Staging| match &staging.what {
            Staged::Array(array) => *self.cx[*array].name == *name && self.cx[*array].role != Role::Temporary,
            Staged::Calls(called) => **called == *name,
        };
        let staged = self.cx.stagings.iter().positions(is_staged).collect_vec();
        for &at in &staged {
            let staging = &mut self.cx.stagings[at];
            staging.scope = scope.or(staging.scope);
            (staging.fortran, staging.pad) =
                layout.map_or((staging.fortran, staging.pad), |(order, pad)| (order, Some(pad)));
        }
        if !staged.is_empty() {
            return Ok(());
        }
        for id in self.arrays_named("temporary", name, |role| role == Role::Temporary)? {
            let array = &mut self.cx[id];
            if array.pinned {
                return Err(Problem::step(format!(
                    "`{name}` is rebound or viewed as another type, so it cannot be moved"
                )));
            }
            array.scope = scope.or(array.scope);
            (array.fortran, array.pad) =
                layout.map_or((array.fortran, array.pad), |(order, pad)| (order, Some(pad)));
        }
        Ok(())
    }
}

fn unknown(what: &str, name: &str, known: impl Iterator<Item = std::rc::Rc<str>>) -> Box<Problem> {
    let known = known.unique().take(16).map(|name| format!("`{name}`")).join(", ");
    let problem = Problem::new("unknown-name", Span::default(), format!("there is no {what} `{name}`"));
    if known.is_empty() { problem } else { problem.help(format!("at this step there are {known}")) }
}
