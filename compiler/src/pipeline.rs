//! From a source file to an optimised module.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use kcc_backend_llvm::Library;
use kcc_frontend::limits::STACK_BYTES;
use kcc_frontend::{Description, Diagnostic, Failed, Instance, Program, Use};
use kcc_ir::{FpMode, Module, Span};

use crate::timing::stage;
use crate::{Cache, Compiled, Error, Report, Result, Target};

/// Everything but the source and the target that decides what is compiled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// `-D NAME=VALUE`. The last for a name holds.
    pub defines: Vec<(String, String)>,
    /// `-I DIR`.
    pub include_dirs: Vec<PathBuf>,
    /// Source files that are read in place of the disk's.
    pub files: Vec<kcc_frontend::GivenFile>,
    /// `--schedule NAME`.
    pub schedule: Option<String>,
    /// The numbers that a loop kernel's `choice`s take, in place of those that `kcc tune` has recorded.
    pub choices: Option<Vec<i64>>,
    /// The sizes that the automatic schedule takes, in place of those that `kcc tune` has recorded.
    pub parameters: Option<kcc_frontend::Parameters>,
    /// `--unchecked`.
    pub unchecked: bool,
    /// `--fp`. At level 0 nothing is fused, whatever this says.
    pub fp: FpMode,
    /// `-g`.
    pub line_tables: bool,
    /// `--link FILE.bc`.
    pub libraries: Vec<Library>,
    /// `-O` is its `level`. Its `warp_size` is always the target's.
    pub passes: kcc_passes::Options,
    /// Gives [`Target::Cpu`] variants too, to test them. Without it `cpu` runs the source's own threads.
    pub variants_on_cpu: bool,
    /// Runs loop kernels in order, on one thread, whatever their schedules say.
    pub in_order: bool,
    /// Fills [`Compiled::schedules`].
    pub explain: bool,
    /// Fills [`Compiler::uses`].
    pub record_uses: bool,
}

/// Runs `work` on a stack that is deep enough for any program within the limits. Nested calls cost nothing.
pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES, STACK_BYTES + (8 << 20), work)
}

/// One source file and its imports, read for one target.
pub struct Compiler {
    program: Program,
    path: PathBuf,
    target: Target,
    options: Options,
    /// What the stages after the front end have found.
    later_diagnostics: Vec<Diagnostic>,
}

impl Compiler {
    /// Reads a file. If that fails, every later call says why.
    pub fn open(path: impl AsRef<Path>, target: Target, options: &Options) -> Compiler {
        Compiler::new(path.as_ref(), target, options, Program::open)
    }

    /// As [`Compiler::open`], for text that stands in for the file at `path`.
    pub fn from_text(path: impl AsRef<Path>, text: &str, target: Target, options: &Options) -> Compiler {
        Compiler::new(path.as_ref(), target, options, |path, front| {
            Program::from_text(path, text.into(), front)
        })
    }

    fn new(
        path: &Path,
        target: Target,
        options: &Options,
        read: impl FnOnce(&Path, kcc_frontend::Options) -> Program,
    ) -> Compiler {
        let mut options = options.clone();
        options.passes.warp_size = target.warp_size();
        options.passes.fuses = options.fp != FpMode::Strict && !matches!(target, Target::Cpu { .. });
        if let Target::Amd(_) = target {
            // A compute unit has 64 KiB for 2,048 threads.
            (options.passes.guards_are_free, options.passes.shared_per_thread) = (false, 32);
        }
        options.passes.variants &= options.variants_on_cpu || !matches!(target, Target::Cpu { .. });
        let front = kcc_frontend::Options {
            defines: options.defines.clone(),
            include_dirs: options.include_dirs.clone(),
            files: options.files.clone(),
            target: target.to_string(),
            warp_size: target.warp_size(),
            resident_threads: if let Target::Nvidia(sm) = target {
                Some(sm.resident_threads())
            } else {
                None
            },
            unchecked: options.unchecked,
            variables: options.passes.level == 0,
            record_uses: options.record_uses,
            schedule: options.schedule.clone(),
            choices: options.choices.clone(),
            parameters: options.parameters.clone(),
            in_order: options.in_order,
            explain: options.explain,
        };
        let program = stage("read", || with_large_stack(|| read(path, front)));
        Compiler { program, path: path.into(), target, options, later_diagnostics: Vec::new() }
    }

    /// The pipeline: instantiates kernels and device functions, and optimises them. [`Compiled`] does the rest.
    pub fn compile(&mut self, instances: &[Instance]) -> Result<Compiled> {
        with_large_stack(|| {
            let mut module = self.front_end(|program| program.lower(instances))?;
            verify(&module, "the front end")?;
            stage("passes", || kcc_passes::optimise(&mut module, &self.options.passes));
            verify(&module, "the passes")?;
            Ok(Compiled {
                module: module.into(),
                target: self.target,
                warnings: self.report(),
                cache: Cache::of_user(),
                options: self.options.clone(),
                instances: instances.into(),
                schedules: self.program.take_schedules(),
                choices: self.program.choices().into(),
                offers: self.program.offers().clone(),
            })
        })
    }

