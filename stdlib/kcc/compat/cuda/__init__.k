"""`numba.cuda`, as `kcc.compat` names it."""

from numba.cuda import *
