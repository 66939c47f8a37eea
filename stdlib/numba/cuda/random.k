"""`numba.cuda.random`: xoroshiro128+ (Blackman and Vigna, 2016), with the streams that Numba draws from it."""


def _rotated(bits, by):
    return bits << by | bits >> (64 - by)


def xoroshiro128p_next(states, index):
    a, b = states[index].s0, states[index].s1
    mixed = a ^ b
    states[index].s0 = _rotated(a, 55) ^ mixed ^ mixed << 14
    states[index].s1 = _rotated(mixed, 36)
    return a + b


def xoroshiro128p_uniform_float64(states, index):
    return f64(xoroshiro128p_next(states, index) >> 11) * 2.0**-53


def xoroshiro128p_uniform_float32(states, index):
    """The `f64` draw, rounded, without the two conversions that going through it would take."""
    return f32(xoroshiro128p_next(states, index) >> 11) * f32(2.0**-53)


def _normal(dtype, states, index):
    """Box and Muller's method. Numba draws `f32`s for either precision."""
    u = xoroshiro128p_uniform_float32(states, index)
    v = xoroshiro128p_uniform_float32(states, index)
    return sqrt(dtype(-2) * log(u)) * cos(dtype(2 * pi) * v)


def xoroshiro128p_normal_float32(states, index):
    return _normal(f32, states, index)


def xoroshiro128p_normal_float64(states, index):
    return _normal(f64, states, index)
