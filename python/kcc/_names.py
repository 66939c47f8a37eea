"""Stand-ins for what means something only inside a kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

SCALARS = {
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "c64": "complex64",
    "c128": "complex128",
}
"""NumPy's name for each scalar type."""

TYPES = (*SCALARS, "bf16", "const", "ptr", "vec")
"""What Python evaluates in a kernel's annotations."""


@dataclass(frozen=True, repr=False)
class Name:
    """A dotted path in one of the compiler's modules."""

    _module: str
    _path: str

    def __getattr__(self, name: str) -> Any:
        if name == "dtype" and self._path in SCALARS:
            return np.dtype(SCALARS[self._path])
        if name.startswith("_"):
            raise AttributeError(name)
        return Name(self._module, f"{self._path}.{name}")

    def __getitem__(self, items: Any) -> "Subscripted":
        return Subscripted(self, items)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._path in SCALARS:
            return self.dtype.type(*args)
        raise TypeError(f"kcc has no host function {self}; that name can be used only in a kernel")

    def __repr__(self) -> str:
        return f"{self._module}.{self._path}"


@dataclass(frozen=True)
class Subscripted:
    """A type such as `f32[:, :]`."""

    base: object
    items: object

    def __getitem__(self, items: Any) -> "Subscripted":
        return Subscripted(self, items)


def device_name(module: str, name: str) -> Name:
    """For the `__getattr__` of a module whose other names are device code."""
    if name.startswith("_"):
        raise AttributeError(name)
    return Name(module, name)
