//! Loaded programs and their kernels.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use kcc_ir::{Entry, FORMAT_VERSION, MAX_BLOCK, MAX_GRID, Manifest, Module};
use parking_lot::Mutex;

use crate::args::Binder;
use crate::backend::{Code, Dispatch, Function, Image};
use crate::plan::{self, FlatPlan, Host};
use crate::reports::Channel;
use crate::{Arg, Device, Error, Result, Shape, Stream};

/// A manifest, and the device code for some or all of its entry points. Clones refer to the same one.
#[derive(Clone)]
pub struct Program(Arc<Loaded>);

struct Loaded {
    device: Device,
    manifest: Manifest,
    /// One for each of the manifest's kernels.
    kernels: Vec<(Binder, FlatPlan)>,
    /// One for each of the manifest's entries.
    functions: Vec<OnceLock<Function>>,
    channel: OnceLock<Arc<Channel>>,
    images: Mutex<Vec<Box<dyn Image>>>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // A device that cannot be waited for runs nothing any more.
        let _ = self.device.backend().wait_for_all();
        if let Some(channel) = self.channel.get() {
            self.device.inbox().close(channel);
        }
    }
}

impl Program {
    /// Loads a file that `kcc build` wrote: device code, with its manifest beside it as a `.json` file, or for
    /// `cpu` a `.kir` file.
    pub fn open(device: &Device, path: impl AsRef<Path>) -> Result<Program> {
        let path = path.as_ref();
        let failed =
            |path: &Path, why: &dyn Display| Error::Load(format!("cannot load {}: {why}", path.display()));
        let read = |path: &Path| std::fs::read(path).map_err(|why| failed(path, &why));
        let code = read(path)?;
        if path.extension().is_some_and(|end| end == "kir") {
            let module = kcc_ir::text::parse(&path.to_string_lossy(), &String::from_utf8_lossy(&code));
            let module = module.map_err(|why| failed(path, &why))?;
            kcc_ir::verify(&module).map_err(|why| failed(path, &why.message))?;
            return Program::interpret(device, module);
        }
        let path = path.with_extension("json");
        let manifest = serde_json::from_slice(&read(&path)?).map_err(|why| failed(&path, &why))?;
        Program::load(device, manifest, &code)
    }

    /// Loads PTX, a cubin or a fatbin on a CUDA device, or a code object on an HSA device.
    pub fn load(device: &Device, manifest: Manifest, image: &[u8]) -> Result<Program> {
        let program = Program::new(device, manifest)?;
        program.add_image(image)?;
        Ok(program)
    }

    /// Loads IR on a `cpu` device, which runs whichever variants the module's plans choose.
    pub fn interpret(device: &Device, module: impl Into<Arc<Module>>) -> Result<Program> {
        let module = module.into();
        let program = Program::new(device, Manifest::of(&module))?;
        program.add(Code::Ir(module), |_| true)?;
        Ok(program)
    }

    /// A program with no code yet, for compiling on demand: see [`Kernel::missing_entries`].
    pub fn new(device: &Device, manifest: Manifest) -> Result<Program> {
        if manifest.format != FORMAT_VERSION {
            let found = manifest.format;
            return Err(Error::Load(format!(
                "the manifest has format {found}, and this kcc reads {FORMAT_VERSION}"
            )));
        }
        let prepare = |kernel: &kcc_ir::Kernel| {
            let invalid = |why| Error::Load(format!("the plan of `{}` is not valid: {why}", kernel.name));
            Ok((Binder::new(&kernel.signature), plan::flatten(kernel, &manifest.entries).map_err(invalid)?))
        };
        Ok(Program(Arc::new(Loaded {
            device: device.clone(),
            kernels: manifest.kernels.iter().map(prepare).collect::<Result<_>>()?,
            functions: manifest.entries.iter().map(|_| OnceLock::new()).collect(),
            manifest,
            channel: OnceLock::new(),
            images: Mutex::default(),
        })))
    }

    /// Adds code for whichever of the manifest's entries the image has. It must have been compiled from the
    /// module that the manifest describes. Other threads may go on launching.
    pub fn add_image(&self, image: &[u8]) -> Result<()> {
        self.add(Code::Binary(image), |_| true)
    }

    /// As [`Program::add_image`], for an image that has just these entries. It spares the vendor's driver a
    /// failed look-up for each of the others, which its debugging tools would report as an error.
    pub fn add_entries(&self, image: &[u8], symbols: &[&str]) -> Result<()> {
        self.add(Code::Binary(image), |symbol| symbols.contains(&symbol))
    }

