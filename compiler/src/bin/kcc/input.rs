//! From the options that every command shares to calls of the compiler.

use std::path::PathBuf;

use itertools::Itertools;
use kcc::ir::FpMode;
use kcc::{Compiled, Compiler, Error, Library, Options, Result, Target};

use crate::cli::{Fp, Input, Named, Settings, Targets};
use crate::console::Console;

impl Targets {
    /// Each target once. Only `native` opens a driver.
    pub fn resolve(&self) -> Result<Vec<Target>> {
        let expand = |named: &Named| match named {
            Named::Target(target) => Ok(vec![*target]),
            Named::Native => Target::native(),
        };
        self.target.iter().map(expand).flatten_ok().process_results(|all| all.unique().collect())
    }
}

impl From<Fp> for FpMode {
    fn from(mode: Fp) -> FpMode {
        match mode {
            Fp::Strict => FpMode::Strict,
            Fp::Contract => FpMode::Contract,
            Fp::Fast => FpMode::Fast,
        }
    }
}

impl Settings {
    pub fn options(&self) -> Result<Options> {
        let read = |path: &PathBuf| {
            let bytes = std::fs::read(path).map_err(|error| Error::io("read", path, error))?;
            Ok(Library { name: path.display().to_string(), bytes: bytes.into() })
        };
        Ok(Options {
            defines: self.defines.clone(),
            include_dirs: self.include.clone(),
            schedule: self.schedule.clone(),
            unchecked: self.unchecked,
            fp: self.fp.into(),
            line_tables: self.line_tables,
            libraries: self.link.iter().map(read).collect::<Result<_>>()?,
            passes: kcc::passes::Options {
                level: self.level,
                merge_from: self.merge_from,
                ..Default::default()
            },
            ..Default::default()
        })
    }
}

impl Input {
    /// Every file that a compilation has read.
    pub fn files_read(&self, compiler: &Compiler) -> Vec<PathBuf> {
        [compiler.files_read(), &self.settings.link].concat()
    }

    /// Compiles what `--kernel` and `--sig` select, for each target, and lists the files read.
    pub fn compile(
        &self,
        targets: &[Target],
        options: &Options,
        console: &mut Console,
    ) -> Result<(Vec<Compiled>, Vec<PathBuf>)> {
        let (mut builds, mut files) = (Vec::new(), Vec::new());
        for &target in targets {
            let mut compiler = Compiler::open(&self.file, target, options);
            let instances = compiler.select(self.kernel.as_deref(), &self.sig)?;
            let compiled = compiler.compile(&instances)?;
            console.report(compiled.warnings());
            files.extend(self.files_read(&compiler));
            builds.push(compiled);
            // The process is about to end.
            std::mem::forget(compiler);
        }
        Ok((builds, files.into_iter().unique().collect()))
    }
}
