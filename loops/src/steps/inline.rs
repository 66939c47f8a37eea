//! Recomputes a temporary where it is read.

use itertools::Itertools;
use kcc_ir::Type;
use rustc_hash::FxHashMap;

use super::Editor;
use crate::Problem;
use crate::analysis::{Access, Order, Question, Updates, accesses, own_accesses};
use crate::context::{Context, Role};
use crate::error::Result;
use crate::rewrite::loosen;
use crate::tree::{ArrayId, Body, Expr, Frame, Kind, Mode, Tree, Var, What, tidy_variables};

impl Editor<'_> {
    /// With `as_calls`, the reads become calls that a later staging tabulates.
    pub(super) fn inline(&mut self, name: &str, as_calls: bool) -> Result<()> {
        for array in self.arrays_named("temporary", name, |role| role == Role::Temporary)? {
            let (scope, path) = scope_of(self.body, Vec::new(), array);
            Inliner { cx: self.cx, array, path: &path, as_calls }.run(scope)?;
        }
        Ok(())
    }
}

/// The body that allocates a temporary.
fn scope_of(body: &mut Body, mut path: Vec<Frame>, array: ArrayId) -> (&mut Body, Vec<Frame>) {
    let at = body.iter().position(|stmt| stmt.alone().declared().contains(&array)).expect("it is allocated");
    if body[at].declares().is_some() {
        return (body, path);
    }
    let (frame, inner) =
        body[at].parts().into_iter().find(|part| part.1.declared().contains(&array)).expect("it is inside");
    path.push(frame);
    scope_of(inner, path, array)
}

/// One store to the temporary.
struct Definition {
    place: Expr,
    value: Expr,
    /// What is around it inside the temporary's scope.
    frames: Vec<Frame>,
    /// The position of the scope's own statement that holds it.
    start: usize,
}

struct Inliner<'a> {
    cx: &'a mut Context,
    array: ArrayId,
    path: &'a [Frame],
    as_calls: bool,
}

