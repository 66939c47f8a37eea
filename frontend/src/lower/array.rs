//! Arrays and their views, and the loads and stores that go through them.

use super::control::in_turn;
use super::types::Ty;
use super::value::Val;
use super::{Lower, Res};
use crate::syntax::ast::Name;
use crate::{Code, limits};
use itertools::Itertools;
use kcc_ir::{Access, ArrayType, Layout, Op, Prim, Space, Type, Value};
use num_integer::Integer;
use std::rc::Rc;

/// A view of memory. One of rank 0 is an element.
#[derive(Clone)]
pub(crate) struct Array {
    pub data: Value,
    /// The `(index, stride)` pairs that lead from `data` to the first element. They stay apart until an
    /// access, so that the passes see each index.
    pub terms: Vec<(Value, Value)>,
    /// Further bytes to the first element.
    pub offset: i64,
    /// The bytes that a stride of 1 stands for.
    pub unit: u32,
    /// False in a thread whose way to this view failed a check.
    pub guard: Value,
    pub element: Ty,
    pub extents: Vec<Value>,
    pub strides: Vec<Value>,
    pub layout: Layout,
    /// What every element's address is a multiple of.
    pub align: u32,
    /// What `data` is a multiple of.
    pub base_align: u32,
    pub writable: bool,
    /// False for a raw pointer, whose one extent means nothing.
    pub bounded: bool,
    pub name: Option<Name>,
}

impl From<Array> for Val {
    fn from(array: Array) -> Val {
        Val::Array(Rc::new(array))
    }
}

impl Array {
    pub fn new(data: Value, guard: Value, element: Ty, extents: Vec<Value>, strides: Vec<Value>) -> Array {
        let (unit, align) = (element.size(), element.align());
        Array {
            data,
            terms: Vec::new(),
            offset: 0,
            unit,
            guard,
            element,
            extents,
            strides,
            layout: Layout::Strided,
            align,
            base_align: align,
            writable: true,
            bounded: true,
            name: None,
        }
    }

    pub fn rank(&self) -> usize {
        self.extents.len()
    }

    pub fn shape_values(&self) -> impl Iterator<Item = Value> + '_ {
        std::iter::once(self.guard).chain(self.extents.iter().chain(&self.strides).copied())
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + '_ {
        self.shape_values().chain([self.data]).chain(self.terms.iter().flat_map(|term| [term.0, term.1]))
    }

    pub fn type_name(&self) -> String {
        let array =
            ArrayType { element: self.element.layout(), rank: self.rank() as u32, layout: self.layout };
        if self.bounded { array.to_string() } else { format!("ptr[{}]", self.element) }
    }

    /// A pointer, moved by some elements.
    pub fn advanced(&self, by: Value) -> Array {
        Array { terms: [&self.terms[..], &[(by, self.strides[0])]].concat(), ..self.clone() }
    }

    /// One part of each element: a field, a lane, or half of a complex number.
    pub fn part(&self, element: Ty, offset: u32) -> Array {
        let (offset, align) = (self.offset + i64::from(offset), self.align.gcd(&offset));
        Array { element, offset, align, layout: Layout::Strided, ..self.clone() }
    }

    pub fn transposed(&self) -> Array {
        let reversed = |values: &[Value]| values.iter().rev().copied().collect();
        let layout = match self.layout {
            Layout::C if self.rank() > 1 => Layout::F,
            Layout::F => Layout::C,
            same => same,
        };
        Array { extents: reversed(&self.extents), strides: reversed(&self.strides), layout, ..self.clone() }
    }
}

impl Lower {
    pub fn space(&self, array: &Array) -> Space {
        self.b.ty(array.data).space().unwrap_or(Space::Generic)
    }

    /// An array with no gaps, in C or Fortran order.
    pub fn dense_array(&mut self, data: Value, element: Ty, extents: Vec<Value>, layout: Layout) -> Array {
        let strides = self.dense_strides(&extents, layout);
        Array { layout, ..Array::new(data, self.b.bool(true), element, extents, strides) }
    }

    fn dense_strides(&mut self, extents: &[Value], layout: Layout) -> Vec<Value> {
        let mut strides = vec![self.b.i64(1); extents.len()];
        let mut axes = (0..extents.len()).collect_vec();
        if layout != Layout::F {
            axes.reverse();
        }
        for (inner, outer) in axes.into_iter().tuple_windows() {
            strides[outer] = self.b.binary(Prim::Mul, strides[inner], extents[inner]);
        }
        strides
    }

    pub fn size(&mut self, array: &Array) -> Value {
        array.extents.iter().fold(self.b.i64(1), |size, &extent| self.b.binary(Prim::Mul, size, extent))
    }

    pub fn scaled(&mut self, value: Value, by: i64) -> Value {
        let factor = self.b.i64(by);
        self.b.binary(Prim::Mul, value, factor)
    }

