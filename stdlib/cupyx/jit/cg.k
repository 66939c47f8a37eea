"""`jit.cg`. A copy has ended by the next `wait`, as in CUDA, though here it does not run in the background."""

from kcc.compat.groups import this_grid, this_thread_block


def sync(group):
    group.sync()


def memcpy_async(group, dst, dst_idx, src, src_idx, size, *, aligned_size=None):
    """`size` counts bytes."""
    _require(dst.dtype == src.dtype, "`memcpy_async` needs arrays of one element type")
    for at in range(int(group.thread_rank()), size // dst.itemsize, int(group.size())):
        dst[dst_idx + at] = src[src_idx + at]


wait = sync


def wait_prior(group, step):
    group.sync()