    fn add(&self, code: Code, wanted: impl Fn(&str) -> bool) -> Result<()> {
        let Loaded { device, manifest, functions, channel, images, .. } = &*self.0;
        let image = device.backend().clone().load(code, device.inbox())?;
        let mut images = images.lock();
        if let Some(global) = image.report_pointer()? {
            let channel = match channel.get() {
                Some(channel) => channel,
                None => {
                    let made = Arc::new(Channel::new(device.backend(), manifest)?);
                    device.inbox().listen(made.clone());
                    channel.get_or_init(|| made)
                }
            };
            channel.connect(global)?;
        }
        let find = |entry: &Entry| if wanted(&entry.symbol) { image.function(entry) } else { Ok(None) };
        let found = manifest.entries.iter().map(find).collect::<Result<Vec<_>>>()?;
        images.push(image);
        for (place, function) in functions.iter().zip(found) {
            if let Some(function) = function {
                place.get_or_init(|| function);
            }
        }
        Ok(())
    }

    /// What the program holds.
    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// Finds a kernel by its name or, where that has several instances, by an instance's symbol.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let all = &self.manifest().kernels;
        let named: Vec<usize> = (0..all.len()).filter(|&index| all[index].name == name).collect();
        let index =
            if let [only] = named[..] { Some(only) } else { all.iter().position(|each| each.symbol == name) };
        index.map(|index| Kernel { program: self.clone(), index }).ok_or_else(|| {
            let symbols = all.iter().map(|each| each.symbol.as_str()).collect::<Vec<_>>().join(", ");
            let problem = if named.is_empty() { "no kernel is" } else { "several kernels are" };
            Error::Invalid(format!("{problem} named `{name}`; the program has: {symbols}"))
        })
    }
}

/// From an entry point's symbol to an image that has it.
type Compile<'a> = &'a mut dyn FnMut(&str) -> Result<Vec<u8>>;

/// A kernel that is ready to launch. It keeps its program loaded.
#[derive(Clone)]
pub struct Kernel {
    program: Program,
    index: usize,
}

impl Kernel {
    /// Its name, parameters and plan.
    pub fn info(&self) -> &kcc_ir::Kernel {
        &self.program.manifest().kernels[self.index]
    }

    /// Whether a launch from its program has faulted, so that the next synchronisation will fail. It does not
    /// wait, and costs one read of host memory.
    #[inline]
    pub fn has_faulted(&self) -> bool {
        self.program.0.channel.get().is_some_and(|channel| channel.has_fault())
    }

    /// Checks the arguments, which are in source order without the `const` ones, and queues the kernel's work.
    pub fn launch(&self, stream: &Stream, shape: Shape, args: &[Arg]) -> Result<()> {
        self.launch_on_demand(stream, shape, args, &mut |symbol| Err(Error::MissingEntry(symbol.into())))
    }

    /// As [`Kernel::launch`]. Where the plan reaches an entry point with no code yet, `compile` makes its image.
    pub fn launch_on_demand(
        &self,
        stream: &Stream,
        shape: Shape,
        args: &[Arg],
        compile: Compile,
    ) -> Result<()> {
        let Loaded { device, kernels, .. } = &*self.program.0;
        let (binder, plan) = &kernels[self.index];
        if stream.device() != device {
            return Err(self.refuse(format!("the stream {}", stream.device().is_not(device))));
        }
        let bind = |slots: &mut [u64]| binder.bind(device, args, slots).map_err(|reason| self.refuse(reason));
        plan.run(&shape, bind, &mut Call { kernel: self, stream, compile })
    }

    /// The shapes of the arrays that a launch of a loop kernel leaves out, in order, given its other arguments.
    pub fn left_out_shapes(&self, args: &[Option<Arg>]) -> Result<Vec<Vec<usize>>> {
        let (loaded, info) = (&*self.program.0, self.info());
        let shapes = loaded.kernels[self.index].0.left_out_shapes(&loaded.device, args, &info.plan);
        shapes.map_err(|reason| self.refuse(reason))
    }

    /// The symbols of the entry points that this launch may use. It checks the arguments and launches nothing.
    /// Where a choice depends on what the device will compute, it lists both sides.
    pub fn entries(&self, shape: Shape, args: &[Arg]) -> Result<Vec<&str>> {
        let (loaded, info) = (&*self.program.0, self.info());
        let mut slots = vec![0; info.signature.slots().len()];
        let bound = loaded.kernels[self.index].0.bind(&loaded.device, args, &mut slots);
        bound
            .and_then(|()| plan::entries_used(&info.plan, &shape, &slots))
            .map_err(|reason| self.refuse(reason))
    }

