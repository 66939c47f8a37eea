//! Finds a loop kernel's schedule and evaluates it, and marks the calls that it tabulates.

use crate::lower::call::Argument;
use crate::lower::control::in_turn;
use crate::lower::decorator::Role;
use crate::lower::entry::Entry;
use crate::lower::frame::Fixed;
use crate::lower::value::{Closure, Val};
use crate::lower::{Lower, Res};
use crate::syntax::outline::Sketch;
use crate::{Code, Diagnostic};
use itertools::Itertools;
use kcc_ir::{Effect, ForInfo, Op, Prim, Terminator, Type};
use kcc_loops::{Action, Schedule, Step, tabulated_call};
use std::rc::Rc;

const AUTO: &str = "auto";

impl Lower {
    /// Those of the kernel's file and of the first, each with whether it is for this kernel.
    fn schedules(&mut self, entry: &Entry) -> Vec<(Rc<Closure>, bool)> {
        let mut found = Vec::new();
        for scope in [self.main, entry.closure.env.scope].into_iter().dedup() {
            for item in self.world.modules.scopes[scope].items.clone() {
                if let Sketch::Def(name) = item.sketch()
                    && item.outline.mentions(&item.piece, "schedule")
                    && let Some(Val::Function(closure)) = self.quietly(|this| this.global(scope, &name))
                    && let Some(Role::Schedule(Some(Val::Function(kernel)))) =
                        closure.decorator.as_ref().map(|it| &it.role)
                {
                    let is_own = Rc::ptr_eq(&kernel.function, &entry.closure.function);
                    found.push((closure, is_own));
                }
            }
        }
        found
    }

    /// The kernel's call has been entered, and has its parameters.
    pub(super) fn schedule_for(&mut self, entry: &Entry) -> Res<Schedule> {
        let wanted = self.world.options.schedule.clone();
        if self.world.options.in_order {
            return Ok(Schedule::InOrder);
        }
        let all = self.schedules(entry);
        let name = |closure: &Closure| closure.function.name.name.to_string();
        let mut own = all.iter().filter(|each| each.1).map(|each| &each.0);
        let chosen = match wanted.as_deref() {
            Some(wanted) if let Some(named) = own.clone().find(|each| name(each) == wanted) => Some(named),
            Some(AUTO) => None,
            Some(wanted) if all.iter().all(|each| name(&each.0) != wanted) => {
                let known = own
                    .map(|each| name(each))
                    .chain([AUTO.into()])
                    .map(|each| format!("`{each}`"))
                    .join(", ");
                let message =
                    format!("`{}` has no schedule `{}`", entry.name, crate::diagnostic::abridge(wanted));
                return self.fail(
                    Diagnostic::new(Code::UnknownName, message, self.b.func.span)
                        .help(format!("it has {known}")),
                );
            }
            // The name is for another kernel of the file.
            _ => own.next(),
        };
        if let Some(closure) = chosen {
            return self.evaluate_schedule(closure).map(Schedule::Steps);
        }
        // What the default schedule says of the arguments holds however the loops are mapped.
        let mut facts = own.next().map_or(Ok(Vec::new()), |first| self.evaluate_schedule(first))?;
        facts.retain(|step| matches!(step.action, Action::Fix { .. } | Action::Assume { .. }));
        let kernel = self.loop_kernel.get_or_insert_default();
        (kernel.tabulated, kernel.choices) = Default::default();
        let given = self.world.options.parameters.clone();
        Ok(Schedule::Auto(given.unwrap_or_else(|| self.tuning().parameters(&entry.name)), facts))
    }

