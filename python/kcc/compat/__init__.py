"""The host sides of `numba.cuda`, `numba.roc` and `cupyx.jit`, and Numba's types.

`from numba import cuda, float32` becomes `from kcc.compat import cuda, float32`.
"""

from . import cuda, jit, roc, types
from ._numba import TypingError
from .types import *  # noqa: F403

__all__ = ["TypingError", "cuda", "jit", "roc", "types"]
__all__ += types.__all__
