//! The `kcc` command.

mod artefact;
mod bench;
mod build;
mod call;
mod cli;
mod console;
mod explain;
mod input;
mod lsp;
mod run;
mod serve;
mod tune;

use clap::{CommandFactory, Parser};
use kcc::Result;
use kcc::driver::Device;

use cli::{Cli, Command};
use console::{Console, print};

fn main() {
    let start = std::time::Instant::now();
    // SAFETY: no other thread runs yet. A write past a size limit then fails, as one to a full disk does.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    std::panic::set_hook(Box::new(|panic| {
        console::print_error(&format!("error: this is a bug in kcc: it {panic}\n"));
        exit_at_once(1)
    }));

    let Cli { command, timings, message_format } = Cli::parse();
    let mut console = Console::new(message_format);
    let (result, stages) = kcc::timing::record(|| kcc::with_large_stack(|| execute(&command, &mut console)));
    let status = result.map_err(|error| console.error(error)).map_or(1, |()| 0);
    if timings {
        console::print_error(&bench::stage_table(&stages, start.elapsed()));
    }
    match command {
        // Profilers and vendors' libraries finish their work in exit handlers.
        Command::Run(_) | Command::Verify(_) | Command::Bench(_) | Command::Tune(_) => {
            std::process::exit(status)
        }
        _ => exit_at_once(status),
    }
}

/// Skips LLVM's destructors. Every stream is already flushed.
fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` only ends the process.
    unsafe { libc::_exit(status) }
}

fn execute(command: &Command, console: &mut Console) -> Result<()> {
    match command {
        Command::Build(build) => build::build(build, console),
        Command::Check(check) => build::check(check, console),
        Command::Run(run) => run::run(run, console),
        Command::Verify(verify) => run::verify(verify, console),
        Command::Bench(bench) => bench::bench(bench, console),
        Command::Tune(tune) => tune::tune(tune, console),
        Command::Explain(explain) => explain::explain(explain, console),
        Command::Lsp(lsp) => lsp::serve(lsp),
        Command::Serve => serve::serve(),
        Command::Devices => print(Device::list().iter().map(device_line).collect::<String>()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "kcc", &mut script);
            print(script)
        }
    }
}

fn device_line(device: &kcc::driver::DeviceInfo) -> String {
    let sizes = device.memory_bytes.map(|bytes| {
        format!(", {} multiprocessors, {:.1} GiB", device.processors, bytes as f64 / f64::from(1 << 30))
    });
    let (id, sizes) = (device.id.to_string(), sizes.unwrap_or_default());
    format!("{id:<8}{:<9}{}, {} lanes a warp{sizes}\n", device.target, device.name, device.warp_size)
}
