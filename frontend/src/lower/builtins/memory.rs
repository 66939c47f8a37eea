//! Allocations, atomics, and the array operations that `stdlib/` builds on.

use super::{Builtin, Call, builtin};
use crate::lower::array::Array;
use crate::lower::types::Ty;
use crate::lower::value::Val;
use crate::lower::{Lower, Res};
use crate::syntax::ast::Expr;
use crate::{Code, limits};
use itertools::Itertools;
use kcc_ir::{AllocData, AtomicOp, Layout, Op, Order, Prim, Scope, Space, Type};
use std::rc::Rc;

/// Lets the passes widen an allocation's accesses.
const ALIGN: u32 = 16;

const UPDATE: &str = "array index value order? scope?";

pub const ALL: &[Builtin] = &[
    builtin("shared", "dtype shape", shared),
    builtin("local", "dtype shape", local),
    builtin("constant", "dtype values", constant),
    builtin("atomic_add", UPDATE, atomic),
    builtin("atomic_sub", UPDATE, atomic),
    builtin("atomic_exch", UPDATE, atomic),
    builtin("atomic_min", UPDATE, atomic),
    builtin("atomic_max", UPDATE, atomic),
    builtin("atomic_and", UPDATE, atomic),
    builtin("atomic_or", UPDATE, atomic),
    builtin("atomic_xor", UPDATE, atomic),
    builtin("atomic_inc", UPDATE, atomic),
    builtin("atomic_dec", UPDATE, atomic),
    builtin("atomic_store", UPDATE, atomic),
    builtin("atomic_load", "array index order? scope?", atomic),
    builtin("atomic_cas", "array index expected value order? scope?", atomic),
    builtin("indexof", "element", index_of),
    builtin("_reshape", "array *shape", reshape),
    builtin("_view", "array dtype", view),
    builtin("_permute", "array axes", permute),
    builtin("_offset", "array", offset),
    builtin("_address", "array", address),
    builtin("_is_valid", "array", |lower, call| {
        lower.as_array(&call[0]).map(|array| Val::Scalar(array.guard))
    }),
    builtin("_space", "array", space),
    builtin("_may_overlap", "first second", may_overlap),
];

impl Lower {
    pub fn as_array(&mut self, val: &Val) -> Res<Rc<Array>> {
        if let Val::Array(array) = val { Ok(array.clone()) } else { self.expected("an array", val) }
    }

    /// The offset of `base[subscript]` from the first element of `base`, in elements.
    pub fn index_of(&mut self, base: &Expr, subscript: &Expr) -> Res<Val> {
        let (array, index) = (self.eval(base)?, self.subscript(subscript)?);
        let (Val::Array(whole) | Val::Flat(whole)) = &array else { return self.expected("an array", &array) };
        let start = Array { terms: Vec::new(), offset: 0, ..(**whole).clone() };
        let cell = if let Val::Flat(_) = array {
            self.flat_view(&start, &index)
        } else {
            self.view(&start, &index)
        }?;
        let units = self.byte_offset(&Array { unit: 1, ..cell });
        let (unit, size) = (i64::from(whole.unit), i64::from(whole.element.size()));
        let (bytes, size) = if unit % size == 0 {
            (self.scaled(units, unit / size), 1)
        } else {
            (self.scaled(units, unit), size)
        };
        let size = self.b.i64(size);
        Ok(Val::Scalar(self.b.binary(Prim::FloorDiv, bytes, size)))
    }

    /// New memory, in C order. `bytes` is `None` for the launch's dynamic shared memory.
    fn allocate(
        &mut self,
        space: Space,
        element: Ty,
        extents: Vec<kcc_ir::Value>,
        bytes: Option<u64>,
        data: Vec<u8>,
    ) -> Array {
        let name = self.naming.take().filter(|_| !self.in_library() || self.compile_time);
        let shown = name.as_deref().unwrap_or("array").into();
        let alloc = self.b.func.allocs.push(AllocData {
            name: shown,
            space,
            bytes,
            align: ALIGN,
            data: data.into(),
            span: self.b.span,
        });
        let pointer = self.b.emit(Op::Address(alloc), &[], &[Type::Ptr(space)])[0];
        let array = self.dense_array(pointer, element, extents, Layout::C);
        Array { name, base_align: ALIGN, writable: space != Space::Constant, ..array }
    }

    fn allocate_fixed(&mut self, space: Space, element: Ty, shape: &[i64], data: Vec<u8>) -> Res<Array> {
        if shape.len() > limits::RANK {
            return self.over_limit("axes", limits::RANK);
        }
        let bytes = shape
            .iter()
            .fold(u64::from(element.size()), |bytes, &extent| bytes.saturating_mul(extent as u64));
        let extents = shape.iter().map(|&extent| self.b.i64(extent)).collect();
        // The limits are checked once the function is whole; until then the sum must not wrap.
        Ok(self.allocate(space, element, extents, Some(bytes.min(1 << 56)), data))
    }
}

