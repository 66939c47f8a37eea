fn main() {
    // The driver defines cu* symbols of its own, which a libcuda that PyTorch has loaded must not replace.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
}
