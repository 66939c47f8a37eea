"""Python's `math`."""

import kcc
from kcc import acos, acosh, asin, asinh, atan, atan2, atanh, cbrt, copysign, cos, cosh, degrees, erf, erfc, exp, exp2
from kcc import expm1, fabs, factorial, fma, fmod, frexp, gamma, hypot, inf, isclose, isfinite, isinf, isnan, isqrt
from kcc import ldexp, lgamma, log, log1p, log2, log10, modf, nan, nextafter, pi, prod, radians, remainder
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


def sumprod(p, q):
    assert len(p) == len(q), f"{len(p)} items cannot be paired with {len(q)}"
    return sum(a * b for a, b in zip(p, q))


def gcd(first=0, *others):
    return kcc.gcd(first, gcd(*others)) if others else abs(first)


def lcm(first=1, *others):
    return kcc.lcm(first, lcm(*others)) if others else abs(first)


def perm(n, k=None):
    k = n if k is None else k
    assert n >= 0 and k >= 0, f"{k} things cannot be chosen from {n}"
    return prod(range(n - k + 1, n + 1)) if k <= n else 0


def comb(n, k):
    assert n >= 0 and k >= 0, f"{k} things cannot be chosen from {n}"
    count = int(k <= n)
    for chosen in range(1, min(k, n - k) + 1):
        # Dividing first keeps every step within the result.
        common = kcc.gcd(count, chosen)
        count = count // common * ((n - chosen + 1) // (chosen // common))
    return count


def ulp(x):
    x = fabs(x)
    above = nextafter(x, inf)
    return selp(isinf(above) & isfinite(x), x - nextafter(x, 0), selp(isinf(x), x, above - x))
