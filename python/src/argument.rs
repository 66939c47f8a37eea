//! From Python objects to arguments.

use kcc_driver::{Arg, Const, MAX_RANK, Type, ValueType};
use kcc_ir::{ArrayType, Layout, ParamKind};
use parking_lot::Mutex;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString, PyType};
use smallvec::SmallVec;

use crate::array::{Array, Element};
use crate::cupy::{self, CuPy};
use crate::device::Place;
use crate::dlpack::Exchange;

pub type Axes<T> = SmallVec<[T; MAX_RANK]>;
pub type Arguments = SmallVec<[Argument; 8]>;

pub enum Argument {
    Scalar(Const),
    Value(ValueType, Vec<u8>),
    /// With the stream on which its library uses it.
    Array(kcc_driver::Array, Option<u64>),
    /// A compile-time value, as source text.
    Constant(String),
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
    /// A number or a device array, if it is one that needs no Python code. Under `narrow`, Python's own numbers
    /// have 32 bits where they fit.
    #[inline]
    pub fn plain(object: &Bound<PyAny>, narrow: bool, seen: &mut Seen) -> PyResult<Option<Argument>> {
        let number = if let Ok(number) = object.cast_exact::<PyFloat>() {
            Some(Const::float(if narrow { Type::F32 } else { Type::F64 }, number.value()))
        } else if object.is_exact_instance_of::<PyInt>() {
            let fitting = |value| if narrow && i32::try_from(value).is_ok() { Type::I32 } else { Type::I64 };
            let signed = object.extract().map(|value| Const::int(fitting(value), value));
            signed.or_else(|_| object.extract().map(|bits| Const { ty: Type::U64, bits })).ok()
        } else if let Ok(flag) = object.cast_exact::<PyBool>() {
            Some(Const::bool(flag.is_true()))
        } else {
            let class = object.get_type_ptr().addr();
            let reader = match seen.reader {
                Some((known, reader)) if known == class => reader,
                _ => {
                    seen.place = None;
                    seen.reader.insert((class, Reader::of(object)?)).1
                }
            };
            return reader.read(object, seen);
        };
        Ok(number.map(Argument::Scalar))
    }

    /// What the package has prepared: a plain argument, a [`Value`], source text, or `None`.
    pub fn prepared(object: &Bound<PyAny>, narrow: bool) -> PyResult<Argument> {
        if let Ok(text) = object.cast::<PyString>() {
            return Ok(Argument::Constant(text.to_string()));
        }
        if let Ok(value) = object.cast::<Value>() {
            return Ok(Argument::Value(value.get().0.clone(), value.get().1.clone()));
        }
        Ok(Argument::plain(object, narrow, &mut Seen::default())?.unwrap_or(Argument::LeftOut))
    }

    /// The type that it gives a generic parameter.
    #[inline]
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
    let Some(Argument::Array(view, stream)) = Argument::plain(&object, false, &mut Seen::default())? else {
        return Ok(None);
    };
    Ok(Some(Array { view, stream, owner: object.unbind() }))
}

/// What reading a launch's earlier arguments found, which the next ones usually share.
#[derive(Default)]
pub struct Seen {
    /// By the address of a class.
    reader: Option<(usize, Reader)>,
    /// That of the class's arrays.
    place: Option<Place>,
    cupy: cupy::Seen,
}

/// How to read the objects of one class.
#[derive(Clone, Copy)]
enum Reader {
    Own,
    Exchange(Exchange),
    CuPy(CuPy),
    NumPyScalar(Type),
    Other,
}

impl Reader {
    #[inline]
    fn of(object: &Bound<PyAny>) -> PyResult<Reader> {
        static KNOWN: Mutex<Vec<(Py<PyType>, Reader)>> = Mutex::new(Vec::new());
        let class = object.get_type();
        if let Some(&(_, reader)) = KNOWN.lock().iter().find(|(known, _)| known.is(&class)) {
            return Ok(reader);
        }
        let reader = Reader::choose(object, &class)?;
        KNOWN.lock().push((class.unbind(), reader));
        Ok(reader)
    }

    #[cold]
    fn choose(object: &Bound<PyAny>, class: &Bound<PyType>) -> PyResult<Reader> {
        let modules = object.py().import("sys")?.getattr("modules")?;
        let is_a = |module: &str, name: &str| {
            modules
                .get_item(module)
                .and_then(|module| object.is_instance(&module.getattr(name)?))
                .unwrap_or(false)
        };
        Ok(if object.is_instance_of::<Array>() {
            Reader::Own
        } else if is_a("cupy", "ndarray") {
            CuPy::of(object).map_or(Reader::Other, Reader::CuPy)
        } else if is_a("numpy", "generic") {
            if let Some(ValueType::Scalar(ty)) = element_of(object)? {
                Reader::NumPyScalar(ty)
            } else {
                Reader::Other
            }
        } else {
            Exchange::of(class).map_or(Reader::Other, Reader::Exchange)
        })
    }

    #[inline]
    fn read(self, object: &Bound<PyAny>, seen: &mut Seen) -> PyResult<Option<Argument>> {
        match self {
            Reader::Own => {
                let array = object.cast::<Array>()?.get();
                Ok(Some(Argument::Array(array.view.clone(), array.stream)))
            }
            Reader::Exchange(exchange) => exchange.borrow(object, &mut seen.place),
            Reader::CuPy(cupy) => cupy.borrow(object, &mut seen.cupy),
            Reader::NumPyScalar(ty) => Ok(Some(Argument::Scalar(match ty {
                Type::Bool => Const::bool(object.is_truthy()?),
                _ if ty.is_float() => Const::float(ty, object.extract()?),
                _ if ty.is_signed() => Const::int(ty, object.extract()?),
                _ => Const { ty, bits: object.extract()? },
            }))),
            Reader::Other => Ok(None),
        }
    }
}

/// The element type of an object with a NumPy `dtype`, from the number of that.
#[inline]
pub fn element_of(object: &Bound<PyAny>) -> PyResult<Option<ValueType>> {
    use Type::*;
    let py = object.py();
    Ok(match object.getattr(intern!(py, "dtype"))?.getattr(intern!(py, "num"))?.extract()? {
        number @ 0..=12 => {
            Some(ValueType::Scalar([Bool, I8, U8, I16, U16, I32, U32, I64, U64, I64, U64, F32, F64][number]))
        }
        14 => Some(ValueType::Complex(F32)),
        15 => Some(ValueType::Complex(F64)),
        23 => Some(ValueType::Scalar(F16)),
        _ => None,
    })
}
