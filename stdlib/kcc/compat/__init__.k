"""What a program's kernels see once it imports `kcc.compat` in place of Numba or `cupyx`."""

from cupyx import jit
from numba import *