impl Inliner<'_> {
    fn cannot(&self, why: &str) -> Box<Problem> {
        Problem::step(format!("`{}` cannot be recomputed, since {why}", self.cx[self.array].name))
    }

    fn run(&mut self, body: &mut Body) -> Result<()> {
        let array = self.array;
        for stmt in body.iter_mut().filter(|stmt| stmt.alone().written().contains(&array)) {
            std::slice::from_mut(stmt)
                .walk_mut(&mut |stmt| stmt.bodies_mut().into_iter().for_each(|inner| loosen(self.cx, inner)));
        }
        let definitions = self.definitions(body)?;
        let overwrites = self.check_order(body)?;
        let params = self.cx[array].extents.clone().iter().map(|_| self.cx.new_var("")).collect_vec();

        let (mut result, mut moved, mut position) = (Ok(()), Vec::new(), 0);
        body.visit_mut(&mut self.path.to_vec(), &mut |stmt, path| {
            let reads = own_accesses(stmt, path)
                .into_iter()
                .filter(|access| access.array == array && !access.writes());
            let mut values = FxHashMap::default();
            // Later ones may use variables that do not exist yet.
            let earlier = &definitions[..definitions.partition_point(|each| each.start <= position)];
            for read in reads.collect_vec().into_iter().rev() {
                match self.value_of(&read, earlier, &params) {
                    Ok(value) => drop(values.insert(read.place, value)),
                    Err(problem) => result = Err(problem),
                }
            }
            for value in values.values() {
                let inputs = own_accesses(&What::Check(value.clone()).at(stmt.span), path);
                moved.extend(inputs.into_iter().map(|input| Access { position, ..input }));
            }
            stmt.map_operands(|operand| operand.replace(&values));
            position += 1;
        });
        result?;
        let question = Question::within(body, self.path).with(Updates::Conflict);
        let same = question.same.len();
        if let Some(conflict) =
            self.cx.conflict(&question, &overwrites, &moved, |a, b| Order::before(a, b, same))
        {
            let name = &self.cx[array].name;
            return Err(conflict.refuse(
                self.cx,
                &format!("what `{name}` is computed from changes before `{name}` is read"),
            ));
        }
        if body.read().contains(&array) {
            return Err(self.cannot("it is indexed by its own elements"));
        }
        remove_stores(body, array);
        tidy_variables(self.cx, body);
        Ok(())
    }

    fn definitions(&self, body: &Body) -> Result<Vec<Definition>> {
        let (mut found, mut plain) = (Vec::new(), !self.cx[self.array].pinned);
        let (mut position, mut start) = (0, 0);
        body.visit(&mut Vec::new(), &mut |stmt, frames| {
            start = if frames.is_empty() { position } else { start };
            position += 1;
            if let What::Store { place, value, mode } = &stmt.what
                && place.array() == self.array
            {
                plain &= *mode == Mode::Assign && place.args[1].as_int().is_some();
                found.push(Definition {
                    place: place.clone(),
                    value: value.clone(),
                    frames: frames.to_vec(),
                    start,
                });
            }
        });
        let producers =
            body.iter().filter(|stmt| stmt.alone().written().contains(&self.array)).cloned().collect_vec();
        let hidden = producers.declared();
        for definition in &found {
            let around = definition.frames.iter().flat_map(|frame| match frame {
                Frame::Loop(head) => vec![&head.lo, &head.hi],
                Frame::If(condition) => vec![condition],
                Frame::Launch => Vec::new(),
            });
            let mut inputs =
                around.chain(&definition.place.args).chain([&definition.value]).flat_map(Expr::reads);
            plain &= !inputs.any(|input| input == self.array || hidden.contains(&input));
        }
        if producers.loops().any(|nest| nest.breaks()) || !plain {
            return Err(self.cannot("it is not assigned a single expression of other arrays"));
        }
        Ok(found)
    }

    /// Checks that each read comes after every store to its element, and the stores in the order of the text.
    /// Gives the writes that may come after a store has read its inputs.
    fn check_order(&mut self, body: &Body) -> Result<Vec<Access>> {
        let all = accesses(body, self.path);
        let question = Question::within(body, self.path).with(Updates::Conflict);
        let same = question.same.len();
        let own = all.iter().filter(|access| access.array == self.array).cloned().collect_vec();
        let stores = own.iter().filter(|access| access.writes()).cloned().collect_vec();
        let too_early = |a: &Access, b: &Access| {
            if a.writes() && a.position < b.position { Order::default() } else { Order::before(a, b, same) }
        };
        if let Some(conflict) = self.cx.conflict(&question, &own, &stores, too_early) {
            let name = &self.cx[self.array].name;
            return Err(
                conflict.refuse(self.cx, &format!("an element of `{name}` is stored after it has been used"))
            );
        }
        // A store's inputs include those of the loops and conditions around it.
        let feeds = |input: &Access| {
            let is_outside =
                |store: &Access| input.position < store.position && input.path.len() < store.path.len();
            stores.iter().any(|store| store.position == input.position || is_outside(store))
        };
        let inputs = all.iter().filter(|access| !access.writes() && feeds(access)).cloned().collect_vec();
        let mut writes =
            all.into_iter().filter(|access| access.writes() && access.array != self.array).collect_vec();
        writes.retain(|write| {
            let aliases = inputs.iter().filter(|input| self.cx.may_alias(input.array, write.array));
            { aliases }.any(|input| {
                self.cx.meet(&question, input, write, &Order::before(input, write, same)).is_some()
            })
        });
        Ok(writes)
    }

    fn value_of(&self, read: &Access, definitions: &[Definition], params: &[Var]) -> Result<Expr> {
        let place = &read.place;
        let mut formula = Expr::zero(place.ty);
        for definition in definitions {
            let gap = (&place.args[1] - &definition.place.args[1]).as_int();
            let size = |ty: Type| i64::from(ty.size());
            match gap {
                Some(0) if place.ty == definition.place.ty => {
                    let solved = definition.at(params, formula);
                    formula = solved.ok_or_else(|| {
                        self.cannot("its indices do not tell which iteration stored an element")
                    })?;
                }
                Some(gap) if gap >= size(definition.place.ty) || -gap >= size(place.ty) => {}
                _ => return Err(self.cannot("it is read in other pieces than it is stored in")),
            }
        }
        let kind = Kind::Call { name: self.cx[self.array].name.clone(), params: params.into() };
        let call = Expr::node(kind, [&[formula], &place.args[2..]].concat(), place.ty);
        let value = match call.called() {
            Some(value) if !self.as_calls => value.rewrite(|node| self.decided(node, &read.path)),
            _ => call,
        };
        Ok(place.guard().choose(value, Expr::zero(place.ty)))
    }

    /// A choice without those of its conditions that always hold here.
    fn decided(&self, node: &Expr, path: &[Frame]) -> Option<Expr> {
        let open = |part: &Expr| part.loads || !self.cx.proves(part, path);
        let condition = (node.kind == Kind::Choose)
            .then(|| Expr::all(node.args[0].conjuncts().into_iter().filter(open)))?;
        Some(condition.choose(node.args[1].clone(), node.args[2].clone()))
    }
}

