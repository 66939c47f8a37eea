"""Python's `math`."""

import kcc
from kcc import acos, acosh, asin, asinh, atan, atan2, atanh, cbrt, copysign, cos, cosh, degrees, erf, erfc, exp, exp2
from kcc import expm1, fabs, factorial, fma, fmod, frexp, gamma, gcd, hypot, inf, isclose, isfinite, isinf, isnan, isqrt
from kcc import lcm, ldexp, lgamma, log, log1p, log2, log10, modf, nan, nextafter, pi, prod, radians, remainder
from kcc import sin, sinh, sqrt, tan, tanh

e = 2.718281828459045
tau = 2 * pi


def _whole(x):
    """Numba's GPU target keeps the float."""
    return x if _dialect() == "numba" else _to_int(x)


def floor(x):
    return _whole(kcc.floor(x))


def ceil(x):
    return _whole(kcc.ceil(x))


def trunc(x):
    return _whole(kcc.trunc(x))


def pow(x, y):
    return (x * 1.0 if _kind(y) != "float" else x) ** y


def dist(p, q):
    return hypot(*[a - b for a, b in zip(p, q)])


def fsum(items):
    return sum(f64(item) for item in items)
