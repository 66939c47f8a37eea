"""A matrix transpose that stages tiles in shared memory, so that both reads and writes are coalesced.

kcc run examples/transpose.k --grid 2,2 --block 32,8 'a=arange:f32[40,50]' 'out=zeros:f32[50,40]'
"""

TILE = 32
ROWS = 8  # each thread moves TILE / ROWS elements


@kernel(block=(TILE, ROWS))
def transpose(a: f32[m, n], out: f32[n, m]):  # the launch checks that the extents agree
    tile = shared(f32, (TILE, TILE + 1))  # the spare column keeps a column out of one memory bank
    x, top, left = threadIdx.x, blockIdx.y * TILE, blockIdx.x * TILE

    for y in range(threadIdx.y, TILE, ROWS):
        if top + y < m and left + x < n:
            tile[y, x] = a[top + y, left + x]
    syncthreads()  # take this out, and the cpu device names the two lines that race
    for y in range(threadIdx.y, TILE, ROWS):
        if left + y < n and top + x < m:
            out[left + y, top + x] = tile[x, y]
