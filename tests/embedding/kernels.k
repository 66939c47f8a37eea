"""Kernels with one of each kind of parameter."""


@struct
class Body:
    alive: bool
    mass: f64
    position: vec[f32, 3]


@kernel
def mixed(flag: bool, small: i8, z: c64, body: Body, raw: ptr[f32], out: f32[:, ::1]):
    """Ends a comment */ and starts one /* and has a trigraph ??/"""
    if flag and body.alive:
        out[0, 0] = small + z.imag + body.position[2] + raw[0]


@kernel
def scale(x: f32[n], out: f32[n]):
    i = grid(1)
    if i < n:
        out[i] = 2 * x[i]


@kernel
def say(count: i32, ratio: f32, tiny: f64, z: c64):
    print("100% of", count, ratio, tiny, z, count > 0, f"{count:06b}|{ratio:<+7.2f}|{tiny:9.1e}|{count:4}")
