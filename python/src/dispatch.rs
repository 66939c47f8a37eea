//! `kernel[grid, block](...)`: from a call to the instance that suits its arguments.

use std::mem::replace;
use std::sync::OnceLock;

use kcc_driver::{DeviceId, Dims, Shape};
use kcc_ir::ParamKind;
use parking_lot::Mutex;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::argument::Argument;
use crate::device::{Device, Stream};
use crate::error::to_json;
use crate::instance::{Instance, Named};
use crate::reader::{Reader, Reading};

/// What a parameter takes from its argument at compile time.
#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    Fixed,
    Generic,
    Const,
    /// Its argument always needs the package's help.
    Special,
}

#[derive(serde::Deserialize)]
struct Rules {
    roles: Vec<Role>,
    narrow: bool,
    wraps: bool,
    /// A transposed array gets an instance of its own, since a thread kernel's fast variants need to know the
    /// contiguous axis.
    by_order: bool,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
enum Given {
    Typed(ParamKind),
    Const(String),
}

type Key = (DeviceId, [i64; 3], Vec<Option<Given>>);

/// What a kernel keeps from one launch for the next.
#[derive(Default)]
struct Recent {
    arguments: Vec<Argument>,
    readers: Vec<Reader>,
    reading: Reading,
    /// With the block that it is for.
    instance: Option<(Py<Instance>, Dims)>,
}

impl Recent {
    /// False if an argument needs the package's help.
    #[inline]
    fn read(&mut self, args: &Bound<PyTuple>, rules: &Rules) -> PyResult<bool> {
        let Recent { arguments, readers, reading, .. } = self;
        if arguments.is_empty() {
            arguments.resize_with(args.len(), Argument::default);
            readers.resize_with(args.len(), Reader::default);
        }
        reading.begin_launch(rules.narrow);
        for (((arg, role), reader), into) in
            args.iter_borrowed().zip(&rules.roles).zip(readers).zip(arguments)
        {
            match role {
                Role::Fixed | Role::Generic if reader.read(&arg, into, reading)? => {
                    reading.retyped |=
                        replace(&mut reader.was_transposed, into.is_transposed()) != reader.was_transposed;
                }
                Role::Const if arg.is_exact_instance_of::<PyInt>() || arg.is_instance_of::<PyBool>() => {
                    let text = arg.repr()?.to_string();
                    if !matches!(into, Argument::Constant(last) if *last == text) {
                        reading.replace(into, Argument::Constant(text));
                    }
                }
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}

/// The base class of kernels. It calls their `_rules`, `_instantiate`, `_prepare_and_launch` and `_translate`.
#[pyclass(frozen, subclass, module = "kcc._core")]
#[derive(Default)]
pub struct Dispatcher {
    rules: OnceLock<Rules>,
    instances: Mutex<FxHashMap<Key, Py<Instance>>>,
    recent: Mutex<Recent>,
    /// The last that named no stream.
    configured: Mutex<Option<Py<Configured>>>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Dispatcher {
        Dispatcher::default()
    }

    fn __getitem__(this: &Bound<Dispatcher>, items: &Bound<PyAny>) -> PyResult<Py<Configured>> {
        let Some(items) = items.cast::<PyTuple>().ok().filter(|items| (2..=4).contains(&items.len())) else {
            return Err(PyTypeError::new_err(
                "a launch is kernel[grid, block, stream=None, shared_bytes=0](...)",
            ));
        };
        let item = |at| items.get_borrowed_item(at);
        let mut shape = Shape::new(dims(&*item(0)?, "grid")?, dims(&*item(1)?, "block")?);
        let stream = if items.len() > 2 { named_stream(&*item(2)?)? } else { Named::None };
        if items.len() > 3 {
            let refusal =
                |_| PyTypeError::new_err("the shared bytes must be an integer that is not negative");
            shape.shared_bytes = item(3)?.extract().map_err(refusal)?;
        }
        let is_plain = matches!(stream, Named::None);
        if is_plain
            && let Some(last) = &*this.get().configured.lock()
            && last.get().shape == shape
        {
            return Ok(last.clone_ref(this.py()));
        }
        let new = Py::new(this.py(), Configured { kernel: this.clone().unbind(), shape, stream })?;
        if is_plain {
            *this.get().configured.lock() = Some(new.clone_ref(this.py()));
        }
        Ok(new)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        self.configured.try_lock().map_or(Ok(()), |configured| visit.call(&*configured))
    }

    fn __clear__(&self) {
        drop(self.configured.lock().take());
    }
}

#[inline]
fn dims(object: &Bound<PyAny>, what: &str) -> PyResult<Dims> {
    match object.cast_exact::<PyInt>().map(|number| number.extract()) {
        Ok(Ok(extent)) => Ok(Dims([extent, 1, 1])),
        _ => any_dims(object, what),
    }
}

fn any_dims(object: &Bound<PyAny>, what: &str) -> PyResult<Dims> {
    let mut extents = [1; 3];
    let mut fill = |items: &mut dyn ExactSizeIterator<Item = Bound<PyAny>>| {
        (1..=3).contains(&items.len()).then_some(())?;
        extents
            .iter_mut()
            .zip(items)
            .try_for_each(|(extent, item)| item.extract().ok().map(|value| *extent = value))
    };
    let filled = match object.cast::<PyTuple>() {
        Ok(tuple) => fill(&mut tuple.iter()),
        _ if object.len().is_err() => fill(&mut std::iter::once(object.clone())),
        _ => object
            .try_iter()?
            .take(4)
            .collect::<PyResult<Vec<_>>>()
            .map(|items| fill(&mut items.into_iter()))?,
    };
    filled.map(|()| Dims(extents)).ok_or_else(|| {
        PyTypeError::new_err(format!(
            "the {what} must be a 64-bit integer, or up to three of them, not {object:?}"
        ))
    })
}

fn named_stream(object: &Bound<PyAny>) -> PyResult<Named> {
    if let Ok(stream) = object.cast::<Stream>() {
        return Ok(Named::Own(stream.get().0.clone()));
    }
    if object.is_none() || object.is_exact_instance_of::<PyInt>() {
        return Ok(object
            .extract::<Option<u64>>()?
            .filter(|&handle| handle != 0)
            .map_or(Named::None, Named::Handle));
    }
    object
        .py()
        .import("kcc._interchange")?
        .call_method1("stream_handle", (object,))?
        .extract()
        .map(Named::Handle)
}

/// A kernel with its launch shape.
#[pyclass(frozen, module = "kcc._core")]
pub struct Configured {
    kernel: Py<Dispatcher>,
    shape: Shape,
    stream: Named,
}

#[pymethods]
impl Configured {
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__(
        this: &Bound<Configured>,
        args: &Bound<PyTuple>,
        kwargs: Option<&Bound<PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        let (py, kernel) = (this.py(), &this.get().kernel);
        let launched = if kwargs.is_none_or(|kwargs| kwargs.is_empty()) {
            this.get().launch_plainly(args)
        } else {
            Ok(false)
        };
        let result = launched.and_then(|launched| match launched {
            true => Ok(py.None()),
            false => kernel.call_method1(py, "_prepare_and_launch", (this, args, kwargs)),
        });
        result.or_else(|error| Err(PyErr::from_value(kernel.bind(py).call_method1("_translate", (error,))?)))
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.kernel)
    }

    #[getter]
    fn _device(&self) -> Option<Device> {
        if let Named::Own(stream) = &self.stream { Some(Device(stream.device().clone())) } else { None }
    }

    fn _for(&self, kernel: Py<Dispatcher>) -> Configured {
        Configured { kernel, shape: self.shape, stream: self.stream.clone() }
    }

    fn _instance(&self, device: &Device, args: &Bound<PyList>) -> PyResult<Py<Instance>> {
        self.instance(args.py(), &device.0, &self.prepared(args)?)
    }

    fn _left_out_shapes(&self, instance: &Instance, args: &Bound<PyList>) -> PyResult<Vec<Vec<usize>>> {
        instance.left_out_shapes(&self.prepared(args)?)
    }

    fn _launch(&self, instance: &Instance, args: &Bound<PyList>) -> PyResult<()> {
        instance.launch(
            args.py(),
            self.shape,
            &self.stream,
            &self.prepared(args)?,
            self.rules(args.py())?.wraps,
        )
    }
}

impl Configured {
    #[inline]
    fn rules(&self, py: Python) -> PyResult<&Rules> {
        let known = &self.kernel.get().rules;
        if let Some(rules) = known.get() {
            return Ok(rules);
        }
        let rules =
            crate::error::from_json(self.kernel.call_method0(py, "_rules")?.extract::<&str>(py)?.as_bytes())?;
        Ok(known.get_or_init(|| rules))
    }

    fn prepared(&self, args: &Bound<PyList>) -> PyResult<Vec<Argument>> {
        let narrow = self.rules(args.py())?.narrow;
        args.iter().map(|arg| Argument::prepared(&arg, narrow)).collect()
    }

    /// Launches, unless the arguments need the package's help.
    #[inline]
    fn launch_plainly(&self, args: &Bound<PyTuple>) -> PyResult<bool> {
        // Another thread may be in the middle of a launch.
        match self.kernel.get().recent.try_lock() {
            Some(mut recent) => self.launch_over(&mut recent, args),
            None => self.launch_over(&mut Recent::default(), args),
        }
    }

    fn launch_over(&self, recent: &mut Recent, args: &Bound<PyTuple>) -> PyResult<bool> {
        let (py, rules) = (args.py(), self.rules(args.py())?);
        if args.len() != rules.roles.len() || !recent.read(args, rules)? {
            return Ok(false);
        }
        let Recent { arguments, reading, instance, .. } = recent;
        let (instance, _) = match instance {
            Some(last) if !reading.retyped && last.1 == self.shape.block => last,
            _ => {
                let Some(device) = arguments.iter().find_map(Argument::device) else { return Ok(false) };
                let new = (self.instance(py, device, arguments)?, self.shape.block);
                reading.retyped = false;
                instance.insert(new)
            }
        };
        instance.get().launch(py, self.shape, &self.stream, arguments, rules.wraps).map(|()| true)
    }

    #[cold]
    fn instance(
        &self,
        py: Python,
        device: &kcc_driver::Device,
        arguments: &[Argument],
    ) -> PyResult<Py<Instance>> {
        let rules = self.rules(py)?;
        let given = arguments.iter().zip(&rules.roles).map(|(argument, role)| match argument {
            Argument::Constant(text) => Some(Given::Const(text.clone())),
            _ if *role == Role::Generic => argument.kind(rules.by_order).map(Given::Typed),
            _ => None,
        });
        let (key, instances): (Key, _) =
            ((device.info().id, self.shape.block.0, given.collect()), &self.kernel.get().instances);
        if let Some(instance) = instances.lock().get(&key) {
            return Ok(instance.clone_ref(py));
        }
        let request = (Device(device.clone()), to_json(&key.2), PyTuple::new(py, key.1)?);
        let instance: Py<Instance> = self.kernel.call_method1(py, "_instantiate", request)?.extract(py)?;
        instances.lock().insert(key, instance.clone_ref(py));
        Ok(instance)
    }
}
