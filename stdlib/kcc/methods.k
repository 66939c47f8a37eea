"""NumPy's methods of arrays, and Python's of integers."""

import kcc


def _elements(array):
    return (array.flat[k] for k in range(array.size))


def sum(array):
    return kcc.sum(_elements(array))


def prod(array):
    return kcc.prod(_elements(array))


def min(array):
    return kcc.min(_elements(array))


def max(array):
    return kcc.max(_elements(array))


def any(array):
    return kcc.any(_elements(array))


def all(array):
    return kcc.all(_elements(array))


def mean(array):
    return sum(array) / array.size


def ravel(array):
    return array.reshape(-1)


def transpose(array, *axes):
    order = axes[0] if len(axes) == 1 and _kind(axes[0]) == "tuple" else axes
    return _permute(array, order) if len(axes) else array.T


def bit_count(n):
    """Numba counts a negative number's bits as they are stored."""
    return popc(n) if _dialect() == "numba" else popc(abs(n))


def bit_length(n):
    return 8 * type(abs(n)).itemsize - clz(abs(n))
