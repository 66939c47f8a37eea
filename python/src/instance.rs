//! One compiled instance of a kernel on one device.

use std::sync::Arc;

use kcc_driver::{Arg, Const, DeviceId, Error, Kernel, Module, Program, Shape, Stream, ValueType};
use kcc_ir::ParamKind;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use smallvec::SmallVec;

use crate::argument::Argument;
use crate::device::{Device, borrow_stream, waiting};
use crate::error::{Raised, from_json, to_json};

/// A stream that the caller named.
#[derive(Clone, Default)]
pub enum Named {
    #[default]
    None,
    Own(Arc<Stream>),
    Handle(u64),
}

#[pyclass(frozen, module = "kcc._core")]
pub struct Instance {
    device: kcc_driver::Device,
    kernel: Kernel,
    /// From an entry point's symbol to its image.
    compile: Py<PyAny>,
}

#[pymethods]
impl Instance {
    #[new]
    fn new(device: &Device, json: &[u8], compile: Py<PyAny>) -> PyResult<Instance> {
        let program = match device.0.info().id {
            DeviceId::Cpu => Program::interpret(&device.0, from_json::<Module>(json)?),
            _ => Program::new(&device.0, from_json(json)?),
        };
        let kernel =
            program.and_then(|program| program.kernel(&program.manifest().kernels[0].symbol)).raised()?;
        Ok(Instance { device: device.0.clone(), kernel, compile })
    }

    #[getter]
    fn parameters(&self) -> String {
        to_json(&self.kernel.info().signature)
    }

    #[getter]
    fn signature(&self) -> String {
        let kcc_ir::Kernel { name, signature, .. } = self.kernel.info();
        let params: Vec<_> =
            signature.params.iter().map(|param| format!("{}: {}", param.name, param.kind)).collect();
        format!("{name}({})", params.join(", "))
    }
}

impl Instance {
    pub fn left_out_shapes(&self, arguments: &[Argument]) -> PyResult<Vec<Vec<usize>>> {
        let passed = arguments.iter().filter(|argument| !matches!(argument, Argument::Constant(_)));
        self.kernel.left_out_shapes(&passed.map(Argument::passed).collect::<Vec<_>>()).raised()
    }

    /// Under `wraps`, an integer keeps the bits that its parameter has room for.
    #[inline]
    pub fn launch(
        &self,
        py: Python,
        shape: Shape,
        named: &Named,
        arguments: &[Argument],
        wraps: bool,
    ) -> PyResult<()> {
        if self.kernel.has_faulted() {
            waiting(py, || self.device.synchronize())?;
        }
        let mut args = SmallVec::<[Arg; 16]>::new();
        args.extend(arguments.iter().filter_map(Argument::passed));
        if wraps {
            self.wrap_integers(&mut args);
        }
        let mut users = arguments
            .iter()
            .filter_map(|each| if let Argument::Array(_, stream) = each { *stream } else { None });
        let borrowed;
        let stream = match named {
            Named::Own(stream) => &**stream,
            Named::Handle(handle) => {
                borrowed = borrow_stream(&self.device, *handle)?;
                &borrowed
            }
            Named::None => {
                borrowed = borrow_stream(&self.device, users.next().unwrap_or(0))?;
                &borrowed
            }
        };
        let others = users.filter(|&handle| handle != stream.handle());
        if others.clone().next().is_none() {
            return self.queue(py, stream, shape, &args);
        }
        self.in_order_with(others.collect(), named, stream, || self.queue(py, stream, shape, &args))
    }

    /// Queues a launch after the work on other streams that use its arrays.
    #[cold]
    fn in_order_with(
        &self,
        mut others: Vec<u64>,
        named: &Named,
        stream: &Stream,
        queue: impl FnOnce() -> PyResult<()>,
    ) -> PyResult<()> {
        // A capture cannot be ordered with work outside it.
        others.retain(|_| !stream.is_capturing().unwrap_or(false));
        others.dedup();
        let others = others
            .into_iter()
            .map(|handle| borrow_stream(&self.device, handle))
            .collect::<PyResult<Vec<_>>>()?;
        others.iter().try_for_each(|other| stream.wait_for(&other.record()?)).raised()?;
        queue()?;
        // A caller who names a stream wants its work to overlap with the others'.
        if let Named::None = named {
            others.iter().try_for_each(|other| other.wait_for(&stream.record()?)).raised()?;
        }
        Ok(())
    }

    #[inline]
    fn queue(&self, py: Python, stream: &Stream, shape: Shape, args: &[Arg]) -> PyResult<()> {
        let mut failure = None;
        let queued = waiting(py, || {
            self.kernel.launch_on_demand(stream, shape, args, &mut |symbol| {
                let image = |py: Python| {
                    Ok(self.compile.bind(py).call1((symbol,))?.cast::<PyBytes>()?.as_bytes().to_vec())
                };
                Python::attach(image).map_err(|error: PyErr| {
                    failure = Some(error);
                    Error::MissingEntry(symbol.into())
                })
            })?;
            // There the launch has ended, so its fault can point at this very call.
            if self.device.info().id == DeviceId::Cpu { stream.synchronize() } else { Ok(()) }
        });
        failure.map_or(queued, Err)
    }

    fn wrap_integers(&self, args: &mut [Arg]) {
        for (arg, param) in args.iter_mut().zip(&self.kernel.info().signature.params) {
            if let (Arg::Scalar(number), &ParamKind::Value(ValueType::Scalar(ty))) = (arg, &param.kind)
                && number.ty.is_int()
                && ty.is_int()
            {
                *number = Const::int(ty, number.as_int() as i64);
            }
        }
    }
}
