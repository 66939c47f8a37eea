//! `kcc build` and `kcc check`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{CommandFactory, ValueEnum};
use itertools::Itertools;
use kcc::timing::stage;
use kcc::{Compiler, Error, Outputs, Result, Target};

use crate::artefact::{self, Artefact};
use crate::cli::{Build, Check, Cli, Emit};
use crate::console::{Console, print};

pub fn check(Check { input, targets }: &Check, console: &mut Console) -> Result<()> {
    let (targets, options) = (targets.resolve()?, input.settings.options()?);
    if input.kernel.is_some() || !input.sig.is_empty() {
        return input.compile(&targets, &options, console).map(drop);
    }
    for target in targets {
        let mut compiler = Compiler::open(&input.file, target, &options);
        compiler.check()?;
        console.report(&compiler.report());
    }
    Ok(())
}

pub fn build(build: &Build, console: &mut Console) -> Result<()> {
    let targets = build.targets.resolve()?;
    let artefacts = artefacts(build, &targets).unwrap_or_else(|why| bad_usage(&why));
    let (builds, inputs) = build.input.compile(&targets, &build.input.settings.options()?, console)?;
    let mut files = artefact::make_all(&artefacts, &builds, &build.input.file, console)?;
    if let Some(path) = &build.depfile {
        let rule = dependency_rule(files.iter().filter_map(|(path, _)| path.as_deref()), &inputs);
        files.push((Some(path.clone()), rule));
    }
    // The process is about to end.
    std::mem::forget(builds);

    stage("write", || {
        build.out_dir.as_deref().map_or(Ok(()), create_folder)?;
        let mut outputs = Outputs::protecting(&inputs);
        for (path, bytes) in &files {
            path.as_ref().map_or_else(|| print(bytes), |path| outputs.add_bytes(path, bytes))?;
        }
        outputs.commit()
    })
}

pub fn create_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|error| Error::io("make the folder", folder, error))
}

fn bad_usage(why: &str) -> ! {
    let mut cli = Cli::command();
    cli.build();
    cli.find_subcommand_mut("build").expect("it is running").error(ErrorKind::ArgumentConflict, why).exit()
}

/// What the options ask for, or why they make no sense together.
fn artefacts(build: &Build, targets: &[Target]) -> Result<Vec<Artefact>, String> {
    let usual = |target: &Target| match target {
        Target::Nvidia(_) => Emit::Ptx,
        Target::Amd(_) => Emit::Hsaco,
        Target::Cpu { .. } => Emit::Ir,
    };
    let ending = build.output.as_deref().and_then(Path::extension).unwrap_or_default();
    let unasked = |target: &Target| {
        let named = Emit::value_variants().iter().find(|kind| kind.ending() == ending && kind.suits(*target));
        named.copied().unwrap_or(usual(target))
    };
    let kinds =
        if build.emit.is_empty() { targets.iter().map(unasked).collect() } else { build.emit.clone() };
    if let Some(idle) = targets.iter().find(|&&target| !kinds.iter().any(|kind| kind.suits(target))) {
        return Err(format!(
            "nothing in --emit applies to the target {idle}, which takes `{}`",
            name(usual(idle))
        ));
    }
    let mut all = Vec::new();
    for kind in kinds.into_iter().unique() {
        let suited = targets.iter().positions(|&target| kind.suits(target)).collect_vec();
        let named = |label: String, targets| {
            let mut file = OsString::from(build.input.file.file_stem().unwrap_or_default());
            file.push(format!("{label}.{}", kind.ending()));
            Artefact { kind, targets, path: Some(build.out_dir.clone().unwrap_or_default().join(file)) }
        };
        match suited.len() {
            0 => {
                return Err(format!(
                    "--emit {} applies to none of the targets; add one with --target",
                    name(kind)
                ));
            }
            2.. if !matches!(kind, Emit::Fatbin | Emit::C) => {
                all.extend(suited.iter().map(|&at| named(format!(".{}", targets[at]), vec![at])));
            }
            _ => all.push(named(String::new(), suited)),
        }
    }
    match (&build.output, &mut all[..]) {
        (None, _) => {}
        (Some(path), [only]) => only.path = (path != "-").then(|| path.clone()),
        (Some(_), _) => {
            return Err(format!("-o names one file, and this build makes {}; use --out-dir", all.len()));
        }
    }
    if build.depfile.is_some() && all[0].path.is_none() {
        return Err("--depfile needs an output file to make its rule for, and `-o -` writes none".into());
    }
    Ok(all)
}

fn name(kind: Emit) -> String {
    kind.to_possible_value().expect("no kind is hidden").get_name().into()
}

/// A rule as make and ninja read it, with an empty one for each import, so that deleting that breaks no build.
fn dependency_rule<'a>(outputs: impl Iterator<Item = &'a Path>, inputs: &[PathBuf]) -> Vec<u8> {
    let outputs = outputs.map(|path| escape(path.as_os_str())).collect_vec().join(&b' ');
    let inputs = inputs.iter().map(|path| escape(path.as_os_str())).collect_vec();
    let mut rule = [&outputs[..], b": ", &inputs.join(&b' '), b"\n"].concat();
    rule.extend(inputs.iter().skip(1).flat_map(|import| [&import[..], b":\n"].concat()));
    rule
}

fn escape(path: &OsStr) -> Vec<u8> {
    let escaped = path.as_encoded_bytes().iter().flat_map(|&byte| match byte {
        b' ' | b'\t' | b'#' | b':' => vec![b'\\', byte],
        b'$' => b"$$".into(),
        // A rule has no way to say it, and it must not start a new one.
        b'\n' => b"?".into(),
        _ => vec![byte],
    });
    escaped.collect()
}
