//! Runs one kernel both ways, on several inputs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use fastrand::Rng;
use itertools::Itertools;
use kcc::driver::{self, Arg, Device, Program, Shape};
use kcc::ir::{Const, FpMode, Module};
use kcc::{Compiled, Compiler, Error, Options, Target};
use kcc_interp::Kind;

use super::generate::{Frame, Kernel};
use super::inputs::{self, Inputs};
use crate::devices::cpu;

const LAUNCHES: usize = 6;

/// What is being tested.
pub struct Subject<'a> {
    pub device: &'a Device,
    /// Spoils the optimised IR on `cpu`, to show that the comparison notices.
    pub tamper: Option<fn(&mut Module)>,
}

/// How a launch passed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// With the entry point that ran.
    SameResult(&'static str),
    BothFault,
    /// The arguments overlap so that threads race, or an unchecked kernel would fault.
    Meaningless,
}

pub struct Failure {
    /// What a reduced kernel must keep.
    pub kind: &'static str,
    pub message: String,
}

type Results = kcc::Result<Vec<Vec<Const>>>;

impl Subject<'_> {
    pub fn compare(&self, kernel: &Kernel) -> Result<Vec<Verdict>, Failure> {
        let compared = catch_unwind(AssertUnwindSafe(|| self.compare_unguarded(kernel)));
        compared.unwrap_or_else(|_| Err(Failure { kind: "panic", message: "kcc panicked".into() }))
    }

    fn compare_unguarded(&self, kernel: &Kernel) -> Result<Vec<Verdict>, Failure> {
        let failure = |kind| move |error: Error| Failure { kind, message: error.to_string() };
        let mut random = Rng::with_seed(!kernel.seed);
        let fixed = Some(inputs::block(kernel.frame, &mut random))
            .filter(|_| kernel.frame != Frame::Loops && random.bool());
        let mut options =
            Options { fp: FpMode::Strict, variants_on_cpu: true, in_order: true, ..Options::default() };
        options.passes.level = 0;
        let interpreter = cpu(self.device.info().warp_size);
        let plain = compile(kernel, &interpreter, &options).map_err(failure("invalid"))?;
        let signature = plain.module().kernels[0].signature.clone();
        let plain = plain.load(&interpreter).map_err(failure("invalid"))?;

        // Unoptimised code is worth a look only where a back end makes it.
        let least = u8::from(self.device.info().id == driver::DeviceId::Cpu);
        options.passes.level = random.u8(least..12).min(3);
        (options.passes.block, options.passes.merge_from, options.in_order) = (fixed, 0, false);
        options.unchecked = random.u32(..8) == 0;
        let tested = compile(kernel, self.device, &options).and_then(|tested| self.load(&tested));
        let tested = tested.map_err(failure("optimiser"))?;

        let compare = |_| {
            let block = fixed.unwrap_or_else(|| inputs::block(kernel.frame, &mut random));
            let inputs = Inputs::new(&signature, kernel.frame, block, &mut random);
            let wanted =
                inputs.run(&interpreter, |args| launch(&plain, &interpreter, inputs.shape, args).map(drop));
            if options.unchecked && wanted.is_err() {
                return Ok(Verdict::Meaningless);
            }
            let mut entry = "";
            let got = || {
                let _turn = take_turn(self.device);
                inputs.run(self.device, |args| {
                    launch(&tested, self.device, inputs.shape, args).map(|used| entry = used)
                })
            };
            match judge(wanted, got) {
                Ok(Verdict::SameResult(_)) => Ok(Verdict::SameResult(entry)),
                Ok(verdict) => Ok(verdict),
                Err((kind, what)) => {
                    let Options { passes, unchecked, .. } = options;
                    let message = format!("`{entry}` {what}\n{passes:?}, unchecked: {unchecked}\n{inputs}");
                    Err(Failure { kind, message })
                }
            }
        };
        (0..LAUNCHES).map(compare).collect()
    }

    fn load(&self, compiled: &Compiled) -> kcc::Result<Program> {
        if let Some(tamper) = self.tamper {
            let mut module = Module::clone(compiled.module());
            tamper(&mut module);
            return Ok(Program::interpret(self.device, module)?);
        }
        // Unlike the driver's own assembler, `ptxas` runs on every core at once.
        if let Target::Nvidia(_) = Target::of(self.device.info())? {
            let cubin = compiled.cubin(&compiled.assembly()?)?;
            return Ok(Program::load(self.device, compiled.manifest(), &cubin)?);
        }
        compiled.load(self.device)
    }
}

