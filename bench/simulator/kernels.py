"""The kernels that both run, from this same source."""

from numba import cuda, float32

TILE = 16
BLOCK = 256


@cuda.jit
def matmul(a, b, c):
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        a_tile[y, x] = a[row, start + x]
        b_tile[y, x] = b[start + y, column]
        cuda.syncthreads()
        for p in range(TILE):
            total += a_tile[y, p] * b_tile[p, x]
        cuda.syncthreads()
    c[row, column] = total


@cuda.jit
def block_sums(x, sums):
    partial = cuda.shared.array(BLOCK, float32)
    t = cuda.threadIdx.x
    partial[t] = x[cuda.grid(1)]
    half = BLOCK // 2
    while half > 0:
        cuda.syncthreads()
        if t < half:
            partial[t] += partial[t + half]
        half //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = partial[0]