impl Definition {
    /// The element at `params` after this store, given what it was before.
    fn at(&self, params: &[Var], before: Expr) -> Option<Expr> {
        let mut open = crate::analysis::vars(&self.frames);
        let mut solved: FxHashMap<Expr, Expr> = FxHashMap::default();
        let indices = self.place.indices()?;
        while !open.is_empty() {
            let (var, value) = indices.iter().zip(params).find_map(|(index, &param)| {
                let index = index.replace(&solved);
                let var = open.iter().copied().filter(|&var| index.mentions(var)).exactly_one().ok()?;
                let factor = index.factor_of(&var.into());
                let rest = index - Expr::from(var) * factor;
                let is_linear = factor != 0 && !rest.mentions(var) && !rest.loads;
                is_linear
                    .then(|| (var, ((Expr::from(param) - rest) * factor.signum()).floor_div(factor.abs())))
            })?;
            open.retain(|&other| other != var);
            solved.insert(var.into(), value);
        }
        let hits =
            Expr::all(indices.iter().zip(params).map(|(index, &param)| index.replace(&solved).equals(param)));
        let conditions = self.frames.iter().filter_map(|frame| match frame {
            Frame::Loop(head) => Some(Expr::from(head.var).within(&head.lo, &head.hi).replace(&solved)),
            Frame::If(condition) => Some(condition.replace(&solved)),
            Frame::Launch => None,
        });
        let merged = conditions
            .chain([hits])
            .coalesce(|a, b| if b.loads || b.checks { Err((a, b)) } else { Ok(a.and(b)) });
        let guard = |value, condition: Expr| condition.choose(value, before.clone());
        Some(merged.collect_vec().into_iter().rev().fold(self.value.replace(&solved), guard))
    }
}

/// Removes a temporary that nothing reads, and the loops that did nothing but fill it. Checks stay.
fn remove_stores(body: &mut Body, array: ArrayId) {
    for mut stmt in std::mem::take(body) {
        if !stmt.alone().written().contains(&array) {
            body.extend((stmt.declares() != Some(array)).then_some(stmt));
            continue;
        }
        stmt.bodies_mut().into_iter().for_each(|inner| remove_stores(inner, array));
        if stmt.bodies().iter().all(|inner| inner.is_empty()) {
            let checked = stmt.operands().into_iter().filter(|operand| operand.checks);
            body.extend(checked.map(|operand| What::Check(operand.clone()).at(stmt.span)));
        } else {
            body.push(stmt);
        }
    }
}
