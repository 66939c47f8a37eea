//! Links the `kcc` binary so that it starts quickly.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // At a fixed address, the loader need not relocate LLVM's tables at every start.
    println!("cargo::rustc-link-arg-bins=-no-pie");
}