fn sized(lower: &mut Lower, call: &Call, space: Space) -> Res<Array> {
    let (element, what) = (lower.as_type(&call[0])?, format!("the size of a `{}` array", call.name));
    let shape: Vec<i64> =
        call[1].items().iter().map(|extent| lower.int_in(extent, &what, 0..=i64::MAX)).try_collect()?;
    lower.allocate_fixed(space, element, &shape, Vec::new())
}

fn shared(lower: &mut Lower, call: &Call) -> Res<Val> {
    if !matches!(call[1], Val::None) {
        return sized(lower, call, Space::Shared).map(Val::from);
    }
    let element = lower.as_type(&call[0])?;
    let (bytes, size) =
        (lower.b.emit(Op::SharedBytes, &[], &[Type::I64])[0], lower.b.i64(element.size().into()));
    let length = lower.b.binary(Prim::FloorDiv, bytes, size);
    Ok(lower.allocate(Space::Shared, element, vec![length], None, Vec::new()).into())
}

fn local(lower: &mut Lower, call: &Call) -> Res<Val> {
    let array = sized(lower, call, Space::Local)?;
    let zero = array.element.assemble(&mut |ty| lower.b.zero(ty));
    let flat = lower.reshape(&array, &[(-1).into()])?;
    lower.call_library("arrays", "fill", [flat.into(), zero]).map(|_| array.into())
}

fn constant(lower: &mut Lower, call: &Call) -> Res<Val> {
    let element = lower.as_type(&call[0])?;
    let (mut shape, mut items) = (Vec::new(), vec![call[1].clone()]);
    let is_row = |items: &[Val]| match (items.first(), &element) {
        (Some(Val::Tuple(row)), Ty::Vec(..)) => !row.items.first().is_some_and(Val::is_real),
        (first, _) => matches!(first, Some(Val::Tuple(_) | Val::Iterator(_))),
    };
    while is_row(&items) {
        let rows: Vec<Vec<Val>> = items.iter().map(|row| lower.collect(row)).try_collect()?;
        let Ok(length) = rows.iter().map(Vec::len).all_equal_value() else {
            return lower.refuse(Code::Type, "the rows of a table must have one length");
        };
        shape.push(length as i64);
        items = rows.concat();
    }
    let (size, leaves) = (element.size() as usize, element.layout().leaves());
    if (items.len() * size) as u64 > limits::TABLE_BYTES {
        return lower.over_limit("bytes in a table", limits::TABLE_BYTES);
    }
    let mut data = vec![0; items.len() * size];
    for (item, bytes) in items.iter().zip(data.chunks_mut(size)) {
        for (leaf, &(offset, ty)) in lower.leaves_as(item, &element)?.into_iter().zip(&leaves) {
            let Some(known) = lower.b.func.as_const(leaf) else {
                return lower.refuse(Code::NotConstant, "a table's values must be known at compile time");
            };
            bytes[offset as usize..][..ty.size() as usize]
                .copy_from_slice(&known.bits.to_le_bytes()[..ty.size() as usize]);
        }
    }
    lower.allocate_fixed(Space::Constant, element, &shape, data).map(Val::from)
}

fn atomic(lower: &mut Lower, call: &Call) -> Res<Val> {
    let op = AtomicOp::from_name(&call.name["atomic_".len()..]).expect("the table names atomic operations");
    let options = call.args.len() - 2;
    let order = call
        .get(options)
        .map_or(Ok(Order::Relaxed), |it| lower.choice(it, "`order`", Order::ALL, Order::name))?;
    let scope = call
        .get(options + 1)
        .map_or(Ok(Scope::Device), |it| lower.choice(it, "`scope`", Scope::ALL, Scope::name))?;
    if matches!(
        (op, order),
        (AtomicOp::Load, Order::Release | Order::AcqRel) | (AtomicOp::Store, Order::Acquire | Order::AcqRel)
    ) {
        return lower
            .refuse(Code::Arguments, format!("`{}` cannot have the order {:?}", call.name, order.name()));
    }
    let array = lower.as_array(&call[0])?;
    // Another tool's module passes its user's index on, and that tool's rule for negative ones holds.
    let dialect = lower.user_dialect();
    let cell = lower
        .within(crate::lower::frame::Env { dialect, ..lower.env }, |lower| lower.view(&array, &call[1]))?;
    lower.require_writable(&cell)?;
    let takes_floats =
        !matches!(op, AtomicOp::And | AtomicOp::Or | AtomicOp::Xor | AtomicOp::Inc | AtomicOp::Dec);
    let problem = match cell.element {
        _ if cell.rank() > 0 => format!("needs an index for each of the {} axes", array.rank()),
        _ if lower.space(&cell) == Space::Local => {
            "works on global and shared arrays, not on local ones".into()
        }
        // The parts are added one after the other.
        Ty::Complex(part) if matches!(op, AtomicOp::Add | AtomicOp::Sub) => {
            let values = lower.leaves_as(&call[2], &cell.element)?;
            let old = [0, 1].map(|at| {
                let pointer = lower.address(&cell, at * part.size());
                Val::Scalar(
                    lower.b.emit(
                        Op::Atomic(op, order, scope),
                        &[cell.guard, pointer, values[at as usize]],
                        &[part],
                    )[0],
                )
            });
            return Ok(Val::Complex(Rc::new(old)));
        }
        Ty::Scalar(ty) if cell.align < ty.size() => "cannot go through a view that may be misaligned".into(),
        Ty::Scalar(ty) if ty.is_int() || ty.is_float() && takes_floats => {
            let mut args = vec![cell.guard, lower.address(&cell, 0)];
            for position in 2..options {
                args.extend(lower.leaves_as(&call[position], &cell.element)?);
            }
            let results = lower.b.emit(
                Op::Atomic(op, order, scope),
                &args,
                if op == AtomicOp::Store { &[] } else { std::slice::from_ref(&ty) },
            );
            return Ok(results.first().map_or(Val::None, |&old| Val::Scalar(old)));
        }
        ref other => format!("does not work on `{other}`"),
    };
    lower.refuse(Code::Type, format!("`{}` {problem}", call.name))
}

