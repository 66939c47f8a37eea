"""The device side of `numba.roc`."""

from .cuda import atomic, shared

jit = _decorator("numba", True)
CLK_LOCAL_MEM_FENCE, CLK_GLOBAL_MEM_FENCE = 1, 2


def _along(axis, position):
    return (position.x, position.y, position.z)[axis]


def get_global_id(dim):
    return grid(3)[dim]


def get_global_size(dim):
    return gridsize(3)[dim]


def get_local_id(dim):
    return _along(dim, threadIdx)


def get_local_size(dim):
    return _along(dim, blockDim)


def get_group_id(dim):
    return _along(dim, blockIdx)


def get_num_groups(dim):
    return _along(dim, gridDim)


get_work_dim = work_dim
wavebarrier = syncwarp


def barrier(flags=CLK_GLOBAL_MEM_FENCE):
    syncthreads()


def mem_fence(flags):
    threadfence()


def activelanepermute_wavewidth(src, laneid, identity, use_identity):
    return selp(use_identity, type(src)(identity), shfl_sync(-1, src, laneid))
