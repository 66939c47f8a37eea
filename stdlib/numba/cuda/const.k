"""`cuda.const`."""


def array_like(ary):
    """An array that a kernel captures is a read-only table already."""
    return ary
