//! Tests of the shared lowering and of both back ends.
//!
//! Each sheet is built for both vendors, and compared with the interpreter on the GPUs present. `nvidia` and
//! `amd` read the generated code for what no run would show.

mod amd;
mod nvidia;
mod sheet;
mod sheets;

use std::sync::Arc;

use itertools::iproduct;
use kcc_backend_amdgpu::Gfx;
use kcc_backend_llvm::{Job, Options};
use kcc_backend_nvptx::Sm;
use kcc_driver::Device;
use kcc_ir::Module;
use libtest_mimic::{Arguments, Trial};

use sheet::{Finished, Sheet};

/// Lists test functions with their names.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub const TESTS: &[(&str, fn())] = &[$((stringify!($test), $test)),*];
    };
}
use tests;

fn parse(text: &str) -> Module {
    let module = kcc_ir::text::parse("test.kir", text).unwrap();
    kcc_ir::verify(&module).unwrap();
    module
}

/// Asserts that the pieces occur in this order.
#[track_caller]
fn assert_in_order(text: &str, pieces: &[&str]) {
    pieces.iter().fold(text, |rest, piece| {
        rest.split_once(piece).unwrap_or_else(|| panic!("`{piece}` is missing or too early in:\n{text}")).1
    });
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn assembles(sheet: &Finished, target: &str) {
    let options = Options::default();
    let job = Job::whole(&sheet.module, &options);
    let image = match Sm::parse(target) {
        Some(sm) => sm.cubin(&job, &sm.ptx(&job).unwrap()),
        None => Gfx::parse(target).unwrap().hsaco(&job),
    };
    assert!(image.unwrap().starts_with(b"\x7fELF"));
}

fn main() {
    let mut trials = Vec::new();
    for (vendor, tests) in [("nvidia", nvidia::TESTS), ("amd", amd::TESTS)] {
        trials.extend(tests.iter().map(|&(name, test)| trial(format!("{vendor}::{name}"), test)));
    }
    let present: Vec<_> = Device::list().iter().map(|device| device.id.to_string()).collect();
    // The emulator runs the other two generations.
    let mut amd = ["gfx90a", "gfx950", "gfx1030", "gfx1201"].into_iter().cycle();
    for (name, fill) in sheets::all() {
        let make = Arc::new(move || {
            let mut sheet = Sheet::new();
            fill(&mut sheet);
            sheet.finish()
        });
        for target in ["sm_75", "sm_90"].into_iter().chain(amd.next()) {
            let make = make.clone();
            trials.push(trial(format!("assembles::{target}::{name}"), move || assembles(&make(), target)));
        }
        for (kind, level) in iproduct!(["cuda", "hsa"], [0, 3]) {
            let (make, options) = (make.clone(), Options { optimise: level > 0, ..Options::default() });
            let run = move || make().compare_on(&Device::open(kind).unwrap(), &options);
            let absent = !present.iter().any(|id| id.starts_with(kind));
            trials.push(trial(format!("{kind}::O{level}::{name}"), run).with_ignored_flag(absent));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
