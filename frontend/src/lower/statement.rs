//! Statements. After an error in one, the next is still checked.

use super::control::Jump;
use super::frame::{Dialect, Variable};
use super::looping::Changes;
use super::place::Place;
use super::value::Val;
use super::{Lower, Res, Stop};
use crate::Code;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind, Function, Stmt, StmtKind};
use crate::syntax::variables::{Slots, for_each_changed};
use kcc_ir::{FunctionKind, Terminator};
use std::rc::Rc;

impl Lower {
    fn function(&mut self) -> Rc<Function> {
        self.frame().function.clone().expect("a call's frame has a function")
    }

    pub fn block(&mut self, body: &[Stmt]) -> Res {
        for statement in body {
            self.at(statement.span);
            match self.nested(|this| this.statement(statement)) {
                Err(Stop::Error) if !self.fatal && !self.in_library() => self.recover(statement)?,
                other => other?,
            }
        }
        Ok(())
    }

    /// Poisons what a faulty statement assigns, so that its error leads to no others.
    fn recover(&mut self, statement: &Stmt) -> Res {
        if let StmtKind::Return(_) = statement.kind {
            return Err(self.jump(Jump::Return, Val::Poison).unwrap_or(Stop::Error));
        }
        let function = self.function();
        let slots = &function.variables().slots;
        for_each_changed(statement, &mut |name, bound| {
            if let Some(&slot) = slots.get(name).filter(|_| bound) {
                self.frame().variables[slot] = Variable::from(Val::Poison);
            }
        });
        Ok(())
    }

