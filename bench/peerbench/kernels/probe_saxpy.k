"""The twin of probe_saxpy.cu."""

SALT = 3


@kernel
def saxpy(x: f32[:], y: f32[:], out: f32[:]):
    i = grid(1)
    if i < out.size:
        out[i] = SALT * x[i] + y[i]
