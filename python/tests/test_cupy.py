"""`kcc.compat.jit`."""

import numpy as np
import pytest

from kcc.compat import jit

pytestmark = pytest.mark.usefixtures("device")


def test_both_call_forms_and_narrow_scalars():
    @jit.rawkernel(device=True)
    def square(v):
        return v * v

    @jit.rawkernel()
    def store(out, n, x):
        out[0] = square(n)
        out[1] = x

    first, second = np.ones(2), np.ones(2)
    store((1,), (1,), (first, 2**16, 0.1))
    store[1, 1](second, 2**16, 0.1)
    assert first.tolist() == second.tolist() == [0, np.float32(0.1)]
    assert list(store.cached_codes) == ["store(out: f64[:], n: i32, x: f32)"]


def test_a_tuple_of_arrays():
    @jit.rawkernel()
    def scale(pair, by):
        source, target = pair
        target[0] = source[0] * by

    x, y = np.ones(1), np.zeros(1)
    scale((1,), (1,), ((x, y), 0.1))
    assert y[0] == np.float32(0.1)


def test_groups():
    @jit.rawkernel()
    def reverse(x, y):
        block, grid = jit.cg.this_thread_block(), jit.cg.this_grid()
        staged = jit.shared_memory(np.int32, None)
        jit.cg.memcpy_async(block, staged, 0, x, block.group_index().x * block.size(), 4 * block.size())
        jit.cg.wait(block)
        y[grid.thread_rank()] = staged[block.size() - 1 - block.thread_rank()]

    x, y = np.arange(8, dtype="i4"), np.zeros(8, "i4")
    reverse(2, (2, 2), (x, y), shared_mem=16)
    assert y.tolist() == [3, 2, 1, 0, 7, 6, 5, 4]


def test_errors_have_cupys_classes():
    @jit.rawkernel()
    def wrong(x):
        x[0] = missing  # noqa: F821

    with pytest.raises(NameError, match="missing"):
        wrong[1, 1](np.zeros(1))
