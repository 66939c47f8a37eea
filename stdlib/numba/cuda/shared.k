"""`cuda.shared`."""

import numpy


def array(shape, dtype, alignment=None):
    """A shape of 0 stands for the launch's dynamic shared memory."""
    is_dynamic = len(shape) == 1 and shape[0] == 0 if _kind(shape) == "tuple" else _is_known(shape) and shape == 0
    return shared(numpy.dtype(dtype), None if is_dynamic else shape)
