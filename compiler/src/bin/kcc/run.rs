//! `kcc run` and `kcc verify`.

use std::path::Path;

use itertools::Itertools;
use kcc::args::{Array, npy};
use kcc::ir::FpMode;
use kcc::timing::stage;
use kcc::{Error, Options, Outputs, Result, Target};

use crate::build::create_folder;
use crate::call::Prepared;
use crate::cli::{Run, Verify};
use crate::console::{Console, print};

pub fn run(Run { call, out_dir }: &Run, console: &mut Console) -> Result<()> {
    let device = call.open_device()?;
    let mut prepared = call.prepare(Target::of(device.info())?, &call.options()?, console)?;
    let Some(folder) = out_dir else {
        prepared.execute(&device, call.shape(), true, console)?;
        return print(written_arrays(&prepared).map(|(name, array)| show(name, array)).join(""));
    };

    let mut outputs = Outputs::protecting(&prepared.inputs);
    let path = |name: &str| Path::new(folder).join(format!("{name}.npy"));
    prepared.arguments.arrays().try_for_each(|(name, _)| outputs.check(&path(name)).map(drop))?;
    prepared.execute(&device, call.shape(), true, console)?;
    stage("write", || {
        create_folder(folder)?;
        for (name, array) in prepared.arguments.arrays() {
            outputs.add(&path(name), |file| npy::write(array, file))?;
        }
        outputs.commit()
    })
}

fn written_arrays(prepared: &Prepared) -> impl Iterator<Item = (&str, &Array)> {
    let params = &prepared.kernel().signature.params;
    prepared
        .arguments
        .arrays()
        .filter(|(name, _)| params.iter().any(|param| param.name == *name && !param.read_only))
}

fn show(name: &str, array: &Array) -> String {
    let values = array.to_string();
    format!("{name}: {} ={}{values}\n", array.describe(), if values.contains('\n') { '\n' } else { ' ' })
}

pub fn verify(Verify { call, against, errors }: &Verify, console: &mut Console) -> Result<()> {
    let device = call.open_device()?;
    let mut options = Options { variants_on_cpu: true, ..call.options()? };
    let mut tested = call.prepare(Target::of(device.info())?, &options, console)?;

    let mut plain_call = call.clone();
    if against.is_some() {
        (plain_call.input.kernel, options.schedule) = (against.clone(), None);
    }
    (options.passes.level, options.unchecked, options.fp, options.in_order) =
        (0, false, FpMode::Strict, true);
    let cpu = call.cpu(device.info().warp_size);
    let mut plain = plain_call.prepare(Target::of(cpu.info())?, &options, console)?;

    plain.execute(&cpu, call.shape(), false, console)?;
    tested.execute(&device, call.shape(), false, console)?;

    let tolerance = errors.tolerance();
    let differences = tested.arguments.arrays().filter_map(|(name, got)| {
        let Some((_, wanted)) = plain.arguments.arrays().find(|(other, _)| *other == name) else {
            return Some(format!("\n  `{name}`: the other kernel has no such array"));
        };
        got.difference(wanted, tolerance).map(|difference| format!("\n  `{name}`: {difference}"))
    });
    let subject = format!("`{}` on {}", tested.kernel().name, device.info().id);
    let reference = format!("the plain meaning of `{}` on cpu", plain.kernel().name);
    match differences.collect::<String>() {
        none if none.is_empty() => print(format!("{subject} agrees with {reference}\n")),
        some => Err(Error::Message(format!("{subject} differs from {reference}{some}"))),
    }
}
