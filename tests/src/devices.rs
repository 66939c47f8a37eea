//! The devices and settings that each test runs with.

use std::sync::{Mutex, PoisonError};

use kcc::Options;
use kcc::driver::{CpuOptions, Device, DeviceId};
use libtest_mimic::Trial;

use crate::Checked;

#[derive(Clone, Debug)]
pub struct Setup {
    /// Starts its tests' names.
    pub name: String,
    /// `None` for a kind of GPU that this machine lacks.
    pub device: Option<DeviceId>,
    pub lanes: u32,
    pub level: u8,
}

pub fn setups() -> Vec<Setup> {
    let present = Device::list();
    let mut devices =
        vec![("cpu".to_owned(), Some(DeviceId::Cpu), 32), ("cpu64".into(), Some(DeviceId::Cpu), 64)];
    for kind in ["cuda", "hsa"] {
        let before = devices.len();
        let gpus = present.iter().filter(|gpu| gpu.id.to_string().starts_with(kind));
        devices.extend(gpus.map(|gpu| (gpu.id.to_string().replace(':', ""), Some(gpu.id), gpu.warp_size)));
        if devices.len() == before {
            devices.push((kind.into(), None, 32));
        }
    }
    let at_levels = |(name, device, lanes)| {
        [0, 3].map(|level| Setup { name: format!("{name}::O{level}"), device, lanes, level })
    };
    devices.into_iter().flat_map(at_levels).collect()
}

impl Setup {
    pub fn is_cpu(&self) -> bool {
        self.device == Some(DeviceId::Cpu)
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        // The tests' launches are small, and must reach the variants that large ones do.
        (options.passes.level, options.passes.merge_from) = (self.level, 0);
        options
    }

    /// A test that is skipped if the device is missing.
    pub fn trial(&self, name: &str, test: impl FnOnce(&Setup, &Device) -> Checked + Send + 'static) -> Trial {
        let setup = self.clone();
        let trial = Trial::test(format!("{}::{name}", self.name), move || {
            // A GPU reports a fault to whoever synchronises next, so its tests take turns.
            static GPU: Mutex<()> = Mutex::new(());
            let _turn = (!setup.is_cpu()).then(|| GPU.lock().unwrap_or_else(PoisonError::into_inner));
            match setup.device.ok_or("there is no such device")? {
                DeviceId::Cpu => test(&setup, &cpu(setup.lanes)),
                gpu => test(&setup, &open(gpu)?),
            }
        });
        trial.with_ignored_flag(self.device.is_none())
    }
}

pub fn cpu(warp_size: u32) -> Device {
    Device::cpu(CpuOptions { warp_size, ..CpuOptions::default() })
}

/// Keeps each GPU open, because opening one takes longer than most tests.
fn open(id: DeviceId) -> Checked<Device> {
    static OPENED: Mutex<Vec<Device>> = Mutex::new(Vec::new());
    let device = Device::open_id(id)?;
    let mut opened = OPENED.lock()?;
    if !opened.contains(&device) {
        opened.push(device.clone());
    }
    Ok(device)
}
