"""`cuda.cg`."""

from kcc.compat.groups import this_grid
