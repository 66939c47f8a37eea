"""`numba.cuda.libdevice`, as `kcc.compat` names it."""

from numba.cuda.libdevice import *