    /// Those of [`Kernel::entries`] that need compiling and [`Program::add_image`] before this launch.
    pub fn missing_entries(&self, shape: Shape, args: &[Arg]) -> Result<Vec<&str>> {
        let Loaded { manifest, functions, .. } = &*self.program.0;
        let mut symbols = self.entries(shape, args)?;
        for (entry, _) in manifest.entries.iter().zip(functions).filter(|(_, place)| place.get().is_some()) {
            symbols.retain(|&symbol| symbol != entry.symbol);
        }
        Ok(symbols)
    }

    #[cold]
    fn refuse(&self, reason: String) -> Error {
        Error::Refused { kernel: self.info().name.clone(), reason }
    }
}

/// One run of a plan on a stream.
struct Call<'a> {
    kernel: &'a Kernel,
    stream: &'a Stream,
    compile: Compile<'a>,
}

impl Host for Call<'_> {
    fn refuse(&self, reason: String) -> Error {
        self.kernel.refuse(reason)
    }

    #[inline]
    fn launch(
        &mut self,
        entry: usize,
        grid: [i64; 3],
        block: [i64; 3],
        shared: i64,
        args: &[u64],
    ) -> Result<()> {
        let Loaded { device, manifest, functions, channel, .. } = &*self.kernel.program.0;
        let Entry { symbol, prints, .. } = &manifest.entries[entry];
        if functions[entry].get().is_none() {
            self.kernel.program.add_entries(&(self.compile)(symbol)?, &[symbol])?;
        }
        let function = functions[entry].get().ok_or_else(|| Error::MissingEntry(symbol.clone()))?;
        let dispatch =
            check_limits(device, function, grid, block, shared).map_err(|reason| self.refuse(reason))?;
        let _printing = channel.get().filter(|_| *prints).map(|channel| channel.hold_for_printing());
        function.launcher.launch(&self.kernel.info().name, self.stream.handle(), &dispatch, args).map_err(
            |error| match error {
                Error::Invalid(reason) => self.refuse(reason),
                other => other,
            },
        )
    }

    fn allocate(&mut self, bytes: u64, zeroed: bool) -> Result<u64> {
        self.stream.device().backend().allocate_temporary(self.stream.handle(), bytes.max(1), zeroed)
    }

    fn free(&mut self, address: u64) {
        self.stream.device().backend().free_temporary(self.stream.handle(), address);
    }

    fn read(&mut self, address: u64) -> Result<i64> {
        if self.stream.is_capturing()? {
            return Err(
                self.refuse("it reads a value back from the device, which a graph cannot capture".into())
            );
        }
        // After a fault the value would mean nothing.
        self.stream.synchronize()?;
        let mut bytes = [0; 8];
        self.stream.device().backend().read(address, &mut bytes)?;
        Ok(i64::from_le_bytes(bytes))
    }
}

#[inline]
fn check_limits(
    device: &Device,
    function: &Function,
    grid: [i64; 3],
    block: [i64; 3],
    shared: i64,
) -> Result<Dispatch, String> {
    let within =
        |extents: [i64; 3], most: [u32; 3]| (0..3).all(|at| (1..=most[at].into()).contains(&extents[at]));
    if !within(grid, MAX_GRID) || !within(block, MAX_BLOCK) {
        return Err(format!(
            "a grid of {grid:?} and a block of {block:?} are over the limits, {MAX_GRID:?} and {MAX_BLOCK:?}"
        ));
    }
    let (threads, most) = (block.iter().product::<i64>(), function.max_threads);
    if threads > most.into() {
        return Err(format!(
            "a block of {threads} threads is over this device's limit of {most} for the kernel; use a smaller \
             block, or compile for this one with `@kernel(max_threads={threads})`"
        ));
    }
    let (fixed, most) = (function.shared_bytes, device.info().max_shared_bytes);
    if shared < 0 || fixed.saturating_add(shared as u64) > most {
        return Err(format!(
            "{shared} bytes of dynamic shared memory and {fixed} of fixed size are over this device's limit of {most}"
        ));
    }
    Ok(Dispatch { grid: grid.map(|n| n as u32), block: block.map(|n| n as u32), shared_bytes: shared as u32 })
}
