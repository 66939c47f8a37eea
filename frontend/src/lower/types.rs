//! Types as compile-time values, and conversion to them.

use super::value::Val;
use super::{Lower, Res};
use crate::Code;
use crate::syntax::ast::Name;
use kcc_ir::{Layout, StructType, Type, Value, ValueType};
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

/// What an array's element or an annotated variable can be.
#[derive(Clone, PartialEq)]
pub(crate) enum Ty {
    Scalar(Type),
    /// By the type of each part.
    Complex(Type),
    Vec(Type, u32),
    Struct(Rc<Class>),
}

pub(crate) struct Class {
    pub layout: Arc<StructType>,
    pub fields: Vec<Ty>,
    /// By field.
    pub defaults: Vec<Option<Val>>,
    /// Methods and constants.
    pub members: Vec<(Name, Val)>,
}

/// The annotations that are not a [`Ty`].
pub(crate) enum Spec {
    /// An axis has an extent only where that is a constant.
    Array {
        element: Ty,
        extents: Vec<Option<i64>>,
        layout: Layout,
    },
    Pointer(Ty),
    Const(Option<Ty>),
    /// Numba's `result(parameters...)`.
    Signature(Val, Vec<Val>),
}

impl PartialEq for Class {
    fn eq(&self, other: &Class) -> bool {
        self.layout == other.layout
    }
}

impl Class {
    pub fn field(&self, name: &str) -> Option<usize> {
        self.layout.fields.iter().position(|field| field.name == name)
    }
}

impl From<&ValueType> for Ty {
    fn from(ty: &ValueType) -> Ty {
        match ty {
            ValueType::Scalar(ty) => Ty::Scalar(*ty),
            ValueType::Complex(part) => Ty::Complex(*part),
            ValueType::Vec(lane, lanes) => Ty::Vec(*lane, *lanes),
            ValueType::Struct(layout) => Ty::Struct(Rc::new(Class {
                layout: layout.clone(),
                fields: layout.fields.iter().map(|field| Ty::from(&field.ty)).collect(),
                defaults: vec![None; layout.fields.len()],
                members: Vec::new(),
            })),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.layout().fmt(out)
    }
}

impl Ty {
    pub const INT: Ty = Ty::Scalar(Type::I64);

    pub fn from_name(name: &str) -> Option<Ty> {
        match name {
            "int" => Some(Ty::INT),
            "float" => Some(Ty::Scalar(Type::F64)),
            "c64" => Some(Ty::Complex(Type::F32)),
            "c128" | "complex" => Some(Ty::Complex(Type::F64)),
            _ => Type::from_name(name).map(Ty::Scalar),
        }
    }

    pub fn layout(&self) -> ValueType {
        match self {
            Ty::Scalar(ty) => ValueType::Scalar(*ty),
            Ty::Complex(part) => ValueType::Complex(*part),
            Ty::Vec(lane, lanes) => ValueType::Vec(*lane, *lanes),
            Ty::Struct(class) => ValueType::Struct(class.layout.clone()),
        }
    }

    pub fn size(&self) -> u32 {
        self.layout().size()
    }

    pub fn align(&self) -> u32 {
        self.layout().align()
    }

    /// A value of this type, from its scalars in order.
    pub fn assemble(&self, next: &mut dyn FnMut(Type) -> Value) -> Val {
        match self {
            Ty::Scalar(ty) => Val::Scalar(next(*ty)),
            Ty::Complex(part) => Val::complex(Val::Scalar(next(*part)), Val::Scalar(next(*part))),
            Ty::Vec(lane, lanes) => Val::Vec((0..*lanes).map(|_| next(*lane)).collect()),
            Ty::Struct(class) => {
                Val::Struct(class.clone(), class.fields.iter().map(|field| field.assemble(next)).collect())
            }
        }
    }
}

impl Val {
    /// The scalars of a value that has been converted to a [`Ty`].
    pub fn leaves(&self, out: &mut Vec<Value>) {
        match self {
            Val::Scalar(value) => out.push(*value),
            Val::Complex(parts) => parts.iter().for_each(|part| part.leaves(out)),
            Val::Vec(lanes) => out.extend(lanes.iter()),
            Val::Struct(_, fields) => fields.iter().for_each(|field| field.leaves(out)),
            _ => {}
        }
    }
}

impl Lower {
    /// The type that a value has when nothing else decides.
    pub fn type_of(&self, val: &Val) -> Option<Ty> {
        Some(match val {
            Val::Complex(parts) => Ty::Complex(self.real_type(&parts[0])?),
            Val::Vec(lanes) => Ty::Vec(self.b.ty(lanes[0]), lanes.len() as u32),
            Val::Struct(class, _) => Ty::Struct(class.clone()),
            _ => Ty::Scalar(self.real_type(val)?),
        })
    }

