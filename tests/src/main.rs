//! The conformance tests, and the long runs of the kernel generator. README.md says how to use both.

mod case;
mod devices;
mod examples;
mod fuzz;
mod launch;
mod manual;
mod ptx;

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
    let setups = devices::setups();
    let trials = [
        case::trials(&setups),
        examples::trials(&setups),
        fuzz::trials(&setups),
        manual::trials(),
        ptx::trials(),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
}

/// A file of the repository.
struct File {
    path: PathBuf,
    stem: String,
    text: String,
}

/// The files with an extension in a folder of the repository, which is found from the current folder.
fn files(folder: &str, extension: &str) -> Vec<File> {
    let here = std::env::current_dir().expect("there is a current folder");
    let root = here.ancestors().find(|root| root.join("tests/kernels").is_dir());
    let entries = root.expect("run this inside the repository").join(folder).read_dir().expect(folder);
    let paths = entries.map(|entry| entry.expect(folder).path()).sorted();
    let read = |path: PathBuf| File {
        stem: path.file_stem().map(Path::new).unwrap_or(&path).display().to_string(),
        text: std::fs::read_to_string(&path).expect(folder),
        path,
    };
    paths.filter(|path| path.extension().is_some_and(|end| end == extension)).map(read).collect()
}