    fn statement(&mut self, statement: &Stmt) -> Res {
        match &statement.kind {
            StmtKind::Pass => Ok(()),
            StmtKind::Global(names) => match names.iter().find(|it| self.own_slot(&it.name).is_some()) {
                Some(it) => {
                    let error =
                        self.error(Code::ReadOnly, format!("the constant `{}` cannot change", it.name));
                    self.fail(error.help("keep it in an array that the kernel takes"))
                }
                None => Ok(()),
            },
            StmtKind::Expr(expr) => self.eval_lazily(expr).map(drop),
            StmtKind::Break => self.leave_loop(Jump::Break),
            StmtKind::Continue => self.leave_loop(Jump::Continue),
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(Ok(Val::None), |value| self.eval_lazily(value))?;
                self.return_value(value)
            }
            StmtKind::Raise(error) => self.raise(error.as_ref()),
            StmtKind::Assert(condition, message) => self.assert(condition, message.as_ref()),
            StmtKind::Assign { targets, value } => {
                self.naming = targets[0].as_name().cloned();
                let to_names = targets.iter().all(|target| target.as_name().is_some());
                let val = if to_names { self.eval_optional(value) } else { self.eval(value) }?;
                targets.iter().try_for_each(|target| self.assign(target, &val, Some(statement)))
            }
            StmtKind::Augmented { target, op, value } => self.augment(target, *op, value, statement),
            StmtKind::Annotated { target, annotation, value } => {
                if let Some(slot) = target.as_name().and_then(|name| self.own_slot(name)) {
                    self.declare(slot, annotation)?;
                }
                let val = value.as_ref().map(|value| self.eval(value)).transpose()?;
                val.map_or(Ok(()), |val| self.assign(target, &val, Some(statement)))
            }
            StmtKind::If { arms, otherwise } => {
                let function = self.function();
                let live = function.variables().live_after(statement);
                self.arms(arms, otherwise, live).map(|()| self.note_skipped(statement, &function, live))
            }
            StmtKind::While { body, otherwise, .. } | StmtKind::For { body, otherwise, .. } => {
                self.loop_statement(statement, body, otherwise)
            }
            StmtKind::Def(function) => {
                let val = self.define(function)?;
                self.assign_name(&function.name.name, val)
            }
            StmtKind::Class(class) => {
                let val = self.define_class(class)?;
                self.assign_name(&class.name.name, val)
            }
            StmtKind::Import(imports) => imports.iter().try_for_each(|import| {
                let val = self.import(self.env.scope, import)?;
                self.assign_name(&import.bound().name, val)
            }),
        }
    }

    fn leave_loop(&mut self, jump: Jump) -> Res {
        self.jump(jump, Val::None).map_or_else(|| self.refuse(Code::Syntax, "this is not inside a loop"), Err)
    }

    pub fn return_value(&mut self, value: Val) -> Res {
        if let Some(result) = self.calls.last().and_then(|call| call.returns.clone()) {
            let converted = self.convert_result(value, &result)?;
            return Err(self.jump(Jump::Return, converted).unwrap_or(Stop::Error));
        }
        if let Some(jumped) = self.jump(Jump::Return, value.clone()) {
            return Err(jumped);
        }
        if !matches!(value, Val::None) {
            self.usable(&value)?;
            return self
                .fail(self.error(Code::Type, "a kernel cannot return a value").help("store it in an array"));
        }
        self.b.terminate(Terminator::Exit);
        Err(Stop::Jumped)
    }

    fn raise(&mut self, error: Option<&Expr>) -> Res {
        let text = error.map_or("an error".into(), |error| self.source_text(error.span));
        let never = self.b.bool(false);
        self.fault_unless(never, format!("raised {text}"), None)?;
        if let FunctionKind::Device(_) = self.b.func.kind {
            return Ok(());
        }
        self.b.terminate(Terminator::Exit);
        Err(Stop::Jumped)
    }

    pub fn assert(&mut self, condition: &Expr, message: Option<&Expr>) -> Res {
        let (span, holds) = (self.b.span, self.condition(condition)?);
        if self.b.func.as_int(holds) == Some(1) {
            return Ok(());
        }
        let heading = match (self.in_library(), message) {
            (true, Some(_)) => String::new(),
            (_, Some(_)) => "assertion failed: ".into(),
            _ => format!("assertion failed: {}", self.source_text(condition.span)),
        };
        let Some(message) = message else { return self.fault_unless(holds, heading, None) };
        // Python works the message out only on failure, and doing so may itself fault.
        if let ExprKind::Str(text) = &message.kind {
            self.b.span = span;
            return self.fault_unless(holds, heading, Some(&Val::Str(text.clone())));
        }
        let arm = |this: &mut Self, holds: bool| {
            if !holds {
                let (val, never) = (this.eval(message)?, this.b.bool(false));
                this.b.span = span;
                this.fault_unless(never, heading.clone(), Some(&val))?;
            }
            Ok(Val::None)
        };
        self.branch(holds, None, arm).map(drop)
    }

    fn arms(&mut self, arms: &[(Expr, Vec<Stmt>)], otherwise: &[Stmt], live: &Slots) -> Res {
        let Some(((condition, body), rest)) = arms.split_first() else { return self.block(otherwise) };
        let condition = self.condition(condition)?;
        let arm = |this: &mut Self, taken: bool| match taken {
            true => this.block(body).map(|()| Val::None),
            false => this.nested(|this| this.arms(rest, otherwise, live)).map(|()| Val::None),
        };
        self.branch(condition, Some(live), arm).map(drop)
    }

    /// What only an arm that was resolved away assigns reads as zero, as it would at run time.
    fn note_skipped(&mut self, statement: &Stmt, function: &Function, live: &Slots) {
        if live.ones().any(|slot| self.variables()[slot].value.is_none()) {
            for_each_changed(statement, &mut |name, _| {
                let variable =
                    function.variables().slots.get(name).map(|&slot| &mut self.frame().variables[slot]);
                variable
                    .into_iter()
                    .filter(|it| it.value.is_none())
                    .for_each(|it| it.partial = Some(statement.span));
            });
        }
    }

    fn loop_statement(&mut self, statement: &Stmt, body: &[Stmt], otherwise: &[Stmt]) -> Res {
        let function = self.function();
        let variables = function.variables();
        let (after, at_head) = (variables.live_after(statement), variables.live_at_head(statement));
        let mut changed = Slots::with_capacity(variables.names.len());
        for_each_changed(statement, &mut |name, _| changed.extend(variables.slots.get(name).copied()));
        let changes = Changes { slots: changed.ones().collect(), live: Some(at_head) };
        let iteration = |this: &mut Self| {
            this.labelled(Jump::Continue, Some(at_head), |this| this.block(body).map(|()| Val::None))
                .map(drop)
        };

        let whole = |this: &mut Self| {
            if let StmtKind::For { target, iterable, .. } = &statement.kind {
                let items = this.eval(iterable)?;
                this.for_each(&items, target, Some(&changes), &mut |this, item| {
                    this.assign(target, &item, None).and_then(|()| iteration(this))
                })?;
            } else if let StmtKind::While { condition, .. } = &statement.kind {
                this.while_loop(condition, &changes, iteration)?;
            }
            // A `break` in the `else` belongs to the loop around this one.
            let own = this.targets.pop();
            let result = this.block(otherwise);
            this.targets.extend(own);
            result.map(|()| Val::None)
        };
        self.labelled(Jump::Break, Some(after), whole).map(drop)
    }

    fn while_loop(
        &mut self,
        condition: &Expr,
        changes: &Changes,
        iteration: impl Fn(&mut Self) -> Res,
    ) -> Res {
        let mut body = |this: &mut Self, _| {
            let holds = this.condition(condition)?;
            this.branch(holds, None, |this, holds| match holds {
                true => Ok(Val::None),
                false => Err(this.jump(Jump::Finish, Val::None).unwrap_or(Stop::Error)),
            })?;
            iteration(this)
        };
        let whole = |this: &mut Self| {
            while this.compile_time && this.is_known(condition) {
                this.nested(|this| body(this, None))?;
            }
            this.repeat(None, changes, &mut body).map(|()| Val::None)
        };
        self.labelled(Jump::Finish, changes.live, whole).map(drop)
    }

    fn is_known(&mut self, condition: &Expr) -> bool {
        self.dry_run(|this| this.condition(condition))
            .is_some_and(|holds| self.b.func.as_int(holds).is_some())
    }

    fn assign_name(&mut self, name: &str, mut val: Val) -> Res {
        if let Some(fixed) = self.env.frame.and_then(|frame| self.frames[frame].fixed(name)) {
            let error = self.error(Code::ReadOnly, format!("`{name}` cannot be assigned"));
            return self.fail(
                error.label(fixed.span, "this annotation gives it its value").help("use another name"),
            );
        }
        let Some(slot) = self.own_slot(name) else {
            return self.refuse(Code::Unsupported, format!("`{name}` cannot be assigned here"));
        };
        if self.env.dialect == Dialect::Cupy && val.is_number() {
            val = self.harden(&val)?;
        }
        self.record_use(self.b.span, &val, None);
        self.set_variable(slot, val)
    }

    /// With its `statement`, a change that nothing reads is an error.
    pub fn assign(&mut self, target: &Expr, val: &Val, statement: Option<&Stmt>) -> Res {
        self.at(target.span);
        match &target.kind {
            ExprKind::Name(name) => self.assign_name(name, val.clone()),
            ExprKind::Tuple(targets) => {
                let pairs = self.unpack(targets, val)?;
                pairs.into_iter().try_for_each(|(target, item)| self.assign(target, &item, statement))
            }
            ExprKind::Starred(_) => self.refuse(Code::Syntax, "a starred target must be in a tuple"),
            _ => self.place(target).and_then(|place| self.assign_place(place, target, val, statement)),
        }
    }

    fn assign_place(&mut self, place: Place, target: &Expr, val: &Val, statement: Option<&Stmt>) -> Res {
        let (changed, function) = (self.write(place, target, val)?, self.function());
        let variables = function.variables();
        if let (Some(slot), Some(statement)) = (changed, statement)
            && !variables.live_after(statement).contains(slot)
        {
            let variable = &variables.names[slot];
            let message = format!("this changes `{}`, a copy that is never read again", variable.name);
            let error = self.error(Code::LostChange, message).label(variable.span, "the copy is made here");
            return self
                .fail(error.help("store into the array, as in `a[i].x = ...`, or store or return the copy"));
        }
        if changed == Some(0) {
            self.note_change_of_self(&function);
        }
        Ok(())
    }

    fn augment(&mut self, target: &Expr, op: BinaryOp, value: &Expr, statement: &Stmt) -> Res {
        let place = self.place(target)?;
        self.at(target.span);
        let (old, operand) = (self.read(&place), self.eval(value)?);
        self.at(statement.span);
        let mut new = self.binary(op, &old, &operand)?;
        if let Some(ty) = self.type_of(&old).filter(|_| self.env.dialect == Dialect::Cupy) {
            new = self.convert(&new, &ty)?;
        }
        match target.kind {
            ExprKind::Name(_) => self.assign(target, &new, None),
            _ => self.assign_place(place, target, &new, Some(statement)),
        }
    }
}
