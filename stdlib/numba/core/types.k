"""`numba.types`, by its longer name."""

from numba.types import *
