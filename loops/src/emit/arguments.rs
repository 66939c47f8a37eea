//! What the launcher works out and checks about the array arguments.

use itertools::Itertools;
use kcc_ir::HostOp::{Add, And, Eq, Le, Lt, Max, Min, Mul, Or, Sub};
use kcc_ir::{Expr as Host, Layout, ParamKind, Step};

use super::{on_host, require};
use crate::analysis::{End, accesses, bound};
use crate::context::{Context, Role};
use crate::error::Result;
use crate::lift::array_id;
use crate::tree::{ArrayId, Stmt};
use crate::{Problem, Source};

/// An array argument's slots.
struct View<'a> {
    id: ArrayId,
    name: &'a str,
    data: u32,
    size: i64,
    layout: Layout,
    extents: Vec<Host>,
    strides: Vec<Host>,
}

impl<'a> View<'a> {
    fn of(cx: &'a Context, source: &Source, id: ArrayId) -> Option<View<'a>> {
        let Role::Param(data) = cx[id].role else { return None };
        let signature = &source.function.signature;
        let ParamKind::Array(array) = &signature.params[signature.slots()[data as usize].param].kind else {
            return None;
        };
        let slots = |first: u32| (first..first + array.rank).map(Host::Slot).collect_vec();
        let extents = slots(data + 1);
        let product =
            |extents: &[Host]| extents.iter().fold(Host::Const(1), |all, next| all.op(Mul, next.clone()));
        let strides = match array.layout {
            Layout::Strided => slots(data + 1 + array.rank),
            Layout::C => (0..extents.len()).map(|axis| product(&extents[axis + 1..])).collect(),
            Layout::F => (0..extents.len()).map(|axis| product(&extents[..axis])).collect(),
        };
        let size = array.element.size().into();
        Some(View { id, name: &cx[id].name, data, size, layout: array.layout, extents, strides })
    }

    /// How many elements the last one along an axis is from the first.
    fn reach(&self, axis: usize) -> Host {
        self.extents[axis].clone().op(Sub, 1).op(Mul, self.strides[axis].clone())
    }

    /// The address of the lowest element, or of the highest.
    fn end(&self, toward: kcc_ir::HostOp) -> Host {
        let axes = (0..self.extents.len()).filter(|_| self.layout == Layout::Strided || toward == Max);
        let elements = axes.fold(Host::Const(0), |all, axis| all.op(Add, self.reach(axis).op(toward, 0)));
        Host::Slot(self.data).op(Add, elements.op(Mul, self.size))
    }

    fn is_empty(&self) -> Host {
        any(self.extents.iter().map(|extent| extent.clone().op(Eq, 0)))
    }

    fn is_before(&self, other: &View) -> Host {
        self.end(Max).op(Add, self.size).op(Le, other.end(Min))
    }

    /// Whether equal indices mean one place.
    fn is_same(&self, other: &View) -> Host {
        let strides = self.strides.iter().zip(&other.strides).map(|(a, b)| a.clone().op(Eq, b.clone()));
        let extents = self.extents.iter().zip(&other.extents).map(|(a, b)| a.clone().op(Eq, b.clone()));
        let start = Host::Slot(self.data).op(Eq, Host::Slot(other.data));
        strides.chain(extents).fold(start, |all, next| all.op(And, next))
    }

    /// Whether both step by one period, and keep to different bytes of it, as two columns of a matrix do.
    fn interleaves(&self, other: &View) -> Host {
        let ([a], [b]) = (&self.strides[..], &other.strides[..]) else { return Host::Const(0) };
        let period = a.clone().op(Mul, self.size);
        let gap =
            Host::Slot(other.data).op(Sub, Host::Slot(self.data)).op(kcc_ir::HostOp::Mod, period.clone());
        let same_period = period.clone().op(Eq, b.clone().op(Mul, other.size));
        same_period
            .op(And, Host::Const(self.size).op(Le, gap.clone()))
            .op(And, gap.op(Add, other.size).op(Le, period))
    }

    /// Whether each axis steps over all that the finer ones reach.
    fn has_distinct_elements(&self) -> Host {
        let magnitude = |value: Host| Host::Const(0).op(Sub, value.clone()).op(Max, value);
        let step = |axis: usize| magnitude(self.strides[axis].clone());
        let axes = 0..self.extents.len();
        let clears = |axis: usize| {
            let finer = axes.clone().filter(|&other| other != axis);
            let reaches =
                finer.map(|other| step(other).op(Le, step(axis)).op(Mul, magnitude(self.reach(other))));
            let reach = reaches.fold(Host::Const(0), |all, next| all.op(Add, next));
            self.extents[axis].clone().op(Le, 1).op(Or, reach.op(Lt, step(axis)))
        };
        axes.clone().map(clears).fold(Host::Const(1), |all, next| all.op(And, next))
    }
}

fn any(conditions: impl IntoIterator<Item = Host>) -> Host {
    conditions.into_iter().fold(Host::Const(0), |all, next| all.op(Or, next))
}

/// The analysis takes a written argument to share no place with another, or with itself.
pub fn overlap_checks(cx: &Context, source: &Source) -> Vec<Step> {
    let views =
        cx.ids().filter(|id| cx.used.contains(id)).filter_map(|id| View::of(cx, source, id)).collect_vec();
    let is_written = |view: &View| cx.written.contains(&view.id);
    // The usual case is tested first, and alone.
    let unless = |usual: Host, rest: Host, message: String| Step::If {
        all: vec![usual],
        then: Vec::new(),
        otherwise: vec![require(rest, &message, Vec::new())],
    };
    let mut steps = Vec::new();
    for view in views.iter().filter(|view| is_written(view) && view.layout == Layout::Strided) {
        let message = format!("`{}` is written, but its strides give several elements one place", view.name);
        steps.extend(
            (!view.extents.is_empty())
                .then(|| unless(view.has_distinct_elements(), view.is_empty(), message)),
        );
    }
    for (a, b) in views.iter().tuple_combinations().filter(|(a, b)| is_written(a) || is_written(b)) {
        let same = cx.same_view.contains(&(a.id, b.id)).then(|| a.is_same(b));
        let rest = any([a.is_empty(), b.is_empty(), a.interleaves(b)].into_iter().chain(same));
        let message =
            format!("`{}` and `{}` overlap, and the kernel writes one of them; pass a copy", a.name, b.name);
        steps.push(unless(a.is_before(b).op(Or, b.is_before(a)), rest, message));
    }
    steps
}

/// The extents that hold every index into the outputs that have no annotation.
pub fn output_extents(cx: &Context, body: &[Stmt], source: &Source) -> Result<Vec<(u32, Host)>> {
    let all = if source.unshaped.is_empty() { Vec::new() } else { accesses(body, &[]) };
    let mut rules = Vec::new();
    for view in source.unshaped.iter().filter_map(|&position| View::of(cx, source, array_id(position))) {
        for axis in 0..view.extents.len() {
            let mut extents = Vec::new();
            for access in all.iter().filter(|access| access.array == view.id) {
                let index = access.place.indices().filter(|indices| indices.len() == view.extents.len());
                let most = index.and_then(|indices| bound(&indices[axis], End::Most, access.heads()));
                let Some(extent) = most.and_then(|most| on_host(&(most + 1), &|_| None)) else {
                    let message = format!("the shape of `{}` does not follow from this index", view.name);
                    return Err(
                        Problem::new("output-shape", access.span, message).help("pass it, or annotate it")
                    );
                };
                // A loop that never runs reaches nothing.
                let runs = access.heads().filter_map(|head| on_host(&head.lo.lt(&head.hi), &|_| None));
                extents.push(runs.fold(extent, |extent, runs| extent.op(Mul, runs)));
            }
            let most = extents.into_iter().unique().fold(Host::Const(0), |most, next| most.op(Max, next));
            rules.push((view.data + 1 + axis as u32, most));
        }
    }
    Ok(rules)
}
