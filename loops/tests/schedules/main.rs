//! Scheduled loops against their plain meaning: the same body as a thread kernel, run by one thread.
//!
//! `KCC_DEVICE` picks the device for the scheduled runs. On `cpu`, the default, a race is a fault.

mod nests;
mod patterns;
mod products;
mod random;
mod rewritten;
mod steps;
mod units;

use kcc::driver::{Arg, Device, Shape};
use kcc::{Compiler, Error, Options, Target};

/// An `i64` array argument.
#[derive(Clone, Debug, PartialEq)]
struct Data {
    shape: Vec<usize>,
    values: Vec<i64>,
}

impl Data {
    fn random(rng: &mut fastrand::Rng, shape: &[usize], range: std::ops::Range<i64>) -> Data {
        Data {
            shape: shape.into(),
            values: (0..shape.iter().product()).map(|_| rng.i64(range.clone())).collect(),
        }
    }
}

fn device() -> Device {
    Device::open(&std::env::var("KCC_DEVICE").unwrap_or("cpu".into())).expect("the device exists")
}

fn build(source: &str, device: &Device, options: &Options) -> Result<Program, Error> {
    let mut compiler = Compiler::from_text("nest.k", source, Target::of(device.info())?, options);
    Ok((compiler.compile_all()?.with_cache(None).load(device)?, device.clone()))
}

fn unoptimised() -> Options {
    Options { passes: kcc::passes::Options { level: 0, ..Default::default() }, ..Options::default() }
}

/// Variants for launches of any size.
fn optimised() -> Options {
    let passes = kcc::passes::Options { merge_from: 0, ..Default::default() };
    Options { passes, variants_on_cpu: true, ..Options::default() }
}

/// The loop kernel `nest` as a thread kernel, whose temporaries have room for 1024 elements.
fn plain(source: &str) -> Program {
    let temporaries = "
def zeros(T, shape):
    return local(T, 1024)[:shape]

def zeros2(T, rows, columns):
    return local(T, (32, 32))[:rows, :columns]

empty, parallel = zeros, range
";
    let source = format!(
        "{}{temporaries}",
        source.replace("@loops", "@kernel").replace("zeros(i64, (s, s))", "zeros2(i64, s, s)")
    );
    let cpu = Device::open("cpu").expect("there is always a CPU");
    build(&source, &cpu, &unoptimised()).unwrap_or_else(|error| panic!("{source}\n{error}"))
}

/// A loaded program, and its device.
type Program = (kcc::driver::Program, Device);

/// Launches `nest` on the numbers and then the arrays; gives what the arrays hold afterwards.
fn run(
    (program, device): &Program,
    numbers: &[i64],
    arrays: &[Data],
) -> Result<Vec<Vec<i64>>, kcc::driver::Error> {
    let upload = |data: &Data| device.upload(&data.values);
    let buffers = arrays.iter().map(upload).collect::<Result<Vec<_>, _>>()?;
    let views = buffers.iter().zip(arrays).map(|(buffer, data)| buffer.reshape(&data.shape));
    let views = views.collect::<Result<Vec<_>, _>>()?;
    let args: Vec<Arg> =
        numbers.iter().map(|&number| number.into()).chain(views.iter().map(|view| view.arg())).collect();
    program.kernel("nest")?.launch(&device.default_stream(), Shape::new(1, 1), &args)?;
    device.synchronize()?;
    buffers.iter().map(|buffer| buffer.to_vec()).collect()
}
