"""NumPy's scalar types, constants and functions of scalars."""

import kcc
import operator as _operator
from kcc import abs, all, any, bool, bool_, cbrt, ceil, complex64, complex128, copysign, cos, cosh, degrees, divmod, exp
from kcc import exp2, expm1, fabs, float16, float32, float64, floor, fmax, fmin, fmod, frexp, gcd, hypot, inf, int8, int16
from kcc import int32, int64, intp, isfinite, isinf, isnan, lcm, ldexp, log, log1p, log2, log10, max, min, modf, nan
from kcc import nextafter, pi, pow, prod, radians, rint, signbit, sin, sinh, sqrt, sum, tan, tanh, trunc, uint8, uint16
from kcc import uint32, uint64, uintp
from kcc import acos, acosh, asin, asinh, atan, atan2, atanh
from kcc.complex import conjugate
from kcc.reductions import bound as _bound
from math import e

arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh = acos, acosh, asin, asinh, atan, atan2, atanh
absolute = abs
conj = conjugate
deg2rad = radians
rad2deg = degrees
maximum = max
minimum = min
power = pow
add, subtract, multiply, negative = _operator.add, _operator.sub, _operator.mul, _operator.neg
divide = true_divide = _operator.truediv
floor_divide, left_shift, right_shift = _operator.floordiv, _operator.lshift, _operator.rshift
bitwise_and, bitwise_or, bitwise_xor, invert = _operator.and_, _operator.or_, _operator.xor, _operator.invert
equal, less, greater = _operator.eq, _operator.lt, _operator.gt
not_equal, less_equal, greater_equal = _operator.ne, _operator.le, _operator.ge
newaxis = None
euler_gamma = 0.5772156649015329

byte, short, intc, int_, long, longlong = i8, i16, i32, i64, i64, i64
ubyte, ushort, uintc, uint, ulong, ulonglong = u8, u16, u32, u64, u64, u64
half, single, double, csingle, cdouble = f16, f32, f64, c64, c128

_NAMED = (
    (bool, "bool", "?"),
    (i8, "int8", "i1"),
    (i16, "int16", "i2"),
    (i32, "int32", "i4"),
    (i64, "int64", "i8"),
    (u8, "uint8", "u1"),
    (u16, "uint16", "u2"),
    (u32, "uint32", "u4"),
    (u64, "uint64", "u8"),
    (f16, "float16", "f2"),
    (f32, "float32", "f4"),
    (f64, "float64", "f8"),
    (c64, "complex64", "c8"),
    (c128, "complex128", "c16"),
)


def dtype(name):
    for names in _NAMED:
        if name in names:
            return names[0]
    _require(False, f"kernels have no dtype {name}")


def _first_number(values):
    return _first_number(values[0]) if _kind(values) == "tuple" else values


def _any_is(kind, values):
    return any(_any_is(kind, item) for item in values) if _kind(values) == "tuple" else _kind(values) == kind


def array(values, dtype=None):
    """A read-only table."""
    if dtype is not None:
        return constant(_named(dtype), values)
    return constant(c128 if _any_is("complex", values) else f64 if _any_is("float", values) else type(_first_number(values)), values)


def arange(*bounds, dtype=i64):
    return array(tuple(range(*bounds)), dtype)


_named = dtype
asarray = array


def round(x, decimals=0):
    return rint(x) if decimals == 0 else kcc.round(x, decimals)


def sign(x):
    return type(x)(selp(x > 0, 1, selp(x < 0, -1, x)))


def square(x):
    return x * x


def clip(x, low, high):
    return min(max(x, low), high)


def where(condition, yes, no):
    return selp(condition, yes, no)


def real(z):
    return z.real


def imag(z):
    return z.imag


def angle(z):
    return atan2(z.imag, z.real)


def mod(a, b):
    return a % b


remainder = mod


def iinfo(dtype):
    @struct
    class Limits:
        min: dtype
        max: dtype

    return Limits(_bound(dtype, False), _bound(dtype, True))


def finfo(dtype):
    @struct
    class Limits:
        min: dtype
        max: dtype
        eps: dtype
        tiny: dtype

    digits, power = (10, 15) if dtype == f16 else (23, 127) if dtype == f32 else (52, 1023)
    most = (2 - 2.0**-digits) * 2.0**power
    return Limits(-most, most, 2.0**-digits, 2.0 ** (1 - power))
