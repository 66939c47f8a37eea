//! Loads and launches kcc kernels on CUDA, HSA and the CPU.
