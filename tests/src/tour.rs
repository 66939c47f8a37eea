//! Launches the examples and the benchmark's kernels through each of their variants, for a sanitizer to watch.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::Parser;
use itertools::{Itertools, iproduct};
use kcc::Options;
use kcc::driver::Device;
use libtest_mimic::Trial;

use crate::devices::cpu;
use crate::launch::Launch;
use crate::{Checked, File, ensure, examples, files};

/// Makes the launches of the examples' docstrings and of `tests/launches.txt`, and lists the entry points used.
#[derive(Parser)]
pub struct Tour {
    /// The device.
    #[arg(long = "tour")]
    device: String,
    /// Which share of the kernels to launch, from 0.
    #[arg(long, default_value_t = 0)]
    share: usize,
    #[arg(long, default_value_t = 1)]
    shares: usize,
}

/// One kernel's launches.
struct Stop {
    file: File,
    launches: Vec<Launch>,
}

impl Tour {
    pub fn run(&self) -> ExitCode {
        let device = Device::open(&self.device).unwrap_or_else(|error| panic!("{error}"));
        let mut status = ExitCode::SUCCESS;
        for stop in stops().iter().skip(self.share).step_by(self.shares) {
            let name = format!("{}.k {}", stop.file.stem, stop.launches[0].kernel.as_deref().unwrap_or(""));
            match stop.visit(&device) {
                Ok(entries) => println!("{name}: {entries}"),
                Err(failure) => {
                    println!("{name}: FAILED: {}", failure.message().unwrap_or_default());
                    status = ExitCode::FAILURE;
                }
            }
        }
        status
    }
}

impl Stop {
    /// Says how many entry points ran, and which did not.
    fn visit(&self, device: &Device) -> Checked<String> {
        let (mut used, mut all) = (BTreeSet::new(), BTreeSet::new());
        // The general entry, the dense one and the merged one.
        let settings = [(false, 0), (true, i64::from(i32::MAX)), (true, 0)];
        for (launch, (variants, merge_from)) in iproduct!(&self.launches, settings) {
            let mut options = Options { variants_on_cpu: true, ..Options::default() };
            (options.passes.variants, options.passes.merge_from) = (variants, merge_from);
            let finished = launch.run(&self.file.path, &self.file.text, device, &options)?;
            used.extend(finished.entries);
            all.extend(finished.module.functions.iter().map(|entry| entry.symbol.clone()));
        }
        let missed = all.difference(&used).map(|entry| format!("; not {entry}")).join("");
        Ok(format!("launched {} of {} entry points{missed}", used.len(), all.len()))
    }
}

fn stops() -> Vec<Stop> {
    let mut stops = Vec::new();
    for file in files("examples", "k") {
        let stop = |launch| Stop { file: file.clone(), launches: vec![launch] };
        stops.extend(examples::launches(&file).into_iter().map(stop));
    }
    for section in File::read("tests/launches.txt").text.split("\n\n").skip(1) {
        let mut lines = section.lines();
        let file = File::read(lines.next().expect("a path"));
        for (head, words) in lines.map(|line| line.split_once(": ").expect(line)) {
            let (kernels, sizes) = head.split_once(' ').expect(head);
            let sized = |size: &str| {
                let fill = |words: String, (part, number)| words.replace(&format!("${number}"), part);
                size.split('x').zip(1..).fold(words.into(), fill)
            };
            for kernel in kernels.split(',') {
                let launch = |size| Launch::from_words(&format!("--kernel {kernel} {}", sized(size)));
                stops.push(Stop { file: file.clone(), launches: sizes.split(' ').map(launch).collect() });
            }
        }
    }
    stops
}

/// The whole tour takes minutes on the interpreter, so this only keeps the list complete and its first stop working.
pub fn trial() -> Trial {
    Trial::test("tour::has_every_kernel", || {
        let stops = stops().into_iter().filter(|stop| !stop.file.path.iter().contains(&"examples".as_ref()));
        for (path, stops) in stops.into_group_map_by(|stop| stop.file.path.clone()) {
            let listed = stops.iter().filter_map(|stop| stop.launches[0].kernel.clone()).collect_vec();
            let target = kcc::Target::Cpu { warp_size: 32 };
            for kernel in kcc::Compiler::open(&path, target, &Options::default()).kernels()? {
                ensure!(listed.contains(&kernel.name), "tests/launches.txt lacks `{}`", kernel.name);
            }
        }
        let entries = self::stops()[0].visit(&cpu(32))?;
        ensure!(!entries.contains("; not"), "{entries}");
        Ok(())
    })
}
