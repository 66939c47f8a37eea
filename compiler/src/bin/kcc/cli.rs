//! The command line's grammar and its help.

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum, ValueHint};
use kcc::Target;
use kcc::args::Tolerance;
use kcc::driver::DeviceId;

const OVERVIEW: &str = "\
Getting started:
  Save this as saxpy.k:

      @kernel
      def saxpy(a: f32, x: f32[:], y: f32[:]):
          i = grid(1)
          if i < y.size:
              y[i] += a * x[i]

  kcc run saxpy.k --block 8 a=2 x='arange:f32[8]' y='ones:f32[8]'
  kcc build saxpy.k        writes saxpy.ptx; needs no GPU, driver or toolkit
  kcc explain saxpy.k      says what the compiler made of it

`kcc COMMAND --help` has more, with examples.

Exit status: 0 on success; 1 for an error in the source, the arguments or the launch, and for a
fault; 2 for bad usage.";

const BUILD: &str = "\
Examples:
  kcc build k.k                                  k.ptx, which every card from sm_75 on loads
  kcc build k.k -o -                             the PTX on standard output
  kcc build k.k --target gfx942                  k.hsaco, for an AMD card
  kcc build k.k --target sm_80,sm_90 --emit c    k.h and k.c: typed launchers that hold the code
  kcc build k.k --sig 'scale(f32[:], f32)'       an instance of a generic kernel

Where several targets give one kind of file, each name has its target in it: k.sm_90.ptx.";

const EXPLAIN: &str = "\
Examples:
  kcc explain k.k --target sm_90,gfx942    the figures for two cards
  kcc explain k.k --html k.html            a page that links each source line to its IR and PTX

A kernel has several entry points: a general one, and faster ones that a launch picks when its
arguments allow. NVIDIA's figures come from ptxas.";

const VALUES: &str = "\
A VALUE is one of:
  3  -2.5  1e-3  nan  True  1+2j    a literal; 0x3f800000 is a bit pattern
  u32:3                             a typed literal, for a generic parameter
  1,2,3,4                           a vector's lanes or a struct's fields
  x.npy                             a NumPy file; two arguments that name one file share its memory
  'x.npy[1:-1, ::2]'                a view of it
  'zeros:f32[4,4]'                  a generated array; also ones:, arange: and rand:

Example:
  kcc run saxpy.k --grid 4 --block 256 a=2 x=x.npy y='zeros:f32[1000]' --out-dir results";

