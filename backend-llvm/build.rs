//! Builds the C++ shim, links the parts of LLVM that kcc uses, and finds the vendors' maths libraries.
//!
//! Every LLVM library that is linked runs constructors at each start of `kcc`, so the list is kept short.

use std::env;
use std::path::PathBuf;
use std::process::{Command, exit};

#[path = "src/toolchain.rs"]
mod toolchain;

const TARGETS: [&str; 2] = ["NVPTX", "AMDGPU"];
/// What inkwell, lld and the shim need beside the targets.
const COMPONENTS: [&str; 7] = ["dtlto", "executionengine", "irreader", "linker", "lto", "option", "passes"];

fn missing(what: &str) -> ! {
    println!("cargo::error={what}. Run kcc's scripts/setup, or see docs/building.md.");
    exit(0)
}

fn setting(name: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).map(PathBuf::from)
}

fn llvm_config(args: &[&str]) -> String {
    let prefix = setting("LLVM_SYS_221_PREFIX");
    let program = prefix.map_or("llvm-config-22".into(), |prefix| prefix.join("bin/llvm-config"));
    match Command::new(&program).args(args).output() {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).trim().into(),
        _ => missing(&format!("`{} {}` failed", program.display(), args.join(" "))),
    }
}

/// Tells the back ends' build scripts where a file that they embed is.
fn export_bitcode(name: &str, in_toolchain: &str) {
    let variable = format!("KCC_{name}");
    let path = setting(&variable).unwrap_or_else(|| toolchain::toolchain_folder().join(in_toolchain));
    if !path.is_file() {
        missing(&format!("{} is missing ({variable} overrides the path)", path.display()));
    }
    println!("cargo::metadata={name}={}", path.display());
}

/// lld initialises every target that LLVM was built with. Empty initialisers keep the others out of the binary.
fn write_unused_targets() -> PathBuf {
    let built = llvm_config(&["--targets-built"]);
    let unused = built.split_whitespace().filter(|target| !TARGETS.contains(target));
    let parts = ["Target", "TargetInfo", "TargetMC", "AsmPrinter", "AsmParser", "Disassembler"];
    let define =
        |target| parts.map(|part| format!("extern \"C\" void LLVMInitialize{target}{part}() {{}}\n"));
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join("unused_targets.cpp");
    std::fs::write(&path, unused.flat_map(define).collect::<String>()).expect("OUT_DIR is writable");
    path
}

fn main() {
    println!("cargo::rerun-if-changed=src/shim.cpp");
    setting("KCC_TOOLCHAIN");
    export_bitcode("LIBDEVICE", "cuda/nvvm/libdevice/libdevice.10.bc");
    export_bitcode("OCML", "rocm/ocml.bc");

    println!("cargo::rustc-env=LLVM_TOOLS={}", llvm_config(&["--bindir"]));
    let include = llvm_config(&["--includedir"]);
    println!("cargo::metadata=INCLUDE={include}");
    let mut shim = cc::Build::new();
    shim.cpp(true).std("c++17").define("NDEBUG", None).flag("-isystem").flag(include).cpp_link_stdlib(None);
    // The linker may pick the shim's copy of a template for all of LLVM.
    shim.opt_level(2);
    shim.file("src/shim.cpp").file(write_unused_targets()).compile("kcc_llvm_shim");

    println!("cargo::rustc-link-search=native={}", llvm_config(&["--libdir"]));
    let names = llvm_config(&[&["--link-static", "--libs"], &TARGETS[..], &COMPONENTS].concat());
    for name in names.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")) {
        if name.starts_with("LLVM") {
            println!("cargo::rustc-link-lib=static:-bundle={name}");
        }
    }
    // Static, since loading them would take longer than compiling a small kernel does.
    for name in ["z", "zstd", "stdc++"] {
        println!("cargo::rustc-link-lib=static:-bundle={name}");
    }
}
