"""CuPy's scalar types, constants and functions of scalars, which have NumPy's names."""

from numpy import *
