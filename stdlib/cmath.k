"""Python's `cmath`. The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987)."""

import kcc
from kcc import inf, isclose, isfinite, isinf, isnan, nan, pi
from kcc.complex import over_i as _over_i, times_i as _times_i
from math import e, tau

infj, nanj = _complex(0, inf), _complex(0, nan)


def _of_complex(function):
    return lambda z: function(_complex(z.real, z.imag))


sqrt, exp, log10 = _of_complex(kcc.sqrt), _of_complex(kcc.exp), _of_complex(kcc.log10)
sin, cos, tan = _of_complex(kcc.sin), _of_complex(kcc.cos), _of_complex(kcc.tan)
sinh, cosh, tanh = _of_complex(kcc.sinh), _of_complex(kcc.cosh), _of_complex(kcc.tanh)
_log = _of_complex(kcc.log)


def log(z, base=None):
    return _log(z) if base is None else _log(z) / _log(base)


def phase(z):
    return atan2(z.imag, z.real)


def polar(z):
    return abs(z), phase(z)


def rect(r, phi):
    return _complex(r * kcc.cos(phi), r * kcc.sin(phi))


def _roots(z):
    """Of `1 - z` and `1 + z`, with the signs of zeros kept."""
    return sqrt(_complex(1 - z.real, -(z.imag * 1.0))), sqrt(_complex(1 + z.real, z.imag))


def asin(z):
    a, b = _roots(z)
    return _complex(atan2(z.real, a.real * b.real - a.imag * b.imag), kcc.asinh(a.real * b.imag - a.imag * b.real))


def acos(z):
    a, b = _roots(z)
    return _complex(2 * atan2(a.real, b.real), kcc.asinh(b.real * a.imag - b.imag * a.real))


def acosh(z):
    a, b = sqrt(_complex(z.real - 1, z.imag)), sqrt(_complex(z.real + 1, z.imag))
    return _complex(kcc.asinh(a.real * b.real + a.imag * b.imag), 2 * atan2(a.imag, b.real))


def asinh(z):
    return _over_i(asin(_times_i(_complex(z.real, z.imag))))


def atanh(z):
    x, y = fabs(z.real), z.imag
    gap = hypot(1 - x, y)
    real = 0.25 * log1p(4 * (x / gap) / gap)
    return _complex(copysign(real, z.real), 0.5 * atan2(2 * y, (1 - x) * (1 + x) - y * y))


def atan(z):
    return _over_i(atanh(_times_i(_complex(z.real, z.imag))))
