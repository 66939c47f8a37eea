//! What the statements of one kernel refer to, and what the schedule has asked for so far.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use kcc_ir::{Alloc, Span, Type, ValueType};
use rustc_hash::FxHashSet;

use crate::analysis::Solver;
use crate::tree::{ArrayId, Body, Expr, Mode, Stmt, Var};
use crate::{MatrixUnit, Offers, Parameters, Problem, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An argument, by the slot of its address.
    Param(u32),
    Constant(Alloc),
    /// A variable. One store declares it, and it is new in each iteration of the loops around that store.
    Scalar,
    /// A variable that holds each thread's own share of a reduction.
    Partial,
    Temporary,
    /// A temporary whose shape and scope are settled.
    Placed(Scope),
    /// Stands for what is not an array, such as the printed output.
    Outside,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: Rc<str>,
    pub role: Role,
    pub element: ValueType,
    /// They depend on no loop, and none is negative.
    pub extents: Vec<Expr>,
    /// Of an argument, in elements.
    pub strides: Vec<Expr>,
    /// Its address is used as a value, so it cannot be copied or laid out anew.
    pub pinned: bool,
    /// What the schedule asks for.
    pub scope: Option<Scope>,
    /// Whether the first axis is the dense one.
    pub fortran: bool,
    pub pad: Option<i64>,
    /// A shared tile of an array, with zeros wherever its box passes the array's edge.
    pub is_filled: bool,
}

impl Array {
    pub fn new(name: &str, role: Role, element: ValueType) -> Array {
        let (extents, strides, pinned, scope, fortran, pad, is_filled) = Default::default();
        Array { name: name.into(), role, element, extents, strides, pinned, scope, fortran, pad, is_filled }
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.role, Role::Scalar | Role::Partial)
    }

    /// Whether every thread has its own.
    pub fn is_private(&self) -> bool {
        self.is_variable() || self.role == Role::Placed(Scope::Private)
    }

    pub fn is_param(&self) -> bool {
        matches!(self.role, Role::Param(_))
    }

    /// The axes, from the one whose neighbours are furthest apart to the dense one.
    pub fn axes(&self) -> Vec<usize> {
        let axes = 0..self.extents.len();
        if self.fortran { axes.rev().collect() } else { axes.collect() }
    }

    /// The strides in elements, and how many elements a temporary takes.
    pub fn storage(&self) -> (Vec<Expr>, Expr) {
        let (mut strides, mut total) = (self.extents.clone(), Expr::from(1));
        for (at, axis) in self.axes().into_iter().rev().enumerate() {
            let pad = if at == 0 && strides.len() > 1 { self.pad.unwrap_or(0) } else { 0 };
            strides[axis] = total.clone();
            total = total * (&self.extents[axis] + pad);
        }
        (if self.is_param() { self.strides.clone() } else { strides }, total)
    }

    /// The size of a temporary, if that is fixed and not absurd.
    pub fn bytes(&self) -> Option<u64> {
        let sizes = self.extents.iter().map(|extent| extent.as_int().map(|extent| extent as f64));
        sizes.product::<Option<f64>>().filter(|&elements| elements < 1e9)?;
        Some(self.storage().1.as_int()? as u64 * u64::from(self.element.size()))
    }
}

/// What a staging copies to a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Staged {
    Array(ArrayId),
    /// The values of the calls of this name.
    Calls(Rc<str>),
}

/// A prefetch or a table.
#[derive(Clone, Debug)]
pub struct Staging {
    pub what: Staged,
    pub over: Vec<Var>,
    /// Without one, the narrowest that serves the loops.
    pub scope: Option<Scope>,
    pub fortran: bool,
    pub pad: Option<i64>,
    pub span: Span,
}

impl Staging {
    pub fn new(what: Staged, over: Vec<Var>, scope: Option<Scope>, span: Span) -> Staging {
        Staging { what, over, scope, fortran: false, pad: None, span }
    }
}

