//! Compiling on demand.

use kcc_driver::{Arg, Device, Kernel, Program, Shape};

use crate::timing::stage;
use crate::{Compiled, Result, Target};

/// A program that gets each entry point's code when a launch first needs it.
pub struct Jit {
    compiled: Compiled,
    program: Program,
}

impl Jit {
    /// Starts with no device code. The device must suit the module's target.
    pub fn new(compiled: Compiled, device: &Device) -> Result<Jit> {
        let program = match compiled.target {
            Target::Cpu { .. } => compiled.load(device)?,
            _ => Program::new(device, compiled.manifest())?,
        };
        Ok(Jit { compiled, program })
    }

    /// The module that the code comes from.
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// A kernel, by its name or an instance's symbol.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(self.program.kernel(name)?)
    }

    /// As [`Jit::kernel`], with the code that this launch of it needs.
    pub fn prepare(&self, name: &str, shape: Shape, args: &[Arg]) -> Result<Kernel> {
        let kernel = self.kernel(name)?;
        let missing = kernel.missing_entries(shape, args)?;
        if !missing.is_empty() {
            let image = self.compiled.cached_image(Some(&missing))?;
            stage("load", || self.program.add_entries(&image, &missing))?;
        }
        Ok(kernel)
    }
}
