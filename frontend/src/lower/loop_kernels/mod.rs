//! Loop kernels: lowers the body as one in-order function, and has `kcc_loops` schedule it.

mod choices;
mod outputs;
mod schedule;
mod steps;
mod units;

pub(crate) use steps::STEPS;

use super::annotation::Equality;
use super::array::Array;
use super::builtins::{Builtin, Call, builtin};
use super::entry::Entry;
use super::finish::{docstring, launch_checks};
use super::value::{Iterator, Val};
use super::{Lower, Res, Stop};
use crate::syntax::ast::Name;
use crate::{Code, Diagnostic, Instance, limits};
use itertools::Itertools;
use kcc_ir::{Expr, Host, HostOp, Launch, Layout, Message, Prim, Terminator, Value, ValueDef};
use kcc_loops::{Problem, Schedule, Source, SourceArray, Step};
use std::rc::Rc;

const UNNAMED: &str = "(temporary)";

pub(crate) const BUILTINS: &[Builtin] = &[
    builtin("empty", "dtype shape", temporary),
    builtin("zeros", "dtype shape", temporary),
    builtin("parallel", "*bounds", parallel),
];

/// What lowering a loop kernel keeps track of.
#[derive(Default)]
pub(crate) struct LoopKernel {
    name: String,
    /// What each `choice` so far has offered.
    choices: Vec<Vec<i64>>,
    arrays: Vec<SourceArray>,
    outputs: Vec<outputs::Output>,
    /// The steps so far, while a schedule is being evaluated.
    steps: Option<Vec<Step>>,
    /// The functions whose calls the schedule tabulates.
    tabulated: Vec<Name>,
    /// The slots of `u64` parameters that must fit in an `int`, and what to say if they do not.
    narrowed: Vec<(u32, Message)>,
}

/// A kernel's body has been lowered.
struct Lowered {
    equalities: Vec<Equality>,
    names: Vec<(Value, String)>,
    schedule: Schedule,
}

impl Lower {
    pub fn loop_kernel(&mut self, entry: &Entry, instance: &Instance, is_one_of_several: bool) -> Res {
        let Lowered { mut equalities, names, schedule } = self.with_outputs(entry, instance)?;
        let LoopKernel { arrays, outputs, choices, narrowed, .. } =
            self.loop_kernel.take().unwrap_or_default();
        self.world.choices = choices;
        let mut function = self.take_function(&entry.name)?;
        function.symbol = self.symbol(instance, is_one_of_several);

        let host = Host::new(&function, &Launch::direct(String::new(), &function.signature));
        equalities.retain(|each| host.knows(each.actual) && host.knows(each.wanted));
        let equal = equalities.iter().map(|each| (each.actual, each.wanted)).collect();
        let (mut checks, extents) = launch_checks(&function, equalities);
        checks.extend(narrowed.into_iter().unique().map(|(slot, message)| kcc_ir::Step::Require {
            condition: Expr::Const(0).op(HostOp::Le, Expr::Slot(slot)),
            message,
            values: Vec::new(),
        }));
        let unshaped = outputs.iter().filter_map(|output| output.position(&arrays)).collect();
        let (name, doc) = (entry.name.clone(), docstring(&entry.closure.function));
        let crate::Options { warp_size, resident_threads, .. } = self.world.options;
        let source = Source {
            name,
            doc,
            function,
            arrays,
            checks,
            names,
            equal,
            extents,
            warp_size,
            resident_threads,
            unshaped,
        };

        let explain = self.world.options.explain;
        let mut library = |element, is_c| self.matrix_unit(&source.name, source.function.span, element, is_c);
        let compiled = kcc_loops::compile(&source, &schedule, &mut library, explain);
        let compiled = compiled.or_else(|problem| self.fail(diagnostic(*problem)))?;
        self.world.offers = compiled.offers;
        compiled.warnings.into_iter().for_each(|warning| self.report(diagnostic(warning).warning()));
        if self.world.options.explain {
            self.world.schedules.push((compiled.kernel.symbol.clone(), compiled.explanation));
        }
        self.world.module.kernels.push(compiled.kernel);
        self.world.module.functions.extend(compiled.functions);
        Ok(())
    }

    /// Has the launch check that a `u64` fits in an `int`, if it is a loop kernel's parameter. A check between two
    /// loops would keep a schedule from nesting them.
    pub fn leave_to_launch(&mut self, val: &Val, message: &str) -> bool {
        if let (Some(kernel), Val::Scalar(value)) = (&mut self.loop_kernel, val)
            && let ValueDef::Param(region, slot) = self.b.func.def(*value)
            && region == self.b.func.body
        {
            kernel.narrowed.push((slot, Message::text(message)));
            return true;
        }
        false
    }