#[derive(Clone)]
pub struct Context {
    pub arrays: Vec<Array>,
    var_names: Vec<Rc<str>>,
    /// The variables that belong to no loop.
    pub fetched: Vec<Var>,
    pub slot_names: Vec<String>,
    pub solver: Solver,
    /// Conditions on the arguments that the launcher checks, each with its message and the message's values.
    pub promises: Vec<(Expr, String, Vec<Expr>)>,
    /// Pairs of arguments that may be one and the same view. A pair goes as soon as a proof needs them apart.
    pub same_view: Vec<(ArrayId, ArrayId)>,
    /// What the source touches, and what it writes.
    pub used: FxHashSet<ArrayId>,
    pub written: FxHashSet<ArrayId>,
    /// The block shape, and the step that fixed it.
    pub block: Option<([u32; 3], Span)>,
    /// Prefetches and tables, which wait until the loops have their final shape.
    pub stagings: Vec<Staging>,
    /// Nothing runs side by side or out of order.
    pub in_order: bool,
    pub units: Vec<Rc<MatrixUnit>>,
    pub warnings: Vec<Problem>,
    pub warp_size: i64,
    pub parameters: Parameters,
    pub offers: Offers,
    /// Loops on `thread.y` over whole warps, whose length at the launch is the block's.
    pub elastic: Vec<Var>,
    /// Loops that wait on memory, whose launches should have registers for as many threads as can be.
    pub crowded: Vec<Var>,
}

impl Context {
    pub fn new() -> Context {
        let outside = |name| Array::new(name, Role::Outside, ValueType::Scalar(Type::U8));
        Context {
            arrays: vec![outside("an array chosen at run time"), outside("the output")],
            var_names: Vec::new(),
            fetched: Vec::new(),
            slot_names: Vec::new(),
            solver: Solver::default(),
            promises: Vec::new(),
            same_view: Vec::new(),
            used: FxHashSet::default(),
            written: FxHashSet::default(),
            block: None,
            stagings: Vec::new(),
            in_order: false,
            units: Vec::new(),
            warnings: Vec::new(),
            warp_size: 32,
            parameters: Parameters::new(),
            offers: Offers::new(),
            elastic: Vec::new(),
            crowded: Vec::new(),
        }
    }

    /// A size of the automatic schedule, for which `kcc tune` tries each of the `values`.
    pub fn parameter(&mut self, name: &str, usual: i64, values: &[i64]) -> i64 {
        self.offers.insert(name.into(), values.iter().copied().filter(|&value| value != usual).collect());
        self.parameters.get(name).copied().filter(|value| values.contains(value)).unwrap_or(usual)
    }

    pub fn new_var(&mut self, name: &str) -> Var {
        self.var_names.push(name.into());
        Var(self.var_names.len() as u32 - 1)
    }

    pub fn name(&self, var: Var) -> Rc<str> {
        self.var_names[var.0 as usize].clone()
    }

    pub fn add(&mut self, array: Array) -> ArrayId {
        self.arrays.push(array);
        ArrayId(self.arrays.len() as u32 - 1)
    }

    pub fn ids(&self) -> impl Iterator<Item = ArrayId> + use<> {
        (0..self.arrays.len() as u32).map(ArrayId)
    }

    /// Whether evaluating an expression loads more than variables, or can fault.
    pub fn is_costly(&self, expr: &Expr) -> bool {
        expr.checks || expr.reads().any(|array| !self[array].is_variable())
    }

    /// Whether writing one array may change what is read from another.
    pub fn may_alias(&self, a: ArrayId, b: ArrayId) -> bool {
        a == b || self.hides(a, b) || self.hides(b, a) || self.same_view.contains(&(a.min(b), a.max(b)))
    }

    /// Whether the first stands for memory that may be the second's.
    pub fn hides(&self, unknown: ArrayId, other: ArrayId) -> bool {
        unknown == ArrayId::UNKNOWN && (self[other].is_param() || self[other].pinned)
    }

    /// Declares a variable that holds a value; gives its place.
    pub fn hold(&mut self, value: &Expr, span: Span, out: &mut Body) -> Expr {
        let place = self.scalar(value.ty);
        out.push(Stmt::store(&place, value, Mode::Declare, span));
        place
    }

    /// The place of a new variable, which has yet to be declared.
    pub fn scalar(&mut self, ty: Type) -> Expr {
        let array =
            self.add(Array::new(&format!("t{}", self.arrays.len()), Role::Scalar, ValueType::Scalar(ty)));
        Expr::element(array, ty, Vec::new())
    }
}

impl Index<ArrayId> for Context {
    type Output = Array;

    fn index(&self, id: ArrayId) -> &Array {
        &self.arrays[id.0 as usize]
    }
}

impl IndexMut<ArrayId> for Context {
    fn index_mut(&mut self, id: ArrayId) -> &mut Array {
        &mut self.arrays[id.0 as usize]
    }
}
