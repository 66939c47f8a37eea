//! `kernel[grid, block](...)`: from a call to the instance that suits its arguments.

use std::sync::OnceLock;

use kcc_driver::{DeviceId, Dims, Shape};
use kcc_ir::ParamKind;
use parking_lot::Mutex;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyList, PyTuple};
use rustc_hash::FxHashMap;
use serde::Serialize;
use smallvec::SmallVec;

use crate::argument::{Argument, Arguments, Seen};
use crate::device::{Device, Stream};
use crate::error::to_json;
use crate::instance::{Instance, Named};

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
}

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
enum Given {
    Typed(ParamKind),
    Const(String),
}

type Key = (DeviceId, [i64; 3], SmallVec<[Option<Given>; 8]>);

/// The base class of kernels. It calls their `_rules`, `_instantiate`, `_prepare_and_launch` and `_translate`.
#[pyclass(frozen, subclass, module = "kcc._core")]
#[derive(Default)]
pub struct Dispatcher {
    rules: OnceLock<Rules>,
    instances: Mutex<FxHashMap<Key, Py<Instance>>>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Dispatcher {
        Dispatcher::default()
    }

    fn __getitem__(this: Py<Dispatcher>, items: &Bound<PyAny>) -> PyResult<Configured> {
        let Some(items) = items.cast::<PyTuple>().ok().filter(|items| (2..=4).contains(&items.len())) else {
            return Err(PyTypeError::new_err(
                "a launch is kernel[grid, block, stream=None, shared_bytes=0](...)",
            ));
        };
        let item = |at| items.get_borrowed_item(at);
        let mut shape = Shape::new(dims(&*item(0)?, "grid")?, dims(&*item(1)?, "block")?);
        let stream = if items.len() > 2 { named_stream(&*item(2)?)? } else { Named::None };
        if items.len() > 3 {
            shape.shared_bytes = item(3)?.extract()?;
        }
        Ok(Configured { kernel: this, shape, stream })
    }
}

#[inline]
fn dims(object: &Bound<PyAny>, what: &str) -> PyResult<Dims> {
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
        _ if object.is_instance_of::<PyInt>() || object.len().is_err() => {
            fill(&mut std::iter::once(object.clone()))
        }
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

    #[getter]
    fn _device(&self) -> Option<Device> {
        if let Named::Own(stream) = &self.stream { Some(Device(stream.device().clone())) } else { None }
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

    fn prepared(&self, args: &Bound<PyList>) -> PyResult<Arguments> {
        let narrow = self.rules(args.py())?.narrow;
        args.iter().map(|arg| Argument::prepared(&arg, narrow)).collect()
    }

    /// Launches, unless the arguments need the package's help.
    #[inline]
    fn launch_plainly(&self, args: &Bound<PyTuple>) -> PyResult<bool> {
        let (py, mut arguments, mut seen) = (args.py(), Arguments::new(), Seen::default());
        let rules = self.rules(py)?;
        if args.len() != rules.roles.len() {
            return Ok(false);
        }
        for (arg, role) in args.iter_borrowed().zip(&rules.roles) {
            let argument = match role {
                Role::Fixed | Role::Generic => Argument::plain(&arg, rules.narrow, &mut seen)?,
                Role::Const if arg.is_exact_instance_of::<PyInt>() || arg.is_instance_of::<PyBool>() => {
                    Some(Argument::Constant(arg.repr()?.to_string()))
                }
                Role::Const | Role::Special => None,
            };
            let Some(argument) = argument else { return Ok(false) };
            arguments.push(argument);
        }
        let device = arguments
            .iter()
            .find_map(|each| if let Argument::Array(array, _) = each { Some(array.device()) } else { None });
        let Some(device) = device else { return Ok(false) };
        self.instance(py, device, &arguments)?.get().launch(
            py,
            self.shape,
            &self.stream,
            &arguments,
            rules.wraps,
        )?;
        Ok(true)
    }

    #[inline]
    fn instance(
        &self,
        py: Python,
        device: &kcc_driver::Device,
        arguments: &[Argument],
    ) -> PyResult<Py<Instance>> {
        let given = arguments.iter().zip(&self.rules(py)?.roles).map(|(argument, role)| match argument {
            Argument::Constant(text) => Some(Given::Const(text.clone())),
            _ if *role == Role::Generic => argument.kind().map(Given::Typed),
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
