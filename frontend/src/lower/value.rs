//! What an expression evaluates to: a compile-time value, or IR values in some arrangement.

use super::array::Array;
use super::builtins::Builtin;
use super::decorator::Decorator;
use super::frame::Env;
use super::types::{Class, Spec, Ty};
use super::{Lower, Res};
use crate::diagnostic::abridge;
use crate::modules::ScopeId;
use crate::syntax::ast::{self, Name};
use crate::{Code, Diagnostic, limits};
use itertools::Itertools;
use kcc_ir::{Const, ForInfo, Position, Style, Type, Value};
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use std::rc::Rc;

#[derive(Clone)]
pub(crate) enum Val {
    None,
    Ellipsis,
    Str(Name),
    /// The weak constants.
    Int(BigInt),
    Float(f64),
    /// A typed scalar, which may be an IR constant.
    Scalar(Value),
    /// A weak float that is computed at run time, in `f64`.
    Weak(Value),
    /// The real and imaginary parts: two weak floats, or two scalars of one type.
    Complex(Rc<[Val; 2]>),
    Vec(Rc<[Value]>),
    Struct(Rc<Class>, Rc<[Val]>),
    Tuple(Rc<Tuple>),
    Array(Rc<Array>),
    /// `a.flat`.
    Flat(Rc<Array>),
    Slice(Rc<[Val; 3]>),
    /// In a subscript: a negative index that counts from the end.
    FromEnd(i64),
    Type(Ty),
    /// The type of an array, a pointer or a `const` parameter.
    Spec(Rc<Spec>),
    Function(Rc<Closure>),
    Builtin(&'static Builtin),
    /// A function and its first argument.
    Method(Rc<[Val; 2]>),
    Decorator(Rc<Decorator>),
    Module(ScopeId),
    /// `threadIdx` and its kin.
    Position(Position),
    Iterator(Rc<Iterator>),
    /// An f-string's parts.
    Format(Rc<[Val]>),
    /// Such a part that is a number with a format.
    Styled(Value, Style),
    /// Numba's number that may be `None`: whether it is there, and the number.
    Optional(Value, Rc<Val>),
    /// What paths with no common type leave in a variable. It is an error only if it is used.
    Conflict(Rc<Diagnostic>),
    /// The result of an error that has been reported.
    Poison,
}

pub(crate) struct Tuple {
    pub items: Vec<Val>,
    /// The count of items at every level, and the number of levels. Shared parts can make both explode.
    weight: (usize, usize),
}

pub(crate) struct Closure {
    pub function: Rc<ast::Function>,
    pub env: Env,
    /// By parameter.
    pub defaults: Vec<Option<Val>>,
    pub decorator: Option<Rc<Decorator>>,
}

pub(crate) struct Range {
    pub start: Value,
    pub stop: Value,
    pub step: Value,
    pub info: ForInfo,
    /// The type that the loop's variable has.
    pub index: Type,
}

pub(crate) enum Iterator {
    Range(Range),
    Enumerate(Val, Val),
    Zip(Vec<Val>),
    /// The first `for` clause's iterable is evaluated at once, as in Python.
    Generator(Rc<ast::Generator>, Val, Env),
}

impl From<i64> for Val {
    fn from(value: i64) -> Val {
        Val::Int(value.into())
    }
}

impl Val {
    pub fn complex(real: Val, imaginary: Val) -> Val {
        Val::Complex(Rc::new([real, imaginary]))
    }

    pub fn tuple(items: impl IntoIterator<Item = Val>) -> Val {
        let items = items.into_iter().collect_vec();
        let inner = items
            .iter()
            .filter_map(|item| if let Val::Tuple(inner) = item { Some(inner.weight) } else { None });
        let weight = inner.fold((items.len(), 1), |all, each| (all.0 + each.0, all.1.max(each.1 + 1)));
        Val::Tuple(Rc::new(Tuple { items, weight }))
    }

    /// The items of a tuple, or else the value itself.
    pub fn items(&self) -> &[Val] {
        if let Val::Tuple(tuple) = self { &tuple.items } else { std::slice::from_ref(self) }
    }

    /// What it is unless it is `None`.
    pub fn if_there(&self) -> Option<&Val> {
        match self {
            Val::None => None,
            Val::Optional(_, inner) => Some(inner),
            other => Some(other),
        }
    }

