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

    /// Whether it is an array in Fortran order and not in C order, as a transposed one is.
    #[inline]
    pub fn is_transposed(&self) -> bool {
        matches!(self, Argument::Array(array, _)
            if matches!(array.strides(), &[_, .., last] if last != 1) && array.has_layout(Layout::F))
    }

    /// The type that it gives a generic parameter. Any strides suit that, unless it is to tell `transposed` arrays.
    pub fn kind(&self, transposed: bool) -> Option<ParamKind> {
        Some(match self {
            Argument::Scalar(number) => ParamKind::Value(ValueType::Scalar(number.ty)),
            Argument::Value(ty, _) => ParamKind::Value(ty.clone()),
            Argument::Array(array, _) => {
                let (element, rank) = (array.element().clone(), array.shape().len() as u32);
                let layout = if transposed && self.is_transposed() { Layout::F } else { Layout::Strided };
                ParamKind::Array(ArrayType { element, rank, layout })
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
