"""`numba.cuda.random`, as `kcc.compat` names it."""

from numba.cuda.random import *