    pub fn is_real(&self) -> bool {
        matches!(self, Val::Int(_) | Val::Float(_) | Val::Scalar(_) | Val::Weak(_))
    }

    pub fn is_number(&self) -> bool {
        self.is_real() || matches!(self, Val::Complex(_))
    }

    /// Whether two values are known to be the same, without looking at what instructions compute.
    pub fn is(&self, other: &Val) -> bool {
        let all = |a: &[Val], b: &[Val]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is(b));
        match (self, other) {
            (Val::None, Val::None) | (Val::Ellipsis, Val::Ellipsis) | (Val::Poison, Val::Poison) => true,
            (Val::Str(a), Val::Str(b)) => a == b,
            (Val::Int(a), Val::Int(b)) => a == b,
            (Val::Float(a), Val::Float(b)) => a.to_bits() == b.to_bits(),
            (Val::Scalar(a), Val::Scalar(b)) | (Val::Weak(a), Val::Weak(b)) => a == b,
            (Val::Complex(a), Val::Complex(b)) | (Val::Method(a), Val::Method(b)) => all(&a[..], &b[..]),
            (Val::Vec(a), Val::Vec(b)) => a == b,
            (Val::Struct(class, a), Val::Struct(other, b)) => class == other && all(a, b),
            (Val::Tuple(a), Val::Tuple(b)) => Rc::ptr_eq(a, b) || all(&a.items, &b.items),
            (Val::Array(a), Val::Array(b)) | (Val::Flat(a), Val::Flat(b)) => Rc::ptr_eq(a, b),
            (Val::Slice(a), Val::Slice(b)) => all(&a[..], &b[..]),
            (Val::Type(a), Val::Type(b)) => a == b,
            (Val::Spec(a), Val::Spec(b)) => Rc::ptr_eq(a, b),
            (Val::Function(a), Val::Function(b)) => Rc::ptr_eq(a, b),
            (Val::Builtin(a), Val::Builtin(b)) => a.name == b.name,
            (Val::Module(a), Val::Module(b)) => a == b,
            (Val::Position(a), Val::Position(b)) => a == b,
            (Val::Iterator(a), Val::Iterator(b)) => Rc::ptr_eq(a, b),
            (Val::Optional(there, a), Val::Optional(also, b)) => there == also && a.is(b),
            (Val::Conflict(a), Val::Conflict(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Whether every IR value inside passes a test. What a function captures is not inside it.
    pub fn all_values(&self, test: &impl Fn(Value) -> bool) -> bool {
        let all = |items: &[Val]| items.iter().all(|item| item.all_values(test));
        match self {
            Val::Scalar(value) | Val::Weak(value) | Val::Styled(value, _) => test(*value),
            Val::Complex(parts) | Val::Method(parts) => all(&parts[..]),
            Val::Vec(lanes) => lanes.iter().copied().all(test),
            Val::Struct(_, items) | Val::Format(items) => all(items),
            Val::Tuple(tuple) => all(&tuple.items),
            Val::Slice(parts) => all(&parts[..]),
            Val::Optional(there, inner) => test(*there) && inner.all_values(test),
            Val::Array(array) | Val::Flat(array) => array.values().all(test),
            Val::Iterator(iterator) => match &**iterator {
                Iterator::Range(range) => [range.start, range.stop, range.step].into_iter().all(test),
                Iterator::Enumerate(items, start) => items.all_values(test) && start.all_values(test),
                Iterator::Zip(items) => all(items),
                Iterator::Generator(_, first, _) => first.all_values(test),
            },
            _ => true,
        }
    }
}

impl Lower {
    pub fn bool(&mut self, value: bool) -> Val {
        Val::Scalar(self.b.bool(value))
    }

    /// A tuple whose size the user controls.
    pub fn tuple(&mut self, items: Vec<Val>) -> Res<Val> {
        match Val::tuple(items) {
            Val::Tuple(tuple) if tuple.weight.0 > limits::ITEMS => {
                self.over_limit("items in a tuple", limits::ITEMS)
            }
            Val::Tuple(tuple) if tuple.weight.1 > limits::NESTING => {
                self.over_limit("nested tuples", limits::NESTING)
            }
            tuple => Ok(tuple),
        }
    }

    pub fn is_constant(&self, val: &Val) -> bool {
        val.all_values(&|value| self.b.func.as_const(value).is_some())
    }

    /// The value of an integer or `bool` that is known now.
    pub fn known_int(&self, val: &Val) -> Option<i128> {
        match val {
            Val::Int(value) => value.to_i128(),
            Val::Scalar(value) => self.b.func.as_int(*value),
            _ => None,
        }
    }

    /// As [`Lower::known_int`], for `what`, which must lie in a range.
    pub fn int_in(&mut self, val: &Val, what: &str, range: std::ops::RangeInclusive<i64>) -> Res<i64> {
        if !self.is_integer(val) {
            return self.expected(&format!("an integer for {what}"), val);
        }
        if !self.is_constant(val) {
            let error = self.error(Code::NotConstant, format!("{what} must be known at compile time"));
            return self.fail(error.help("use a literal, a top-level constant or a `const[int]` parameter"));
        }
        match self.known_int(val).and_then(|value| i64::try_from(value).ok()) {
            Some(value) if range.contains(&value) => Ok(value),
            _ => {
                let (least, most, given) = (range.start(), range.end(), self.show(val));
                self.refuse(Code::Arguments, format!("{what} must be from {least} to {most}, not {given}"))
            }
        }
    }

    pub fn string(&mut self, val: &Val, what: &str) -> Res<Name> {
        if let Val::Str(text) = val {
            Ok(text.clone())
        } else {
            self.expected(&format!("a string for {what}"), val)
        }
    }

    /// Whether it is an integer or a `bool`.
    pub fn is_integer(&self, val: &Val) -> bool {
        matches!(val, Val::Int(_)) || matches!(val, Val::Scalar(value) if !self.b.ty(*value).is_float())
    }

    /// Its type, as messages name it.
    pub fn describe(&self, val: &Val) -> String {
        match val {
            Val::None => "None".into(),
            Val::Ellipsis => "...".into(),
            Val::Str(_) | Val::Format(_) | Val::Styled(..) => "str".into(),
            Val::Int(_) | Val::FromEnd(_) => "int".into(),
            Val::Float(_) | Val::Weak(_) => "float".into(),
            Val::Complex(parts) if !matches!(parts[0], Val::Scalar(_)) => "complex".into(),
            Val::Scalar(_) | Val::Complex(_) | Val::Vec(_) | Val::Struct(..) => {
                self.type_of(val).map(|ty| ty.to_string()).unwrap_or_default()
            }
            Val::Tuple(tuple) => parenthesise(tuple.items.iter().map(|item| self.describe(item))),
            Val::Array(array) => array.type_name(),
            Val::Flat(array) => format!("{}.flat", array.type_name()),
            Val::Slice(_) => "slice".into(),
            Val::Type(ty) => format!("type[{ty}]"),
            Val::Spec(_) => "type".into(),
            Val::Function(closure) => format!("function {}", closure.function.name.name),
            Val::Builtin(builtin) => format!("function {}", builtin.name),
            Val::Method(_) => "method".into(),
            Val::Decorator(_) => "decorator".into(),
            Val::Module(_) => "module".into(),
            Val::Position(_) => "dim3".into(),
            Val::Iterator(_) => "iterator".into(),
            Val::Optional(_, inner) => format!("{} | None", self.describe(inner)),
            Val::Conflict(_) | Val::Poison => "unknown".into(),
        }
    }

    /// A constant as it could be written; anything else by its type.
    pub fn show(&self, val: &Val) -> String {
        match val {
            Val::Str(text) => format!("{:?}", abridge(text)),
            Val::Int(value) => abridge(&value.to_string()),
            Val::Float(value) => Const::float(Type::F64, *value).to_string(),
            Val::Scalar(value) | Val::Weak(value) => {
                self.b.func.as_const(*value).map_or_else(|| self.describe(val), |it| it.to_string())
            }
            Val::Tuple(tuple) => parenthesise(tuple.items.iter().map(|item| self.show(item))),
            Val::Type(ty) => ty.to_string(),
            _ => self.describe(val),
        }
    }
}

fn parenthesise(items: impl ExactSizeIterator<Item = String>) -> String {
    let end = match items.len() {
        1 => ",",
        9.. => ", ...",
        _ => "",
    };
    abridge(&format!("({}{end})", items.take(8).format(", ")))
}
