"""Plain CUDA C++, built with `nvcc -O3`."""

from .. import cubin, plain

TIER = "plain"
IMPLEMENTATIONS = plain.with_further(cubin.binder("plain.cu"), cubin.binder("further.cu"))
