//! `kcc bench`, and the table that `--timings` prints.

use std::time::{Duration, Instant};

use itertools::Itertools;
use kcc::driver::{self, Arg, DeviceId, Program, Shape};
use kcc::timing::{self, Timings};
use kcc::{Compiled, Compiler, Result, Target};

use crate::call::Launch;
use crate::cli::{Bench, Call};
use crate::console::{Console, print};

/// Short kernels are timed in batches of about this long, so that the clock's own cost does not count.
const BATCH_TIME: Duration = Duration::from_millis(2);

pub fn bench(Bench { call, samples, compile }: &Bench, console: &mut Console) -> Result<()> {
    match compile {
        Some(target) => time_compiler(call, *target, *samples, console),
        None => time_kernel(call, *samples, console),
    }
}

fn time_kernel(call: &Call, samples: u32, console: &mut Console) -> Result<()> {
    let (device, shape) = (call.open_device()?, call.shape());
    let mut prepared = call.prepare(Target::of(device.info())?, &call.options()?, console)?;
    let launch = prepared.load(&device, shape)?;
    let args = launch.resident.args();
    let times = samples_of(&launch, shape, samples, console)?;

    let bytes = args.iter().map(|arg| match arg {
        Arg::Array(array) => array.size() as f64 * f64::from(array.element().size()),
        _ => 0.0,
    });
    let (info, spread) = (device.info(), Spread::of(times));
    let rate = bytes.sum::<f64>() / spread.median.as_secs_f64().max(1e-9) / 1e9;
    if info.id == DeviceId::Cpu {
        console.warn("`cpu` is an interpreter, and its times say nothing of a GPU's");
    }
    print(format!(
        "{} on {} ({})\n  time       {spread}\n  bandwidth  {rate:.3} GB/s, counting each array argument once\n  entries    {}\n",
        prepared.kernel().name,
        info.id,
        info.name,
        launch.kernel.entries(shape, &args)?.join(", "),
    ))
}

/// Times of one launch, after two that warm up.
pub fn samples_of(
    launch: &Launch,
    shape: Shape,
    samples: u32,
    console: &mut Console,
) -> Result<Vec<Duration>> {
    let args = launch.resident.args();
    let mut time = |count: u32| launch.finish(time_batch(launch, shape, &args, count), false, console);

    time(1)?;
    let batch = (BATCH_TIME.as_nanos() / time(1)?.as_nanos().max(1)).clamp(1, 1000) as u32;
    (0..samples).map(|_| time(batch)).collect()
}

/// The time of one launch among `count`.
fn time_batch(launch: &Launch, shape: Shape, args: &[Arg], count: u32) -> driver::Result<Duration> {
    let stream = launch.device.default_stream();
    let start = stream.record()?;
    (0..count).try_for_each(|_| launch.kernel.launch(&stream, shape, args))?;
    Ok(stream.record()?.since(&start)? / count)
}

/// Times all that a launch waits for on a miss of the cache, up to the driver: it starts from the file each time.
fn time_compiler(call: &Call, target: Target, samples: u32, console: &mut Console) -> Result<()> {
    let options = call.options()?;
    let mut prepared = call.prepare(target, &options, console)?;
    // The plan needs arguments to choose by, and it does not matter where they are.
    let host = call.cpu(target.warp_size());
    let symbol = prepared.kernel().symbol.clone();
    let plan = |compiled: &Compiled| Program::new(&host, compiled.manifest())?.kernel(&symbol);
    let resident = prepared.arguments.upload(&plan(&prepared.compiled)?, &host)?;
    let compile = || {
        let mut compiler = Compiler::open(&call.input.file, target, &options);
        let compiled = compiler.compile(std::slice::from_ref(&prepared.instance))?;
        let kernel = plan(&compiled)?;
        let entries = kernel.entries(call.shape(), &resident.args())?;
        compiled.image(Some(&entries)).map(|_| entries.join(", "))
    };
    let entries = compile()?;

    let mut runs = Vec::new();
    for _ in 0..samples {
        let start = Instant::now();
        let (result, stages) = timing::record(compile);
        runs.push((start.elapsed(), result.map(|_| stages)?));
    }
    runs.sort();
    let (spread, (whole, stages)) =
        (Spread::of(runs.iter().map(|run| run.0).collect()), &runs[runs.len() / 2]);
    let name = &prepared.kernel().name;
    print(format!(
        "{name} for {target}\n  compile    {spread}\n  entries    {entries}\n{}",
        stage_table(stages, *whole)
    ))
}

pub struct Spread {
    least: Duration,
    pub median: Duration,
    most: Duration,
    count: usize,
}

impl Spread {
    pub fn of(mut times: Vec<Duration>) -> Spread {
        times.sort();
        let count = times.len();
        Spread { least: times[0], median: times[count / 2], most: times[count - 1], count }
    }
}

impl std::fmt::Display for Spread {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [least, median, most] = [self.least, self.median, self.most].map(milliseconds);
        write!(out, "{median:.4} ms, the median of {} from {least:.4} to {most:.4}", self.count)
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn stage_table(stages: &Timings, whole: Duration) -> String {
    let rows = stages.iter().copied().chain([("in all", whole)]);
    rows.map(|(stage, time)| format!("{:>12.3} ms  {stage}\n", milliseconds(time))).join("")
}
