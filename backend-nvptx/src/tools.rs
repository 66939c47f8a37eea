//! NVIDIA's assembler and fat-binary packer, which run as programs.

use std::env::{split_paths, var_os};
use std::path::{Path, PathBuf};
use std::process::Command;

use kcc_backend_llvm::{Error, Job, Resources, Result, toolchain_folder};
use kcc_ir::Function;
use tempfile::TempDir;

use crate::Sm;

/// One architecture's share of a fat binary.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub sm: Sm,
    pub ptx: &'a str,
    pub cubin: &'a [u8],
}

impl Sm {
    /// Assembles the job's PTX with `ptxas`.
    pub fn cubin(self, job: &Job, ptx: &str) -> Result<Vec<u8>> {
        Ok(self.assemble(job, ptx)?.0)
    }

    /// What `ptxas` says that each kernel in the job's PTX needs.
    pub fn resources(self, job: &Job, ptx: &str) -> Result<Vec<Resources>> {
        let (_, log) = self.assemble(job, ptx)?;
        Ok(job.kernels().map(|func| self.read_resources(func, &log)).collect())
    }

    fn assemble(self, job: &Job, ptx: &str) -> Result<(Vec<u8>, String)> {
        let mut args = vec!["--verbose".into(), format!("--gpu-name={self}"), "--output-file=out".into()];
        let flags = [
            (!job.options.optimise, "--opt-level=0"),
            (job.options.line_tables, "--generate-line-info"),
            // A device function stays only in an object that can be linked.
            (job.kernels().count() < job.functions.len(), "--compile-only"),
            (true, "kernel.ptx"),
        ];
        args.extend(flags.into_iter().filter(|&(wanted, _)| wanted).map(|(_, flag)| flag.into()));
        run("ptxas", &args, &[("kernel.ptx".into(), ptx.as_bytes())])
    }

    fn read_resources(self, func: &Function, log: &str) -> Resources {
        let section =
            |after: String, before| log.split(&after).nth(1).and_then(|rest| rest.split(before).next());
        let usage = section(format!("entry function '{}'", func.symbol), "entry function");
        let frame = section(format!("properties for {}\n", func.symbol), "\n");
        let figure = |text: Option<&str>, unit| {
            let words =
                text.and_then(|text| text.split_once(unit)).map(|(before, _)| before.split_whitespace());
            words.and_then(|mut words| words.next_back()?.parse().ok()).unwrap_or(0)
        };
        let (registers, shared_bytes) = (figure(usage, " registers"), figure(usage, " bytes smem"));
        Resources {
            symbol: func.symbol.clone(),
            registers,
            scalar_registers: None,
            spill_bytes: figure(frame, " bytes spill stores"),
            shared_bytes,
            scratch_bytes: figure(frame, " bytes stack frame"),
            occupancy: self.occupancy(
                kcc_backend_llvm::block_threads(func).unwrap_or(256),
                registers,
                shared_bytes,
            ),
        }
    }
}

/// Packs each architecture's cubin, and its PTX for later cards.
pub fn fatbin(images: &[Image]) -> Result<Vec<u8>> {
    let (mut args, mut files) = (vec!["--64".into(), "--create=out".into()], Vec::new());
    for Image { sm, ptx, cubin } in images {
        for (kind, extension, bytes) in [("elf", "cubin", *cubin), ("ptx", "ptx", ptx.as_bytes())] {
            let name = format!("{sm}.{extension}");
            args.push(format!("--image3=kind={kind},sm={},file={name}", sm.number()));
            files.push((name, bytes));
        }
    }
    Ok(run("fatbinary", &args, &files)?.0)
}

/// `KCC_PTXAS` names ptxas, and the other tools are looked for beside it first.
fn find(tool: &str) -> Result<PathBuf> {
    let ptxas = var_os("KCC_PTXAS").filter(|path| !path.is_empty()).map(PathBuf::from);
    if let Some(path) = ptxas.clone().filter(|_| tool == "ptxas") {
        return Ok(path);
    }
    let beside = ptxas.as_deref().and_then(Path::parent).map(Path::to_path_buf);
    let on_path = var_os("PATH").unwrap_or_default();
    let toolkits =
        var_os("CUDA_HOME").map(PathBuf::from).into_iter().chain([toolchain_folder().join("cuda")]);
    let folders =
        beside.into_iter().chain(split_paths(&on_path)).chain(toolkits.map(|home| home.join("bin")));
    folders.map(|folder| folder.join(tool)).find(|path| path.is_file()).ok_or_else(|| {
        Error::new(format!(
            "this needs NVIDIA's `{tool}`, which was not found; run kcc's scripts/setup, put a CUDA toolkit on \
             PATH or in CUDA_HOME, or set KCC_PTXAS to the path of ptxas"
        ))
    })
}

/// Runs a tool in a new folder that holds `files`; gives the file `out` that it writes, and its messages.
fn run(tool: &str, args: &[String], files: &[(String, &[u8])]) -> Result<(Vec<u8>, String)> {
    let program = find(tool)?;
    let attempt = || {
        let folder = TempDir::new()?;
        files.iter().try_for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes))?;
        let done = Command::new(std::path::absolute(&program)?).args(args).current_dir(&folder).output()?;
        let log = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
        let out = if done.status.success() { Some(std::fs::read(folder.path().join("out"))?) } else { None };
        std::io::Result::Ok((out, log))
    };
    match attempt() {
        Ok((Some(out), log)) => Ok((out, log)),
        Ok((None, log)) => {
            let errors: Vec<_> =
                log.lines().filter(|line| !line.starts_with("ptxas info")).take(10).collect();
            Err(Error::new(format!("{tool} failed:\n{}", errors.join("\n"))))
        }
        Err(why) => Err(Error::new(format!("cannot run {tool} at {}: {why}", program.display()))),
    }
}
