//! What `run`, `verify` and `bench` share: from the command line to one launch.

use std::path::PathBuf;
use std::sync::mpsc;

use itertools::Itertools;
use kcc::args::{Arguments, Resident};
use kcc::driver::{self, CpuOptions, Device, DeviceId, DeviceInfo, Output, Shape};
use kcc::ir::{self, KernelKind, MAX_BLOCK_THREADS};
use kcc::timing::stage;
use kcc::{Compiled, Compiler, Description, Error, Instance, Jit, Options, Result, Target};

use crate::cli::Call;
use crate::console::{Console, print};

/// One kernel, compiled for its arguments.
pub struct Prepared {
    pub compiled: Compiled,
    pub instance: Instance,
    pub arguments: Arguments,
    /// Every file that was read.
    pub inputs: Vec<PathBuf>,
}

impl Call {
    pub fn open_device(&self) -> Result<Device> {
        let device = stage("open device", || match self.device {
            None if self.warp_size.is_none() && !self.allow_races => Device::best(),
            None | Some(DeviceId::Cpu) => Ok(self.cpu(self.warp_size.unwrap_or(32))),
            Some(gpu) => Device::open_id(gpu),
        })?;
        let DeviceInfo { id, warp_size: lanes, .. } = device.info();
        match self.warp_size.filter(|asked| asked != lanes) {
            Some(asked) => Err(Error::Message(format!(
                "{id} has {lanes} lanes a warp; --warp-size {asked} needs --device cpu"
            ))),
            None => Ok(device),
        }
    }

    pub fn cpu(&self, warp_size: u32) -> Device {
        Device::cpu(CpuOptions { warp_size, allow_races: self.allow_races, ..Default::default() })
    }

    pub fn shape(&self) -> Shape {
        Shape::new(self.grid.unwrap_or([1; 3]), self.block.unwrap_or([1; 3])).shared(self.shared)
    }

    /// The options, for a build that serves only this launch.
    pub fn options(&self) -> Result<Options> {
        let mut options = self.input.settings.options()?;
        let block = self.shape().block.0.map(|threads| threads.clamp(0, 1 << 20));
        // The plan refuses any other.
        let is_valid = (1..=MAX_BLOCK_THREADS.into()).contains(&block.iter().product::<i64>());
        options.passes.block = is_valid.then(|| block.map(|threads| threads as u32));
        Ok(options)
    }

    /// Reads the arguments and compiles the kernel for them.
    pub fn prepare(&self, target: Target, options: &Options, console: &mut Console) -> Result<Prepared> {
        let mut compiler = Compiler::open(&self.input.file, target, options);
        let mut signed: Vec<Instance> =
            self.input.sig.iter().map(|text| compiler.instance(text)).try_collect()?;
        signed.retain(|instance| self.input.kernel.as_ref().is_none_or(|name| *name == instance.name));
        let signed = signed.pop();
        let name = signed.as_ref().map(|instance| &instance.name).or(self.input.kernel.as_ref());
        let kernel = compiler.describe(name.map(String::as_str))?;
        self.check_against(&kernel)?;

        let mut instance = signed.unwrap_or_else(|| Instance::of(&kernel.name));
        let arguments =
            stage("read arguments", || kcc::read_arguments(&kernel, &self.arguments, &mut instance))?;
        let compiled = compiler.compile(std::slice::from_ref(&instance))?;
        console.report(compiled.warnings());

        let inputs = self
            .input
            .files_read(&compiler)
            .into_iter()
            .chain(arguments.files().map(PathBuf::from))
            .collect();
        Ok(Prepared { compiled, instance, arguments, inputs })
    }

    fn check_against(&self, kernel: &Description) -> Result<()> {
        let (name, parameters) = (&kernel.name, || kernel.parameters.iter().map(|parameter| &parameter.name));
        let unknown = self.arguments.iter().find(|(given, _)| !parameters().contains(given));
        Err(Error::Message(match (kernel.kind, unknown) {
            (None, _) => format!("`{name}` is a device function; only a kernel can be launched"),
            (_, Some((given, _))) => {
                format!("`{name}` has no parameter `{given}`; it takes ({})", parameters().join(", "))
            }
            (Some(KernelKind::Loops), _) if self.grid.or(self.block).is_some() || self.shared > 0 => {
                format!("`{name}` is a loop kernel, which is launched without --grid, --block or --shared")
            }
            _ => return Ok(()),
        }))
    }
}

/// A kernel and its arguments on a device.
pub struct Launch<'a> {
    compiled: Compiled,
    pub device: &'a Device,
    pub kernel: driver::Kernel,
    pub resident: Resident,
    output: mpsc::Receiver<Output>,
}

impl Prepared {
    pub fn kernel(&self) -> &ir::Kernel {
        &self.compiled.module().kernels[0]
    }

    /// Copies the arguments to the device, and loads the code that they need.
    pub fn load<'a>(&mut self, device: &'a Device, shape: Shape) -> Result<Launch<'a>> {
        let (jit, symbol) = (Jit::new(self.compiled.clone(), device)?, self.kernel().symbol.clone());
        let bare = jit.kernel(&symbol)?;
        let resident = stage("upload", || self.arguments.upload(&bare, device))?;
        let kernel = jit.prepare(&symbol, shape, &resident.args())?;
        let (sender, output) = mpsc::channel();
        device.on_output(move |output| drop(sender.send(output)));
        Ok(Launch { compiled: self.compiled.clone(), device, kernel, resident, output })
    }

    /// Runs the kernel once, and takes in the arrays as it leaves them.
    pub fn execute(
        &mut self,
        device: &Device,
        shape: Shape,
        prints: bool,
        console: &mut Console,
    ) -> Result<()> {
        let launch = self.load(device, shape)?;
        let queued =
            stage("run", || launch.kernel.launch(&device.default_stream(), shape, &launch.resident.args()));
        launch.finish(queued, prints, console)?;
        Ok(stage("download", || self.arguments.download(&launch.resident))?)
    }
}

impl Launch<'_> {
    /// Waits for what was `queued`, and tells what it had to say. Printed lines are shown only if `prints`.
    pub fn finish<T>(&self, queued: driver::Result<T>, prints: bool, console: &mut Console) -> Result<T> {
        let result = stage("run", || self.device.synchronize()).and(queued);
        let (compiled, mut text, mut lost) = (&self.compiled, String::new(), false);
        for output in self.output.try_iter() {
            match output {
                Output::Line(line) if prints => text.extend([&line, "\n"]),
                Output::Line(_) => {}
                Output::LinesLost => lost = prints,
                Output::Race(race) => {
                    let mut report = compiled.diagnose(&race);
                    report.diagnostics = report.diagnostics.into_iter().map(|each| each.warning()).collect();
                    console.report(&report);
                }
            }
        }
        print(text)?;
        if lost {
            console.warn("the kernel printed more than the device has room for, and the rest was lost");
        }
        result.map_err(|error| match error {
            driver::Error::Fault(fault) => Error::Source(compiled.diagnose(&fault)),
            other => other.into(),
        })
    }
}
