"""What `cuda.jit` and `roc.jit` share."""

import json
from collections.abc import Callable
from types import FunctionType
from typing import Any, Self, TypeVar

from .._compiler import Json
from .._core import Configured
from .._definition import Definition
from .._devices import get_device
from .._errors import CompileError, LaunchError
from .._kernel import assembly_of
from .._sources import define
from ._dialect import DialectKernel
from ._signatures import ArrayType, Scalar, Signature, argument_of, signature_of, type_of_argument

_HINTS = {"cache", "forceinline", "inline", "launch_bounds", "lto", "max_registers", "boundscheck"}
_HINTS |= {"shared_memory_carveout"}
"""Options that change no result here."""


class TypingError(CompileError):
    """A kernel does not compile."""


class ArgumentError(LaunchError, TypeError):
    """The arguments do not suit the kernel."""


class NumbaKernel(DialectKernel):
    """A kernel or a device function."""

    _dialect, _decorator = "numba.cuda", "jit"
    _wraps = True
    _declared: list[Signature]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Launches one thread."""
        return self[1, 1](*args, **kwargs)

    def forall(self, ntasks: int, tpb: int = 0, stream: object = 0, sharedmem: int = 0) -> Configured:
        """Launches at least `ntasks` threads."""
        if ntasks < 0:
            raise ValueError(f"cannot launch {ntasks} threads")
        block = tpb or 256
        return self[-(-ntasks // block), block, stream, sharedmem]

    def specialize(self, *args: Any) -> Self:
        """The kernel itself, whose launches find their instance at no cost to speak of."""
        return self

    @property
    def overloads(self) -> dict[tuple[object, ...], Self]:
        return dict.fromkeys(self.signatures, self)

    def max_cooperative_grid_blocks(self, blockdim: object, dynsmemsize: int = 0) -> int:
        """A number of blocks that can surely synchronise their grid. More may be able to."""
        device = get_device()
        return int(json.loads(device._info)["processors"]) if device.name.startswith("cuda") else 1

    @property
    def py_func(self) -> Any:
        return self._definition.target

    @property
    def signatures(self) -> list[tuple[object, ...]]:
        """The argument types that were declared, or else those of the launches so far."""
        launched = (tuple(map(type_of_argument, each._build["arguments"])) for each in self.instances)
        return [each.args for each in self._declared] or list(dict.fromkeys(launched))

    def inspect_asm(self, signature: object = None) -> Any:
        """The assembly for one signature, or with none a dict of it by argument types."""
        if signature is not None:
            return self._assembly(list(map(argument_of, signature_of(signature).args)))
        if self._declared:
            return {each.args: self.inspect_asm(each) for each in self._declared}
        return {tuple(map(type_of_argument, each._build["arguments"])): each.assembly for each in self.instances}

    def _assembly(self, arguments: list[Json]) -> str:
        return assembly_of({"source": self._source, "name": self.__name__, "arguments": arguments}, get_device())

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"_declared": self._declared}

    def _choose(self, arguments: list[Json]) -> list[Json]:
        if not self._declared:
            return arguments
        given = list(map(type_of_argument, arguments))
        best = min(self._declared, key=lambda each: _distance(given, each))
        if len(best.args) != len(given):
            raise LaunchError(f"`{self.__name__}` has {len(given)} parameters, but its signature has {len(best.args)}")
        # If the best does not suit either, the launch says how.
        return list(map(argument_of, best.args))

    def _translate(self, error: BaseException) -> BaseException:
        kind = {CompileError: TypingError, LaunchError: ArgumentError}.get(type(error))
        return kind(*error.args) if kind else error


def _distance(given: list[object], signature: Signature) -> int:
    """How badly arguments suit a signature."""

    def one(have: object, want: object) -> int:
        if isinstance(have, ArrayType) and isinstance(want, ArrayType):
            return 0 if (have.dtype, have.ndim) == (want.dtype, want.ndim) else 1000
        if isinstance(have, Scalar) and isinstance(want, Scalar):
            return int(have != want) + 10 * int(have.dtype.kind != want.dtype.kind)
        return 1000

    return sum(map(one, given, signature.args))


_K = TypeVar("_K", bound=NumbaKernel)


def decorate(kind: type[_K], first: Any, device: bool, options: dict[str, Any]) -> _K | Callable[[Any], _K]:
    """`first` is a function, a signature, a list of signatures, or None."""
    settings = {
        "opt": 0 if options.pop("opt", None) is False else 3,
        "fp": "fast" if options.pop("fastmath", False) else "contract",
        "line_tables": bool(options.pop("lineinfo", False) | bool(options.pop("debug", False))),
    }
    if unknown := {name for name, value in options.items() if value} - _HINTS:
        raise TypeError(f"kcc does not have the option `{min(unknown)}`")
    is_function = isinstance(getattr(first, "py_func", first), FunctionType)
    given = [] if first is None or is_function else first if isinstance(first, list) else [first]
    declared = list(map(signature_of, given))

    def apply(function: Any) -> _K:
        texts = [f"{each.return_type or ''}({', '.join(map(str, each.args))},)" for each in declared if each.args]
        signature = f"{texts[0]!r}, " if len(texts) == 1 else ""
        decorator = f"_dialect.jit({signature}device=True)" if device else "_dialect.jit"
        kernel = define(kind, Definition(getattr(function, "py_func", function), decorator, kind._dialect), settings)
        kernel._declared = declared
        if declared:
            # Numba compiles it now, with the values that its names have now.
            kernel._source = kernel._read_source()
        return kernel

    return apply(first) if is_function else apply
