"""kcc kernels for the compile-latency and launch-overhead probes."""

import kcc
from kcc import f32

from ..constants import TILE


def new_saxpy(salt):
    @kcc.kernel
    def saxpy(x, y, out, n):
        i = kcc.grid(1)
        if i < n:
            out[i] = f32(salt) * x[i] + y[i]

    return saxpy


def new_sgemm(salt):
    @kcc.kernel
    def sgemm(a, b, out, n):
        a_tile = kcc.shared(f32, (TILE, TILE))
        b_tile = kcc.shared(f32, (TILE, TILE))
        col, row = kcc.grid(2)
        tx, ty = kcc.threadIdx.x, kcc.threadIdx.y
        total = f32(0)
        for base in range(0, n, TILE):
            a_tile[ty, tx] = a[row, base + tx] if row < n and base + tx < n else f32(0)
            b_tile[ty, tx] = b[base + ty, col] if col < n and base + ty < n else f32(0)
            kcc.syncthreads()
            for j in range(TILE):
                total += a_tile[ty, j] * b_tile[j, tx]
            kcc.syncthreads()
        if row < n and col < n:
            out[row, col] = f32(salt) * total

    return sgemm


@kcc.kernel
def add(x, y, out):
    i = kcc.threadIdx.x
    out[i] = x[i] + y[i]
