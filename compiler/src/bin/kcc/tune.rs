//! `kcc tune`.

use std::io::IsTerminal;
use std::time::Duration;

use itertools::Itertools;
use kcc::frontend::Tuning;
use kcc::{Error, Options, Outputs, Result, Target};

use crate::bench::{Spread, milliseconds, samples_of};
use crate::cli::Tune;
use crate::console::{Console, print, print_error};

const MOST_CANDIDATES: usize = 1024;
const BAR: usize = 30;

pub fn tune(Tune { call, samples, errors }: &Tune, console: &mut Console) -> Result<()> {
    let (device, shape, path) = (call.open_device()?, call.shape(), Tuning::path(&call.input.file));
    let (target, options) = (Target::of(device.info())?, call.options()?);
    // Each candidate reads the arguments anew, so none sees what another wrote.
    let prepare = |picks: &[i64], console: &mut Console| {
        call.prepare(target, &Options { choices: Some(picks.into()), ..options.clone() }, console)
    };
    let mut first = prepare(&[], console)?;
    let (name, choices) = (first.kernel().name.clone(), first.compiled.choices().to_vec());
    if choices.is_empty() {
        return Err(Error::Message(format!("`{name}` has no `choice` to tune; put some in its schedule")));
    }
    let candidates = choices.into_iter().multi_cartesian_product().take(MOST_CANDIDATES + 1).collect_vec();
    if candidates.len() > MOST_CANDIDATES {
        return Err(Error::Message(format!(
            "the choices of `{name}` make more than {MOST_CANDIDATES} candidates"
        )));
    }
    // What cannot be understood is not overwritten.
    let mut record = Tuning::read(&path).map_err(Error::Message)?;
    first.execute(&device, shape, false, console)?;

    let mut try_out = |picks: &[i64]| -> Result<Duration> {
        let mut candidate = prepare(picks, console)?;
        candidate.execute(&device, shape, false, console)?;
        for ((name, got), (_, wanted)) in candidate.arguments.arrays().zip(first.arguments.arrays()) {
            if let Some(difference) = got.difference(wanted, errors.tolerance()) {
                return Err(Error::Message(format!(
                    "`{name}` differs from the first candidate's: {difference}"
                )));
            }
        }
        let launch = candidate.load(&device, shape)?;
        Ok(Spread::of(samples_of(&launch, shape, *samples, console)?).median)
    };
    let mut results = Vec::new();
    for picks in &candidates {
        progress(results.len(), candidates.len());
        results.push((picks, try_out(picks)));
    }
    progress(results.len(), candidates.len());

    let row = |(picks, result): &(&Vec<i64>, Result<Duration>)| match result {
        Ok(time) => format!("  {:<20} {:.4} ms\n", picks.iter().join(", "), milliseconds(*time)),
        Err(error) => format!(
            "  {:<20} {}\n",
            picks.iter().join(", "),
            error.to_string().lines().next().unwrap_or_default()
        ),
    };
    print(format!(
        "{name} on {} ({})\n{}",
        device.info().id,
        device.info().name,
        results.iter().map(row).join("")
    ))?;
    let timed = results.iter().filter_map(|(picks, result)| Some((result.as_ref().ok()?, *picks)));
    let (_, best) = timed.min().ok_or_else(|| Error::Message("no candidate ran".into()))?;
    record.set(&name, options.schedule.as_deref(), best.clone());
    let mut outputs = Outputs::protecting(&first.inputs);
    outputs.add_bytes(&path, record.text().as_bytes())?;
    outputs.commit()?;
    print(format!("{} is the fastest, and is recorded in {}\n", best.iter().join(", "), path.display()))
}

fn progress(done: usize, all: usize) {
    if std::io::stderr().is_terminal() {
        let bar = format!("[{:<BAR$}] {done} of {all}", "#".repeat(BAR * done / all));
        print_error(&format!("\r\x1b[K{}", if done < all { &bar } else { "" }));
    }
}