/// A GPU reports a fault to whoever synchronises next, so a campaign's threads take turns on it.
fn take_turn(device: &Device) -> Option<MutexGuard<'static, ()>> {
    static GPU: Mutex<()> = Mutex::new(());
    (device.info().id != driver::DeviceId::Cpu).then(|| GPU.lock().unwrap_or_else(PoisonError::into_inner))
}

fn compile(kernel: &Kernel, device: &Device, options: &Options) -> kcc::Result<Compiled> {
    let mut compiler =
        Compiler::from_text("generated.k", &kernel.source, Target::of(device.info())?, options);
    Ok(compiler.compile_all()?.with_cache(None))
}

/// Returns the kind of entry point that the plan chose.
fn launch(program: &Program, device: &Device, shape: Shape, args: &[Arg]) -> kcc::Result<&'static str> {
    let kernel = program.kernel("generated")?;
    kernel.launch(&device.default_stream(), shape, args)?;
    let entries = kernel.entries(shape, args)?;
    let kind = ["merged", "dense"].into_iter().find(|kind| entries.iter().any(|entry| entry.ends_with(kind)));
    Ok(kind.unwrap_or("general"))
}

/// Whether an error is a fault that a GPU reports too, or a race.
fn is_kind(error: &Error, test: fn(Kind) -> bool) -> bool {
    let Error::Driver(driver::Error::Fault(fault)) = error else { return false };
    fault.finding.as_ref().is_none_or(|finding| test(finding.kind))
}

/// A loop kernel may refuse arguments that overlap.
fn is_overlap(error: &Error) -> bool {
    error.to_string().contains("overlap")
}

fn judge(wanted: Results, got: impl FnOnce() -> Results) -> Result<Verdict, (&'static str, String)> {
    let wanted = match wanted {
        Ok(wanted) => wanted,
        Err(error) if is_kind(&error, |kind| kind == Kind::Race) || is_overlap(&error) => {
            return Ok(Verdict::Meaningless);
        }
        Err(error) if is_kind(&error, |kind| matches!(kind, Kind::Fault { .. })) => {
            // The fault may hide a race, which another order of threads meets first.
            return match got() {
                Err(other) if is_kind(&other, |kind| matches!(kind, Kind::Fault { .. } | Kind::Race)) => {
                    Ok(Verdict::BothFault)
                }
                Err(other) if is_overlap(&other) => Ok(Verdict::Meaningless),
                Err(other) => Err(("error", format!("fails in its own way: {other}"))),
                Ok(_) => Err(("missed fault", format!("misses a fault: {error}"))),
            };
        }
        Err(error) => return Err(("reference", format!("has no reference: {error}"))),
    };
    let got = match got() {
        Err(error) if is_overlap(&error) => return Ok(Verdict::Meaningless),
        got => got.map_err(|error| ("error", format!("fails: {error}")))?,
    };
    for (buffer, (got, wanted)) in got.iter().zip(&wanted).enumerate() {
        if let Some((at, (got, wanted))) = got.iter().zip(wanted).find_position(|(got, wanted)| got != wanted)
        {
            return Err(("result", format!("leaves {got}, not {wanted}, as value {at} of buffer {buffer}")));
        }
    }
    Ok(Verdict::SameResult(""))
}
