"""`cuda.local`."""

import numpy


def array(shape, dtype, alignment=None):
    return local(numpy.dtype(dtype), shape)
