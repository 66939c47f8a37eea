"""The device side of `cupyx.jit`."""

import kcc
import numpy
from kcc import atomic_add, atomic_and, atomic_cas, atomic_dec, atomic_exch, atomic_inc, atomic_max, atomic_min, atomic_or
from kcc import atomic_sub, atomic_xor, blockDim, blockIdx, grid, gridDim, gridsize, range, shfl_down_sync, shfl_sync
from kcc import shfl_up_sync, shfl_xor_sync, syncthreads, syncwarp, threadIdx

from . import cg

rawkernel = _decorator("cupy", True)
warpsize = i32(kcc.warpsize)


def laneid():
    return u32(kcc.laneid())


def shared_memory(dtype, size, alignment=None):
    return shared(numpy.dtype(dtype), size)
