//! Names the copy of libdevice to embed.

fn main() {
    let path = std::env::var("DEP_KCC_LLVM_LIBDEVICE").expect("kcc-backend-llvm finds libdevice");
    println!("cargo::rerun-if-changed={path}");
    println!("cargo::rustc-env=LIBDEVICE={path}");
}
