//! An optimised module, and everything that can be made from it.

use std::sync::Arc;

use itertools::Itertools;
use kcc_backend_llvm::{Job, Resources};
use kcc_backend_nvptx::{Image, Sm};
use kcc_driver::{Device, Fault, Program};
use kcc_frontend::{Diagnostic, Instance};
use kcc_ir::{Manifest, Module};

use crate::timing::stage;
use crate::{Cache, Error, Options, Report, Result, Target, with_large_stack};

/// Kernels that are ready for a back end.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub(crate) module: Arc<Module>,
    pub(crate) target: Target,
    pub(crate) warnings: Report,
    pub(crate) cache: Option<Cache>,
    pub(crate) options: Options,
    pub(crate) instances: Vec<Instance>,
    pub(crate) schedules: Vec<(String, String)>,
    pub(crate) choices: Vec<Vec<i64>>,
    pub(crate) offers: kcc_frontend::Offers,
}

impl Compiled {
    /// The optimised IR, with the kernels' plans.
    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// What it was compiled for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// What the compiler had to say.
    pub fn warnings(&self) -> &Report {
        &self.warnings
    }

    /// Each loop kernel's symbol and its scheduled loops as source, if [`Options::explain`] was set.
    pub fn schedules(&self) -> &[(String, String)] {
        &self.schedules
    }

    /// The numbers that each `choice` of the last loop kernel offers.
    pub fn choices(&self) -> &[Vec<i64>] {
        &self.choices
    }

    /// What the automatic schedule of the last loop kernel lets [`Options::parameters`] change.
    pub fn offers(&self) -> &kcc_frontend::Offers {
        &self.offers
    }

    /// What a launcher needs beside the device code.
    pub fn manifest(&self) -> Manifest {
        Manifest::of(&self.module)
    }

    /// Uses another cache than [`Cache::of_user`], or none.
    pub fn with_cache(self, cache: Option<Cache>) -> Compiled {
        Compiled { cache, ..self }
    }

    /// The IR as text, which [`kcc_ir::text::parse`] reads back.
    pub fn ir(&self) -> String {
        with_large_stack(|| kcc_ir::text::print(&self.module))
    }

    /// The LLVM IR that the device code is made from.
    pub fn llvm_ir(&self) -> Result<String> {
        self.back_end(None, |job| match self.target {
            Target::Nvidia(sm) => sm.llvm_ir(job),
            Target::Amd(gfx) => gfx.llvm_ir(job),
            Target::Cpu { .. } => Err(no_device_code()),
        })
    }

    /// PTX, or AMD's assembly.
    pub fn assembly(&self) -> Result<String> {
        self.assembly_of(None)
    }

    /// The assembly of one function, with line directives.
    pub fn listing(&self, symbol: &str) -> Result<String> {
        let options = Options { line_tables: true, ..self.options.clone() };
        Compiled { options, ..self.clone() }.assembly_of(Some(&[symbol]))
    }

    fn assembly_of(&self, entries: Option<&[&str]>) -> Result<String> {
        self.back_end(entries, |job| match self.target {
            Target::Nvidia(sm) => sm.ptx(job),
            Target::Amd(gfx) => gfx.assembly(job),
            Target::Cpu { .. } => Err(no_device_code()),
        })
    }

    /// What a driver loads, which is PTX or an AMD code object, for the entry points named or else for all.
    pub fn image(&self, entries: Option<&[&str]>) -> Result<Vec<u8>> {
        self.back_end(entries, |job| match self.target {
            Target::Nvidia(sm) => sm.ptx(job).map(String::into_bytes),
            Target::Amd(gfx) => gfx.hsaco(job),
            Target::Cpu { .. } => Err(no_device_code()),
        })
    }

    /// As [`Compiled::image`], through the cache.
    pub fn cached_image(&self, entries: Option<&[&str]>) -> Result<Vec<u8>> {
        let Some(cache) = &self.cache else { return self.image(entries) };
        // The front end has run, so the sources are exactly those that imports resolve to now.
        let sources = self.module.sources.iter().map(|(_, file)| (&file.name, &file.text)).collect_vec();
        cache.get_or_make((sources, self.target, &self.options, &self.instances, entries), || {
            self.image(entries)
        })
    }

    /// Assembles this module's `ptx` with NVIDIA's `ptxas`.
    pub fn cubin(&self, ptx: &str) -> Result<Vec<u8>> {
        let sm = self.sm()?;
        self.back_end(None, |job| sm.cubin(job, ptx))
    }

    /// What each entry point needs of the device, given this module's [`assembly`](Compiled::assembly).
    /// For NVIDIA it takes `ptxas`.
    pub fn resources(&self, assembly: &str) -> Result<Vec<Resources>> {
        self.back_end(None, |job| match self.target {
            Target::Nvidia(sm) => sm.resources(job, assembly),
            Target::Amd(gfx) => gfx.resources(job),
            Target::Cpu { .. } => Err(no_device_code()),
        })
    }

    /// Compiles every entry point, through the cache, and loads them on a device of this target.
    pub fn load(&self, device: &Device) -> Result<Program> {
        if let Target::Cpu { .. } = self.target {
            return Ok(Program::interpret(device, self.module.clone())?);
        }
        Ok(Program::load(device, self.manifest(), &self.cached_image(None)?)?)
    }

    /// A fault or a race in one of these kernels, to be drawn beside the source.
    pub fn diagnose(&self, fault: &Fault) -> Report {
        Report::of(crate::error::diagnose(fault, &self.module), &self.module.sources)
    }

    fn sm(&self) -> Result<Sm> {
        let Target::Nvidia(sm) = self.target else {
            return Err(Error::Message(format!("{} is not an NVIDIA target", self.target)));
        };
        Ok(sm)
    }

    fn back_end<T>(
        &self,
        entries: Option<&[&str]>,
        make: impl FnOnce(&Job) -> kcc_backend_llvm::Result<T>,
    ) -> Result<T> {
        let Options { fp, line_tables, libraries, passes, .. } = self.options.clone();
        let options = kcc_backend_llvm::Options { optimise: passes.level > 0, fp, line_tables, libraries };
        let mut job = Job::whole(&self.module, &options);
        job.functions
            .retain(|function| entries.is_none_or(|entries| entries.contains(&function.symbol.as_str())));
        stage("back end", || with_large_stack(|| make(&job))).map_err(|error| match error.span {
            Some(span) => Error::Source(Report::of(
                Diagnostic::new("target", error.message, span),
                &self.module.sources,
            )),
            None => Error::Message(error.message),
        })
    }
}

fn no_device_code() -> kcc_backend_llvm::Error {
    kcc_backend_llvm::Error::new("`cpu` runs IR, and has no device code")
}

/// Packs, for each NVIDIA build, its PTX and its cubin into one fat binary.
pub fn fatbin(builds: &[(&Compiled, &str, &[u8])]) -> Result<Vec<u8>> {
    let images = builds.iter().map(|&(compiled, ptx, cubin)| Ok(Image { sm: compiled.sm()?, ptx, cubin }));
    kcc_backend_nvptx::fatbin(&images.collect::<Result<Vec<_>>>()?)
        .map_err(|error| Error::Message(error.message))
}
