//! Devices, streams and events.

use std::sync::Arc;

use kcc_driver::{CpuOptions, DeviceId, Output};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::error::{Raised, to_json};

static OPEN: Mutex<Vec<&kcc_driver::Device>> = Mutex::new(Vec::new());
/// What kernels have said, until a thread that is attached to Python passes it on.
static SAID: Mutex<Vec<Output>> = Mutex::new(Vec::new());

/// There is one of each device, `cpu` too, so that arrays and kernels meet on it.
pub fn open(id: DeviceId) -> PyResult<&'static kcc_driver::Device> {
    let mut open = OPEN.lock();
    if let Some(device) = open.iter().find(|device| device.info().id == id) {
        return Ok(device);
    }
    let allow_races = std::env::var_os("KCC_ALLOW_RACES").is_some_and(|value| value == "1");
    let device = match id {
        DeviceId::Cpu => kcc_driver::Device::cpu(CpuOptions { allow_races, ..Default::default() }),
        _ => kcc_driver::Device::open_id(id).raised()?,
    };
    device.on_output(|output| SAID.lock().push(output));
    let device = Box::leak(Box::new(device));
    open.push(device);
    Ok(device)
}

/// Does something that waits for a device, while other threads run, then prints what kernels printed.
#[inline]
pub fn waiting<T: Send>(py: Python, work: impl Send + FnOnce() -> kcc_driver::Result<T>) -> PyResult<T> {
    let result = py.detach(work);
    if !SAID.lock().is_empty() {
        pass_on_output(py)?;
    }
    result.raised()
}

#[cold]
fn pass_on_output(py: Python) -> PyResult<()> {
    let said = std::mem::take(&mut *SAID.lock());
    for output in said {
        let (module, function, text) = match output {
            Output::Line(text) => ("builtins", "print", text),
            other => ("warnings", "warn", other.to_string()),
        };
        py.import(module)?.call_method1(function, (text,))?;
    }
    Ok(())
}

#[pyfunction]
pub fn devices() -> Vec<String> {
    kcc_driver::Device::list().iter().map(|info| info.id.to_string()).collect()
}

#[pyfunction]
pub fn synchronize(py: Python) -> PyResult<()> {
    let open = OPEN.lock().clone();
    waiting(py, || open.into_iter().try_for_each(kcc_driver::Device::synchronize))
}

#[pyclass(frozen, eq, module = "kcc")]
#[derive(PartialEq)]
pub struct Device(pub kcc_driver::Device);

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (name = None))]
    fn new(name: Option<&str>) -> PyResult<Device> {
        let best = || Ok(kcc_driver::Device::best()?.info().id);
        open(name.map_or_else(best, str::parse).raised()?).cloned().map(Device)
    }

    #[staticmethod]
    fn _holding(address: u64) -> PyResult<Device> {
        open(DeviceId::of_cuda_address(address).raised()?).cloned().map(Device)
    }

    #[getter]
    fn name(&self) -> String {
        self.0.info().id.to_string()
    }

    #[getter]
    fn _info(&self) -> String {
        to_json(self.0.info())
    }

    fn _free_bytes(&self) -> PyResult<Option<u64>> {
        self.0.free_bytes().raised()
    }

    fn synchronize(&self, py: Python) -> PyResult<()> {
        waiting(py, || self.0.synchronize())
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.name(),)
    }

    fn __hash__(&self) -> u64 {
        std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, self.0.info().id)
    }

    fn __repr__(&self) -> String {
        format!("kcc.Device('{}')", self.name())
    }
}

#[pyclass(frozen, subclass, module = "kcc")]
pub struct Stream(pub Arc<kcc_driver::Stream>);

#[pymethods]
impl Stream {
    #[new]
    #[pyo3(signature = (device, handle = None))]
    fn new(device: &Device, handle: Option<u64>) -> PyResult<Stream> {
        let made = handle
            .map_or_else(|| device.0.create_stream().raised(), |handle| borrow_stream(&device.0, handle));
        Ok(Stream(Arc::new(made?)))
    }

    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    #[getter]
    fn handle(&self) -> u64 {
        self.0.handle()
    }

    fn synchronize(&self, py: Python) -> PyResult<()> {
        waiting(py, || self.0.synchronize())
    }

    fn record(&self, py: Python) -> PyResult<Event> {
        waiting(py, || self.0.record()).map(Event)
    }

    fn wait_for(&self, event: &Event) -> PyResult<()> {
        self.0.wait_for(&event.0).raised()
    }
}

#[inline]
pub fn borrow_stream(device: &kcc_driver::Device, handle: u64) -> PyResult<kcc_driver::Stream> {
    // SAFETY: Python programs pass streams between libraries as integers, and keep them alive themselves.
    if handle == 0 {
        Ok(device.default_stream())
    } else {
        unsafe { kcc_driver::Stream::foreign(device, handle) }.raised()
    }
}

#[pyclass(frozen, module = "kcc")]
pub struct Event(kcc_driver::Event);

#[pymethods]
impl Event {
    fn since(&self, py: Python, earlier: &Event) -> PyResult<f64> {
        waiting(py, || Ok(self.0.since(&earlier.0)?.as_secs_f64()))
    }
}