fn index_of(lower: &mut Lower, _: &Call) -> Res<Val> {
    lower.refuse(Code::Arguments, "`indexof` takes an element as it is written, as in `indexof(a[i, j])`")
}

fn reshape(lower: &mut Lower, call: &Call) -> Res<Val> {
    let shape = if let [only] = call[1].items() { only } else { &call[1] };
    lower.as_array(&call[0]).and_then(|array| lower.reshape(&array, shape.items())).map(Val::from)
}

fn view(lower: &mut Lower, call: &Call) -> Res<Val> {
    let (array, element) = (lower.as_array(&call[0])?, lower.as_type(&call[1])?);
    lower.reinterpret(&array, element).map(Val::from)
}

fn permute(lower: &mut Lower, call: &Call) -> Res<Val> {
    let array = lower.as_array(&call[0])?;
    let (rank, mut axes) = (array.rank() as i64, Vec::new());
    for axis in call[1].items() {
        axes.push(lower.int_in(axis, "an axis", -rank..=rank - 1)?.rem_euclid(rank) as usize);
    }
    if !(0..array.rank()).all(|axis| axes.contains(&axis)) || axes.len() > array.rank() {
        return lower
            .refuse(Code::Arguments, format!("`transpose` needs each of the array's {rank} axes once"));
    }
    let [extents, strides] =
        [&array.extents, &array.strides].map(|all| axes.iter().map(|&axis| all[axis]).collect());
    Ok(Array { extents, strides, layout: Layout::Strided, ..(*array).clone() }.into())
}

/// A loop kernel's launcher sees to arguments that overlap, so there only views of one array can.
fn may_overlap(lower: &mut Lower, call: &Call) -> Res<Val> {
    let (a, b, func) = (lower.as_array(&call[0])?, lower.as_array(&call[1])?, &lower.b.func);
    let is_own = |array: &Array| {
        func.producer(array.data)
            .is_some_and(|it| matches!(it.op, Op::Address(alloc) if func.allocs[alloc].bytes.is_some()))
    };
    let spaces = [lower.space(&a), lower.space(&b)];
    let can_meet =
        (spaces[0] == spaces[1] || spaces.contains(&Space::Generic)) && !(is_own(&a) && is_own(&b));
    Ok(lower.bool(a.data == b.data || can_meet && lower.loop_kernel.is_none()))
}

/// Where a view starts, in bytes from a place that is the same for any view that it may overlap.
fn offset(lower: &mut Lower, call: &Call) -> Res<Val> {
    let array = lower.as_array(&call[0])?;
    if lower.loop_kernel.is_some() {
        return Ok(Val::Scalar(lower.byte_offset(&array)));
    }
    let pointer = lower.address(&array, 0);
    let generic = lower.b.cast(pointer, Type::Ptr(Space::Generic));
    let address = lower.b.bitcast(generic, Type::U64);
    Ok(Val::Scalar(lower.b.cast(address, Type::I64)))
}

/// Of the first element, in the array's own space.
fn address(lower: &mut Lower, call: &Call) -> Res<Val> {
    let pointer = lower.as_array(&call[0]).map(|array| lower.address(&array, 0))?;
    Ok(Val::Scalar(lower.b.bitcast(pointer, Type::U64)))
}

fn space(lower: &mut Lower, call: &Call) -> Res<Val> {
    let pointer = lower.as_array(&call[0]).map(|array| lower.b.ty(array.data))?;
    Ok(Val::Str(pointer.name().trim_start_matches("ptr.").into()))
}