    /// Lowers the schedule and the body, for an instance that has an argument for every parameter.
    fn in_order(&mut self, entry: &Entry, instance: &Instance) -> Res<Lowered> {
        let (function, errors) = (&entry.closure.function, self.errors());
        self.unchecked |= entry.decorator.unchecked;
        self.b.func.span = function.name.span;
        let lowered = self.enter(&entry.closure, entry.decorator.dialect, None, |this| {
            let equalities = this.take_parameters(&entry.closure, instance)?;
            let named = |fixed: &super::frame::Fixed| match fixed.value {
                Val::Scalar(value) => Some((value, fixed.name.to_string())),
                _ => None,
            };
            let names = this.frame().fixed.iter().filter_map(named).collect();
            let schedule = this.schedule_for(entry)?;
            this.calls.last_mut().into_iter().for_each(|call| call.returns = None);
            match this.statements_of(function) {
                Ok(()) => this.b.terminate(Terminator::Yield(Default::default())),
                Err(Stop::Jumped) => {}
                Err(Stop::Error) => return Err(Stop::Error),
            }
            Ok(Lowered { equalities, names, schedule })
        })?;
        if self.errors() > errors { Err(Stop::Error) } else { Ok(lowered) }
    }

    /// A temporary that was made in a tuple is named by the first variable that it is assigned to.
    pub fn name_temporary(&mut self, slot: usize, val: &Val) {
        let (Val::Array(array), Some(function)) = (val, self.frame().function.clone()) else { return };
        let mut arrays = self.loop_kernel.iter_mut().flat_map(|kernel| &mut kernel.arrays);
        if let Some(made) = arrays.find(|made| made.data == array.data && made.name == UNNAMED) {
            made.name = function.variables().names[slot].name.to_string();
        }
    }

    /// An array parameter. In a loop kernel its strides are ones that the analysis can recognise.
    pub fn traced(&mut self, array: Array) -> Array {
        let (Some(kernel), Some(name), true) = (&mut self.loop_kernel, &array.name, array.bounded) else {
            return array;
        };
        let traced = SourceArray::parameter(
            &mut self.b,
            name,
            array.element.layout(),
            array.data,
            &array.extents,
            &array.strides,
        );
        let strides = traced.strides.clone();
        kernel
            .outputs
            .iter_mut()
            .filter(|output| output.name == *name)
            .for_each(|output| output.data = Some(array.data));
        kernel.arrays.push(traced);
        Array { strides, ..array }
    }
}

fn diagnostic(Problem { code, span, message, labels, notes, help }: Problem) -> Diagnostic {
    let plain = Diagnostic { notes, help, ..Diagnostic::new(code, message, span) };
    labels.into_iter().fold(plain, |all, (span, message)| all.label(span, message))
}

fn temporary(lower: &mut Lower, call: &Call) -> Res<Val> {
    if lower.loop_kernel.is_none() || lower.compile_time {
        let error = lower.error(Code::Unsupported, format!("only a loop kernel has `{}`", call.name));
        return lower.fail(error.help("a thread kernel has `local(...)` and `shared(...)`"));
    }
    if call[1].items().len() > limits::RANK {
        return lower.over_limit("axes", limits::RANK);
    }
    let (element, name, zero) = (lower.as_type(&call[0])?, lower.naming.take(), lower.b.i64(0));
    let mut extents: Vec<Value> =
        call[1].items().iter().map(|extent| lower.integer(extent, "an extent")).try_collect()?;
    for extent in &mut extents {
        let is_natural = lower.b.binary(Prim::Le, zero, *extent);
        lower.check(is_natural, "a temporary cannot have an extent of {}", &[*extent]);
        *extent = lower.b.binary(Prim::Max, *extent, zero);
    }
    let shown = name.as_deref().unwrap_or(UNNAMED);
    let made = SourceArray::temporary(&mut lower.b, shown, element.layout(), &extents, call.name == "zeros");
    let array = Array::new(made.data, lower.b.bool(true), element, extents, made.strides.clone());
    lower.loop_kernel.get_or_insert_default().arrays.push(made);
    Ok(Array { name, layout: Layout::C, ..array }.into())
}

fn parallel(lower: &mut Lower, call: &Call) -> Res<Val> {
    let mut range = lower.range(call[0].items(), &Val::None)?;
    range.info.parallel = true;
    Ok(Val::Iterator(Rc::new(Iterator::Range(range))))
}
