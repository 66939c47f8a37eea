//! One launch, described by the words that `kcc run` takes.

use std::path::Path;
use std::sync::{Arc, mpsc};

use clap::Parser;
use kcc::args::Arguments;
use kcc::driver::{Device, Output, Shape};
use kcc::ir::{KernelKind, Module};
use kcc::{Compiler, Instance, Jit, Options, Target};

#[derive(Clone, Debug, Parser)]
#[command(no_binary_name = true)]
pub struct Launch {
    #[arg(long)]
    pub kernel: Option<String>,
    #[arg(long, value_delimiter = ',')]
    grid: Vec<i64>,
    #[arg(long, value_delimiter = ',')]
    block: Vec<i64>,
    #[arg(long, default_value_t)]
    shared: u64,
    /// As much dynamic shared memory as the device has.
    #[arg(long)]
    all_shared: bool,
    #[arg(short = 'D', value_parser = assignment)]
    defines: Vec<(String, String)>,
    #[arg(value_parser = assignment)]
    values: Vec<(String, String)>,
}

fn assignment(word: &str) -> Result<(String, String), &'static str> {
    word.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}

/// The arrays as a launch left them, and what it printed.
pub struct Finished {
    pub arguments: Arguments,
    pub printed: Vec<String>,
    pub module: Arc<Module>,
    /// The entry points that the plan chose.
    pub entries: Vec<String>,
}

impl Launch {
    pub fn from_words(words: &str) -> Launch {
        Launch::parse_from(words.split_whitespace().map(|word| word.trim_matches('\'')))
    }

    pub fn run(&self, path: &Path, text: &str, device: &Device, options: &Options) -> kcc::Result<Finished> {
        let options = Options { defines: self.defines.clone(), ..options.clone() };
        let mut compiler = Compiler::from_text(path, text, Target::of(device.info())?, &options);
        let kernel = compiler.describe(self.kernel.as_deref())?;
        let mut instance = Instance::of(&kernel.name);
        let mut arguments = kcc::read_arguments(&kernel, &self.values, &mut instance)?;
        let compiled = compiler.compile(&[instance])?.with_cache(None);
        let symbol = compiled.module().kernels[0].symbol.clone();
        let declared = compiled.module().functions.first().and_then(|entry| entry.bounds().block);
        let is_threads = compiled.module().kernels[0].kind == KernelKind::Threads;
        let declared = declared.filter(|_| is_threads && self.block.is_empty());
        let jit = Jit::new(compiled, device)?;

        let extents = |given: &[i64]| [0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1));
        let block = declared.map_or(extents(&self.block), |block| block.map(i64::from));
        let shared = if self.all_shared { device.info().max_shared_bytes } else { self.shared };
        let shape = Shape::new(extents(&self.grid), block).shared(shared);
        let resident = arguments.upload(&jit.kernel(&symbol)?, device)?;
        let loaded = jit.prepare(&symbol, shape, &resident.args())?;
        let (sender, output) = mpsc::channel();
        device.on_output(move |output| drop(sender.send(output)));
        loaded.launch(&device.default_stream(), shape, &resident.args())?;
        device.synchronize()?;
        arguments.download(&resident)?;
        let lines = output
            .try_iter()
            .filter_map(|output| if let Output::Line(line) = output { Some(line) } else { None });
        let entries = loaded.entries(shape, &resident.args())?.into_iter().map(String::from).collect();
        Ok(Finished { arguments, printed: lines.collect(), module: jit.compiled().module().clone(), entries })
    }
}
