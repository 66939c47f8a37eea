"""A dot product and a softmax, from the collectives that work for any block size.

kcc run examples/reduce.k --kernel dot --grid 2 --block 96 \
    'x=rand:f32[1000]' 'y=rand:f32[1000]' 'out=zeros:f32[1]'
kcc run examples/reduce.k --kernel softmax --grid 3 --block 64 'x=rand:f32[3,100]' 'out=zeros:f32[3,100]'
"""

import math


@kernel
def dot(x: f32[n], y: f32[n], out: f32[1]):
    """Adds the product to `out[0]`. Any grid covers any length."""
    mine = sum(x[i] * y[i] for i in range(grid(1), n, gridsize(1)))
    total = block_sum(mine)
    if threadIdx.x == 0:
        atomic_add(out, 0, total)


@kernel
def softmax(x: f32[rows, n], out: f32[rows, n]):
    """Takes one block for each row."""
    row, first, step = blockIdx.x, threadIdx.x, blockDim.x

    peak = f32(-math.inf)
    for j in range(first, n, step):
        peak = max(peak, x[row, j])
    peak = block_max(peak)

    total = block_sum(sum(exp(x[row, j] - peak) for j in range(first, n, step)))
    for j in range(first, n, step):
        out[row, j] = exp(x[row, j] - peak) / total
