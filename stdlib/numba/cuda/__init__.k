"""The device side of `numba.cuda`."""

import kcc
from kcc import all_sync, any_sync, blockDim, blockIdx, brev, cbrt, clz, ffs, fma, grid, gridDim, gridsize, popc, selp
from kcc import shfl_down_sync, shfl_sync, shfl_up_sync, shfl_xor_sync, syncthreads, syncthreads_and, syncthreads_count
from kcc import syncthreads_or, syncwarp, threadfence, threadfence_block, threadfence_system, threadIdx, warpsize

from numba import literal_unroll, types
from numba.types import *
from . import atomic, cg, const, fp16, libdevice, local, random, shared
from .vectors import *

jit = _decorator("numba", True)
laneid = kcc.laneid()

# Numba's masks have a bit for each lane, and a vote's is signed.
_Lanes, _Votes = (uint32, int32) if warpsize == 32 else (uint64, int64)


def activemask():
    return _Lanes(kcc.activemask())


def lanemask_lt():
    return _Lanes(kcc.lanemask_lt())


def ballot_sync(mask, predicate):
    return _Votes(kcc.ballot_sync(mask, predicate))


def eq_sync(mask, predicate):
    return all_sync(mask, predicate) | all_sync(mask, not predicate)


def match_any_sync(mask, value):
    return _Votes(kcc.match_any_sync(mask, value))


def match_all_sync(mask, value):
    lanes = ballot_sync(mask, True)
    same = match_any_sync(mask, value) == lanes
    return selp(same, lanes, 0), same


def nanosleep(ns):
    if target.startswith("sm_"):
        asm("nanosleep.u32 $0;", uint32(ns))


def ldca(array, i):
    return array[i]


def stwb(array, i, value):
    array[i] = value


# The hints that only tune a cache are plain accesses. Those that pass it by see other blocks' stores.
ldcs = ldlu = ldca
stcs = stwb
ldcg = ldcv = atomic_load
stcg = stwt = atomic_store
