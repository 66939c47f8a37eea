"""`cuda.fp16`."""

import operator


def _half(function):
    return lambda *args: f16(function(*args))


hadd, hsub, hmul, hdiv = _half(operator.add), _half(operator.sub), _half(operator.mul), _half(operator.truediv)
hneg, habs, hfma, hmin, hmax = _half(operator.neg), _half(abs), _half(fma), _half(fmin), _half(fmax)
hsin, hcos, hexp, hexp2, hexp10 = _half(sin), _half(cos), _half(exp), _half(exp2), _half(exp10)
hlog, hlog2, hlog10, hsqrt, hrsqrt = _half(log), _half(log2), _half(log10), _half(sqrt), _half(rsqrt)
hceil, hfloor, hrint, htrunc, hrcp = _half(ceil), _half(floor), _half(rint), _half(trunc), _half(lambda x: 1 / x)
heq, hne, hge, hgt, hle, hlt = operator.eq, operator.ne, operator.ge, operator.gt, operator.le, operator.lt
