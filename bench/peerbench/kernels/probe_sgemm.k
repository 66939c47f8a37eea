"""The twin of probe_sgemm.cu."""

SALT = 3
TILE = 32


@kernel
def sgemm(a: f32[n, n], b: f32[n, n], out: f32[n, n]):
    a_tile, b_tile = shared(f32, (TILE, TILE)), shared(f32, (TILE, TILE))
    tx, ty = threadIdx.x, threadIdx.y
    col, row = blockIdx.x * TILE + tx, blockIdx.y * TILE + ty
    total = 0.0
    for base in range(0, n, TILE):
        a_tile[ty, tx] = a[row, base + tx] if row < n and base + tx < n else 0.0
        b_tile[ty, tx] = b[base + ty, col] if col < n and base + ty < n else 0.0
        syncthreads()
        for j in range(TILE):
            total += a_tile[ty, j] * b_tile[j, tx]
        syncthreads()
    if row < n and col < n:
        out[row, col] = SALT * total