    /// The bytes from `data` to the first element.
    pub fn byte_offset(&mut self, array: &Array) -> Value {
        array.terms.iter().fold(self.b.i64(array.offset), |sum, &(index, stride)| {
            let elements = self.b.binary(Prim::Mul, index, stride);
            let bytes = self.scaled(elements, array.unit.into());
            self.b.binary(Prim::Add, sum, bytes)
        })
    }

    /// The address that is `further` bytes past the first element.
    pub fn address(&mut self, array: &Array, further: u32) -> Value {
        self.b.element(array.data, &array.terms, array.unit, array.offset + i64::from(further))
    }

    /// The same view with `data` at its first element, and a unit that divides its own.
    pub fn rebased(&mut self, array: &Array, unit: u32) -> Array {
        let strides =
            array.strides.iter().map(|&stride| self.scaled(stride, (array.unit / unit).into())).collect();
        let (data, base_align) = (self.address(array, 0), array.align);
        Array { data, terms: Vec::new(), offset: 0, unit, strides, base_align, ..array.clone() }
    }

    /// The runs of scalars that one instruction can move: the offset of each, its type and its length.
    fn runs(element: &Ty, offset: u32, out: &mut Vec<(u32, Type, usize)>) {
        match element {
            Ty::Scalar(ty) => out.push((offset, *ty, 1)),
            Ty::Complex(part) => out.push((offset, *part, 2)),
            Ty::Vec(lane, lanes) => out.push((offset, *lane, *lanes as usize)),
            Ty::Struct(class) => class
                .fields
                .iter()
                .zip(&class.layout.fields)
                .for_each(|(ty, field)| Self::runs(ty, offset + field.offset, out)),
        }
    }

    pub fn load(&mut self, cell: &Array) -> Val {
        if self.is_untyped(cell) {
            return 0.into();
        }
        let (mut runs, mut leaves) = (Vec::new(), Vec::new());
        Self::runs(&cell.element, 0, &mut runs);
        for (offset, ty, count) in runs {
            let (access, pointer) = (Access::aligned(cell.align.gcd(&offset)), self.address(cell, offset));
            leaves.extend(self.b.emit(Op::Load(access), &[cell.guard, pointer], &vec![ty; count]));
        }
        cell.element.assemble(&mut in_turn(&leaves))
    }

    pub fn require_writable(&mut self, array: &Array) -> Res {
        if array.writable {
            return Ok(());
        }
        let error = self.error(Code::ReadOnly, "a `constant` table is read-only");
        self.fail(error.help("for an array that can change, use `local(...)` or `shared(...)`"))
    }

    pub fn store(&mut self, cell: &Array, val: &Val) -> Res {
        self.require_writable(cell)?;
        self.note_store(cell, val);
        let (mut runs, mut leaves) = (Vec::new(), self.leaves_as(val, &cell.element)?.into_iter());
        Self::runs(&cell.element, 0, &mut runs);
        for (offset, _, count) in runs {
            let (access, pointer) = (Access::aligned(cell.align.gcd(&offset)), self.address(cell, offset));
            let args = [cell.guard, pointer].into_iter().chain(leaves.by_ref().take(count)).collect_vec();
            self.b.emit(Op::Store(access), &args, &[]);
        }
        Ok(())
    }

    /// Faults, and turns the view's accesses off, unless `condition` holds.
    pub fn guard_by(&mut self, array: &mut Array, condition: Value, template: &str, values: &[Value]) {
        self.check(condition, template, values);
        array.guard = self.b.binary(Prim::And, array.guard, condition);
    }

    /// Whether the axes from `first` on are in C order with no gaps.
    fn is_dense_from(&mut self, array: &Array, first: usize) -> Value {
        let (mut all, one) = (self.b.bool(true), self.b.i64(1));
        if array.layout == Layout::C {
            return all;
        }
        let wanted = self.dense_strides(&array.extents, Layout::C);
        for axis in first..array.rank() {
            let bytes = self.scaled(array.strides[axis], array.unit.into());
            let wanted = self.scaled(wanted[axis], array.element.size().into());
            let (same, short) =
                (self.b.binary(Prim::Eq, bytes, wanted), self.b.binary(Prim::Le, array.extents[axis], one));
            let fits = self.b.binary(Prim::Or, same, short);
            all = self.b.binary(Prim::And, all, fits);
        }
        all
    }

