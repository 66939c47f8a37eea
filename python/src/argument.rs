//! A launch's arguments.

use kcc_driver::{Arg, Const, ValueType};
use kcc_ir::{ArrayType, Layout, ParamKind};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::array::{Array, Element};
use crate::reader::Reader;

#[derive(Default)]
pub enum Argument {
    Scalar(Const),
    Value(ValueType, Vec<u8>),
    /// With the stream on which its library uses it.
    Array(kcc_driver::Array, Option<u64>),
    /// A compile-time value, as source text.
    Constant(String),
    #[default]
    LeftOut,
}

/// A complex number, a vector or a struct, as its bytes.
#[pyclass(frozen, module = "kcc._core")]
pub struct Value(ValueType, Vec<u8>);

#[pymethods]
impl Value {
    #[new]
    fn new(element: &Element, bytes: &[u8]) -> Value {
        Value(element.0.clone(), bytes.into())
    }
}

impl Argument {
    /// What the package has prepared: a plain argument, a [`Value`], source text, or `None`.
    pub fn prepared(object: &Bound<PyAny>, narrow: bool) -> PyResult<Argument> {
        if let Ok(text) = object.cast::<PyString>() {
            return Ok(Argument::Constant(text.to_string()));
        }
        if let Ok(value) = object.cast::<Value>() {
            return Ok(Argument::Value(value.get().0.clone(), value.get().1.clone()));
        }
        Reader::read_one(object, narrow)
    }

    /// The type that it gives a generic parameter.
    pub fn kind(&self) -> Option<ParamKind> {
        Some(match self {
            Argument::Scalar(number) => ParamKind::Value(ValueType::Scalar(number.ty)),
            Argument::Value(ty, _) => ParamKind::Value(ty.clone()),
            Argument::Array(array, _) => {
                let (element, rank) = (array.element().clone(), array.shape().len() as u32);
                ParamKind::Array(ArrayType { element, rank, layout: Layout::Strided })
            }
            Argument::Constant(_) | Argument::LeftOut => return None,
        })
    }

    pub fn device(&self) -> Option<&kcc_driver::Device> {
        if let Argument::Array(array, _) = self { Some(array.device()) } else { None }
    }

    #[inline]
    pub fn passed(&self) -> Option<Arg<'_>> {
        match self {
            Argument::Scalar(number) => Some(Arg::Scalar(*number)),
            Argument::Value(ty, bytes) => Some(Arg::Value(ty.clone(), bytes)),
            Argument::Array(array, _) => Some(array.arg()),
            Argument::Constant(_) | Argument::LeftOut => None,
        }
    }
}

/// A view of another library's array, if it is of a kind that is read here.
#[pyfunction]
pub fn borrow(object: Bound<PyAny>) -> PyResult<Option<Array>> {
    let Argument::Array(view, stream) = Reader::read_one(&object, false)? else {
        return Ok(None);
    };
    Ok(Some(Array { view, stream, owner: object.unbind() }))
}
