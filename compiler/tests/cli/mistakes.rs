//! Each common mistake gets a clear message, the right status and no output.

use serde_json::Value;

use crate::folder::{Folder, assert_has};
use crate::{RUN_SAXPY, SAXPY};

#[test]
fn a_syntax_error_names_its_place() {
    let folder = Folder::new().with("bad.k", SAXPY.replace("a * x", "a * * x"));
    folder.fails(1, "kcc build bad.k", &["error", "bad.k:6:21"]);
}

#[test]
fn a_type_error_keeps_the_earlier_output() {
    let folder = Folder::new().with("bad.k", SAXPY.replace("x[i]", "x[a]")).with("bad.ptx", "earlier");
    folder.fails(1, "kcc build bad.k --emit ptx,json", &["bad.k:6:21", "f32"]);
    assert_eq!(folder.text("bad.ptx"), "earlier");
}

#[test]
fn a_missing_file_is_named() {
    for command in ["build", "check", "run", "explain", "verify", "bench"] {
        Folder::new().fails(1, &format!("kcc {command} absent.k"), &["cannot read", "absent.k"]);
    }
}

#[test]
fn a_wrong_argument_names_the_parameter() {
    let folder = Folder::new();
    let refused = |more: &str, words| folder.fails(1, &format!("{RUN_SAXPY} --out-dir out {more}"), words);
    refused("x=zeros:f64[4]", &["`x`", "f32[:]", "f64"]);
    refused("x=zeros:f32[2,2]", &["`x`", "rank 1", "rank 2"]);
    refused("x=3", &["`x`", "array"]);
    refused("a=ones:f32[1]", &["`a`", "array"]);
    refused("a=two", &["a=two"]);
    refused("a=1e50", &["`a`", "cannot hold"]);
    refused("z=1", &["no parameter `z`", "(a, x, y)"]);
    folder.fails(1, "kcc run saxpy.k --device cpu a=1 x=ones:f32[1]", &["`y: f32[:]`", "missing"]);
}

#[test]
fn a_missing_gpu_is_an_error() {
    for device in ["cuda:99", "hsa:99"] {
        Folder::new().fails(
            1,
            &format!("{RUN_SAXPY} --out-dir out --device {device}"),
            &[device, "not available"],
        );
    }
}

#[test]
fn a_fault_writes_nothing() {
    let line = format!("{RUN_SAXPY} x=ones:f32[3] --out-dir out");
    Folder::new().fails(1, &line, &["`saxpy`", "saxpy.k:6", "index 3"]);
}

#[test]
fn a_kernel_must_be_chosen_among_several() {
    let folder = Folder::new().with("two.k", [SAXPY, &SAXPY.replace("saxpy", "other")].concat());
    folder.fails(1, "kcc run two.k --device cpu", &["--kernel", "saxpy, other"]);
    folder.fails(1, "kcc build two.k --kernel saxby", &["saxby", "`saxpy`"]);
    folder.with("none.k", "N = 1\n").fails(1, "kcc build none.k", &["no kernel"]);
}

#[test]
fn a_missing_ptxas_is_explained() {
    Folder::new().fails(1, "KCC_PTXAS=/absent/ptxas kcc build saxpy.k --emit ptx,cubin", &["/absent/ptxas"]);
}

#[test]
fn bad_usage_has_status_2() {
    let folder = Folder::new();
    folder.fails(2, "kcc", &["Usage"]);
    folder.fails(2, "kcc build saxpy.k --target sm_12", &["sm_12", "sm_75", "gfx942"]);
    folder.fails(2, "kcc build saxpy.k --emit hsaco", &["sm_75", "ptx"]);
    folder.fails(2, "kcc build saxpy.k --emit ptx,ir -o one", &["--out-dir"]);
    folder.fails(2, "kcc build saxpy.k -O4", &["-O"]);
    folder.fails(2, "kcc run saxpy.k --grid 1,2,3,4", &["one to three"]);
    folder.fails(2, "kcc run saxpy.k --device tpu", &["cuda[:N]"]);
    folder.fails(2, "kcc run saxpy.k x.npy", &["NAME=VALUE"]);
}

#[test]
fn messages_come_as_json() {
    let folder = Folder::new().with("bad.k", SAXPY.replace("y.size", "lenght"));
    let done = folder.fails(1, "kcc check bad.k --message-format json", &[]);
    let message: Value = serde_json::from_str(&done.err).unwrap();
    let fields = ["severity", "code", "file", "line", "column"].map(|name| message[name].to_string());
    assert_eq!(fields, ["\"error\"", "\"unknown-name\"", "\"bad.k\"", "5", "12"]);

    let done = folder.fails(1, &format!("{RUN_SAXPY} z=1 --message-format json"), &[]);
    assert_has(serde_json::from_str::<Value>(&done.err).unwrap()["message"].as_str().unwrap(), &["`z`"]);
}

#[test]
fn a_warning_is_given_once_and_is_no_failure() {
    let done = Folder::new().run("kcc check saxpy.k -D UNUSED=1 --target sm_80,sm_90,gfx942");
    assert_eq!((done.status, done.err.matches("warning").count()), (Some(0), 1), "{}", done.err);
}
