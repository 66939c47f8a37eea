//! Where paths meet: finds a type that all their values take, and takes values apart to carry them there.

use super::array::Array;
use super::frame::{Dialect, Env};
use super::number::Number;
use super::types::Ty;
use super::value::{Iterator, Val};
use super::{Lower, Res};
use crate::{Code, Diagnostic};
use itertools::Itertools;
use kcc_ir::{Layout, Space, Span, Type, Value};
use num_integer::Integer;
use std::rc::Rc;

/// The arrangement of a value that crosses from one region into another.
#[derive(Clone)]
pub(crate) enum Kind {
    /// The same on every path, and visible after them, so nothing is carried.
    Same(Val),
    Typed(Ty),
    WeakFloat,
    WeakComplex,
    Tuple(Vec<Kind>),
    Optional(Box<Kind>),
    /// The values that are set in this model hold on every path; the rest are carried.
    Array(Rc<ArrayKind>),
}

#[derive(Clone, PartialEq)]
pub(crate) struct ArrayKind {
    element: Ty,
    space: Space,
    unit: u32,
    align: u32,
    layout: Layout,
    writable: bool,
    bounded: bool,
    name: Option<Rc<str>>,
    /// The guard, the extents and the strides.
    shape: Vec<Option<Value>>,
}

impl PartialEq for Kind {
    fn eq(&self, other: &Kind) -> bool {
        match (self, other) {
            (Kind::Same(Val::Conflict(_)), Kind::Same(Val::Conflict(_))) => true,
            (Kind::Same(a), Kind::Same(b)) => a.is(b),
            (Kind::Typed(a), Kind::Typed(b)) => a == b,
            (Kind::WeakFloat, Kind::WeakFloat) | (Kind::WeakComplex, Kind::WeakComplex) => true,
            (Kind::Tuple(a), Kind::Tuple(b)) => a == b,
            (Kind::Optional(a), Kind::Optional(b)) => a == b,
            (Kind::Array(a), Kind::Array(b)) => a == b,
            _ => false,
        }
    }
}

/// The start of a construct. What is older is visible after it.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    values: usize,
    frames: usize,
    pub span: Span,
}

impl Lower {
    pub fn mark(&self) -> Mark {
        Mark { values: self.b.func.value_count(), frames: self.frames.len(), span: self.b.span }
    }

    fn is_older(&self, value: Value, mark: Mark) -> bool {
        (value.as_u32() as usize) < mark.values || self.b.func.as_const(value).is_some()
    }

    /// Whether a value means the same outside the construct.
    fn survives(&self, val: &Val, mark: Mark, depth: usize) -> bool {
        let holds = |env: Env| {
            let mut young =
                self.chain(env).filter(|&frame| frame >= mark.frames).map(|frame| &self.frames[frame]);
            // A function that is stored in the frame that it captures would lead round for ever.
            depth > 2
                || young.all(|frame| {
                    let variables = frame.variables.iter().filter_map(|variable| variable.value.as_ref());
                    variables
                        .chain(frame.fixed.iter().map(|fixed| &fixed.value))
                        .all(|it| self.survives(it, mark, depth + 1))
                })
        };
        let inner = match val {
            Val::Function(closure) => {
                holds(closure.env)
                    && closure.defaults.iter().flatten().all(|it| self.survives(it, mark, depth + 1))
            }
            Val::Iterator(iterator) => !matches!(**iterator, Iterator::Generator(.., env) if !holds(env)),
            Val::Tuple(tuple) => return tuple.items.iter().all(|item| self.survives(item, mark, depth)),
            _ => true,
        };
        inner && val.all_values(&|value| self.is_older(value, mark))
    }

    /// The kind that one or more values share; a conflict if they have none.
    pub fn join(&mut self, vals: &[&Val], mark: Mark) -> Kind {
        let first = vals[0];
        if let Some(&bad) = vals.iter().find(|val| matches!(val, Val::Poison | Val::Conflict(_))) {
            return Kind::Same(bad.clone());
        }
        if vals.iter().all(|val| val.is(first)) && self.survives(first, mark, 0) {
            return Kind::Same(first.clone());
        }
        self.join_carried(vals, mark)
    }