    pub fn as_type(&mut self, val: &Val) -> Res<Ty> {
        if let Val::Type(ty) = val { Ok(ty.clone()) } else { self.expected("a type such as `f32`", val) }
    }

    /// Converts as a store does.
    pub fn convert(&mut self, val: &Val, to: &Ty) -> Res<Val> {
        match (val, to) {
            (Val::Complex(_), Ty::Scalar(Type::Bool)) => self.truth(val).map(Val::Scalar),
            (Val::Complex(_), Ty::Scalar(_)) => {
                let error = self.error(Code::Type, format!("a complex number cannot be converted to `{to}`"));
                self.fail(error.help("take `.real`, `.imag` or `abs(...)`"))
            }
            (_, &Ty::Scalar(ty)) if val.is_real() => self.scalar(val, ty).map(Val::Scalar),
            (_, &Ty::Complex(part)) if val.is_number() => {
                let [real, imaginary] = self.parts(val);
                Ok(Val::complex(
                    Val::Scalar(self.scalar(&real, part)?),
                    Val::Scalar(self.scalar(&imaginary, part)?),
                ))
            }
            (_, &Ty::Vec(lane, count)) => match self.lanes(val, count as usize) {
                Some(lanes) => {
                    lanes.iter().map(|each| self.scalar(each, lane)).collect::<Res<_>>().map(Val::Vec)
                }
                None => self.expected(&format!("`{to}`"), val),
            },
            (Val::Struct(class, fields), Ty::Struct(wanted))
                if class.layout.fields == wanted.layout.fields =>
            {
                Ok(Val::Struct(wanted.clone(), fields.clone()))
            }
            _ => self.expected(&format!("`{to}`"), val),
        }
    }

    /// The scalars of a value, once it is converted.
    pub fn leaves_as(&mut self, val: &Val, to: &Ty) -> Res<Vec<Value>> {
        let mut leaves = Vec::new();
        self.convert(val, to)?.leaves(&mut leaves);
        Ok(leaves)
    }

    /// The lanes of a vector or tuple that has `count` of them, or as many copies of a real number.
    pub fn lanes(&self, val: &Val, count: usize) -> Option<Vec<Val>> {
        let lanes = match val {
            Val::Vec(lanes) => lanes.iter().copied().map(Val::Scalar).collect(),
            Val::Tuple(tuple) => tuple.items.clone(),
            _ => vec![val.is_real().then(|| val.clone())?; count],
        };
        (lanes.len() == count).then_some(lanes)
    }

    /// The real and imaginary parts of any number.
    pub fn parts(&mut self, val: &Val) -> [Val; 2] {
        match val {
            Val::Complex(parts) => (**parts).clone(),
            Val::Scalar(value) => [val.clone(), Val::Scalar(self.b.zero(self.b.ty(*value)))],
            Val::Int(_) => [val.clone(), 0.into()],
            _ => [val.clone(), Val::Float(0.0)],
        }
    }

    /// Gives a weak number the type that it has alone.
    pub fn harden(&mut self, val: &Val) -> Res<Val> {
        match self.type_of(val) {
            Some(ty) => self.convert(val, &ty),
            None => self.expected("a number, a vector or a struct", val),
        }
    }
}
