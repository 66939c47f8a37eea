"""Python's `operator`."""

import kcc


def _as_caller(function):
    """It computes by the rules of its caller's dialect."""
    return lambda *args: _decorator(_dialect(), False)(function)(*args)


add = iadd = _as_caller(lambda a, b: a + b)
sub = isub = _as_caller(lambda a, b: a - b)
mul = imul = _as_caller(lambda a, b: a * b)
truediv = itruediv = _as_caller(lambda a, b: a / b)
floordiv = ifloordiv = _as_caller(lambda a, b: a // b)
mod = imod = _as_caller(lambda a, b: a % b)
pow = ipow = _as_caller(lambda a, b: a**b)
lshift = ilshift = _as_caller(lambda a, b: a << b)
rshift = irshift = _as_caller(lambda a, b: a >> b)
and_ = iand = _as_caller(lambda a, b: a & b)
or_ = ior = _as_caller(lambda a, b: a | b)
xor = ixor = _as_caller(lambda a, b: a ^ b)
eq = _as_caller(lambda a, b: a == b)
ne = _as_caller(lambda a, b: a != b)
lt = _as_caller(lambda a, b: a < b)
le = _as_caller(lambda a, b: a <= b)
gt = _as_caller(lambda a, b: a > b)
ge = _as_caller(lambda a, b: a >= b)
neg = _as_caller(lambda a: -a)
pos = _as_caller(lambda a: +a)
inv = invert = _as_caller(lambda a: ~a)
not_ = _as_caller(lambda a: not a)
getitem = _as_caller(lambda a, b: a[b])
abs, truth = kcc.abs, bool