    /// As [`Lower::join`], but numbers are carried even if they are all the same.
    pub fn join_carried(&mut self, vals: &[&Val], mark: Mark) -> Kind {
        let first = vals[0];
        let kind = match first {
            _ if vals.iter().all(|val| val.is_number()) => self.join_numbers(vals),
            _ if self.env.dialect == Dialect::Numba
                && let there = vals.iter().filter_map(|val| val.if_there()).collect_vec()
                && !there.is_empty()
                && there.iter().all(|val| val.is_number()) =>
            {
                self.join_numbers(&there).map(|kind| Kind::Optional(kind.into()))
            }
            Val::Tuple(tuple)
                if vals
                    .iter()
                    .all(|val| matches!(val, Val::Tuple(it) if it.items.len() == tuple.items.len())) =>
            {
                let column = |at: usize| vals.iter().map(|val| &val.items()[at]).collect_vec();
                Some(Kind::Tuple((0..tuple.items.len()).map(|at| self.join(&column(at), mark)).collect()))
            }
            Val::Array(_) => self.join_arrays(vals, mark),
            Val::Struct(..) => {
                vals.iter().map(|val| self.type_of(val)).all_equal_value().ok().flatten().map(Kind::Typed)
            }
            _ if vals.iter().all(|val| val.is(first)) && self.survives(first, mark, 0) => {
                Some(Kind::Same(first.clone()))
            }
            _ => self.join_vectors(vals),
        };
        kind.unwrap_or_else(|| Kind::Same(Val::Conflict(Rc::new(self.conflict(vals, mark)))))
    }

    fn conflict(&self, vals: &[&Val], mark: Mark) -> Diagnostic {
        let names = vals.iter().map(|val| format!("`{}`", self.describe(val))).unique().take(3).collect_vec();
        let (message, help) = match &names[..] {
            [only] => (
                format!("which {only} this is would be known only at run time"),
                "choose it with a compile-time condition, or use it inside each branch",
            ),
            _ if vals.iter().all(|val| self.is_integer(val)) => (
                format!("this is {} on different paths, and no type holds both", names.join(" or ")),
                "convert one of them, with `i64(...)` or `u64(...)`",
            ),
            _ => (
                format!("this is {} on different paths", names.join(" or ")),
                "give it the same type on every path",
            ),
        };
        self.error(Code::Join, message).label(mark.span, "the paths meet here").help(help)
    }

    fn join_numbers(&mut self, vals: &[&Val]) -> Option<Kind> {
        let real = |val: &&Val| if let Val::Complex(parts) = val { parts[0].clone() } else { (*val).clone() };
        let joined = self.join_reals(&vals.iter().map(real).collect_vec())?;
        Some(match (vals.iter().all(|val| val.is_real()), joined) {
            (true, Number::Typed(ty)) => Kind::Typed(Ty::Scalar(ty)),
            (true, _) => Kind::WeakFloat,
            (false, Number::Typed(ty)) => {
                Kind::Typed(Ty::Complex(if ty == Type::F64 { ty } else { Type::F32 }))
            }
            (false, _) => Kind::WeakComplex,
        })
    }

    fn join_reals(&mut self, vals: &[Val]) -> Option<Number> {
        let has = |ty: Type| vals.iter().any(|val| self.real_type(val) == Some(ty));
        let all_integers = vals.iter().all(|val| self.is_integer(val));
        if all_integers && has(Type::U64) && self.env.dialect == Dialect::Kcc {
            let mut signed =
                vals.iter().filter(|val| self.real_type(val).is_some_and(Type::is_signed)).collect_vec();
            signed.retain(|val| self.known_int(val).is_none_or(|value| value < 0));
            return signed
                .into_iter()
                .all(|val| self.guesses.excuse(val))
                .then_some(Number::Typed(Type::U64));
        }
        let classes = vals.iter().map(|val| match self.number(val) {
            Some(Number::WeakInt(ty)) => Some(Number::Typed(ty)),
            other => other,
        });
        let classes: Vec<Number> = classes.collect::<Option<_>>()?;
        classes.into_iter().reduce(|a, b| if a == b { a } else { self.env.dialect.promote(a, b) })
    }

    fn join_vectors(&mut self, vals: &[&Val]) -> Option<Kind> {
        let count =
            vals.iter().find_map(|val| if let Val::Vec(lanes) = val { Some(lanes.len()) } else { None })?;
        let firsts: Vec<Val> =
            vals.iter().map(|val| Some(self.lanes(val, count)?.swap_remove(0))).collect::<Option<_>>()?;
        Some(Kind::Typed(Ty::Vec(self.join_reals(&firsts)?.ty(), count as u32)))
    }

    fn join_arrays(&mut self, vals: &[&Val], mark: Mark) -> Option<Kind> {
        let arrays = vals.iter().map(|val| if let Val::Array(array) = val { Some(&**array) } else { None });
        let arrays: Vec<&Array> = arrays.collect::<Option<_>>()?;
        let (element, rank, bounded) = arrays
            .iter()
            .map(|array| (&array.element, array.rank(), array.bounded))
            .all_equal_value()
            .ok()?;
        let unit = arrays.iter().fold(0, |unit, array| array.unit.gcd(&unit));
        let same_unit = arrays.iter().all(|array| array.unit == unit);
        let shared = |at: usize| {
            let value = arrays.iter().map(|array| array.shape_values().nth(at)).all_equal_value().ok()??;
            (self.is_older(value, mark) && (same_unit || at <= rank)).then_some(value)
        };
        Some(Kind::Array(Rc::new(ArrayKind {
            element: element.clone(),
            space: arrays.iter().map(|array| self.space(array)).all_equal_value().unwrap_or(Space::Generic),
            unit,
            align: arrays.iter().map(|array| array.align).min()?,
            layout: arrays.iter().map(|array| array.layout).all_equal_value().unwrap_or(Layout::Strided),
            writable: arrays.iter().all(|array| array.writable),
            bounded,
            name: arrays.iter().map(|array| &array.name).all_equal_value().ok().cloned().flatten(),
            shape: (0..1 + 2 * rank).map(shared).collect(),
        })))
    }

