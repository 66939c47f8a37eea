"""Operators and functions on real numbers that are not single instructions."""


def float_mod(a, b):
    rest = fmod(a, b)
    return selp(rest == 0, copysign(rest, b), selp((rest < 0) != (b < 0), rest + b, rest))


def float_floordiv(a, b):
    """Works from the exact remainder, since `a / b` may round up to a whole number."""
    rest = fmod(a, b)
    near = (a - rest) / b
    near = selp((rest != 0) & ((rest < 0) != (b < 0)), near - 1, near)
    whole = floor(near)
    whole = selp(near - whole > 0.5, whole + 1, whole)
    return selp(b == 0, a / b, selp(near == 0, copysign(near, a / b), whole))


def integer_power(base, exponent):
    assert exponent >= 0, f"an integer cannot be raised to the negative power {exponent}"
    result = type(base)(1)
    while exponent > 0:
        result = selp(exponent & 1, type(base)(result * base), result)
        base = type(base)(base * base)
        exponent = type(exponent)(exponent >> 1)
    return result


def pow(base, exponent):
    return base**exponent


def divmod(a, b):
    return a // b, a % b


def cdiv(a, b):
    """`a / b`, rounded up."""
    return a // b + (a % b != 0)


def round(x, ndigits=None):
    """Halves go to the even neighbour. With no `ndigits` the result is an `int`."""
    is_float = _kind(x) == "float"
    if ndigits is None:
        return _to_int(rint(x)) if is_float else x
    if not is_float:
        unit = 10 ** min(max(-ndigits, 0), 18)
        whole, twice_rest = x // unit, 2 * (x % unit)
        return (whole + ((twice_rest > unit) | (twice_rest == unit) & (whole % 2 == 1))) * unit
    wide, scale = f64(x), 10.0 ** f64(abs(ndigits))
    scaled = selp(ndigits >= 0, wide * scale, wide / scale)
    # What the scaling lost tells a true half from a near one.
    lost = selp(ndigits >= 0, fma(wide, scale, -scaled), fma(-scaled, scale, wide))
    is_false_half = (abs(scaled - trunc(scaled)) == 0.5) & (lost != 0)
    whole = selp(is_false_half, scaled + copysign(0.5, lost), rint(scaled))
    rounded = selp(ndigits >= 0, whole / scale, selp(whole == 0, whole, whole * scale))
    return type(+x)(selp(abs(scaled) < 2.0**52, rounded, wide))


def isnan(x):
    return x != x


def isinf(x):
    return (abs(x.real) == inf) | (abs(x.imag) == inf)


def isfinite(x):
    return (abs(x.real) < inf) & (abs(x.imag) < inf)


def isclose(a, b, rel_tol=1e-9, abs_tol=0.0):
    gap = abs(a - b)
    return (a == b) | (gap < inf) & (gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def signbit(x):
    return copysign(1.0, x) < 0


def degrees(x):
    return x * (180 / pi)


def radians(x):
    return x * (pi / 180)


def hypot(first, *others):
    length = fabs(first)
    for other in others:
        length = _hypot(length, other)
    return length


def modf(x):
    whole = trunc(x * 1.0)
    return copysign(selp(isinf(x), 0.0, x - whole), x), whole


def frexp(x):
    x = x * 1.0
    if type(x) == f32:
        bits, digits, field, bias = u32, 23, 0xFF, 126
    else:
        bits, digits, field, bias = u64, 52, 0x7FF, 1022
    # A denormal is scaled up first, so that it has an exponent to read.
    boost = selp(abs(x) < 2.0 ** (1 - bias - 1), 64, 0)
    exponent = int(bitcast(bits, ldexp(x, boost)) >> digits & field) - bias - boost
    exponent = selp((x == 0) | ~isfinite(x), 0, exponent)
    return ldexp(x, -exponent), exponent


def gcd(a, b):
    a, b = abs(a), abs(b)
    while b != 0:
        a, b = b, a % b
    return a


def lcm(a, b):
    return abs(a // max(gcd(a, b), 1) * b)


def factorial(n):
    assert 0 <= n <= 20, f"the factorial of {n} is not an `int`"
    return prod(range(2, n + 1))


def isqrt(n):
    assert n >= 0, f"{n} has no square root"
    root = min(u64(sqrt(f64(n))), 0xFFFFFFFF)
    root -= root * root > n
    return int(root + ((root < 0xFFFFFFFF) & ((root + 1) * (root + 1) <= n)))


def ffs(x):
    """The place of the lowest set bit, counted from 1; 0 if there is none."""
    return selp(x == 0, 0, ctz(x) + 1)


def view(x, dtype):
    return bitcast(dtype, x)
