//! What `kcc build` writes.

use serde_json::Value;

use crate::SAXPY;
use crate::folder::{Folder, assert_has};

const ELF: &[u8] = b"\x7fELF";

#[test]
fn the_default_is_ptx_in_the_current_folder() {
    let folder = Folder::new().with("src/k.k", SAXPY);
    assert_eq!(folder.ok("kcc build src/k.k"), "");
    assert_has(&folder.text("k.ptx"), &[".target sm_75", ".entry saxpy(", "// k.k:6: y[i] += a * x[i]"]);
    assert_eq!(folder.ok("kcc build src/k.k -o -"), folder.text("k.ptx"));
}

#[test]
fn the_ending_of_the_output_says_what_to_emit() {
    let folder = Folder::new();
    folder.ok(
        "kcc build saxpy.k -o a.cubin && kcc build saxpy.k -o a.s && kcc build saxpy.k --emit ptx -o a.ll",
    );
    assert!(folder.bytes("a.cubin").starts_with(ELF));
    assert_has(&folder.text("a.s"), &[".entry saxpy("]);
    assert_eq!(folder.text("a.ll"), folder.text("a.s"));
}

#[test]
fn every_kind_is_written() {
    let folder = Folder::new();
    folder.ok("kcc build saxpy.k --target sm_90 --emit ptx,cubin,fatbin,ir,llvm,json,c --out-dir a/b");
    let endings = ["c", "cubin", "fatbin", "h", "json", "kir", "ll", "ptx"];
    assert_eq!(folder.list("a/b"), endings.map(|ending| format!("saxpy.{ending}")));
    assert!(folder.bytes("a/b/saxpy.cubin").starts_with(ELF));
    assert!(folder.bytes("a/b/saxpy.fatbin").starts_with(&0xba55_ed50u32.to_le_bytes()));
    assert_has(&folder.text("a/b/saxpy.ll"), &["@saxpy("]);
    assert_has(&folder.text("a/b/saxpy.h"), &["saxpy_saxpy(", "y += a * x"]);
    assert!(
        kcc::ir::text::parse("saxpy.kir", &folder.text("a/b/saxpy.kir")).unwrap().function("saxpy").is_some()
    );

    let manifest: Value = serde_json::from_slice(&folder.bytes("a/b/saxpy.json")).unwrap();
    let parameters = &manifest["kernels"][0]["parameters"];
    assert_eq!((&parameters[1]["read_only"], &parameters[2]["read_only"]), (&true.into(), &false.into()));
}

#[test]
fn several_targets_are_told_apart_by_name() {
    let folder = Folder::new();
    folder.ok("kcc build saxpy.k --target sm_80,sm_90,gfx942 --emit cubin,hsaco,asm --out-dir out");
    assert_eq!(folder.list("out"), ["saxpy.hsaco", "saxpy.s", "saxpy.sm_80.cubin", "saxpy.sm_90.cubin"]);
    assert!(folder.bytes("out/saxpy.hsaco").starts_with(ELF));
    assert_ne!(folder.bytes("out/saxpy.sm_80.cubin"), folder.bytes("out/saxpy.sm_90.cubin"));
    assert_has(&folder.text("out/saxpy.s"), &[".amdhsa_kernel saxpy"]);
}

#[test]
fn c_takes_the_name_of_its_output_and_needs_no_ptxas() {
    let folder = Folder::new();
    let done = folder.run("KCC_PTXAS=/absent kcc build saxpy.k --emit c -o blas.h");
    assert_has(&done.err, &["warning", "no cubin for sm_75"]);
    assert_has(&folder.text("blas.h"), &["blas_saxpy("]);
    assert_has(&folder.text("blas.c"), &[".entry saxpy("]);
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_cores() {
    let source: String = (0..40).map(|at| SAXPY.replace("saxpy", &format!("k{at}"))).collect();
    let folder = Folder::new().with("many.k", source);
    assert_eq!(folder.ok("kcc build many.k -O1 -o -"), folder.ok("taskset 1 kcc build many.k -O1 -o -"));
}

#[test]
fn signatures_instantiate_generic_kernels() {
    let folder = Folder::new().with("g.k", "@kernel\ndef fill(x, v):\n    x[grid(1)] = v\n");
    folder.fails(1, "kcc build g.k", &["generic", "--sig"]);
    let text = folder.ok("kcc build g.k --sig 'fill(f32[:], f32)' --sig 'fill(u8[:], i32)' --emit json -o -");
    let manifest: kcc::ir::Manifest = serde_json::from_str(&text).unwrap();
    let arrays = manifest.kernels.iter().map(|kernel| kernel.signature.params[0].kind.to_string());
    assert_eq!(arrays.collect::<Vec<_>>(), ["f32[:]", "u8[:]"]);
}

#[test]
fn the_last_of_an_option_holds() {
    let ptx = Folder::new().ok("kcc build saxpy.k --target sm_80 -O3 --target sm_89 -O0 -o a.ptx -o -");
    assert_has(&ptx, &[".target sm_89", "__local_depot"]);
}

#[test]
fn line_tables_change_no_instruction() {
    let folder = Folder::new();
    let with_tables = folder.ok("kcc build saxpy.k -g -o -");
    assert_has(&with_tables, &[".loc\t1 6 ", "saxpy.k\""]);
    let code =
        with_tables.lines().filter(|line| !line.starts_with("\t.loc\t") && !line.starts_with("\t.file"));
    assert!(code.eq(folder.ok("kcc build saxpy.k -o -").lines()));
}

#[test]
fn the_depfile_lists_imports_and_escapes_them() {
    let source = format!("from scale import A\n{}", SAXPY.replace("+= a", "+= A"));
    let folder = Folder::new().with("k.k", source).with("my $lib/scale.k", "A = 2\n");
    folder.ok("kcc build k.k -I 'my $lib' --depfile k.d");
    assert_eq!(folder.text("k.d"), "k.ptx: k.k my\\ $$lib/scale.k\nmy\\ $$lib/scale.k:\n");
}

#[test]
fn timings_name_the_stages() {
    assert_has(&Folder::new().run("kcc build saxpy.k --timings").err, &["front end", "back end", "in all"]);
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&Folder::new().ok(&format!("kcc completions {shell}")), &["explain", "out-dir"]);
    }
}
