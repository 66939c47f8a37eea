//! Launches through the Rust API. It is a library so that `native_loop.cpp` times it beside the bare driver call.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use kcc_driver::{Array, Device, Kernel, Program, Result, Shape, Stream, Type, ValueType};

static READY: OnceLock<(Kernel, Stream, [Array; 3])> = OnceLock::new();

/// Loads `add` from a file of device code, to run on three arrays of `length` floats.
///
/// # Safety
/// `path` is a C string, and the arrays are memory of the first GPU that is never freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prepare(path: *const c_char, arrays: &[u64; 3], length: usize) {
    let load = || -> Result<_> {
        let device = Device::open("cuda")?;
        // SAFETY: the caller's promises.
        let path = unsafe { CStr::from_ptr(path) }.to_string_lossy();
        let [x, y, out] = arrays
            .map(|at| unsafe { Array::foreign(&device, ValueType::Scalar(Type::F32), at, &[length], &[1]) });
        Ok((Program::open(&device, &*path)?.kernel("add")?, device.default_stream(), [x?, y?, out?]))
    };
    READY.get_or_init(|| load().expect("the kernel loads"));
}

/// Queues `count` launches.
#[unsafe(no_mangle)]
pub extern "C" fn launch(count: c_int) {
    let (add, stream, [x, y, out]) = READY.get().expect("`prepare` comes first");
    let (shape, args) = (Shape::new(1, x.size()), [x.arg(), y.arg(), out.arg()]);
    for _ in 0..count {
        add.launch(stream, shape, &args).expect("it launches");
    }
}
