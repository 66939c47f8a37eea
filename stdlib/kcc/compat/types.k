"""Numba's types, as `kcc.compat` names them."""

from numba.types import *
