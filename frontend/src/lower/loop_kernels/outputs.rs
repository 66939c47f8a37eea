//! Outputs that have no annotation and no argument. The body is lowered until their ranks and types settle.

use super::{LoopKernel, Lowered};
use crate::lower::array::Array;
use crate::lower::entry::Entry;
use crate::lower::number::typed;
use crate::lower::types::Ty;
use crate::lower::value::Val;
use crate::lower::{Lower, Res, Stop};
use crate::syntax::ast::Name;
use crate::{Argument, Instance, limits};
use itertools::Itertools;
use kcc_ir::{ArrayType, Layout, ParamKind, Span, Type, Value};
use kcc_loops::SourceArray;

/// Each attempt finds a rank or widens a type, for at least one output.
const ATTEMPTS_EACH: usize = 8;

#[derive(Clone)]
pub(super) struct Output {
    pub name: Name,
    span: Span,
    parameter: usize,
    pub data: Option<Value>,
    /// What this attempt takes it to be. Until it has a type, it reads as a weak zero.
    rank: usize,
    element: Option<Ty>,
    /// The most indices that have reached it.
    indexed: usize,
    /// The type of each store, and whether that is weak.
    stored: Vec<(Ty, bool)>,
}

/// Integers, floats, complex numbers, and then the rest.
fn level(ty: &Ty) -> u8 {
    match ty {
        Ty::Scalar(Type::Bool) => 0,
        Ty::Scalar(ty) => 1 + u8::from(ty.is_float()),
        Ty::Complex(_) => 3,
        _ => 4,
    }
}

fn promote(a: Ty, b: Ty) -> Ty {
    match (&a, &b) {
        _ if a == b => a,
        (&Ty::Scalar(a), &Ty::Scalar(b)) => Ty::Scalar(typed(a, b)),
        (&(Ty::Scalar(a) | Ty::Complex(a)), &(Ty::Scalar(b) | Ty::Complex(b))) => Ty::Complex(typed(a, b)),
        _ => std::cmp::max_by_key(a, b, level),
    }
}

impl Output {
    pub fn position(&self, arrays: &[SourceArray]) -> Option<usize> {
        arrays.iter().position(|array| Some(array.data) == self.data)
    }

    /// Takes on what an attempt found. True if that is news.
    fn learn(&mut self) -> bool {
        let strongest = self.stored.iter().filter(|store| !store.1).map(|store| level(&store.0)).max();
        let counted = self.stored.iter().filter(|(ty, is_weak)| !is_weak || Some(level(ty)) > strongest);
        let found = (self.indexed.min(limits::RANK), counted.map(|store| store.0.clone()).reduce(promote));
        let is_news = found != (self.rank, self.element.clone());
        (self.rank, self.element) = found;
        is_news
    }

    fn argument(&self) -> Argument {
        let element = self.element.clone().unwrap_or(Ty::Complex(Type::F64)).layout();
        Argument::Typed(ParamKind::Array(ArrayType { element, rank: self.rank as u32, layout: Layout::C }))
    }
}

impl Lower {
    pub(super) fn with_outputs(&mut self, entry: &Entry, instance: &Instance) -> Res<Lowered> {
        let (function, mut instance) = (&entry.closure.function, instance.clone());
        instance.arguments.resize(function.parameters.len(), None);
        let left_out = function.parameters.iter().enumerate().filter(|(at, parameter)| {
            parameter.annotation.is_none() && parameter.default.is_none() && instance.arguments[*at].is_none()
        });
        let output = |(parameter, written): (usize, &crate::syntax::ast::Parameter)| {
            let (name, span, (data, rank, element, indexed, stored)) =
                (written.name.name.clone(), written.name.span, Default::default());
            Output { name, span, parameter, data, rank, element, indexed, stored }
        };
        let (mut outputs, before) = (left_out.map(output).collect_vec(), self.world.diagnostics.len());

        for attempts_left in (0..=ATTEMPTS_EACH * outputs.len()).rev() {
            outputs.iter().for_each(|output| instance.arguments[output.parameter] = Some(output.argument()));
            self.loop_kernel =
                Some(LoopKernel { name: entry.name.clone(), outputs, ..LoopKernel::default() });
            let lowered = self.in_order(entry, &instance);
            outputs = self.loop_kernel.as_ref().map_or(Vec::new(), |kernel| kernel.outputs.clone());
            if outputs.iter_mut().map(Output::learn).filter(|&is_news| is_news).count() == 0
                || attempts_left == 0
            {
                let Some(unwritten) = outputs.iter().find(|output| output.element.is_none()) else {
                    return lowered;
                };
                let missing = self
                    .missing(&entry.name, &unwritten.name)
                    .note("only an array that the kernel writes can be left out");
                self.world.diagnostics.insert(before, crate::Diagnostic { span: unwritten.span, ..missing });
                break;
            }
            self.world.diagnostics.truncate(before);
            *self = Lower::new(std::mem::take(&mut self.world), self.main);
        }
        Err(Stop::Error)
    }

    fn output(&mut self, array: &Array) -> Option<&mut Output> {
        self.loop_kernel.as_mut()?.outputs.iter_mut().find(|output| output.data == Some(array.data))
    }

    /// A view of an array is about to take this many indices.
    pub fn note_indices(&mut self, view: &Array, taken: usize) {
        if let Some(output) = self.output(view) {
            output.indexed = output.indexed.max((output.rank + taken).saturating_sub(view.rank()));
        }
    }

    pub fn note_store(&mut self, cell: &Array, val: &Val) {
        let part = if let Val::Complex(parts) = val { &parts[0] } else { val };
        let store =
            self.type_of(val).map(|ty| (ty, matches!(part, Val::Int(_) | Val::Float(_) | Val::Weak(_))));
        if let Some(output) = self.output(cell) {
            output.stored.extend(store.filter(|store| !output.stored.contains(store)));
        }
    }

    /// Whether an element belongs to an output that has no type yet.
    pub fn is_untyped(&mut self, cell: &Array) -> bool {
        self.output(cell).is_some_and(|output| output.element.is_none())
    }
}