    /// Adds the IR values that carry `val` as `kind`. A value that was never assigned is all zeros.
    pub fn carry(&mut self, val: Option<&Val>, kind: &Kind, out: &mut Vec<Value>) -> Res {
        match (kind, val) {
            (Kind::Same(_), _) => {}
            (Kind::Typed(ty), Some(val)) => out.extend(self.leaves_as(val, ty)?),
            (Kind::WeakFloat, Some(val)) => out.push(self.scalar(val, Type::F64)?),
            (Kind::WeakComplex, Some(val)) => out.extend(self.leaves_as(val, &Ty::Complex(Type::F64))?),
            (Kind::Tuple(kinds), Some(val)) => kinds
                .iter()
                .zip(val.items())
                .try_for_each(|(kind, item)| self.carry(Some(item), kind, out))?,
            (Kind::Optional(kind), Some(val)) => {
                out.push(self.is_there(val));
                self.carry(val.if_there(), kind, out)?;
            }
            (Kind::Array(model), Some(Val::Array(array))) => {
                let array = self.rebased(array, model.unit);
                out.push(self.b.cast(array.data, Type::Ptr(model.space)));
                out.extend(
                    array.shape_values().zip(&model.shape).filter(|pair| pair.1.is_none()).map(|pair| pair.0),
                );
            }
            _ => out.extend(kind.types().into_iter().map(|ty| self.b.zero(ty))),
        }
        Ok(())
    }

    /// Whether a value is other than `None`.
    pub fn is_there(&mut self, val: &Val) -> Value {
        if let &Val::Optional(there, _) = val { there } else { self.b.bool(val.if_there().is_some()) }
    }

    /// The kind for a variable that some paths do not assign: there it reads as zero, or as an empty array.
    pub fn or_zero(&mut self, kind: Kind, mark: Mark) -> Kind {
        match kind {
            Kind::Same(val @ (Val::Poison | Val::Conflict(_))) => Kind::Same(val),
            Kind::Same(val) => match self.join_carried(&[&val], mark) {
                same @ Kind::Same(_) => same,
                carried => self.or_zero(carried, mark),
            },
            Kind::Tuple(kinds) => {
                Kind::Tuple(kinds.into_iter().map(|kind| self.or_zero(kind, mark)).collect())
            }
            Kind::Array(model) => {
                Kind::Array(Rc::new(ArrayKind { shape: vec![None; model.shape.len()], ..(*model).clone() }))
            }
            _ => kind,
        }
    }
}

impl Kind {
    /// The value, from what carries it.
    pub fn assemble(&self, next: &mut dyn FnMut(Type) -> Value) -> Val {
        match self {
            Kind::Same(val) => val.clone(),
            Kind::Typed(ty) => ty.assemble(next),
            Kind::WeakFloat => Val::Weak(next(Type::F64)),
            Kind::WeakComplex => Val::complex(Val::Weak(next(Type::F64)), Val::Weak(next(Type::F64))),
            Kind::Tuple(kinds) => Val::tuple(kinds.iter().map(|kind| kind.assemble(next))),
            Kind::Optional(kind) => Val::Optional(next(Type::Bool), kind.assemble(next).into()),
            Kind::Array(model) => {
                let ArrayKind { element, space, unit, align, layout, writable, bounded, name, shape } =
                    (**model).clone();
                let data = next(Type::Ptr(space));
                let types = std::iter::once(Type::Bool).chain(std::iter::repeat(Type::I64));
                let values = shape
                    .iter()
                    .zip(types)
                    .map(|(known, ty)| known.unwrap_or_else(|| next(ty)))
                    .collect_vec();
                let (extents, strides) = values[1..].split_at(values.len() / 2);
                let plain = Array::new(data, values[0], element, extents.into(), strides.into());
                Val::Array(Rc::new(Array {
                    unit,
                    align,
                    base_align: align,
                    layout,
                    writable,
                    bounded,
                    name,
                    ..plain
                }))
            }
        }
    }

    pub fn types(&self) -> Vec<Type> {
        let mut types = Vec::new();
        self.assemble(&mut |ty| {
            types.push(ty);
            Value::from_u32(0)
        });
        types
    }
}
