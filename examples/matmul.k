"""A tiled matrix product, thread by thread. `-D TILE=32` changes the tile, and with it the block.

kcc run examples/matmul.k --grid 2,2 --block 16,16 \
    'a=rand:f32[30,20]' 'b=rand:f32[20,25]' 'c=zeros:f32[30,25]'
"""

TILE = 16


@kernel(block=(TILE, TILE))
def matmul(a: f32[m, k], b: f32[k, n], c: f32[m, n]):
    a_tile, b_tile = shared(f32, (TILE, TILE)), shared(f32, (TILE, TILE))
    x, y = threadIdx.x, threadIdx.y
    column, row = grid(2)

    total = 0.0  # a literal takes the type of what is added to it: f32
    for start in range(0, k, TILE):
        a_tile[y, x] = a[row, start + x] if row < m and start + x < k else 0
        b_tile[y, x] = b[start + y, column] if start + y < k and column < n else 0
        syncthreads()
        for p in range(TILE):
            total += a_tile[y, p] * b_tile[p, x]
        syncthreads()

    if row < m and column < n:
        c[row, column] = total