#[derive(Debug, Parser)]
#[command(name = "kcc", version, about, after_help = OVERVIEW, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the time that each stage took, on standard error
    #[arg(long, global = true, help_heading = "Messages")]
    pub timings: bool,
    /// How to write errors and warnings
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human", help_heading = "Messages")]
    pub message_format: MessageFormat,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Compile kernels to PTX, a cubin, an AMD code object, or C that launches them
    #[command(after_help = BUILD)]
    Build(Build),
    /// Report errors and warnings, and write nothing
    Check(Check),
    /// Run a kernel on a GPU, or on the CPU, which also finds races
    #[command(after_help = VALUES)]
    Run(Run),
    /// Compare a kernel, optimised and on the device, with its plain meaning on the CPU
    #[command(after_help = VALUES)]
    Verify(Verify),
    /// Time a kernel on the device
    #[command(after_help = VALUES)]
    Bench(Bench),
    /// Time a loop kernel's `choice`s, or its automatic schedule's sizes, and record the fastest for later builds
    #[command(after_help = VALUES)]
    Tune(Tune),
    /// Show each kernel's registers, memory, occupancy, launch plan, and the lines that may slow it
    #[command(after_help = EXPLAIN)]
    Explain(Explain),
    /// List the devices that kernels can run on
    Devices,
    /// Serve an editor over the Language Server Protocol, on standard input and output
    Lsp(Lsp),
    /// Compile for the Python package, on standard input and output
    #[command(hide = true)]
    Serve,
    /// Print a completion script, as in `source <(kcc completions bash)`
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum MessageFormat {
    /// With the source quoted
    Human,
    /// One JSON object a line
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fp {
    /// Round every operation as written
    Strict,
    /// Fuse `a * b + c`
    Contract,
    /// Also allow approximate instructions and flushed denormals
    Fast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Emit {
    /// NVIDIA's assembly, with the source lines as comments
    Ptx,
    /// NVIDIA machine code; needs ptxas
    Cubin,
    /// One file with a cubin for each target, and PTX for later cards; needs ptxas
    Fatbin,
    /// A loadable AMD code object
    Hsaco,
    /// AMD's assembly
    Asm,
    /// kcc's own IR
    Ir,
    /// LLVM IR
    Llvm,
    /// The manifest: entry points, parameters and launch plans
    Json,
    /// A header and a C file with one launch function for each kernel
    C,
}

/// What every command that compiles takes.
#[derive(Clone, Debug, Args)]
pub struct Input {
    /// A .k file, or a .py file with Numba or CuPy kernels
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// Only this kernel or function
    #[arg(long, value_name = "NAME", help_heading = "Compiling")]
    pub kernel: Option<String>,
    /// Argument types for a generic kernel, as in 'scale(f32[:], i32)'; repeat it for more instances
    #[arg(long, value_name = "SIGNATURE", help_heading = "Compiling")]
    pub sig: Vec<String>,
    #[command(flatten)]
    pub settings: Settings,
}

/// The options of a compilation, which `kcc serve` takes as JSON.
#[derive(Clone, Debug, PartialEq, Args, serde::Deserialize)]
pub struct Settings {
    /// The schedule of a loop kernel; `auto` is the compiler's own
    #[arg(long, value_name = "NAME", help_heading = "Compiling")]
    pub schedule: Option<String>,
    /// Set a top-level constant
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Compiling")]
    pub defines: Vec<(String, String)>,
    /// Also look for imports here
    #[arg(short = 'I', value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Compiling")]
    pub include: Vec<PathBuf>,
    /// 0 keeps variables for a debugger, 1 simplifies, 2 adds variants for dense arrays, 3 merges threads
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 3, value_parser = clap::value_parser!(u8).range(..=3))]
    #[arg(help_heading = "Compiling")]
    #[serde(rename = "opt")]
    pub level: u8,
    /// The fewest threads in a launch for which -O3 merges them
    #[arg(long, value_name = "THREADS", default_value_t = merge_from())]
    #[arg(value_parser = clap::value_parser!(i64).range(1..), help_heading = "Compiling")]
    #[serde(default = "merge_from")]
    pub merge_from: i64,
    /// Add line tables for profilers and debuggers; the code is as fast
    #[arg(short = 'g', help_heading = "Compiling")]
    pub line_tables: bool,
    /// How freely floating-point arithmetic may change; -O0 never fuses
    #[arg(long, value_name = "MODE", default_value = "contract", help_heading = "Compiling")]
    pub fp: Fp,
    /// Drop the index checks
    #[arg(long, help_heading = "Compiling")]
    pub unchecked: bool,
    /// LLVM bitcode that defines `extern` functions
    #[arg(long, value_name = "FILE.bc", value_hint = ValueHint::FilePath, help_heading = "Compiling")]
    #[serde(default)]
    pub link: Vec<PathBuf>,
}

fn merge_from() -> i64 {
    kcc::passes::Options::default().merge_from
}

#[derive(Debug, Args)]
pub struct Targets {
    /// sm_75 and later, gfx90a, gfx942, gfx1100 and their kin, or `native` for this machine's GPUs
    #[arg(long, value_name = "TARGET,...", default_value = "sm_75", value_delimiter = ',', action = ArgAction::Set)]
    #[arg(value_parser = target)]
    pub target: Vec<Named>,
}

/// One word of `--target`.
#[derive(Clone, Copy, Debug)]
pub enum Named {
    Target(Target),
    Native,
}

