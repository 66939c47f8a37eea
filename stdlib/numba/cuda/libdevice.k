"""`cuda.libdevice`. A name's last letters give the type that it converts its arguments to."""

import kcc


def _at(dtype, function):
    return lambda *args: function(*[dtype(arg) for arg in args])


def _floats(function):
    return _at(f64, function), _at(f32, function)


def _integers(function):
    return _at(i32, function), _at(i64, function)


def _scaling(function):
    return (lambda x, n: function(f64(x), i32(n))), (lambda x, n: function(f32(x), i32(n)))


def _away(x):
    """Rounds halves away from zero."""
    whole = kcc.trunc(x)
    return selp(kcc.abs(x - whole) >= 0.5, whole + kcc.copysign(1, x), whole)


def _conversions(source, dtype):
    """To nearest, toward zero, down and up."""
    return [_at(source, _rounding(dtype, how)) for how in (kcc.rint, kcc.trunc, kcc.floor, kcc.ceil)]


def _rounding(dtype, how):
    return lambda x: dtype(how(x))


acos, acosf = _floats(kcc.acos)
acosh, acoshf = _floats(kcc.acosh)
asin, asinf = _floats(kcc.asin)
asinh, asinhf = _floats(kcc.asinh)
atan, atanf = _floats(kcc.atan)
atan2, atan2f = _floats(kcc.atan2)
atanh, atanhf = _floats(kcc.atanh)
cbrt, cbrtf = _floats(kcc.cbrt)
ceil, ceilf = _floats(kcc.ceil)
copysign, copysignf = _floats(kcc.copysign)
cos, cosf = _floats(kcc.cos)
cosh, coshf = _floats(kcc.cosh)
cospi, cospif = _floats(kcc.cospi)
erf, erff = _floats(kcc.erf)
erfc, erfcf = _floats(kcc.erfc)
exp, expf = _floats(kcc.exp)
exp10, exp10f = _floats(kcc.exp10)
exp2, exp2f = _floats(kcc.exp2)
expm1, expm1f = _floats(kcc.expm1)
fabs, fabsf = _floats(kcc.fabs)
floor, floorf = _floats(kcc.floor)
fma, fmaf = _floats(kcc.fma)
fmax, fmaxf = _floats(kcc.fmax)
fmin, fminf = _floats(kcc.fmin)
fmod, fmodf = _floats(kcc.fmod)
frexp, frexpf = _floats(kcc.frexp)
hypot, hypotf = _floats(kcc.hypot)
lgamma, lgammaf = _floats(kcc.lgamma)
log, logf = _floats(kcc.log)
log10, log10f = _floats(kcc.log10)
log1p, log1pf = _floats(kcc.log1p)
log2, log2f = _floats(kcc.log2)
modf, modff = _floats(kcc.modf)
nextafter, nextafterf = _floats(kcc.nextafter)
pow, powf = _floats(kcc.pow)
remainder, remainderf = _floats(kcc.remainder)
rint, rintf = _floats(kcc.rint)
rsqrt, rsqrtf = _floats(kcc.rsqrt)
sin, sinf = _floats(kcc.sin)
sinh, sinhf = _floats(kcc.sinh)
sinpi, sinpif = _floats(kcc.sinpi)
sqrt, sqrtf = _floats(kcc.sqrt)
tan, tanf = _floats(kcc.tan)
tanh, tanhf = _floats(kcc.tanh)
trunc, truncf = _floats(kcc.trunc)
tgamma, tgammaf = _floats(gamma)
nearbyint, nearbyintf = rint, rintf
round, roundf = _floats(_away)
llrint, llrintf = _floats(_rounding(i64, kcc.rint))
llround, llroundf = _floats(_rounding(i64, _away))
fdim, fdimf = _floats(lambda x, y: selp(x <= y, 0, x - y))
rcbrt, rcbrtf = _floats(lambda x: 1 / kcc.cbrt(x))
normcdf, normcdff = _floats(lambda x: 0.5 * kcc.erfc(x * -(0.5**0.5)))
sincos, sincosf = _floats(lambda x: (kcc.sin(x), kcc.cos(x)))
sincospi, sincospif = _floats(lambda x: (kcc.sinpi(x), kcc.cospi(x)))
isnand, isnanf = _floats(lambda x: i32(isnan(x)))
isinfd, isinff = _floats(lambda x: i32(isinf(x)))
isfinited, finitef = _floats(lambda x: i32(isfinite(x)))
signbitd, signbitf = _floats(lambda x: i32(signbit(x)))
ldexp, ldexpf = scalbn, scalbnf = _scaling(kcc.ldexp)
powi, powif = _scaling(kcc.pow)
saturatef = _at(f32, lambda x: kcc.fmin(kcc.fmax(x, 0), 1))

