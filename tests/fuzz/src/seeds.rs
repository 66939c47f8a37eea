//! Good input of each kind, taken from the other tests where they have it.

use std::path::Path;

use itertools::Itertools;

fn files(folder: &str, extension: &str) -> Vec<String> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder).read_dir().expect(folder);
    let paths = entries.map(|entry| entry.expect(folder).path()).sorted();
    let wanted = paths.filter(|path| path.extension().is_some_and(|end| end == extension));
    wanted.map(|path| std::fs::read_to_string(path).expect(folder)).collect()
}

/// The examples, the manual's code, and each case's kernel with what its file shares.
pub fn sources() -> Vec<Vec<u8>> {
    let mut all = files("examples", "k");
    all.extend(files("examples/python", "py"));
    for page in files("docs", "md") {
        all.extend(
            page.split("```python\n").skip(1).filter_map(|rest| Some(rest.split_once("```")?.0.into())),
        );
    }
    for file in files("tests/kernels", "k") {
        let mut parts = file.split("\n\n#> ");
        let shared = parts.next().unwrap_or_default();
        all.extend(parts.map(|case| format!("{shared}\n#{case}").replace('$', "i32")));
    }
    let is_code = |line: &&str| !line.is_empty() && !line.starts_with('#');
    all.iter().map(|text| (text.lines().filter(is_code).join("\n") + "\n").into()).collect()
}

pub fn modules() -> Vec<Vec<u8>> {
    ["ir/tests", "driver/tests/driver"]
        .iter()
        .flat_map(|folder| files(folder, "kir"))
        .map(Vec::from)
        .collect()
}

pub fn arguments() -> Vec<Vec<u8>> {
    let npy = |element: &str| {
        let header = format!("{{'descr': {element}, 'fortran_order': False, 'shape': (2, 3), }}\n");
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &[7; 96]].concat()
    };
    let words = ["u32:0x1f", "-2.5e-3+1j", "(1,(2.5,True))", "rand:f32[4,4][1:-1,::2]", "x.npy[...,3]"];
    let arrays = ["'>c16'", "[('a', '<i4', (2,)), ('b', [('c', '<f8')])]"].map(npy);
    words.map(Vec::from).into_iter().chain(arrays).collect()
}
