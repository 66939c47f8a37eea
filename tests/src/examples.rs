//! Every example builds for every vendor, and the commands in its docstring work on every device.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use kcc::args::Tolerance;
use kcc::driver::Device;
use kcc::{Compiled, Compiler, Options, Target};
use kcc_backend_amdgpu::Gfx;
use libtest_mimic::Trial;

use crate::devices::{Setup, cpu};
use crate::launch::Launch;
use crate::{Checked, File, ensure, files};

pub fn trials(setups: &[Setup]) -> Vec<Trial> {
    let (mut trials, examples) = (Vec::new(), files("examples", "k"));
    for (position, file) in examples.iter().enumerate() {
        let (name, path) = (format!("examples::{}", file.stem), file.path.clone());
        for sm in ["sm_75", "sm_90"] {
            let path = path.clone();
            trials.push(Trial::test(format!("{name}::assembles_for_{sm}"), move || assemble(&path, sm)));
        }
        // Each example takes the oldest and newest targets and its share of the rest.
        let share = Gfx::all().skip(position).step_by(examples.len());
        let targets =
            ["gfx90a", "gfx1201"].into_iter().filter_map(Gfx::parse).chain(share).unique().collect_vec();
        trials.push(Trial::test(format!("{name}::builds_for_amd"), move || {
            targets
                .into_iter()
                .try_for_each(|gfx| Ok(compile(&path, Target::Amd(gfx))?.image(None).map(drop)?))
        }));

        let launches = launches(file);
        for setup in setups.iter().filter(|setup| setup.level > 0) {
            let (path, text, launches) = (file.path.clone(), file.text.clone(), launches.clone());
            trials.push(setup.trial(&name, move |setup, device| run(path, &text, &launches, setup, device)));
        }
    }
    trials
}

/// The `kcc run` commands of an example's docstring.
pub fn launches(file: &File) -> Vec<Launch> {
    let (text, command) = (file.text.replace("\\\n", " "), format!("kcc run examples/{}.k", file.stem));
    text.lines().filter_map(|line| line.trim().strip_prefix(&command)).map(Launch::from_words).collect()
}

fn compile(path: &Path, target: Target) -> Checked<Compiled> {
    let compiled = Compiler::open(path, target, &Options::default()).compile_all()?;
    ensure!(compiled.warnings().diagnostics.is_empty(), "{}", compiled.warnings());
    Ok(compiled)
}

fn assemble(path: &Path, sm: &str) -> Checked {
    let compiled = compile(path, sm.parse()?)?;
    ensure!(compiled.cubin(&compiled.assembly()?)?.starts_with(b"\x7fELF"), "ptxas made no cubin");
    Ok(())
}

/// Compares each launch with its plain meaning.
fn run(path: PathBuf, text: &str, launches: &[Launch], setup: &Setup, device: &Device) -> Checked {
    ensure!(!launches.is_empty(), "the docstring shows no `kcc run` command");
    let options = Options { variants_on_cpu: true, ..setup.options() };
    let plain = Options { in_order: true, ..Setup { level: 0, ..setup.clone() }.options() };
    for launch in launches {
        let wanted = launch.run(&path, text, &cpu(setup.lanes), &plain)?.arguments;
        let got = launch.run(&path, text, device, &options)?.arguments;
        for ((name, got), (_, wanted)) in got.arrays().zip(wanted.arrays()) {
            got.difference(wanted, Tolerance::default())
                .map_or(Ok(()), |how| Err(format!("`{name}`: {how}")))?;
        }
    }
    Ok(())
}