#[derive(Debug, Args)]
pub struct Build {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub targets: Targets,
    /// What to write [default: what -o's ending says, else ptx, or hsaco for a gfx target]
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', action = ArgAction::Set)]
    pub emit: Vec<Emit>,
    /// The one file to write; `-` is standard output
    #[arg(short, long, value_name = "FILE", overrides_with = "out_dir", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,
    /// The folder to write in [default: the current one]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out_dir: Option<PathBuf>,
    /// Also write a Makefile rule that lists every file read
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub depfile: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Check {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub targets: Targets,
}

/// What `run`, `verify` and `bench` take.
#[derive(Clone, Debug, Args)]
pub struct Call {
    #[command(flatten)]
    pub input: Input,
    /// The kernel's arguments, by the names of its parameters
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    pub arguments: Vec<(String, String)>,
    /// cpu, cuda[:N] or hsa[:N] [default: the first GPU, else cpu]
    #[arg(long)]
    pub device: Option<DeviceId>,
    /// Blocks in the grid [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = shape, allow_negative_numbers = true)]
    pub grid: Option<[i64; 3]>,
    /// Threads in a block [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = shape, allow_negative_numbers = true)]
    pub block: Option<[i64; 3]>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub shared: u64,
    /// On cpu, report a race as a warning and carry on
    #[arg(long)]
    pub allow_races: bool,
    /// On cpu, the lanes in a warp: 32 as on NVIDIA cards, or 64 as on AMD's data-centre cards
    #[arg(long, value_name = "LANES", value_parser = warp_size)]
    pub warp_size: Option<u32>,
}

#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    pub call: Call,
    /// Write every array argument as DIR/NAME.npy, in place of printing the written ones
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out_dir: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Verify {
    #[command(flatten)]
    pub call: Call,
    /// Compare with the plain meaning of this other kernel
    #[arg(long, value_name = "KERNEL")]
    pub against: Option<String>,
    #[command(flatten)]
    pub errors: Errors,
}

#[derive(Debug, Args)]
pub struct Errors {
    /// Allowed error, as a share of the value [default: 1e-4 for f32, 1e-10 for f64, 0 for integers]
    #[arg(long, value_name = "SHARE", value_parser = tolerance)]
    pub rtol: Option<f64>,
    /// Allowed error on top of that [default: a tenth of the default share]
    #[arg(long, value_name = "ERROR", value_parser = tolerance)]
    pub atol: Option<f64>,
}

impl Errors {
    pub fn tolerance(&self) -> Tolerance {
        Tolerance { relative: self.rtol, absolute: self.atol }
    }
}

#[derive(Debug, Args)]
pub struct Tune {
    #[command(flatten)]
    pub call: Call,
    /// How many timings of each candidate to take the median of
    #[arg(long, value_name = "COUNT", default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub samples: u32,
    #[command(flatten)]
    pub errors: Errors,
}

#[derive(Debug, Args)]
pub struct Bench {
    #[command(flatten)]
    pub call: Call,
    /// How many timings to take the median of
    #[arg(long, value_name = "COUNT", default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub samples: u32,
    /// Time the compiler instead, from source to the code that this launch needs on a target; needs no GPU
    #[arg(long, value_name = "TARGET", num_args = 0..=1, require_equals = true, default_missing_value = "sm_90")]
    pub compile: Option<Target>,
}

#[derive(Debug, Args)]
pub struct Explain {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub targets: Targets,
    /// Also write a page with the source, the IR and the assembly side by side
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub html: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Lsp {
    /// Set a top-level constant
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = assignment)]
    pub defines: Vec<(String, String)>,
    /// Also look for imports here
    #[arg(short = 'I', value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub include: Vec<PathBuf>,
    /// The target to check for
    #[arg(long, default_value = "sm_75")]
    pub target: Target,
    /// Editors pass this, and it changes nothing
    #[arg(long, hide = true)]
    pub stdio: bool,
}

fn assignment(word: &str) -> Result<(String, String), &'static str> {
    let parts = word.split_once('=').filter(|(name, _)| !name.is_empty());
    parts
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write it as NAME=VALUE, with no space around `=`")
}

fn shape(text: &str) -> Result<[i64; 3], &'static str> {
    const FORM: &str = "write one to three whole numbers, as in 16,16";
    let mut shape = [1; 3];
    for (axis, extent) in text.split(',').enumerate() {
        *shape.get_mut(axis).ok_or(FORM)? = extent.trim().parse().map_err(|_| FORM)?;
    }
    Ok(shape)
}

fn target(name: &str) -> kcc::Result<Named> {
    if name == "native" { Ok(Named::Native) } else { name.trim().parse().map(Named::Target) }
}

fn warp_size(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|lanes| matches!(lanes, 32 | 64)).ok_or("a warp has 32 or 64 lanes")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| *value >= 0.0).ok_or("write a number that is not negative")
}
