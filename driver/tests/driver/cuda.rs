//! The `cuda` device, on the stand-in for NVIDIA's library in `../mock/`.

use std::env::{home_dir, var_os};
use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use kcc_driver::{Device, Error, Manifest, Output, Program, Shape};
use libloading::Library;
use parking_lot::{Mutex, MutexGuard};

use crate::{KERNELS, error, output_of};

/// Only the entries' heads matter to the mock.
const GENERAL: &str =
    ".target sm_80 kcc_report .entry add(.param .u64 a, .param .u64 b) .entry say(.param .u32 a)
    .entry store(.param .f32 a, .param .u64 b, .param .u64 c, .param .u64 d, .param .u64 e)";
const DENSE: &str = ".target sm_80 kcc_report
    .entry store_dense(.param .f32 a, .param .u64 b, .param .u64 c, .param .u64 d)";

/// Once it is loaded, the driver finds it by its soname. Tests take turns with it.
static MOCK: LazyLock<Mutex<Library>> = LazyLock::new(|| {
    let cache = var_os("XDG_CACHE_HOME").map_or_else(|| home_dir().unwrap().join(".cache"), PathBuf::from);
    let toolchain = var_os("KCC_TOOLCHAIN").map_or(cache.join("kcc-toolchain"), PathBuf::from);
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libcuda.so.1");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "tests/mock/libcuda.c", "-I"]);
    assert!(cc.arg(toolchain.join("cuda/include")).arg("-o").arg(&library).status().unwrap().success());
    // SAFETY: the mock has no initialisers.
    Mutex::new(unsafe { Library::new(library) }.unwrap())
});

