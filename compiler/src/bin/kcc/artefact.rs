//! The kinds of file that `kcc build` writes, and how each is made.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use itertools::Itertools;
use kcc::timing::stage;
use kcc::{Compiled, Error, Result, Target, c};

use crate::cli::Emit;
use crate::console::Console;

/// One thing to write.
pub struct Artefact {
    pub kind: Emit,
    /// Positions among the targets. Only a fatbin and C hold more than one.
    pub targets: Vec<usize>,
    /// `None` is standard output.
    pub path: Option<PathBuf>,
}

/// Where some bytes go, as in [`Artefact::path`], and the bytes.
pub type File = (Option<PathBuf>, Vec<u8>);

impl Emit {
    pub fn ending(self) -> &'static str {
        match self {
            Emit::Ptx => "ptx",
            Emit::Cubin => "cubin",
            Emit::Fatbin => "fatbin",
            Emit::Hsaco => "hsaco",
            Emit::Asm => "s",
            Emit::Ir => "kir",
            Emit::Llvm => "ll",
            Emit::Json => "json",
            Emit::C => "c",
        }
    }

    pub fn suits(self, target: Target) -> bool {
        match self {
            Emit::Ptx | Emit::Cubin | Emit::Fatbin => matches!(target, Target::Nvidia(_)),
            Emit::Hsaco | Emit::Asm => matches!(target, Target::Amd(_)),
            Emit::C => !matches!(target, Target::Cpu { .. }),
            Emit::Ir | Emit::Llvm | Emit::Json => true,
        }
    }

    fn holds_machine_code(self) -> bool {
        matches!(self, Emit::Cubin | Emit::Fatbin | Emit::Hsaco | Emit::C)
    }
}

/// One target's module, and what several artefacts may want of it.
struct Unit<'a> {
    compiled: &'a Compiled,
    assembly: OnceLock<Result<String>>,
    binary: OnceLock<Result<Vec<u8>>>,
}

impl Unit<'_> {
    fn assembly(&self) -> Result<&str> {
        self.assembly.get_or_init(|| self.compiled.assembly()).as_deref().map_err(Error::clone)
    }

    /// The cubin or the code object.
    fn binary(&self) -> Result<&[u8]> {
        let make = || match self.compiled.target() {
            Target::Nvidia(_) => self.compiled.cubin(self.assembly()?),
            _ => self.compiled.image(None),
        };
        self.binary.get_or_init(make).as_deref().map_err(Error::clone)
    }

    /// What C embeds. PTX alone will do, since the driver can assemble it.
    fn embedded(&self, console: &mut Console) -> Result<Vec<&[u8]>> {
        let Target::Nvidia(sm) = self.compiled.target() else { return Ok(vec![self.binary()?]) };
        let ptx = self.assembly()?.as_bytes();
        let cubin = self.binary().inspect_err(|why| {
            console.warn(&format!("the C file holds PTX but no cubin for {sm}: {why}"));
        });
        Ok(cubin.into_iter().chain([ptx]).collect())
    }
}

/// Makes the artefacts' files from each target's build of `source`.
pub fn make_all(
    artefacts: &[Artefact],
    builds: &[Compiled],
    source: &Path,
    console: &mut Console,
) -> Result<Vec<File>> {
    let unit = |compiled| Unit { compiled, assembly: OnceLock::new(), binary: OnceLock::new() };
    let units = builds.iter().map(unit).collect_vec();
    let slow = artefacts.iter().filter(|artefact| artefact.kind.holds_machine_code());
    let slow = slow.flat_map(|artefact| &artefact.targets).unique().map(|&at| &units[at]).collect_vec();
    if slow.len() > 1 {
        // Each unit keeps its result, errors too, for whoever asks next.
        stage("back end", || {
            std::thread::scope(|scope| {
                slow.iter().for_each(|unit| drop(scope.spawn(|| unit.binary().is_ok())))
            })
        });
    }
    let make = |Artefact { kind, targets, path }: &Artefact| {
        make(*kind, &targets.iter().map(|&at| &units[at]).collect_vec(), path.as_deref(), source, console)
    };
    artefacts.iter().map(make).flatten_ok().collect()
}

fn make(
    kind: Emit,
    units: &[&Unit],
    path: Option<&Path>,
    source: &Path,
    console: &mut Console,
) -> Result<Vec<File>> {
    let first = units[0];
    let bytes = match kind {
        Emit::Ptx | Emit::Asm => first.assembly()?.into(),
        Emit::Cubin | Emit::Hsaco => first.binary()?.into(),
        Emit::Ir => first.compiled.ir().into(),
        Emit::Llvm => first.compiled.llvm_ir()?.into(),
        Emit::Json => {
            let text = serde_json::to_string_pretty(&first.compiled.manifest());
            (text.expect("a manifest is plain data") + "\n").into()
        }
        Emit::Fatbin => {
            let parts = units.iter().map(|unit| Ok((unit.compiled, unit.assembly()?, unit.binary()?)));
            kcc::fatbin(&parts.collect::<Result<Vec<_>>>()?)?
        }
        Emit::C => return launchers(units, path, source, console),
    };
    Ok(vec![(path.map(Path::to_owned), bytes)])
}

/// The C file, and its header beside it. They take their prefix from their own name.
fn launchers(
    units: &[&Unit],
    path: Option<&Path>,
    source: &Path,
    console: &mut Console,
) -> Result<Vec<File>> {
    let facts = units.iter().map(|unit| (unit.compiled.target().to_string(), unit.compiled.manifest()));
    let (facts, mut images) = (facts.collect_vec(), Vec::new());
    for (unit, (target, manifest)) in units.iter().zip(&facts) {
        images.extend(unit.embedded(console)?.into_iter().map(|code| c::Image { target, manifest, code }));
    }
    let name = path.unwrap_or(source).file_stem().unwrap_or_default().to_string_lossy();
    let c::Files { header, source } = stage("C", || c::generate(&name, &images)).map_err(Error::Message)?;
    let Some(path) = path else { return Ok(vec![(None, source.into())]) };
    let header_path = path.with_extension("h");
    let source_path = if header_path == path { path.with_extension("c") } else { path.to_owned() };
    Ok(vec![(Some(source_path), source.into()), (Some(header_path), header.into())])
}
