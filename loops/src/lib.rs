//! Turns a loop kernel into thread kernels and a launch plan.
//!
//! The front end hands over the body as one in-order function. [`compile`] lifts it to a tree of loops, applies
//! a [`Schedule`] or chooses one, and maps the result onto launches, blocks and threads. Every rewrite first
//! proves that it keeps the order of conflicting accesses; what cannot be proved is refused or stays serial.

mod analysis;
mod auto;
mod context;
mod emit;
mod error;
mod lift;
mod map;
mod rewrite;
mod schedule;
mod source;
mod steps;
mod tree;

use kcc_ir::{Function, Kernel};

pub use error::Problem;
pub use schedule::{Action, Offers, Parameters, Schedule, Scope, Step, Tag};
pub use source::{Library, MatrixUnit, RESULT, Source, SourceArray, tabulated_call};

/// A loop kernel as the rest of the compiler takes it.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub kernel: Kernel,
    /// One thread kernel for each launch in the plan.
    pub functions: Vec<Function>,
    pub warnings: Vec<Problem>,
    /// The scheduled loops as source, with the reason for each serial one. Empty unless it was asked for.
    pub explanation: String,
    pub offers: Offers,
}

/// Schedules a loop kernel and maps it to the device.
pub fn compile(
    source: &Source,
    schedule: &Schedule,
    library: Library,
    explain: bool,
) -> Result<Compiled, Box<Problem>> {
    let (mut cx, mut body) = lift::lift(source, schedule)?;
    let extents = emit::output_extents(&cx, &body, source)?;
    let finish = |mut cx: context::Context, body| {
        let (body, explanation) = map::run(&mut cx, body, explain)?;
        let (mut kernel, functions) = emit::run(&cx, &body, source)?;
        kernel.plan.extents = [&source.extents[..], &extents].concat();
        Ok(Compiled { kernel, functions, warnings: cx.warnings, explanation, offers: cx.offers })
    };
    match schedule {
        Schedule::InOrder => {}
        Schedule::Steps(steps) => steps::apply(&mut cx, &mut body, steps)?,
        Schedule::Auto(parameters, _) => {
            (cx.parameters, cx.warp_size) = (parameters.clone(), source.warp_size.into());
            for ambition in [auto::Ambition::Full, auto::Ambition::Plain] {
                let mut chosen = cx.clone();
                let scheduled = auto::schedule(&mut chosen, body.clone(), ambition, library);
                if let compiled @ Ok(_) = finish(chosen, scheduled) {
                    return compiled;
                }
            }
        }
    }
    finish(cx, body)
}
