"""Where Numba keeps its types."""
