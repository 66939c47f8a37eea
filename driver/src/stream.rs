//! Streams, and events in them.

use std::time::Duration;

use crate::backend::{DEFAULT_STREAM, Mark};
use crate::{Device, DeviceId, Error, Result};

/// A queue of launches that run in order. Different streams are not ordered with each other.
#[derive(Debug)]
pub struct Stream {
    device: Device,
    handle: u64,
    owned: bool,
}

impl Device {
    /// The stream that the device starts with; under CUDA, the null stream.
    pub fn default_stream(&self) -> Stream {
        Stream { device: self.clone(), handle: DEFAULT_STREAM, owned: false }
    }

    /// Makes a new stream. Under CUDA it is ordered with the null stream, as `cudaStreamCreate`'s are.
    pub fn create_stream(&self) -> Result<Stream> {
        Ok(Stream { device: self.clone(), handle: self.backend().create_stream()?, owned: true })
    }
}

impl Stream {
    /// Borrows a `CUstream` or `cudaStream_t` that something else owns, such as PyTorch's current stream.
    ///
    /// # Safety
    /// The handle must be a stream of the device's primary context for as long as the result is in use.
    pub unsafe fn foreign(device: &Device, handle: u64) -> Result<Stream> {
        match device.info().id {
            DeviceId::Cuda(_) => Ok(Stream { device: device.clone(), handle, owned: false }),
            id => Err(Error::Invalid(format!("{id} cannot use another library's stream"))),
        }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// On a CUDA device, the `CUstream`.
    pub fn handle(&self) -> u64 {
        self.handle
    }

    /// Waits for this stream, delivers the device's printed lines, and returns its first fault not yet reported.
    pub fn synchronize(&self) -> Result<()> {
        self.device.backend().wait(self.handle)?;
        self.device.inbox().collect()
    }

    /// Whether its work is being recorded in a CUDA graph.
    pub fn is_capturing(&self) -> Result<bool> {
        self.device.backend().is_capturing(self.handle)
    }

    /// Marks the end of the launches so far. CUDA keeps the time on the device; the others wait for the stream
    /// and read the host's clock.
    pub fn record(&self) -> Result<Event> {
        self.device.backend().clone().mark(self.handle).map(Event)
    }

    /// Makes later launches on this stream wait for an event.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        match &event.0 {
            Mark::Host(_) => Ok(()),
            Mark::Device(event) => self.device.backend().wait_for_event(self.handle, &**event),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned {
            self.device.backend().destroy_stream(self.handle);
        }
    }
}

/// A point in a stream, from [`Stream::record`].
pub struct Event(Mark);

impl Event {
    /// Waits for both events, and returns the time from `earlier` to this one.
    pub fn since(&self, earlier: &Event) -> Result<Duration> {
        match (&self.0, &earlier.0) {
            (Mark::Host(end), Mark::Host(start)) => Ok(end.saturating_duration_since(*start)),
            (Mark::Device(end), Mark::Device(start)) => end.since(start.handle()),
            _ => Err(Error::Invalid("the events are on different devices".into())),
        }
    }
}
