//! The driver's tests. They need no compiler: their kernels are IR, in `kernels.kir`.

mod arrays;
mod conditions;
mod cuda;
mod launches;

use std::sync::mpsc;

use kcc_driver::{Device, Output};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/driver/kernels.kir");

/// The message of a call that must fail.
fn error<T>(result: kcc_driver::Result<T>) -> String {
    result.err().expect("the call fails").to_string()
}

fn output_of(device: &Device) -> mpsc::Receiver<Output> {
    let (sender, receiver) = mpsc::channel();
    device.on_output(move |output| drop(sender.send(output)));
    receiver
}
