//! The forms of `NAME=VALUE`.

use crate::folder::{Folder, assert_has, f32_file, little_endian, npy};

/// What a kernel prints of one argument, or else the error.
fn echo(annotation: &str, value: &str) -> Result<String, String> {
    let folder = Folder::new().with("e.k", format!("@kernel\ndef echo(v{annotation}):\n    print(v)\n"));
    let done = folder.run(&format!("kcc run e.k --device cpu 'v={value}'"));
    if done.status == Some(0) { Ok(done.out.trim().into()) } else { Err(done.err) }
}

#[test]
fn literals_take_the_type_of_their_parameter() {
    for (annotation, value, printed) in [
        (": i8", "-128", "-128"),
        (": i8", "0xff", "-1"),
        (": u64", "18446744073709551615", "18446744073709551615"),
        (": int", "1_000", "1000"),
        (": f32", "0x3fc00000", "1.5"),
        (": f32", "-inf", "-inf"),
        (": f64", "nan", "nan"),
        (": bool", "True", "True"),
        (": c64", "1-2.5e0j", "(1-2.5j)"),
        (": const[int]", "2 * 8", "16"),
        ("", "2.5", "2.5"),
        ("", "u8:200", "200"),
    ] {
        assert_eq!(echo(annotation, value).as_deref(), Ok(printed), "v{annotation} = {value}");
    }
}

#[test]
fn a_literal_that_does_not_fit_is_refused() {
    for (annotation, value) in [
        (": u8", "256"),
        (": u32", "-1"),
        (": i32", "1.5"),
        (": f16", "1e6"),
        (": f32", "1j"),
        ("", "u8:300"),
    ] {
        assert_has(&echo(annotation, value).unwrap_err(), &["`v`", "cannot hold"]);
    }
}

const COPY: &str = "@kernel\ndef copy(x, y):\n    for i in range(y.size):\n        y[i] = x.flat[i]\n";

fn copied(folder: &Folder, x: &str, count: usize) -> String {
    folder.write("copy.k", COPY);
    let out = folder.ok(&format!("kcc run copy.k --device cpu 'x={x}' y=zeros:i32[{count}]"));
    out.split_once(" = ").unwrap().1.trim().into()
}

#[test]
fn views_follow_numpy() {
    let folder = Folder::new();
    assert_eq!(copied(&folder, "arange:i32[10][::-3]", 4), "[9, 6, 3, 0]");
    assert_eq!(copied(&folder, "arange:i32[10][-2:100]", 2), "[8, 9]");
    assert_eq!(copied(&folder, "arange:i32[3,4][1:, ::2]", 4), "[4, 6, 8, 10]");
    assert_eq!(copied(&folder, "arange:i32[3,4][..., -1]", 3), "[3, 7, 11]");
    folder.fails(
        1,
        "kcc run copy.k --device cpu x=ones:i32[2][2] y=ones:i32[1]",
        &["index 2 is out of range"],
    );
    folder.fails(1, "kcc run copy.k --device cpu x=ones:i32[2][::0] y=ones:i32[1]", &["step"]);
}

#[test]
fn random_arrays_repeat() {
    let folder = Folder::new();
    assert_eq!(copied(&folder, "rand:i32[8]", 8), copied(&folder, "rand:i32[8]", 8));
    assert_ne!(copied(&folder, "rand:i32[8]", 8), copied(&folder, "zeros:i32[8]", 8));
}

#[test]
fn two_names_of_one_file_share_its_memory() {
    let folder = Folder::new().with("copy.k", COPY).with("a.npy", f32_file(&[7.0, 0.0, 0.0]));
    let out = folder.ok("kcc run copy.k --device cpu x=a.npy[:-1] y=./a.npy[1:]");
    assert_eq!(out, "y: f32[3] = [7.0, 7.0, 7.0]\n");
}

#[test]
fn every_npy_version_and_order_is_read() {
    let values = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    let big_endian: Vec<u8> = values.iter().flat_map(|value| value.to_be_bytes()).collect();
    for (version, descr, data) in
        [(1, "'>f4'", &big_endian), (2, "'<f4'", &little_endian(&values)), (3, "'>f4'", &big_endian)]
    {
        let folder = Folder::new().with("c.npy", npy(version, descr, false, "(2, 3)", data));
        assert_eq!(copied(&folder, "c.npy", 6), "[1, 2, 3, 4, 5, 6]");
        folder.write("f.npy", npy(version, descr, true, "(2, 3)", data));
        assert_eq!(copied(&folder, "f.npy", 6), "[1, 3, 5, 2, 4, 6]");
    }
}

#[test]
fn a_packed_record_is_matched_by_field_name() {
    let source = "@struct\nclass P:\n    tag: u8\n    mass: f32\n@kernel\ndef k(p: P[:]):\n    p[0].mass += p[0].tag\n";
    let data = [little_endian(&[0.5]), vec![2]].concat();
    let file = npy(1, "[('mass', '<f4'), ('tag', '|u1')]", false, "(1,)", &data);
    let folder = Folder::new().with("p.k", source).with("p.npy", file);
    folder.ok("kcc run p.k --device cpu p=p.npy --out-dir out");
    assert!(folder.bytes("out/p.npy").ends_with(&[little_endian(&[2.5]), vec![2]].concat()));
}

#[test]
fn damaged_arrays_are_refused() {
    let whole = f32_file(&[1.0; 4]);
    for (contents, cause) in [
        (whole[..whole.len() - 1].to_vec(), "truncated"),
        (whole[..20].to_vec(), "truncated"),
        (b"1.0,2.0,3.0\n".to_vec(), "not a .npy file"),
        (npy(1, "'|O'", false, "(1,)", &[0; 8]), "pickled"),
        (npy(1, "'<U3'", false, "(1,)", &[0; 12]), "<U3"),
        (npy(1, "'<f4'", false, "(-1,)", &[]), "shape"),
        (npy(1, "'<f4'", false, "(1099511627776,)", &[]), "truncated"),
    ] {
        Folder::new().with("x.npy", contents).fails(
            1,
            &format!("{} x=x.npy", crate::RUN_SAXPY),
            &["x.npy", cause],
        );
    }
}

#[test]
fn an_array_too_large_for_memory_is_refused() {
    Folder::new().fails(
        1,
        &format!("{} x=zeros:f32[1000000000000000]", crate::RUN_SAXPY),
        &["x=", "too large"],
    );
}
