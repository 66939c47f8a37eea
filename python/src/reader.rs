//! Reads numbers and device arrays from Python objects, with no Python code.
//!
//! A kernel's launches mostly have the same types, so each argument is read over the one before it, and whatever
//! follows from its type is kept.

use kcc_driver::{Array, Const, Device, DeviceId, Type, ValueType};
use parking_lot::Mutex;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyType};

use crate::argument::Argument;
use crate::cupy::CuPy;
use crate::device::open;
use crate::dlpack::Exchange;
use crate::error::Raised;

/// Reads one parameter's arguments.
#[derive(Default)]
pub struct Reader {
    /// The address of the class that `method` suits.
    class: usize,
    method: Method,
    /// The last CuPy array's dtype, and what that stands for.
    dtype: Option<(Py<PyAny>, ValueType)>,
    pub was_transposed: bool,
}

/// How to read the objects of one class.
#[derive(Clone, Copy, Default)]
enum Method {
    Float,
    Int,
    Bool,
    NumPyScalar(Type),
    Own,
    Exchange(Exchange),
    CuPy(&'static CuPy),
    #[default]
    Unknown,
}

/// What the readers of one kernel share.
#[derive(Default)]
pub struct Reading {
    /// Python's own numbers have 32 bits where they fit.
    narrow: bool,
    /// An argument has had a new type, device or compile-time value since this was cleared.
    pub retyped: bool,
    /// The last CUDA device that was named, by its ordinal.
    device: Option<(i32, &'static Device)>,
    /// In this launch, the current stream on that device of the library that a class belongs to.
    stream: Option<(usize, u64)>,
}

impl Reading {
    pub fn begin_launch(&mut self, narrow: bool) {
        (self.narrow, self.stream) = (narrow, None);
    }

    /// The CUDA device that holds another library's array, and the stream on which the library uses it.
    #[inline]
    pub fn place(
        &mut self,
        array: &Bound<PyAny>,
        ordinal: i32,
        current_stream: impl FnOnce() -> PyResult<u64>,
    ) -> PyResult<(&'static Device, u64)> {
        let device = match self.device {
            Some((known, device)) if known == ordinal => device,
            _ => {
                self.stream = None;
                self.device.insert((ordinal, open(DeviceId::Cuda(ordinal as u32))?)).1
            }
        };
        let class = array.get_type_ptr().addr();
        Ok(match self.stream {
            Some((known, stream)) if known == class => (device, stream),
            _ => (device, self.stream.insert((class, current_stream()?)).1),
        })
    }

    /// Puts a view of this element type on this device in `into`, for the caller to point at the array.
    #[inline]
    pub fn array<'a>(
        &mut self,
        into: &'a mut Argument,
        (device, stream): (&Device, Option<u64>),
        element: &ValueType,
        rank: usize,
    ) -> PyResult<&'a mut Array> {
        if !matches!(into, Argument::Array(last, _)
            if last.device() == device && last.element() == element && last.shape().len() == rank)
        {
            self.replace_by_array(into, device, element)?;
        }
        let Argument::Array(view, used_on) = into else { unreachable!("it has just been made one") };
        *used_on = stream;
        Ok(view)
    }

    #[cold]
    fn replace_by_array(
        &mut self,
        into: &mut Argument,
        device: &Device,
        element: &ValueType,
    ) -> PyResult<()> {
        self.replace(into, Argument::Array(crate::array::empty(device, element.clone())?, None));
        Ok(())
    }

    #[cold]
    pub fn replace(&mut self, into: &mut Argument, argument: Argument) {
        (*into, self.retyped) = (argument, true);
    }
}

impl Reader {
    /// [`Argument::LeftOut`] stands for an object that needs Python code.
    pub fn read_one(object: &Bound<PyAny>, narrow: bool) -> PyResult<Argument> {
        let (mut argument, mut reading) = (Argument::LeftOut, Reading { narrow, ..Reading::default() });
        let is_read = Reader::default().read(object, &mut argument, &mut reading)?;
        Ok(if is_read { argument } else { Argument::LeftOut })
    }

