"""`cuda.reduce`."""

from collections.abc import Callable
from typing import Any

from ..._array import DeviceArray, zeros_on_device
from ..._names import Name
from .._numba import NumbaKernel, decorate

_grid = Name("numba.cuda", "grid")
_BLOCK = 256
_MOST_THREADS = 256 * _BLOCK
_ITEMS_EACH = 32


class Reduce:
    """Reduces a 1-D array by an associative and commutative function of two values."""

    def __init__(self, functor: Callable[..., Any]) -> None:

        def fold(items: Any, partial: Any) -> None:
            first = _grid(1)
            if first < len(partial):
                total = items[first]
                for at in range(first + len(partial), len(items), len(partial)):
                    total = functor(total, items[at])
                partial[first] = total

        self._fold: Any = decorate(NumbaKernel, fold, False, {})

    def __call__(
        self, arr: Any, size: int | None = None, res: DeviceArray | None = None, init: Any = 0, stream: object = 0
    ) -> Any:
        """Returns the result, or with `res` puts it in that array's first element."""
        from . import to_device

        if arr.ndim != 1:
            raise TypeError("`reduce` takes an array with one axis")
        items = to_device(arr)[:size]
        while len(items) > 1:
            partial = zeros_on_device(min(-(-len(items) // _ITEMS_EACH), _MOST_THREADS), items.dtype)
            self._fold.forall(len(partial), _BLOCK, stream)(items, partial)
            items = partial
        last = zeros_on_device(1 + len(items), items.dtype)
        last[:1], last[1:] = init, items
        self._fold[1, 1, stream](last, last[:1] if res is None else res[:1])
        return last[0] if res is None else None
