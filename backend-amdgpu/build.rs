//! Links lld, and names the copy of OCML to embed.

fn main() {
    let found = |name| std::env::var(format!("DEP_KCC_LLVM_{name}")).expect("kcc-backend-llvm finds it");
    println!("cargo::rerun-if-changed={}", found("OCML"));
    println!("cargo::rustc-env=OCML={}", found("OCML"));

    println!("cargo::rerun-if-changed=src/lld.cpp");
    let mut shim = cc::Build::new();
    shim.cpp(true).std("c++17").define("NDEBUG", None).flag("-isystem").flag(found("INCLUDE"));
    shim.cpp_link_stdlib(None).file("src/lld.cpp").compile("kcc_lld_shim");
    for name in ["lldELF", "lldCommon"] {
        println!("cargo::rustc-link-lib=static:-bundle={name}");
    }
}
