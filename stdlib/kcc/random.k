"""Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).

There is no state. The same `seed`, `index` and `draw` give the same numbers on every device, and any other
`index` or `draw` gives independent ones. Use the thread's position as `index`, and count its calls in `draw`.
"""


def philox(counter, key):
    """Four random `u32`s, from a counter of four `u32`s and a key of two."""
    a, b, c, d = [u32(word) for word in counter]
    first, second = [u32(word) for word in key]
    for _ in range(10, unroll=True):
        high_a, high_c = mulhi(a, 0xD2511F53), mulhi(c, 0xCD9E8D57)
        a, b, c, d = high_c ^ b ^ first, c * 0xCD9E8D57, high_a ^ d ^ second, a * 0xD2511F53
        first, second = first + 0x9E3779B9, second + 0xBB67AE85
    return a, b, c, d


def bits(seed: u64, index: u64, draw: u64 = 0):
    """Four random `u32`s."""
    return philox((draw, draw >> 32, index, index >> 32), (seed, seed >> 32))


def uniform4(seed, index, draw=0):
    """Four `f32`s in [0, 1)."""
    return [f32(word >> 8) * 2.0**-24 for word in bits(seed, index, draw)]


def normal4(seed, index, draw=0):
    """Four `f32`s from the standard normal distribution."""
    a, b, c, d = uniform4(seed, index, draw)
    return _box_muller(a, b) + _box_muller(c, d)


def uniform(seed, index, draw=0, dtype=f32):
    """One number in [0, 1)."""
    return _pair(seed, index, draw, dtype)[0]


def normal(seed, index, draw=0, dtype=f32):
    """One number from the standard normal distribution."""
    return _box_muller(*_pair(seed, index, draw, dtype))[0]


def _pair(seed, index, draw, dtype):
    _require(dtype in (f32, f64), "random numbers are `f32` or `f64`")
    if dtype == f32:
        return uniform4(seed, index, draw)[:2]
    a, b, c, d = bits(seed, index, draw)
    return [f64(u64(high) << 21 | low >> 11) * 2.0**-53 for high, low in ((a, b), (c, d))]


def _box_muller(u, v):
    radius = sqrt(-2 * log(1 - u))
    return radius * cospi(2 * v), radius * sinpi(2 * v)
