"""Compiles the benchmark's C++ with hiprtc, and launches it through HIP."""

import ctypes
import functools
from ctypes import byref, c_size_t, c_void_p

import numpy as np

from peerbench import constants
from peerbench.nvcc import KERNELS

from .workloads import Array, Launch


def _call(library: str, function: str, *arguments: object) -> None:
    if status := ctypes.CDLL(f"lib{library}.so")[function](*arguments):
        raise RuntimeError(f"{function} failed with status {status}")


_rtc, _hip = functools.partial(_call, "hiprtc"), functools.partial(_call, "amdhip64")


@functools.cache
def _module() -> c_void_p:
    # hiprtc declares __half by itself, and has no headers.
    source = (KERNELS / "plain.cu").read_bytes().replace(b"#include <cuda_fp16.h>", b"")
    macros = [f"-DK_{name}={value!r}" for name, value in vars(constants).items() if name.isupper()]
    words = ["--offload-arch=gfx942", "-O3", "-munsafe-fp-atomics", "-DINFINITY=__builtin_inff()"]
    options = [word.encode() for word in words + macros]
    program, size, module = c_void_p(), c_size_t(), c_void_p()
    _rtc("hiprtcCreateProgram", byref(program), source, b"plain.hip", 0, None, None)
    _rtc("hiprtcCompileProgram", program, len(options), (ctypes.c_char_p * len(options))(*options))
    _rtc("hiprtcGetCodeSize", program, byref(size))
    code = ctypes.create_string_buffer(size.value)
    _rtc("hiprtcGetCode", program, code)
    _hip("hipModuleLoadData", byref(module), code)
    return module


def _upload(value: Array | float) -> c_void_p | ctypes.c_float:
    if not isinstance(value, np.ndarray):
        return ctypes.c_float(value)
    address = c_void_p()
    _hip("hipMalloc", byref(address), c_size_t(value.nbytes))
    _hip("hipMemcpyHtoD", address, c_void_p(value.ctypes.data), c_size_t(value.nbytes))
    return address


def run(launch: Launch) -> Array:
    """Gives what the kernel leaves in `out`."""
    function = c_void_p()
    _hip("hipModuleGetFunction", byref(function), _module(), launch.kernel.encode())
    uploaded = {name: _upload(value) for name, value in launch.arguments.items()}
    values = [*uploaded.values(), *map(ctypes.c_int, launch.sizes)]
    pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
    shape = (*launch.grid, 1, 1)[:3] + (*launch.block, 1, 1)[:3]
    _hip("hipModuleLaunchKernel", function, *shape, 0, None, pointers, None)
    out = np.empty_like(launch.arguments["out"])
    _hip("hipMemcpyDtoH", c_void_p(out.ctypes.data), uploaded["out"], c_size_t(out.nbytes))
    return out
