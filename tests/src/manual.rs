//! Every `python` block of the manual compiles, unless a comment in it announces an error.

use std::path::Path;

use itertools::Itertools;
use kcc::{Compiler, Options, Target};
use libtest_mimic::Trial;

use crate::{Checked, ensure, files};

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for file in files("docs", "md").into_iter().chain(files(".", "md")) {
        let mut lines = (1..).zip(file.text.lines());
        while let Some((line, _)) = lines.find(|(_, text)| *text == "```python") {
            let block = lines.by_ref().map(|(_, text)| text).take_while(|text| *text != "```").join("\n");
            let (source, path) = ("\n".repeat(line) + &block, file.path.clone());
            trials.push(Trial::test(format!("manual::{}::line_{line}", file.stem), move || {
                check(&path, &source)
            }));
        }
    }
    trials
}

fn check(path: &Path, source: &str) -> Checked {
    // In a `.py` file the host's code is skipped.
    let is_host = ["import kcc", "import torch", "numba", "cupy", "kcc.compat"]
        .iter()
        .any(|sign| source.contains(sign));
    let path = path.with_extension(if is_host { "py" } else { "k" });
    for target in ["sm_90", "gfx942", "cpu"] {
        let result =
            Compiler::from_text(&path, source, target.parse::<Target>()?, &Options::default()).check();
        if source.contains("# error") {
            ensure!(result.is_err(), "it announces an error, but compiles");
        } else {
            result?;
        }
    }
    Ok(())
}
