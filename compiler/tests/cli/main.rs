//! Drives the real `kcc` executable, each test in a folder of its own.

mod arguments;
mod build;
mod cache;
mod explain;
mod files;
mod folder;
mod lsp;
mod manual;
mod mistakes;
mod run;

/// The store is on line 6.
const SAXPY: &str = "\
@kernel
def saxpy(a: f32, x: f32[:], y: f32[:]):
    \"\"\"y += a * x\"\"\"
    i = grid(1)
    if i < y.size:
        y[i] += a * x[i]
";

/// Runs `saxpy.k`, and gives [`SAXPY_RESULT`].
const RUN_SAXPY: &str = "kcc run saxpy.k --device cpu --block 4 a=2 x=arange:f32[4] y=ones:f32[4]";
const SAXPY_RESULT: &str = "y: f32[4] = [1.0, 3.0, 5.0, 7.0]\n";
