"""What kernels use of Numba's own namespace."""

from . import cuda, roc, types
from .types import *

jit = njit = _decorator("numba", False)
prange = range


def literal_unroll(items):
    return items
