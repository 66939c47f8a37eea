//! Differential testing: a random kernel must do on any device, optimised, what its unoptimised IR does on
//! the interpreter.

mod compare;
mod expression;
mod frames;
mod generate;
mod inputs;
mod planted;
mod reduce;

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Instant;

use clap::Parser;
use kcc::driver::{Device, DeviceId};
use libtest_mimic::Trial;

use crate::devices::{Setup, cpu};
use crate::{Checked, ensure};
use compare::{Subject, Verdict};
use generate::generate;

/// Compares many generated kernels, and prints each one that fails, reduced.
#[derive(Parser)]
pub struct Campaign {
    /// The seeds, as FIRST..END.
    #[arg(long = "fuzz", value_parser = seeds)]
    seeds: Range<u64>,
    #[arg(long, default_value = "cpu")]
    device: String,
    #[arg(long, default_value_t = 1)]
    threads: usize,
    /// Stops after this many failures.
    #[arg(long, default_value_t = 5)]
    failures: usize,
    /// Starts no kernel after this long.
    #[arg(long)]
    seconds: Option<u64>,
    /// Prints each kernel before it runs.
    #[arg(long)]
    show: bool,
}

fn seeds(text: &str) -> Result<Range<u64>, Box<dyn std::error::Error + Send + Sync>> {
    let (first, end) = text.split_once("..").ok_or("expected FIRST..END")?;
    Ok(first.parse()?..end.parse()?)
}

#[derive(Default)]
struct Tally {
    kernels: usize,
    failures: usize,
    launches: BTreeMap<Verdict, usize>,
}

impl Campaign {
    pub fn run(&self) -> ExitCode {
        let device = Device::open(&self.device).unwrap_or_else(|error| panic!("{error}"));
        let (start, seeds, tally) =
            (Instant::now(), Mutex::new(self.seeds.clone()), Mutex::<Tally>::default());
        let next = || {
            let is_late = self.seconds.is_some_and(|seconds| start.elapsed().as_secs() >= seconds);
            let goes_on = !is_late && tally.lock().unwrap().failures < self.failures;
            seeds.lock().unwrap().next().filter(|_| goes_on)
        };
        std::thread::scope(|scope| {
            for _ in 0..self.threads {
                scope.spawn(|| {
                    while let Some(seed) = next() {
                        let own = (device.info().id == DeviceId::Cpu).then(|| cpu(32 << (seed % 2)));
                        self.try_seed(seed, own.as_ref().unwrap_or(&device), &tally);
                    }
                });
            }
        });
        let Tally { kernels, failures, launches } = tally.into_inner().unwrap();
        println!("{kernels} kernels on {}: {failures} failed; launches: {launches:?}", self.device);
        if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    fn try_seed(&self, seed: u64, device: &Device, tally: &Mutex<Tally>) {
        if self.show {
            println!("# seed {seed}\n{}", generate(seed).source);
        }
        let checked = check(seed, &Subject { device, tamper: None });
        let mut tally = tally.lock().unwrap();
        tally.kernels += 1;
        match checked {
            Ok(verdicts) => {
                verdicts.into_iter().for_each(|each| *tally.launches.entry(each).or_default() += 1)
            }
            Err(failure) => {
                println!("{}\n", failure.message().unwrap_or_default());
                tally.failures += 1;
            }
        }
    }
}

fn check(seed: u64, subject: &Subject) -> Checked<Vec<Verdict>> {
    let kernel = generate(seed);
    subject.compare(&kernel).map_err(|failure| {
        eprintln!("reducing seed {seed}: {}", failure.message);
        let (kernel, failure) = reduce::reduce(kernel, failure, subject);
        format!("seed {seed}: {}\n{}", failure.message, kernel.source).into()
    })
}

pub fn trials(setups: &[Setup]) -> Vec<Trial> {
    let mut trials = planted::trials();
    // The seed chooses the level.
    for setup in setups.iter().filter(|setup| setup.level > 0) {
        let (first, count) = (u64::from(setup.lanes) * 1000, if setup.is_cpu() { 100 } else { 6 });
        trials.push(setup.trial("generated_kernels", move |_, device| {
            let subject = Subject { device, tamper: None };
            let verdicts: Vec<_> =
                (first..first + count).map(|seed| check(seed, &subject)).collect::<Checked<_>>()?;
            let results =
                verdicts.iter().flatten().filter(|verdict| matches!(verdict, Verdict::SameResult(_))).count();
            ensure!(results as u64 > 2 * count, "only {results} launches ran to their end");
            Ok(())
        }));
    }
    trials
}
