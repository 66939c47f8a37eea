//! The host's half of [`kcc_ir::report`]: fetching faults and printed lines.

use std::fmt;
use std::io::Write;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use kcc_ir::report::{self, Header, PRINT_OVERFLOW};
use kcc_ir::{Manifest, SiteInfo};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::backend::Backend;
use crate::buffer::bytes_of;
use crate::{Error, Fault, Result};

/// Something that a kernel had to say, short of a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// A printed line, without its newline.
    Line(String),
    /// A race that was allowed.
    Race(Fault),
    /// More was printed between two synchronisations than the device has room for.
    LinesLost,
}

impl fmt::Display for Output {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Output::Line(text) => out.write_str(text),
            Output::Race(race) => race.fmt(out),
            Output::LinesLost => {
                out.write_str("some printed lines were lost; print less between synchronisations")
            }
        }
    }
}

type Sink = Box<dyn FnMut(Output) + Send>;

/// Where one device's reports gather.
#[derive(Default)]
pub(crate) struct Inbox {
    sink: Mutex<Option<Sink>>,
    fault: Mutex<Option<Fault>>,
    channels: Mutex<Vec<Arc<Channel>>>,
}

impl Inbox {
    pub fn set_sink(&self, sink: Sink) {
        *self.sink.lock() = Some(sink);
    }

    pub fn deliver(&self, output: Output) {
        if let Some(sink) = &mut *self.sink.lock() {
            return sink(output);
        }
        // A closed pipe is no fault of the kernel's.
        let _ = match output {
            Output::Line(text) => writeln!(std::io::stdout(), "{text}"),
            other => writeln!(std::io::stderr(), "warning: {other}"),
        };
    }

    pub fn deliver_lines(&self, text: &str) {
        text.split_terminator('\n').for_each(|line| self.deliver(Output::Line(line.into())));
    }

    /// Keeps a fault for the next synchronisation, unless an earlier one is waiting.
    pub fn post(&self, fault: Fault) {
        self.fault.lock().get_or_insert(fault);
    }

    pub fn listen(&self, channel: Arc<Channel>) {
        self.channels.lock().push(channel);
    }

    /// Stops listening to a channel whose launches have ended, keeping what it still had to say.
    pub fn close(&self, channel: &Arc<Channel>) {
        let mut channels = self.channels.lock();
        // A device that fails here fails the next synchronisation too.
        let _ = channel.drain(self);
        channels.retain(|other| !Arc::ptr_eq(other, channel));
    }

    /// Delivers the printed lines, and returns the first fault since the last call.
    pub fn collect(&self) -> Result<()> {
        let channels = self.channels.lock();
        channels.iter().try_for_each(|channel| channel.drain(self))?;
        self.fault.lock().take().map_or(Ok(()), |fault| Err(fault.into()))
    }
}

/// The report memory that one program's images share.
pub(crate) struct Channel {
    backend: Arc<dyn Backend>,
    sites: Vec<SiteInfo>,
    /// The device's address for the [`Header`].
    header: u64,
    /// The host's address for the [`report::Fault`].
    fault: u64,
    capacity: u64,
    /// Launches that print share it, so that no record is written while the buffer is being emptied.
    printing: RwLock<()>,
}

impl Channel {
    pub fn new(backend: &Arc<dyn Backend>, manifest: &Manifest) -> Result<Channel> {
        let capacity = if manifest.entries.iter().any(|entry| entry.prints) { 1 << 20 } else { 0 };
        let header = backend.allocate(size_of::<Header>() as u64 + 8 * capacity)?;
        let (fault, mapped) =
            backend.allocate_mapped(size_of::<report::Fault>()).inspect_err(|_| backend.free(header))?;
        let sites = manifest.sites.clone();
        let channel =
            Channel { backend: backend.clone(), sites, header, fault, capacity, printing: RwLock::new(()) };
        channel.fault_words()[0].store(0, Ordering::SeqCst);
        backend.write(header, bytes_of(&[0, mapped, 0, capacity]))?;
        Ok(channel)
    }

    /// Aims an image's global at the header.
    pub fn connect(&self, global: u64) -> Result<()> {
        self.backend.write(global, &self.header.to_le_bytes())
    }

    /// To be held while a launch that can print is queued.
    pub fn hold_for_printing(&self) -> RwLockReadGuard<'_, ()> {
        self.printing.read()
    }

    #[inline]
    pub fn has_fault(&self) -> bool {
        self.fault_words()[0].load(Ordering::Acquire) != 0
    }

    /// The site, then the values.
    fn fault_words(&self) -> &[AtomicU64; 3] {
        // SAFETY: the mapped memory holds a `report::Fault` and lives as long as `self`.
        unsafe { &*(self.fault as *const [AtomicU64; 3]) }
    }

    fn drain(&self, inbox: &Inbox) -> Result<()> {
        if self.capacity > 0 && self.used()? > 0 {
            self.drain_lines(inbox)?;
        }
        if !self.has_fault() {
            return Ok(());
        }
        let [site, values @ ..] = self.fault_words();
        // Otherwise the launch's other threads could claim the record again.
        self.backend.wait_for_all()?;
        let values = values.each_ref().map(|value| value.load(Ordering::Relaxed));
        let site = self.site(site.swap(0, Ordering::SeqCst) - 1);
        self.backend.write(self.header + offset_of!(Header, claimed) as u64, &[0; 4])?;
        let SiteInfo { kernel, location, message } = site?.clone();
        inbox.post(Fault {
            kernel,
            location,
            message: message.render(&values),
            values: values.map(u64::cast_signed),
            finding: None,
        });
        Ok(())
    }

    fn used(&self) -> Result<u64> {
        let mut used = [0; 8];
        self.backend.read(self.header + offset_of!(Header, used) as u64, &mut used)?;
        Ok(u64::from_le_bytes(used))
    }

    fn drain_lines(&self, inbox: &Inbox) -> Result<()> {
        let _alone = self.printing.write();
        self.backend.wait_for_all()?;
        let used = self.used()?;
        let mut bytes = vec![0; 8 * used.min(self.capacity) as usize];
        self.backend.read(self.header + size_of::<Header>() as u64, &mut bytes)?;
        self.backend.write(self.header + offset_of!(Header, used) as u64, &[0; 8])?;

        let mut words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        while let Some(site) = words.next().filter(|&site| site != PRINT_OVERFLOW) {
            let message = &self.site(site)?.message;
            let values: Vec<u64> = words.by_ref().take(message.arity()).collect();
            inbox.deliver_lines(&(message.render(&values) + "\n"));
        }
        if used > self.capacity {
            inbox.deliver(Output::LinesLost);
        }
        Ok(())
    }

    fn site(&self, index: u64) -> Result<&SiteInfo> {
        let unknown =
            || Error::Load(format!("the device reported site {index}, which the manifest does not have"));
        self.sites.get(index as usize).ok_or_else(unknown)
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.backend.free(self.header);
        self.backend.free_mapped(self.fault);
    }
}
