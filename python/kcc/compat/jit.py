"""The host side of `cupyx.jit`. Any other name here stands for device code."""

from collections.abc import Callable, Sequence
from typing import Any

from .._definition import Definition
from .._errors import CompileError
from .._names import device_name
from .._sources import Function, define
from ._dialect import DialectKernel


class UnknownNameError(CompileError, NameError):
    """A kernel uses a name that has no value."""


class MisuseError(CompileError, TypeError, ValueError):
    """A kernel has any other error. CuPy raises one or the other of these built-in exceptions."""


class RawKernel(DialectKernel):
    _dialect, _decorator = "cupyx.jit", "rawkernel()"
    _narrow = True

    def __call__(self, grid: Any, block: Any, args: Sequence[Any], shared_mem: int = 0, stream: object = None) -> None:
        self[grid, block, stream, shared_mem](*args)

    @property
    def cached_codes(self) -> dict[str, str]:
        """The PTX of each instance so far, by its signature."""
        return {each.signature: each.assembly for each in self.instances}

    @property
    def cached_code(self) -> str:
        """The PTX of the first instance."""
        if not self.instances:
            raise RuntimeError(f"`{self.__name__}` has no code until it is launched")
        return self.instances[0].assembly

    def _translate(self, error: BaseException) -> BaseException:
        if type(error) is not CompileError:
            return error
        return (UnknownNameError if error.code == "unknown-name" else MisuseError)(*error.args)


def __getattr__(name: str) -> Any:
    return device_name("cupyx.jit", name)


def rawkernel(*, mode: str = "cuda", device: bool = False) -> Callable[[Function], RawKernel]:
    """Makes a kernel, or with `device` a device function."""
    if mode != "cuda":
        raise ValueError(f"kcc has only CuPy's 'cuda' mode, not {mode!r}")
    decorator = f"_dialect.rawkernel(device={bool(device)})"
    return lambda function: define(RawKernel, Definition(function, decorator, RawKernel._dialect), {})