    /// False for an object that needs Python code.
    #[inline]
    pub fn read(
        &mut self,
        object: &Bound<PyAny>,
        into: &mut Argument,
        reading: &mut Reading,
    ) -> PyResult<bool> {
        if self.class != object.get_type_ptr().addr() {
            (self.method, self.class) = (Method::of(object)?, object.get_type_ptr().addr());
        }
        let number = match self.method {
            Method::CuPy(cupy) => return cupy.read(object, &mut self.dtype, into, reading),
            Method::Exchange(exchange) => return exchange.read(object, into, reading),
            Method::Own => {
                let crate::array::Array { view, stream, .. } = object.cast::<crate::array::Array>()?.get();
                let copy =
                    reading.array(into, (view.device(), *stream), view.element(), view.shape().len())?;
                // SAFETY: the caller holds the object, which holds the memory.
                unsafe { copy.repoint(view.address(), view.shape(), |axis| view.strides()[axis]) }
                    .raised()?;
                return Ok(true);
            }
            Method::Unknown => return Ok(false),
            Method::Float => {
                Const::float(if reading.narrow { Type::F32 } else { Type::F64 }, object.extract()?)
            }
            Method::Int => match object.extract::<i64>() {
                Ok(value) if reading.narrow && i32::try_from(value).is_ok() => Const::int(Type::I32, value),
                Ok(value) => Const::int(Type::I64, value),
                Err(_) => match object.extract() {
                    Ok(bits) => Const { ty: Type::U64, bits },
                    Err(_) => return Ok(false),
                },
            },
            Method::Bool | Method::NumPyScalar(Type::Bool) => Const::bool(object.is_truthy()?),
            Method::NumPyScalar(ty) if ty.is_float() => Const::float(ty, object.extract()?),
            Method::NumPyScalar(ty) if ty.is_signed() => Const::int(ty, object.extract()?),
            Method::NumPyScalar(ty) => Const { ty, bits: object.extract()? },
        };
        match into {
            Argument::Scalar(last) if last.ty == number.ty => *last = number,
            _ => reading.replace(into, Argument::Scalar(number)),
        }
        Ok(true)
    }
}

impl Method {
    #[cold]
    fn of(object: &Bound<PyAny>) -> PyResult<Method> {
        /// It keeps the classes alive, so their addresses stay theirs.
        static KNOWN: Mutex<Vec<(Py<PyType>, Method)>> = Mutex::new(Vec::new());
        let class = object.get_type();
        if let Some(&(_, method)) = KNOWN.lock().iter().find(|(known, _)| known.is(&class)) {
            return Ok(method);
        }
        let method = Method::choose(object, &class)?;
        KNOWN.lock().push((class.unbind(), method));
        Ok(method)
    }

    fn choose(object: &Bound<PyAny>, class: &Bound<PyType>) -> PyResult<Method> {
        let modules = object.py().import("sys")?.getattr("modules")?;
        let is_a = |module: &str, name: &str| {
            let base = modules.get_item(module).and_then(|module| module.getattr(name));
            // Not `isinstance`, which a proxy can fool with `__class__`.
            base.and_then(|base| class.is_subclass(&base)).unwrap_or(false)
        };
        Ok(if object.is_exact_instance_of::<PyFloat>() {
            Method::Float
        } else if object.is_exact_instance_of::<PyInt>() {
            Method::Int
        } else if object.is_instance_of::<PyBool>() {
            Method::Bool
        } else if object.is_instance_of::<crate::array::Array>() {
            Method::Own
        } else if is_a("cupy", "ndarray") {
            CuPy::get(object.py()).map_or(Method::Unknown, Method::CuPy)
        } else if is_a("numpy", "generic") {
            match element_of(&object.getattr("dtype")?)? {
                Some(ValueType::Scalar(ty)) => Method::NumPyScalar(ty),
                _ => Method::Unknown,
            }
        } else {
            Exchange::of(class).map_or(Method::Unknown, Method::Exchange)
        })
    }
}

/// The element type for a NumPy dtype, from the number of that.
#[cold]
pub fn element_of(dtype: &Bound<PyAny>) -> PyResult<Option<ValueType>> {
    use Type::*;
    Ok(match dtype.getattr(intern!(dtype.py(), "num"))?.extract()? {
        number @ 0..=12 => {
            Some(ValueType::Scalar([Bool, I8, U8, I16, U16, I32, U32, I64, U64, I64, U64, F32, F64][number]))
        }
        14 => Some(ValueType::Complex(F32)),
        15 => Some(ValueType::Complex(F64)),
        23 => Some(ValueType::Scalar(F16)),
        _ => None,
    })
}
