"""NumPy's dtypes and the compiler's types, which are JSON as in a manifest."""

import functools
import json
from typing import Any

import numpy as np

from ._compiler import Json
from ._core import Element
from ._names import SCALARS

_NUMPY_NAMES = {**SCALARS, "bool": "bool", "bf16": "bfloat16"}
_OWN_NAMES = {theirs: ours for ours, theirs in _NUMPY_NAMES.items()}


def type_of(dtype: np.dtype[Any]) -> Json:
    if dtype.names:
        return _struct_of(dtype)
    lane, lanes = dtype.subdtype or (dtype, ())
    if lane.name not in _OWN_NAMES or not lane.isnative or lanes not in ((), (2,), (4,), (8,), (16,)):
        raise TypeError(f"kernels have no type for the dtype {dtype}")
    name = _OWN_NAMES[lane.name]
    if lanes:
        return {"vec": [name, lanes[0]]}
    return {"complex": f"f{4 * dtype.itemsize}"} if dtype.kind == "c" else {"scalar": name}


def _struct_of(dtype: np.dtype[Any]) -> Json:
    fields = [
        {"name": name, "type": type_of(field[0]), "offset": field[1]} for name, field in (dtype.fields or {}).items()
    ]
    align = max(_align(field["type"]) for field in fields)
    if dtype.itemsize % align or any(field["offset"] % _align(field["type"]) for field in fields):
        raise TypeError(f"the fields of {dtype} are not aligned as in C; make the dtype with align=True")
    return {"struct": {"name": "Record", "fields": fields, "size": dtype.itemsize, "align": align}}


def _align(ty: Json) -> int:
    return int(ty["struct"]["align"]) if "struct" in ty else min(dtype_of(ty).itemsize, 16)


def dtype_of(ty: Json) -> np.dtype[Any]:
    match ty:
        case {"scalar": name}:
            return np.dtype(_NUMPY_NAMES[name])
        case {"complex": part}:
            return np.dtype("complex64" if part == "f32" else "complex128")
        case {"vec": [lane, lanes]}:
            return np.dtype((_NUMPY_NAMES[lane], 4 if lanes == 3 else lanes))
    fields = ty["struct"]["fields"]
    layout = {
        "names": [field["name"] for field in fields],
        "formats": [dtype_of(field["type"]) for field in fields],
        "offsets": [field["offset"] for field in fields],
        "itemsize": ty["struct"]["size"],
        "aligned": True,
    }
    return np.dtype(layout)  # type: ignore[call-overload, no-any-return]


@functools.cache
def on_device(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """What a host array's elements become in a copy: native in byte order, and with records aligned as in C."""
    if not dtype.names:
        return dtype.newbyteorder("=")
    aligned = np.dtype([(name, on_device(dtype[name])) for name in dtype.names], align=True)
    return dtype if aligned == dtype else aligned


def element(ty: Json) -> Element:
    return Element(json.dumps(ty))


@functools.cache
def element_of(dtype: np.dtype[Any]) -> Element:
    return element(type_of(dtype))