    /// A schedule sees the kernel's parameters and extents.
    fn evaluate_schedule(&mut self, closure: &Closure) -> Res<Vec<Step>> {
        if let Some(parameter) = closure.function.parameters.first() {
            return self.fail(self.error_at(
                Code::Signature,
                "a schedule takes no parameters",
                parameter.name.span,
            ));
        }
        let frame = self.frame();
        let parameters =
            frame.function.iter().flat_map(|function| &function.parameters).zip(&frame.variables);
        let parameters = parameters.filter_map(|(written, variable)| {
            Some((&written.name.name, variable.value.clone()?, written.name.span))
        });
        let extents = frame.fixed.iter().map(|fixed| (&fixed.name, fixed.value.clone(), fixed.span));
        let mut visible = parameters
            .chain(extents)
            .map(|(name, value, span)| Fixed { name: name.clone(), value, span })
            .collect_vec();
        visible.retain(|fixed| !closure.function.variables().slots.contains_key(&fixed.name));

        let region = self.b.current();
        let start = self.b.func[region].insts.len();
        self.loop_kernel.get_or_insert_default().steps = Some(Vec::new());
        self.enter(closure, closure.env.dialect, None, |this| {
            this.frame().fixed = visible;
            this.function_body(closure)
        })?;
        let func = &self.b.func;
        let added = func[region].insts[start..].iter();
        let all = added.flat_map(|&inst| {
            std::iter::once(inst).chain(func[inst].regions.iter().flat_map(|&inner| func.walk(inner)))
        });
        let is_harmless =
            |op: &Op| op.effect() == Effect::Pure || matches!(op, Op::If | Op::Block | Op::Variable(_));
        let harmful = { all }.find(|&inst| !is_harmless(&func[inst].op));
        if let Some(inst) = harmful {
            let message = "a schedule can compute only with constants, integer arguments and extents";
            return self.fail(self.error_at(Code::NotConstant, message, func[inst].span));
        }
        Ok(self.loop_kernel.get_or_insert_default().steps.take().unwrap_or_default())
    }

    /// Makes a call, which is marked as [`tabulated_call`] says if the schedule tabulates its function.
    pub fn marked_call(&mut self, closure: &Rc<Closure>, mut args: Vec<Argument>, from: usize) -> Res<Val> {
        let name = &closure.function.name.name;
        let is_tabulated = self
            .loop_kernel
            .as_ref()
            .is_some_and(|kernel| kernel.steps.is_none() && kernel.tabulated.contains(name));
        let index = |(at, arg): (usize, &Argument)| match arg.value {
            Val::Scalar(value) if is_tabulated && self.b.ty(value).is_int() => Some((at, value)),
            _ => None,
        };
        let Some((at, given)) = args.iter().enumerate().skip(from).find_map(index) else {
            return self.inline(closure, args);
        };

        let (region, one, start) = (self.b.new_region(), self.b.i64(1), self.b.cast(given, Type::I64));
        let (own, stop) = (self.b.add_param(region, Type::I64), self.b.binary(Prim::Add, start, one));
        let (result, hard) = self.inside(region, |this| {
            args[at].value = Val::Scalar(this.b.cast(own, this.b.ty(given)));
            let result = this.marked_call(closure, args, at + 1)?;
            this.harden(&result).map(|hard| (result, hard))
        })?;
        let mut leaves = Vec::new();
        hard.leaves(&mut leaves);
        let types = leaves.iter().map(|&leaf| self.b.ty(leaf)).collect_vec();
        let mut operands = vec![start, stop, one];
        for &ty in &types {
            self.b.add_param(region, ty);
            operands.push(self.b.zero(ty));
        }
        self.b.func.regions[region].terminator = Terminator::Yield(leaves.into());
        let inst = self.b.append(
            Op::For(ForInfo { name: Some(tabulated_call(name)), ..ForInfo::default() }),
            &operands,
            &[region],
            &types,
        );
        let results = self.b.func[inst].results.clone();
        Ok(match (&result, self.type_of(&hard)) {
            (Val::Weak(_), _) => Val::Weak(results[0]),
            (Val::Int(_) | Val::Float(_), _) | (_, None) => result,
            (_, Some(ty)) => ty.assemble(&mut in_turn(&results)),
        })
    }
}
