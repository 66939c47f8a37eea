"""A histogram of bytes. Each block counts in shared memory, then adds its counts to the result.

kcc run examples/histogram.k --grid 2 --block 128 'data=rand:u8[2000]' 'counts=zeros:u32[256]'
"""


@kernel
def histogram(data: u8[:], counts: u32[256]):
    own = shared(u32, 256)
    for value in range(threadIdx.x, 256, blockDim.x):
        own[value] = 0  # shared memory starts with garbage
    syncthreads()

    for i in range(grid(1), data.size, gridsize(1)):
        atomic_add(own, data[i], 1)
    syncthreads()

    for value in range(threadIdx.x, 256, blockDim.x):
        atomic_add(counts, value, own[value])