    /// The same elements, in C order, under another shape. One extent may be a constant -1.
    pub fn reshape(&mut self, array: &Array, shape: &[Val]) -> Res<Array> {
        if shape.len() > limits::RANK {
            return self.over_limit("axes", limits::RANK);
        }
        let mut view = array.clone();
        let (size, zero) = (self.size(array), self.b.i64(0));
        let open = shape.iter().position(|extent| self.known_int(extent) == Some(-1));
        view.extents = shape.iter().map(|extent| self.exact(extent, "an extent")).try_collect()?;
        if let Some(axis) = open {
            view.extents[axis] = self.b.i64(1);
            let others = self.size(&view);
            view.extents[axis] = self.b.binary(Prim::FloorDiv, size, others);
        }
        // A product that wraps must not pass for the right one.
        let (mut product, mut fits) = (self.b.i64(1), self.b.bool(true));
        for extent in &mut view.extents {
            let (natural, next) =
                (self.b.binary(Prim::Le, zero, *extent), self.b.binary(Prim::Mul, product, *extent));
            let high = self.b.binary(Prim::MulHi, product, *extent);
            let (exact, positive) =
                (self.b.binary(Prim::Eq, high, zero), self.b.binary(Prim::Le, zero, next));
            fits = [natural, exact, positive]
                .into_iter()
                .fold(fits, |all, each| self.b.binary(Prim::And, all, each));
            (product, *extent) = (next, self.b.binary(Prim::Max, *extent, zero));
        }
        let same = self.b.binary(Prim::Eq, product, size);
        let fits = self.b.binary(Prim::And, fits, same);
        self.guard_by(&mut view, fits, "cannot reshape {} elements into {}", &[size, product]);

        // Any one axis can be cut up, whatever its stride.
        let step = if let [stride] = array.strides[..] {
            stride
        } else {
            let dense = self.is_dense_from(array, 0);
            self.guard_by(&mut view, dense, "only an array in C order with no gaps can be reshaped", &[]);
            view = self.with_unit_dividing(&view, array.element.size());
            self.b.i64((array.element.size() / view.unit).into())
        };
        let strides = self.dense_strides(&view.extents, Layout::C);
        view.strides = strides.into_iter().map(|stride| self.b.binary(Prim::Mul, stride, step)).collect();
        view.layout =
            if array.rank() == 1 && array.layout == Layout::Strided { Layout::Strided } else { Layout::C };
        Ok(view)
    }

    /// The same view, in a unit that divides `bytes`.
    pub fn with_unit_dividing(&mut self, array: &Array, bytes: u32) -> Array {
        let unit = array.unit.gcd(&bytes);
        let factor = i64::from(array.unit / unit);
        let strides = array.strides.iter().map(|&stride| self.scaled(stride, factor)).collect();
        let terms = array.terms.iter().map(|&(index, stride)| (index, self.scaled(stride, factor))).collect();
        Array { unit, strides, terms, ..array.clone() }
    }

    /// The same bytes as another type. If its size differs, the last axis grows or shrinks.
    pub fn reinterpret(&mut self, array: &Array, element: Ty) -> Res<Array> {
        let (old, new, wanted) = (array.element.size(), element.size(), element.align());
        let mut view = self.with_unit_dividing(array, new);
        if old != new {
            let Some(last) = array.rank().checked_sub(1) else {
                return self.refuse(
                    Code::Type,
                    format!("a single `{}` cannot be viewed as `{element}`", array.element),
                );
            };
            if array.bounded {
                let dense = self.is_dense_from(array, last);
                self.guard_by(
                    &mut view,
                    dense,
                    "a view as a type of another size needs a last axis with no gaps",
                    &[],
                );
                let (bytes, size) = (self.scaled(array.extents[last], old.into()), self.b.i64(new.into()));
                let whole = self.is_multiple(bytes, new);
                self.guard_by(
                    &mut view,
                    whole,
                    "{} bytes cannot be viewed as elements of {} bytes",
                    &[bytes, size],
                );
                view.extents[last] = self.b.binary(Prim::FloorDiv, bytes, size);
            }
            view.strides[last] = self.b.i64((new / view.unit).into());
        }
        view.align = array.align.min(wanted);
        // Where the start is known to be aligned, the rest can be checked. Elsewhere accesses go piece by piece.
        if array.align < wanted && array.base_align >= wanted {
            let outer = view
                .strides
                .clone()
                .into_iter()
                .map(|stride| self.scaled(stride, view.unit.into()))
                .collect_vec();
            let bits = outer
                .into_iter()
                .fold(self.byte_offset(array), |all, each| self.b.binary(Prim::Or, all, each));
            let aligned = self.is_multiple(bits, wanted);
            self.guard_by(&mut view, aligned, &format!("this view is not aligned to {wanted} bytes"), &[]);
            view.align = wanted;
        }
        Ok(Array { element, ..view })
    }

    fn is_multiple(&mut self, value: Value, of: u32) -> Value {
        let (divisor, zero) = (self.b.i64(of.into()), self.b.i64(0));
        let rest = self.b.binary(Prim::Mod, value, divisor);
        self.b.binary(Prim::Eq, rest, zero)
    }
}
