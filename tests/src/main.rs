//! The conformance tests, the long runs of the kernel generator, and the tour. README.md says how to use them.

mod case;
mod devices;
mod examples;
mod fuzz;
mod launch;
mod manual;
mod ptx;
mod tour;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use itertools::Itertools;
use libtest_mimic::{Arguments, Failed};

type Checked<T = ()> = Result<T, Failed>;

/// Fails the test unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if $condition {} else { return Err(format!($($message)*).into()) }
    };
}

fn main() -> ExitCode {
    if std::env::args().any(|word| word.starts_with("--fuzz")) {
        return fuzz::Campaign::parse().run();
    }
    if std::env::args().any(|word| word.starts_with("--tour")) {
        return tour::Tour::parse().run();
    }
    let setups = devices::setups();
    let trials = [
        case::trials(&setups),
        examples::trials(&setups),
        fuzz::trials(&setups),
        manual::trials(),
        ptx::trials(),
        vec![tour::trial()],
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
}

/// A file of the repository.
#[derive(Clone)]
struct File {
    path: PathBuf,
    stem: String,
    text: String,
}

impl File {
    fn read(path: impl AsRef<Path>) -> File {
        let path = root().join(path);
        let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        File { stem: path.file_stem().unwrap_or_default().display().to_string(), text, path }
    }
}

/// The repository is found from the current folder, so that the binary can be copied to another machine.
fn root() -> PathBuf {
    let here = std::env::current_dir().expect("there is a current folder");
    let root = here.ancestors().find(|root| root.join("tests/kernels").is_dir());
    root.expect("run this inside the repository").into()
}

/// The files with an extension in a folder of the repository.
fn files(folder: &str, extension: &str) -> Vec<File> {
    let entries = root().join(folder).read_dir().expect(folder);
    let paths = entries.map(|entry| entry.expect(folder).path()).sorted();
    paths.filter(|path| path.extension().is_some_and(|end| end == extension)).map(File::read).collect()
}