    /// Compiles every kernel that is not generic.
    pub fn compile_all(&mut self) -> Result<Compiled> {
        let instances = self.select(None, &[])?;
        self.compile(&instances)
    }

    /// Checks all that can be checked without arguments.
    pub fn check(&mut self) -> Result<()> {
        self.front_end(Program::check).map(drop)
    }

    /// Every kernel of the file.
    pub fn kernels(&mut self) -> Result<Vec<Description>> {
        self.front_end(Program::kernels)
    }

    /// The kernel or device function with a name, or else the file's only kernel.
    pub fn describe(&mut self, name: Option<&str>) -> Result<Description> {
        let names = match name {
            Some(name) => vec![name.to_owned()],
            None => self.front_end(Program::kernel_names)?,
        };
        match &names[..] {
            [] => Err(self.no_kernels()),
            [only] => self.front_end(|program| program.describe(only)),
            _ => {
                let listed =
                    names.iter().take(20).map(String::as_str).chain((names.len() > 20).then_some("..."));
                let (file, count, listed) = (self.path.display(), names.len(), listed.format(", "));
                let message = format!("{file} has {count} kernels; choose one with --kernel: {listed}");
                Err(self.fail(Diagnostic::new("kernel", message, Span::default())))
            }
        }
    }

    /// The instance that a signature such as `scale(f32[:], i32)` names.
    pub fn instance(&mut self, signature: &str) -> Result<Instance> {
        self.front_end(|program| program.signature(signature))
    }

    /// What `kcc build` compiles for `--kernel` and `--sig`: the signatures' instances, and every other kernel
    /// that is not generic. A `name` narrows that to one function.
    pub fn select(&mut self, name: Option<&str>, signatures: &[String]) -> Result<Vec<Instance>> {
        let mut signed: Vec<Instance> = signatures.iter().map(|text| self.instance(text)).try_collect()?;
        signed.retain(|instance| name.is_none_or(|name| instance.name == name));
        let functions = if name.is_some() { vec![self.describe(name)?] } else { self.kernels()? };
        let unsigned =
            functions.iter().filter(|each| signed.iter().all(|instance| instance.name != each.name));
        let (generic, fixed): (Vec<_>, Vec<_>) = unsigned.partition(|function| function.is_generic());
        let instances = fixed.iter().map(|function| Instance::of(&function.name)).chain(signed).collect_vec();

        let mut left_out = generic.into_iter().map(needs_signature);
        if instances.is_empty() {
            return Err(left_out.next().map_or(self.no_kernels(), |first| self.fail(first)));
        }
        self.later_diagnostics.extend(left_out.take(kcc_frontend::limits::MESSAGES).map(Diagnostic::warning));
        Ok(instances)
    }

    /// The errors and warnings so far.
    pub fn report(&self) -> Report {
        let mut diagnostics = self.program.diagnostics();
        diagnostics.extend(self.later_diagnostics.iter().cloned());
        Report { diagnostics, sources: self.program.sources().clone() }
    }

    /// Every source file read so far.
    pub fn files_read(&self) -> &[PathBuf] {
        self.program.files_read()
    }

    /// The names that have been evaluated so far, for an editor.
    pub fn uses(&self) -> &[Use] {
        self.program.uses()
    }

    fn front_end<T>(&mut self, work: impl FnOnce(&mut Program) -> Result<T, Failed>) -> Result<T> {
        let result = stage("front end", || with_large_stack(|| work(&mut self.program)));
        result.map_err(|Failed| Error::Source(self.report()))
    }

    fn fail(&self, error: Diagnostic) -> Error {
        Error::Source(Report::of(error, self.program.sources()))
    }

    fn no_kernels(&self) -> Error {
        let error =
            Diagnostic::new("kernel", format!("{} has no kernel", self.path.display()), Span::default());
        self.fail(error.help("mark a function with `@kernel` or `@loops`, or name one with --kernel"))
    }
}

fn needs_signature(function: &Description) -> Diagnostic {
    let name = &function.name;
    Diagnostic::new(
        "generic",
        format!("`{name}` is generic, so it is not built without a signature"),
        function.span,
    )
    .help(format!("annotate its parameters, or give their types, as in --sig '{name}(f32[:], i32)'"))
}

/// Only debug builds pay for it.
fn verify(module: &Module, after: &str) -> Result<()> {
    let verified = if cfg!(debug_assertions) { stage("verify", || kcc_ir::verify(module)) } else { Ok(()) };
    verified.map_err(|error| {
        let message = format!("invalid IR from {after}, in `{}`: {}", error.symbol, error.message);
        Error::Source(Report::of(Diagnostic::new("internal", message, error.span), &module.sources))
    })
}
