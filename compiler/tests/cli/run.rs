//! `kcc run`, `verify`, `bench` and `devices`.

use crate::folder::{Folder, assert_has, f32_file, little_endian};
use crate::{RUN_SAXPY, SAXPY, SAXPY_RESULT};

const RACE: &str = "@kernel\ndef race(x: i64[:]):\n    x[0] = grid(1)\n";

#[test]
fn only_written_arrays_are_printed() {
    assert_eq!(Folder::new().ok(RUN_SAXPY), SAXPY_RESULT);
}

#[test]
fn long_arrays_are_abridged() {
    let out = Folder::new().ok(&format!("{RUN_SAXPY} y=zeros:f32[1000]"));
    assert_eq!(out, "y: f32[1000] = [0.0, 2.0, 4.0, ..., 0.0, 0.0, 0.0]\n");
}

#[test]
fn out_dir_gets_every_array_and_the_inputs_stay() {
    let folder = Folder::new().with("y.npy", f32_file(&[1.0; 4]));
    assert_eq!(folder.ok(&format!("{RUN_SAXPY} y=y.npy --out-dir out")), "");
    assert_eq!(folder.list("out"), ["x.npy", "y.npy"]);
    assert!(folder.bytes("out/y.npy").ends_with(&little_endian(&[1.0, 3.0, 5.0, 7.0])));
    assert_eq!(folder.bytes("y.npy"), f32_file(&[1.0; 4]));
}

#[test]
fn an_empty_grid_launches_nothing() {
    assert_eq!(Folder::new().ok(&format!("{RUN_SAXPY} --grid 0")), "y: f32[4] = [1.0, 1.0, 1.0, 1.0]\n");
}

#[test]
fn a_race_is_an_error_unless_it_is_allowed() {
    let folder = Folder::new().with("race.k", RACE);
    let line = "kcc run race.k --device cpu --block 2 x=zeros:i64[1]";
    folder.fails(1, line, &["race", "race.k:3", "thread 0", "thread 1"]);
    let done = folder.run(&format!("{line} --allow-races"));
    assert_eq!(done.status, Some(0));
    assert_has(&done.err, &["warning", "race"]);
}

#[test]
fn the_warp_size_can_be_chosen() {
    let folder = Folder::new().with("w.k", "@kernel\ndef w():\n    print(warpsize)\n");
    assert_eq!(folder.ok("kcc run w.k --device cpu"), "32\n");
    assert_eq!(folder.ok("kcc run w.k --warp-size 64"), "64\n");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder =
        Folder::new().with("p.k", "@kernel\ndef p():\n    print('a line of some length', grid(1))\n");
    let done = folder.run("{ kcc run p.k --device cpu --grid 8 --block 1024; echo $? >&2; } | head -1");
    assert_eq!(done.err, "0\n");
}

#[test]
fn verify_finds_a_difference() {
    let folder = Folder::new()
        .with("saxpy.k", [SAXPY, &SAXPY.replace("saxpy", "off").replace("a *", "0.5 + a *")].concat());
    let line = format!("{} --kernel saxpy", RUN_SAXPY.replace("run", "verify"));
    assert_has(&folder.ok(&line), &["agrees"]);
    folder.fails(1, &format!("{line} --against off"), &["`y`", "4 of 4", "at [0], is 1.0 and should be 1.5"]);
    assert_has(&folder.ok(&format!("{line} --against off --atol 0.6")), &["agrees"]);
}

#[test]
fn bench_times_a_launch_or_the_compiler() {
    let (folder, line) = (Folder::new(), format!("{} --samples 3", RUN_SAXPY.replace("run", "bench")));
    assert_has(&folder.ok(&line), &["saxpy on cpu", "the median of 3", "GB/s"]);
    assert_has(&folder.ok(&format!("{line} --compile=sm_80")), &["saxpy for sm_80", "compile", "back end"]);
}

#[test]
fn devices_end_with_cpu() {
    assert!(Folder::new().ok("kcc devices").lines().last().unwrap().starts_with("cpu"));
}

#[test]
fn tune_records_a_choice_that_later_builds_use() {
    let source = "
@loops
def bump(x: f32[n]):
    for i in range(n):
        x[i] += 1

@schedule(bump)
def plan():
    split('i', choice(2, 2048), outer='block.x', inner='thread.x')
";
    let folder = Folder::new().with("k.k", source);
    assert_has(&folder.ok("kcc tune k.k --device cpu x=rand:f32[9]"), &["1024 threads", "2 is the fastest"]);
    folder.write("k.k", source.replace("(2, 2048)", "(4, 2)"));
    assert_has(&folder.ok("kcc build k.k --emit ir -o -"), &["block(2, 1, 1)"]);
    folder.write("k.tune.json", "{}");
    folder.fails(1, "kcc tune k.k --device cpu x=rand:f32[9]", &["not a tuning record"]);
    folder.fails(1, &RUN_SAXPY.replace("run", "tune"), &["no `choice`"]);
}

#[test]
fn tune_searches_the_automatic_schedule() {
    let source = "
@loops
def running(x: i32[n]):
    for i in range(1, n):
        x[i] += x[i - 1]
";
    let old = r#"{"format": 1, "choices": {"other": [8]}}"#;
    let folder = Folder::new().with("k.k", source).with("k.tune.json", old);
    let report = folder.ok("kcc tune k.k --device cpu --samples 1 x=rand:i32[9]");
    assert_has(&report, &["the default", "scan_items=4", "scan_threads=256", "is the fastest"]);
    assert_has(&folder.text("k.tune.json"), &["\"other\"", "\"running\""]);
    // A value that is not on offer is ignored.
    for (threads, block) in [(128, "block(32, 4, 1)"), (0, "block(32, 16, 1)")] {
        let parameters = format!(r#"{{"running": {{"scan_threads": {threads}}}}}"#);
        folder
            .write("k.tune.json", format!(r#"{{"format": 1, "choices": {{}}, "parameters": {parameters}}}"#));
        assert_has(&folder.ok("kcc build k.k --emit ir -o -"), &[block]);
    }
}
