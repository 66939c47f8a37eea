"""The smallest useful kernel: y = a * x + y.

kcc run examples/saxpy.k --grid 4 --block 256 a=2 'x=arange:f32[1000]' 'y=ones:f32[1000]'
"""


@kernel
def saxpy(a: f32, x: f32[:], y: f32[:]):
    i = grid(1)  # this thread's place in the whole grid
    if i < y.size:  # the last block may have threads to spare
        y[i] += a * x[i]
