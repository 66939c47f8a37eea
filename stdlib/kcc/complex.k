"""Complex arithmetic. An operator's operands already have one precision, and one of them may be real."""


def add(a, b):
    return _complex(a.real + b.real, a.imag + b.imag)


def subtract(a, b):
    return _complex(a.real - b.real, a.imag - b.imag)


def multiply(a, b):
    if _kind(a) != "complex":
        return _complex(a * b.real, a * b.imag)
    if _kind(b) != "complex":
        return _complex(a.real * b, a.imag * b)
    return _complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def divide(a, b):
    """Smith's method: it divides by the larger part of `b` first, so no square can overflow."""
    if _kind(b) != "complex":
        return _complex(a.real / b, a.imag / b)
    is_flat = abs(b.real) >= abs(b.imag)
    large, small = selp(is_flat, (b.real, b.imag), (b.imag, b.real))
    p, q = selp(is_flat, (a.real, a.imag), (a.imag, a.real))
    ratio = selp(large == 0, 0.0, small / large)
    # Halving is exact here, and keeps the sums finite.
    scale = selp(max(abs(large), abs(p), abs(q)) > 2.0**126, 0.5, 1.0)
    large, small, p, q = large * scale, small * scale, p * scale, q * scale
    size = large + small * ratio
    imag = (q - p * ratio) / size
    return _complex((p + q * ratio) / size, selp(is_flat, imag, -imag))


def power(base, exponent):
    if _kind(exponent) in ("float", "complex"):
        general = complex_exp(exponent * complex_log(_complex(base.real, base.imag)))
        return selp(exponent == 0, 1, selp((base == 0) & (exponent.real > 0), 0, general))
    result, left = _complex(1, 0), abs(exponent)
    while left > 0:
        result = selp(left & 1, result * base, result)
        base, left = base * base, left >> 1
    return selp(exponent < 0, 1 / result, result)


def conjugate(z):
    return _complex(z.real, -z.imag) if _kind(z) == "complex" else z


def complex_sqrt(z):
    x, y = z.real, z.imag
    # Both scales have exact roots, and keep the sum clear of overflow and of denormals.
    size = max(abs(x), abs(y))
    scale, back = selp(size > 1, (0.25, 2.0), (2.0**40, 2.0**-20))
    root = sqrt((abs(x) * scale + _hypot(x * scale, y * scale)) * 0.5) * back
    other = selp(root == 0, 0.0, abs(y) / (2 * root))
    real, imag = selp(abs(y) == inf, (inf, inf), selp(x >= 0, (root, other), (other, root)))
    return _complex(real, copysign(imag, y))


def complex_exp(z):
    # In two factors where one would overflow before the sine or the cosine brings it back.
    is_large = z.real > (80 if type(z) == c64 else 700)
    first = exp(selp(is_large, z.real * 0.5, z.real))
    second = selp(is_large, first, 1.0)
    return _complex(first * cos(z.imag) * second, selp(z.imag == 0, z.imag, first * sin(z.imag) * second))


def complex_log(z):
    large, small = max(abs(z.real), abs(z.imag)), min(abs(z.real), abs(z.imag))
    if 0.7 < large < 1.5:
        real = 0.5 * log1p(fma(small, small, (large - 1) * (large + 1)))
    else:
        real = log(large) + 0.5 * log1p(selp((large == 0) | (large == inf), 0.0, small / large) ** 2)
    return _complex(real, atan2(z.imag, z.real))


def complex_log10(z):
    return complex_log(z) * (1 / log(10))


def complex_sinh(z):
    return _complex(sinh(z.real) * cos(z.imag), cosh(z.real) * sin(z.imag))


def complex_cosh(z):
    return _complex(cosh(z.real) * cos(z.imag), sinh(z.real) * sin(z.imag))


def complex_tanh(z):
    t, h, sech = tan(z.imag), tanh(z.real), 1 / cosh(z.real)
    below = 1 + (h * t) ** 2
    return _complex(h * (1 + t * t) / below, t / below * sech * sech)


def times_i(z):
    return _complex(-z.imag, z.real)


def over_i(z):
    return _complex(z.imag, -z.real)


def complex_sin(z):
    return over_i(complex_sinh(times_i(z)))


def complex_cos(z):
    return complex_cosh(times_i(z))


def complex_tan(z):
    return over_i(complex_tanh(times_i(z)))
