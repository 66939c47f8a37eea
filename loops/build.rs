//! Links the copy of isl that comes with LLVM's Polly. It is MIT-licensed and needs no GMP.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let found = Command::new("llvm-config-22").arg("--libdir").output();
    let folder = found.expect("llvm-config-22 is missing; run scripts/setup").stdout;
    println!("cargo::rustc-link-search=native={}", String::from_utf8_lossy(&folder).trim());
    println!("cargo::rustc-link-lib=static:-bundle=PollyISL");
}
