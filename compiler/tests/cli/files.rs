//! Files as people really have them, and outputs that are whole or absent.

use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::folder::{Folder, assert_has, f32_file};
use crate::{RUN_SAXPY, SAXPY, SAXPY_RESULT};

#[test]
fn source_is_read_as_editors_save_it() {
    for source in [
        SAXPY.replace('\n', "\r\n"),
        format!("\u{feff}{SAXPY}"),
        SAXPY.replace("    ", "\t"),
        SAXPY.trim_end().to_owned(),
        SAXPY.replace("grid(1)", "grid(1)  # größe 🙂").replace("i = ", "θ = i = ").replace("[i]", "[θ]"),
    ] {
        let folder = Folder::new().with("saxpy.k", &source);
        assert_eq!(folder.ok(RUN_SAXPY), SAXPY_RESULT, "{source:?}");
        assert!(folder.ok("kcc build saxpy.k -o -").is_ascii());
    }
}

#[test]
fn odd_file_names_work() {
    for stem in ["two words", "-dash", "v1.2", "naïve \"ядро\"", "a*/b\\c#$"] {
        let folder = Folder::new().with(&format!("{stem}.k"), SAXPY);
        folder.ok(&format!("kcc build -g --emit ptx,cubin,c -- '{stem}.k'"));
        assert_has(&folder.text(&format!("{}.ptx", stem.rsplit('/').next().unwrap())), &[".entry saxpy("]);
    }
}

#[test]
fn a_name_need_not_be_utf_8() {
    let script = "name=$(printf 'caf\\351') && cp saxpy.k $name.k && kcc build $name.k && cat $name.ptx";
    assert_has(&Folder::new().ok(script), &[".entry saxpy("]);
}

#[test]
fn source_can_come_from_a_pipe() {
    assert_has(&Folder::new().ok("cat saxpy.k | kcc build /dev/stdin -o -"), &[".entry saxpy("]);
}

#[test]
fn no_input_is_overwritten_under_any_name() {
    let folder = Folder::new().with("k.k", format!("import lib\n{}", SAXPY.replace("+= a", "+= lib.A")));
    let folder = folder.with("lib.k", "A = 2\n").with("y.npy", f32_file(&[1.0; 4]));
    symlink("saxpy.k", folder.path("link")).unwrap();
    std::fs::hard_link(folder.path("saxpy.k"), folder.path("twin")).unwrap();
    for line in [
        "kcc build saxpy.k -o ./saxpy.k",
        "kcc build saxpy.k -o link",
        "kcc build saxpy.k -o twin",
        "kcc build saxpy.k --depfile saxpy.k",
        "kcc build k.k -o lib.k",
        "kcc explain saxpy.k --html saxpy.k",
        &format!("{RUN_SAXPY} y=y.npy --out-dir ."),
    ] {
        folder.fails(1, line, &["would overwrite the input"]);
    }
    assert_eq!((folder.text("saxpy.k"), folder.bytes("y.npy")), (SAXPY.into(), f32_file(&[1.0; 4])));
}

#[test]
fn an_output_is_written_through_a_link() {
    let folder = Folder::new().with("real.ptx", "earlier");
    symlink("real.ptx", folder.path("saxpy.ptx")).unwrap();
    folder.ok("kcc build saxpy.k");
    assert!(folder.path("saxpy.ptx").is_symlink() && folder.text("real.ptx").contains(".entry"));
}

#[test]
fn a_full_disk_loses_nothing() {
    let folder = Folder::new().with("saxpy.ptx", "earlier").with("out/x.npy", "earlier");
    folder.fails(1, "ulimit -f 1; kcc build saxpy.k", &["cannot write `saxpy.ptx`"]);
    folder.fails(1, &format!("ulimit -f 1; {RUN_SAXPY} y=ones:f32[9999] --out-dir out"), &["out/y.npy"]);
    assert_eq!([folder.text("saxpy.ptx"), folder.text("out/x.npy")], ["earlier"; 2]);
    assert_eq!(folder.list("out"), ["x.npy"]);
    folder.fails(1, "kcc build saxpy.k -o - >/dev/full", &["standard output"]);
}

#[test]
fn a_place_that_cannot_be_written_stops_every_output() {
    let folder = Folder::new().with("saxpy.json/kept", "");
    folder.fails(1, "kcc build saxpy.k --emit ptx,json", &["saxpy.json", "directory"]);
    folder.fails(1, "kcc build saxpy.k -o absent/k.ptx", &["absent/k.ptx", "no such"]);
    folder.fails(1, "kcc build saxpy.k --out-dir saxpy.k", &["cannot make the folder"]);
    // No user, not even root, can make a file there.
    folder.fails(1, "kcc build saxpy.k --depfile /proc/k.d", &["cannot write `/proc/k.d`"]);
}

#[test]
fn a_killed_build_leaves_the_earlier_files() {
    let folder = Folder::new().with("saxpy.ptx", "earlier").with("ptxas", "#!/bin/sh\nkill -KILL $PPID\n");
    let done = folder.run(
        "chmod +x ptxas; TMPDIR=$KCC_CACHE_DIR KCC_PTXAS=./ptxas exec kcc build saxpy.k --emit ptx,cubin",
    );
    assert_eq!((done.status, folder.text("saxpy.ptx")), (None, "earlier".into()));
    assert_eq!(folder.list(""), ["ptxas", "saxpy.k", "saxpy.ptx"]);
}

#[test]
fn builds_at_once_leave_one_whole_file() {
    let folder = Folder::new();
    let lines = ["-O0", "-O3", "-O0", "-O3"].map(|level| format!("kcc build saxpy.k {level}"));
    let running = lines.each_ref().map(|line| folder.command(line).stdout(Stdio::null()).spawn().unwrap());
    assert!(running.map(|mut build| build.wait().unwrap().success()) == [true; 4]);
    assert!(lines.iter().any(|line| folder.ok(&format!("{line} -o -")) == folder.text("saxpy.ptx")));
    assert_eq!(folder.list(""), ["saxpy.k", "saxpy.ptx"]);
}
