"""The methods that Numba gives arrays and integers."""

import kcc


def _elements(array):
    return (array.flat[k] for k in range(array.size))


def _over_elements(function):
    return lambda array: function(_elements(array))


sum, prod, min, max = [_over_elements(function) for function in (kcc.sum, kcc.prod, kcc.min, kcc.max)]
any, all = _over_elements(kcc.any), _over_elements(kcc.all)


def mean(array):
    return sum(array) / array.size


def ravel(array):
    return array.reshape(-1)


bit_count = popc
