"""Where kernels come from: a file, or a decorated function."""

import dataclasses
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from ._capture import capture, constant_text
from ._compiler import Json, ask, start_early
from ._definition import Definition
from ._kernel import Kernel
from ._names import Subscripted

Function = Callable[..., Any]
Path = str | os.PathLike[str]
_K = TypeVar("_K", bound=Kernel)
_F = TypeVar("_F", bound=Function)
_T = TypeVar("_T")


class Options(TypedDict, total=False):
    """The command line's `-O`, `--fp`, `--unchecked`, `-g` and `--schedule`."""

    opt: int
    fp: Literal["strict", "contract", "fast"]
    unchecked: bool
    line_tables: bool
    schedule: str


class ThreadOptions(Options, total=False):
    """With the arguments of the language's `@kernel`."""

    block: int | tuple[int, ...]
    max_threads: int
    min_blocks: int


def _checked(options: Mapping[str, Any]) -> Json:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"kcc has no option `{min(unknown)}`")
    if options.get("opt", 3) not in range(4) or options.get("fp", "fast") not in ("strict", "contract", "fast"):
        raise ValueError("opt is 0 to 3, and fp is 'strict', 'contract' or 'fast'")
    return {
        "opt": 3,
        "fp": "contract",
        "unchecked": False,
        "line_tables": False,
        "defines": [],
        "include": [],
        **options,
    }


class Module:
    """The kernels of a file, as attributes."""

    def __init__(self, path: str, kernels: dict[str, Kernel]) -> None:
        self.__file__ = path
        vars(self).update(kernels)

    def __getattr__(self, name: str) -> Kernel:
        names = ", ".join(each for each in vars(self) if each != "__file__")
        raise AttributeError(f"there is no kernel `{name}`; the file has: {names}")

    def __repr__(self) -> str:
        return f"<kcc module {self.__file__}>"


def load(
    path: Path, *, defines: Mapping[str, object] | None = None, include: Iterable[Path] = (), **options: Unpack[Options]
) -> Module:
    """Reads a file and its imports now. Each kernel is compiled at its first launch."""
    source = _checked(options) | {
        "path": os.path.abspath(path),
        "files": [],
        "defines": [(name, constant_text(value)) for name, value in (defines or {}).items()],
        "include": [os.path.abspath(folder) for folder in include],
    }
    found = json.loads(ask({"describe": [source, None]}))
    source["files"] = found["files"]
    kernels = {each["name"]: Kernel(each["name"], lambda: source) for each in found["functions"]}
    for each in found["functions"]:
        kernels[each["name"]]._description = each
    return Module(source["path"], kernels)


def define(kind: type[_K], definition: Definition, options: Mapping[str, Any]) -> _K:
    """A kernel whose captured values are read when it is first needed."""
    settings = _checked(options)
    start_early()

    def source() -> Json:
        files = capture(definition)
        return {**settings, "path": files[0]["path"], "files": files}

    made = kind(definition.name, source)
    functools.update_wrapper(made, definition.target, ("__module__", "__qualname__", "__doc__"), ())
    made._definition = definition
    return made


def _scope_of_caller() -> dict[str, Any]:
    frame = sys._getframe(2)
    return {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)


def _decorate(word: str, function: Function | None, scope: dict[str, Any], options: dict[str, Any]) -> Any:
    own = [name for name in ("block", "max_threads", "min_blocks") if name in options and word == "kernel"]
    arguments = ", ".join(f"{name}={constant_text(options.pop(name))}" for name in own)
    decorator = f"_dialect.{word}({arguments})" if arguments else f"_dialect.{word}"

    def apply(function: Function) -> Kernel:
        return define(Kernel, Definition(function, decorator, scope=scope), options)

    return apply if function is None else apply(function)


@overload
def kernel(function: Function, /, **options: Unpack[ThreadOptions]) -> Kernel: ...
@overload
def kernel(**options: Unpack[ThreadOptions]) -> Callable[[Function], Kernel]: ...
def kernel(function: Function | None = None, /, **options: Any) -> Any:
    """Makes a thread kernel: the body is one thread's work."""
    return _decorate("kernel", function, _scope_of_caller(), options)


@overload
def loops(function: Function, /, **options: Unpack[Options]) -> Kernel: ...
@overload
def loops(**options: Unpack[Options]) -> Callable[[Function], Kernel]: ...
def loops(function: Function | None = None, /, **options: Any) -> Any:
    """Makes a loop kernel: the body is the whole job, in order."""
    return _decorate("loops", function, _scope_of_caller(), options)


def schedule(target: Kernel) -> Callable[[_F], _F]:
    """Gives a loop kernel a schedule, before its first launch."""
    if not isinstance(target, Kernel):
        raise TypeError("a schedule names its loop kernel, as in @kcc.schedule(matmul)")
    if "_source" in vars(target) or not hasattr(target, "_definition"):
        raise ValueError(f"`{target.__name__}` has already been read, so it is too late for a schedule")

    def apply(function: _F) -> _F:
        target._definition.companions.append(Definition(function, f"_dialect.schedule({target.__name__})"))
        return function

    return apply


def struct(cls: type[_T]) -> type[_T]:
    """Makes a class of annotated fields a struct in kernels, and a dataclass in Python."""
    cls._definition = Definition(cls, "_dialect.struct", scope=_scope_of_caller())  # type: ignore[attr-defined]
    cls.__class_getitem__ = classmethod(Subscripted)  # type: ignore[attr-defined]
    return dataclasses.dataclass(cls)
