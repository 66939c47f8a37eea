"""The kernel of the launch-overhead probe."""


@kernel
def add(x: f32[:], y: f32[:], out: f32[:]):
    i = threadIdx.x
    out[i] = x[i] + y[i]
