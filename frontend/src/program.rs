//! One source file and all that it imports.

use crate::lower::{self, Lower, Res, World};
use crate::modules::ScopeId;
use crate::{Code, Description, Diagnostic, Failed, Instance, Options, Use, limits};
use itertools::Itertools;
use kcc_ir::{Module, Sources, Span};
use std::path::{Path, PathBuf};

/// A `.k` file, or a `.py` file with kernels for Numba or CuPy.
pub struct Program {
    world: World,
    /// `None` if the file or its top level has errors.
    main: Option<ScopeId>,
}

impl Program {
    /// Reads a file and checks its syntax, imports, constants and assertions. If they have errors, every
    /// later operation fails.
    pub fn open(path: &Path, options: Options) -> Program {
        Self::load(path, None, options)
    }

    /// As [`Program::open`], for text that stands in for the file at `path`.
    pub fn from_text(path: &Path, text: String, options: Options) -> Program {
        Self::load(path, Some(text), options)
    }

    fn load(path: &Path, text: Option<String>, options: Options) -> Program {
        let mut world = World::new(options);
        let main = world.modules.load_main(path, text).map_err(|errors| world.diagnostics = errors).ok();
        let mut program = Program { world, main };
        if program.run(Lower::check_top_level).is_err() {
            program.main = None;
        }
        program
    }

    /// Runs one job on a fresh function, in the file's top-level scope.
    fn run<T>(&mut self, job: impl FnOnce(&mut Lower) -> Res<T>) -> Result<T, Failed> {
        let main = self.main.ok_or(Failed)?;
        let before = self.world.diagnostics.len();
        let mut lower = Lower::new(std::mem::take(&mut self.world), main);
        let result = job(&mut lower);
        self.world = lower.world;
        let clean = !self.world.diagnostics[before..].iter().any(Diagnostic::is_error);
        if clean && result.is_err() {
            self.world.diagnostics.push(Diagnostic::new(
                Code::NotConstant,
                "this never finishes",
                Span::default(),
            ));
        }
        result.ok().filter(|_| clean).ok_or(Failed)
    }

    /// The names of the file's kernels, in source order.
    pub fn kernel_names(&mut self) -> Result<Vec<String>, Failed> {
        self.run(Lower::kernel_names)
    }

    /// Every kernel of the file.
    pub fn kernels(&mut self) -> Result<Vec<Description>, Failed> {
        self.run(|lower| lower.kernel_names()?.iter().map(|name| lower.description(name)).collect())
    }

    /// The kernel or device function of this name. In a Python file it may be nested, and one that has no
    /// decorator is a kernel.
    pub fn describe(&mut self, name: &str) -> Result<Description, Failed> {
        self.run(|lower| lower.description(name))
    }

    /// Reads a signature such as `name(f32[:], i32)`. A `const` parameter's place holds its value.
    pub fn signature(&mut self, text: &str) -> Result<Instance, Failed> {
        self.run(|lower| lower.instance_from_text(text))
    }

    /// Lowers each instance to a function, and each kernel among them to a [`kcc_ir::Kernel`] too.
    pub fn lower(&mut self, instances: &[Instance]) -> Result<Module, Failed> {
        self.main.ok_or(Failed)?;
        let instances = instances.iter().unique().collect_vec();
        let counts = instances.iter().counts_by(|instance| &instance.name);
        let lowered =
            instances.iter().map(|each| self.run(|lower| lower.instance(each, counts[&each.name] > 1)));
        let lowered = lowered.collect_vec();
        let module = self.world.take_module();
        lowered.into_iter().collect::<Result<(), _>>()?;
        Ok(module)
    }

    /// Checks all that can be checked without arguments: lowers the kernels that are not generic, and
    /// looks for unknown names in the other functions.
    pub fn check(&mut self) -> Result<Module, Failed> {
        let kernels = self.kernel_names()?.iter().map(|name| self.describe(name)).collect_vec();
        let fixed = kernels.iter().flatten().filter(|kernel| !kernel.is_generic());
        let module = self.lower(&fixed.map(|kernel| Instance::of(&kernel.name)).collect_vec());
        self.run(Lower::check_names)?;
        kernels.into_iter().try_for_each(|kernel| kernel.map(drop))?;
        module
    }

    /// The errors and warnings so far, without repeats and within [`limits::MESSAGES`].
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let all = self.world.diagnostics.iter().cloned().chain(self.world.unused_defines());
        let mut counts = [0; 2];
        let within_limit = |diagnostic: &Diagnostic| {
            counts[diagnostic.severity as usize] += 1;
            counts[diagnostic.severity as usize] <= limits::MESSAGES
        };
        all.unique_by(|each| (each.span, each.message.clone())).filter(within_limit).collect()
    }

    /// The symbol and the scheduled loops of each loop kernel that has been lowered since the last call.
    pub fn take_schedules(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.world.schedules)
    }

    /// The numbers that each `choice` of the last loop kernel offers.
    pub fn choices(&self) -> &[Vec<i64>] {
        &self.world.choices
    }

    /// What the automatic schedule of the last loop kernel lets `kcc tune` change.
    pub fn offers(&self) -> &crate::Offers {
        &self.world.offers
    }

    /// The text that spans refer to.
    pub fn sources(&self) -> &Sources {
        &self.world.modules.sources
    }

    /// Every file read from disk so far.
    pub fn files_read(&self) -> &[PathBuf] {
        &self.world.modules.files_read
    }

    /// Every path where a module was looked for in vain. A file that appears at one changes the program.
    pub fn files_missed(&self) -> &[PathBuf] {
        &self.world.modules.files_missed
    }

    /// The names that have been evaluated, if [`Options::record_uses`] is set; errors do not empty it.
    pub fn uses(&self) -> &[Use] {
        &self.world.uses
    }

    /// Every name of the prelude, sorted.
    pub fn prelude_names() -> Vec<String> {
        lower::prelude_names(&mut World::default())
    }
}
