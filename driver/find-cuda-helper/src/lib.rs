//! Replaces the crate through which cust's build scripts demand a CUDA toolkit and link `libcuda`.

/// Links nothing: `kcc-driver` opens the library when a CUDA device is first asked for.
pub fn include_cuda() {}
