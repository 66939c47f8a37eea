"""The kernel that copies between two arrays on one device."""

from typing import Any

from ._names import Name
from ._sources import kernel

grid, gridsize = Name("kcc", "grid"), Name("kcc", "gridsize")


def _copy(source, into):  # type: ignore[no-untyped-def]
    for k in range(grid(1), into.size, gridsize(1)):
        into.flat[k] = source.flat[k]


_kernel = kernel(_copy)


def copy(source: Any, into: Any, stream: object) -> None:
    _kernel[min(-(-into.size // 256), 2**16), 256, stream](source, into)
