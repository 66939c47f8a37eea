//! `kcc tune`.

use std::io::IsTerminal;
use std::time::Duration;

use itertools::Itertools;
use kcc::frontend::{Parameters, Tuning};
use kcc::{Error, Options, Outputs, Result, Target};

use crate::bench::{Spread, milliseconds, samples_of};
use crate::cli::Tune;
use crate::console::{Console, print, print_error};

const MOST_CANDIDATES: usize = 1024;
const BAR: usize = 30;
/// What a parameter must bring the time down to. One that this launch does not use must not win by chance.
const GAIN: f64 = 0.98;

#[derive(Clone, Default)]
struct Candidate {
    picks: Vec<i64>,
    parameters: Parameters,
}

impl Candidate {
    fn label(&self) -> String {
        let named = self.parameters.iter().map(|(name, value)| format!("{name}={value}"));
        let label = self.picks.iter().map(i64::to_string).chain(named).join(", ");
        if label.is_empty() { "the default".into() } else { label }
    }
}

/// The candidates so far, and the best of them.
struct Search<F> {
    try_out: F,
    planned: usize,
    results: Vec<(String, Result<Duration>)>,
    best: Option<(Duration, Candidate)>,
}

impl<F: FnMut(&Candidate) -> Result<Duration>> Search<F> {
    fn consider(&mut self, candidate: Candidate, gain: f64) {
        progress(self.results.len(), self.planned);
        let (label, result) = (candidate.label(), (self.try_out)(&candidate));
        if let Ok(time) = result
            && self.best.as_ref().is_none_or(|best| time < best.0.mul_f64(gain))
        {
            self.best = Some((time, candidate));
        }
        self.results.push((label, result));
        progress(self.results.len(), self.planned);
    }

    fn table(&self) -> String {
        let width = self.results.iter().map(|row| row.0.len()).fold(20, usize::max);
        let row = |(label, result): &(String, Result<Duration>)| match result {
            Ok(time) => format!("  {label:<width$} {:.4} ms\n", milliseconds(*time)),
            Err(error) => {
                format!("  {label:<width$} {}\n", error.to_string().lines().next().unwrap_or_default())
            }
        };
        self.results.iter().map(row).join("")
    }
}

pub fn tune(Tune { call, samples, errors }: &Tune, console: &mut Console) -> Result<()> {
    let (device, shape, path) = (call.open_device()?, call.shape(), Tuning::path(&call.input.file));
    let (target, options) = (Target::of(device.info())?, call.options()?);
    // Each candidate reads the arguments anew, so none sees what another wrote.
    let prepare = |candidate: &Candidate, console: &mut Console| {
        let (choices, parameters) = (Some(candidate.picks.clone()), Some(candidate.parameters.clone()));
        call.prepare(target, &Options { choices, parameters, ..options.clone() }, console)
    };
    let mut first = prepare(&Candidate::default(), console)?;
    let (name, choices) = (first.kernel().name.clone(), first.compiled.choices().to_vec());
    let offers = first.compiled.offers().clone();
    if choices.is_empty() && offers.is_empty() {
        return Err(Error::Message(format!("`{name}` has no `choice` to tune; put some in its schedule")));
    }
    let combinations = choices.into_iter().multi_cartesian_product().take(MOST_CANDIDATES + 1).collect_vec();
    if combinations.len() > MOST_CANDIDATES {
        return Err(Error::Message(format!(
            "the choices of `{name}` make more than {MOST_CANDIDATES} candidates"
        )));
    }
    // What cannot be understood is not overwritten.
    let mut record = Tuning::read(&path).map_err(Error::Message)?;
    first.execute(&device, shape, false, console)?;

    let try_out = |candidate: &Candidate| -> Result<Duration> {
        let mut candidate = prepare(candidate, console)?;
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
    let planned = combinations.len() + offers.values().map(Vec::len).sum::<usize>();
    let mut search = Search { try_out, planned, results: Vec::new(), best: None };
    for picks in combinations {
        search.consider(Candidate { picks, ..Candidate::default() }, 1.0);
    }
    // One parameter at a time, with the others at their best so far.
    for (parameter, values) in &offers {
        for &value in values {
            let mut candidate = search.best.clone().unwrap_or_default().1;
            candidate.parameters.insert(parameter.clone(), value);
            search.consider(candidate, GAIN);
        }
    }

    print(format!("{name} on {} ({})\n{}", device.info().id, device.info().name, search.table()))?;
    let (_, best) = search.best.ok_or_else(|| Error::Message("no candidate ran".into()))?;
    if !best.picks.is_empty() {
        record.set(&name, options.schedule.as_deref(), best.picks.clone());
    }
    if !offers.is_empty() {
        record.set_parameters(&name, best.parameters.clone());
    }
    let mut outputs = Outputs::protecting(&first.inputs);
    outputs.add_bytes(&path, record.text().as_bytes())?;
    outputs.commit()?;
    print(format!("{} is the fastest, and is recorded in {}\n", best.label(), path.display()))
}

fn progress(done: usize, all: usize) {
    if std::io::stderr().is_terminal() {
        let bar = format!("[{:<BAR$}] {done} of {all}", "#".repeat(BAR * done / all));
        print_error(&format!("\r\x1b[K{}", if done < all { &bar } else { "" }));
    }
}