# These are as accurate as their namesakes, unless the whole kernel has `fastmath`.
fast_sinf, fast_cosf, fast_tanf, fast_sincosf, fast_powf = sinf, cosf, tanf, sincosf, powf
fast_expf, fast_exp10f, fast_logf, fast_log2f, fast_log10f = expf, exp10f, logf, log2f, log10f
fast_fdividef = fdiv_rn

fma_rn, fmaf_rn, dsqrt_rn, fsqrt_rn = fma, fmaf, sqrt, sqrtf
ddiv_rn, fdiv_rn = _floats(lambda x, y: x / y)
drcp_rn, frcp_rn = _floats(lambda x: 1 / x)

float2int_rn, float2int_rz, float2int_rd, float2int_ru = _conversions(f32, i32)
float2uint_rn, float2uint_rz, float2uint_rd, float2uint_ru = _conversions(f32, u32)
float2ll_rn, float2ll_rz, float2ll_rd, float2ll_ru = _conversions(f32, i64)
float2ull_rn, float2ull_rz, float2ull_rd, float2ull_ru = _conversions(f32, u64)
double2int_rn, double2int_rz, double2int_rd, double2int_ru = _conversions(f64, i32)
double2uint_rn, double2uint_rz, double2uint_rd, double2uint_ru = _conversions(f64, u32)
double2ll_rn, double2ll_rz, double2ll_rd, double2ll_ru = _conversions(f64, i64)
double2ull_rn, double2ull_rz, double2ull_rd, double2ull_ru = _conversions(f64, u64)
int2float_rn, uint2float_rn, ll2float_rn, ull2float_rn = [_at(source, f32) for source in (i32, u32, i64, u64)]
int2double_rn, uint2double_rn, ll2double_rn, ull2double_rn = [_at(source, f64) for source in (i32, u32, i64, u64)]
double2float_rn = _at(f64, f32)
float_as_int = _at(f32, lambda x: bitcast(i32, x))
int_as_float = _at(i32, lambda x: bitcast(f32, x))
double_as_longlong = _at(f64, lambda x: bitcast(i64, x))
longlong_as_double = _at(i64, lambda x: bitcast(f64, x))
double2hiint = _at(f64, lambda x: i32(bitcast(i64, x) >> 32))
double2loint = _at(f64, lambda x: i32(bitcast(i64, x)))
hiloint2double = _at(u32, lambda high, low: bitcast(f64, u64(high) << 32 | low))

abs, llabs = _integers(kcc.abs)
min, llmin = _integers(kcc.min)
max, llmax = _integers(kcc.max)
brev, brevll = _integers(kcc.brev)
clz, clzll = _integers(kcc.clz)
ffs, ffsll = _integers(kcc.ffs)
popc, popcll = _integers(kcc.popc)
mulhi, mul64hi = _integers(kcc.mulhi)
umin, ullmin = _at(u32, kcc.min), _at(u64, kcc.min)
umax, ullmax = _at(u32, kcc.max), _at(u64, kcc.max)
umulhi, umul64hi = _at(u32, kcc.mulhi), _at(u64, kcc.mulhi)
mul24 = _at(i32, lambda x, y: (x << 8 >> 8) * (y << 8 >> 8))
umul24 = _at(u32, lambda x, y: (x & 0xFFFFFF) * (y & 0xFFFFFF))
hadd, uhadd = [_at(dtype, lambda x, y: (x & y) + ((x ^ y) >> 1)) for dtype in (i32, u32)]
rhadd, urhadd = [_at(dtype, lambda x, y: (x | y) - ((x ^ y) >> 1)) for dtype in (i32, u32)]
sad, usad = [_at(dtype, lambda x, y, z: kcc.max(x, y) - kcc.min(x, y) + z) for dtype in (i32, u32)]


def byte_perm(x, y, z):
    both = u64(u32(y)) << 32 | u32(x)
    return i32(sum((both >> 8 * (z >> 4 * at & 7) & 0xFF) << 8 * at for at in (0, 1, 2, 3)))
