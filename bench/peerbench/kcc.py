"""Launches the kernels of a kcc file as a user's program does: through the generated C launcher."""

import ctypes
import functools
import json
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from . import constants, nvcc
from .model import Implementation, Launch, Record
from .steps import Argument, Bind, Step

SCALARS: dict[str, Any] = {"f32": ctypes.c_float, "i32": ctypes.c_int32, "i64": ctypes.c_int64}


class Shape(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_int64 * 3),
        ("block", ctypes.c_int64 * 3),
        ("shared_bytes", ctypes.c_int64),
    )


@functools.cache
def _view_type(rank: int) -> type[ctypes.Structure]:
    extents = ctypes.c_int64 * rank
    fields = (("data", ctypes.c_void_p), ("shape", extents), ("strides", extents))
    return type("View", (ctypes.Structure,), {"_fields_": fields})


def _convert(argument: Argument, kind: Record) -> object:
    if not isinstance(argument, Tensor):
        return SCALARS[kind["value"]["scalar"]](argument)
    rank = kind["array"]["rank"]
    # Further axes are a struct's fields.
    fields = math.prod(argument.shape[rank:])
    strides = tuple(stride // fields for stride in argument.stride()[:rank])
    return _view_type(rank)(argument.data_ptr(), tuple(argument.shape[:rank]), strides)


def _three(axes: Sequence[int]) -> tuple[int, ...]:
    return (*axes, 1, 1)[:3]


def _build(source: Path, flags: Sequence[str]) -> tuple[ctypes.CDLL, Record]:
    text = source.read_text()
    names = [name for name in vars(constants) if name.isupper() and f"\n{name} = " in text]
    options = [*flags, *(f"-D{name}={getattr(constants, name)!r}" for name in names)]
    with tempfile.TemporaryDirectory() as folder:
        options += [
            "--target",
            "native",
            "--emit",
            "c,json",
            "--out-dir",
            folder,
        ]
        nvcc.output_of(nvcc.KCC, "build", source, *options)
        c, library, manifest = (Path(folder, source.stem + end) for end in (".c", ".so", ".json"))
        nvcc.output_of("cc", "-O2", "-shared", "-fPIC", c, "-o", library)
        return ctypes.CDLL(str(library)), json.loads(manifest.read_text())


@functools.cache
def binder(source: str, *flags: str) -> Bind:
    """A step with no grid is a loop kernel's. Arrays carry their sizes, so those are left out."""
    path = nvcc.KERNELS / source
    library, manifest = _build(path, flags)
    parameters = {kernel["name"]: kernel["parameters"] for kernel in manifest["kernels"]}
    last_error = library[f"{path.stem}_last_error"]
    last_error.restype = ctypes.c_char_p

    def bind(step: Step) -> Launch:
        launcher = library[f"{path.stem}_{step.kernel}"]
        shape = [Shape(_three(step.grid), _three(step.block), 0)] if step.grid else []
        pairs = zip(step.arguments, parameters[step.kernel], strict=False)
        arguments = [_convert(argument, parameter["type"]) for argument, parameter in pairs]

        def launch(_keep_alive: Step = step) -> None:
            if launcher(None, *shape, *arguments):
                raise RuntimeError(last_error().decode())

        return launch

    return bind


def loop_kernel(source: str, name: str) -> Implementation:
    return lambda *arguments: binder(source)(Step(name, (), (), arguments))