struct Mock(MutexGuard<'static, Library>);

impl Mock {
    /// Calls one of its functions, all of which take up to three words.
    fn call(&self, name: &str, [a, b, c]: [u64; 3]) -> u64 {
        // SAFETY: spare arguments are ignored.
        unsafe { self.0.get::<extern "C" fn(u64, u64, u64) -> u64>(name.as_bytes()) }.unwrap()(a, b, c)
    }

    fn log(&self) -> String {
        // SAFETY: it returns a C string.
        unsafe { CStr::from_ptr(self.call("mock_take_log", [0; 3]) as *const c_char) }
            .to_str()
            .unwrap()
            .into()
    }
}

fn manifest() -> Manifest {
    Program::open(&Device::open("cpu").unwrap(), KERNELS).unwrap().manifest().clone()
}

fn open(name: &str) -> (Mock, Device, Program) {
    let mock = Mock(MOCK.lock());
    mock.log();
    let device = Device::open(name).unwrap();
    let program = Program::load(&device, manifest(), GENERAL.as_bytes()).unwrap();
    (mock, device, program)
}

#[test]
fn free_memory_is_the_drivers_figure() {
    let (_mock, device, _) = open("cuda:1");
    assert_eq!(device.free_bytes(), Ok(Some(1 << 31)));
}

#[test]
fn code_is_added_on_demand_and_arguments_follow_the_raw_abi() {
    let (mock, device, program) = open("cuda:1");
    let (store, x) = (program.kernel("store").unwrap(), device.zeros::<f32>(&[4]).unwrap());
    let (stream, shape) = (device.create_stream().unwrap(), Shape::new(3, 32).shared(100_000));
    let args = [1.into(), x.arg(), (-2).into()];
    assert_eq!(store.launch(&stream, shape, &args), Err(Error::MissingEntry("store_dense".into())));
    assert_eq!(store.missing_entries(shape, &args).unwrap(), ["store_dense"]);

    program.add_image(DENSE.as_bytes()).unwrap();
    store.launch(&stream, shape, &args).unwrap();
    let (handle, address) = (stream.handle(), x.address().swap_bytes());
    let values = format!("0000803f {address:016x} 0400000000000000 feffffffffffffff");
    assert_eq!(mock.log(), format!("store_dense 1 {handle} 3,1,1 32,1,1 100000 {values}\n"));
}

#[test]
fn only_code_that_waits_is_launched_early() {
    let (mock, device, _) = open("cuda:0");
    let waiting = ".target sm_90 kcc_report .entry say(.param .u32 a) griddepcontrol.wait";
    let unmarked = ".target sm_90 kcc_report .entry say(.param .u32 a)";
    for (code, is_marked, wanted) in [(waiting, true, 1), (GENERAL, true, 0), (unmarked, false, 0)] {
        let (mut manifest, before) = (manifest(), mock.call("mock_early_launches", [0; 3]));
        manifest.entries.iter_mut().for_each(|entry| entry.starts_early = is_marked);
        let say = Program::load(&device, manifest, code.as_bytes()).unwrap().kernel("say").unwrap();
        say.launch(&device.default_stream(), Shape::default(), &[1.into()]).unwrap();
        assert!(mock.log().starts_with("say 0 "));
        assert_eq!(mock.call("mock_early_launches", [0; 3]) - before, wanted);
    }
}

#[test]
fn a_stored_manifest_still_launches_its_code() {
    let (mock, device, _) = open("cuda:0");
    let stored = serde_json::from_str(include_str!("format_1.json")).unwrap();
    let code = b".target sm_90 kcc_report .entry say(.param .u32 a)";
    let say = Program::load(&device, stored, code).unwrap().kernel("say").unwrap();
    say.launch(&device.default_stream(), Shape::new(3, 32), &[7.into()]).unwrap();
    assert!(mock.log().ends_with(" 3,1,1 32,1,1 0 07000000\n"));
}

#[test]
fn a_thread_keeps_its_own_context() {
    let (mock, device, program) = open("cuda:1");
    let (mut first, mut after) = (0u64, 0u64);
    mock.call("cuDevicePrimaryCtxRetain", [&raw mut first as u64, 0, 0]);
    mock.call("cuCtxSetCurrent", [first, 0, 0]);
    program.kernel("say").unwrap().launch(&device.default_stream(), Shape::default(), &[1.into()]).unwrap();
    mock.call("cuCtxGetCurrent", [&raw mut after as u64, 0, 0]);
    assert!(mock.log().starts_with("say 1 "));
    assert_eq!(after, first);
}

#[test]
fn faults_and_lines_come_out_at_the_next_synchronisation() {
    let (mock, device, program) = open("cuda");
    let (say, stream, output) = (program.kernel("say").unwrap(), device.default_stream(), output_of(&device));
    for index in [9, 10] {
        mock.call("mock_fault", [0, index, 4]);
        mock.call("mock_print", [[1u64, 42].as_ptr() as u64, 2, 0]);
        say.launch(&stream, Shape::default(), &[42.into()]).unwrap();
        assert!(say.has_faulted());
        assert!(
            error(stream.synchronize()).ends_with(&format!("index {index} is out of range; the extent is 4"))
        );
        assert_eq!(output.try_iter().collect::<Vec<_>>(), [Output::Line("got 42".into())]);
        stream.synchronize().unwrap();
    }
}

#[test]
fn loading_and_launching_leave_a_capture_intact() {
    let (mock, device, _program) = open("cuda");
    let (stream, out) = (device.create_stream().unwrap(), device.zeros::<i64>(&[1]).unwrap());
    mock.call("cuStreamBeginCapture_v2", [stream.handle(), 0, 0]);
    let program = Program::load(&device, manifest(), GENERAL.as_bytes()).unwrap();
    let said = program.kernel("say").unwrap().launch(&stream, Shape::default(), &[1.into()]);
    let read = program.kernel("triangle").unwrap().launch(&stream, Shape::default(), &[1.into(), out.arg()]);
    mock.call("cuStreamEndCapture", [stream.handle(), 0, 0]);
    assert_eq!(said, Ok(()));
    assert!(error(read).contains("which a graph cannot capture"));
}

#[test]
fn threads_lose_no_launch_and_leak_nothing() {
    let (mock, device, _program) = open("cuda");
    let round = || {
        let program = Program::load(&device, manifest(), GENERAL.as_bytes()).unwrap();
        let (triangle, out) = (program.kernel("triangle").unwrap(), device.zeros::<i64>(&[1]).unwrap());
        let work = || {
            let stream = device.create_stream().unwrap();
            (0..100)
                .for_each(|_| triangle.launch(&stream, Shape::default(), &[4.into(), out.arg()]).unwrap());
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
        drop((triangle, program, out));
        ["mock_live", "mock_launches"].map(|count| mock.call(count, [0; 3]))
    };
    let [live, launches] = round();
    assert_eq!(round(), [live, launches + 8 * 100 * 5]);
}

#[test]
fn the_drivers_errors_are_explained() {
    let (_mock, device, _program) = open("cuda");
    assert_eq!(device.info().target, "sm_90");
    assert!(error(Device::open("cuda:2")).contains("the last of its kind is cuda:1"));
    assert!(matches!(device.zeros::<u8>(&[1 << 40]), Err(Error::OutOfMemory(_))));
    assert!(
        error(Program::load(&device, manifest(), b".target sm_120")).contains("this is not PTX for sm_90")
    );
    assert!(error(Program::load(&device, manifest(), b"\x7fELF")).contains("cut short"));
}
