"""Makes any argument into one that `_core` takes."""

import json
from types import NoneType
from typing import Any

import numpy as np

from ._capture import constant_text
from ._compiler import Json
from ._core import Array, Value
from ._elements import dtype_of, element, element_of, type_of
from ._names import Name


def prepare_value(value: Any, declared: Json, narrow: bool) -> object:
    """For an argument that is not an array. `declared` is its parameter's type, if that is fixed."""
    ty = declared and declared.get("value")
    if ty and "scalar" not in ty:
        return Value(element(ty), _bytes_of(value, ty))
    if isinstance(value, complex) and not isinstance(value, np.generic):
        value = np.complex64(value) if narrow else np.complex128(value)
    if isinstance(value, np.complexfloating | np.void):
        return Value(element_of(value.dtype), value.tobytes())
    if isinstance(value, np.bool | np.number) and value.dtype.char not in "gGm":
        return value
    if isinstance(value, int) and not isinstance(value, bool) and not -(2**63) <= value < 2**64:
        raise OverflowError(f"{value} does not fit in 64 bits")
    for number in (bool, int, float):
        if isinstance(value, number):
            return number(value)
    if declared is None and isinstance(value, tuple) and _is_vector(value):
        ty = {"vec": [type_of(np.array(value).dtype)["scalar"], len(value)]}
        return Value(element(ty), _bytes_of(value, ty))
    if declared is None and isinstance(value, tuple | str | type | np.dtype | Name | NoneType):
        return constant_text(value)
    raise TypeError(f"a kernel cannot take this {type(value).__name__}")


def _is_vector(value: tuple[Any, ...]) -> bool:
    kinds = set(map(type, value))
    return 2 <= len(value) <= 4 and len(kinds) == 1 and issubclass(kinds.pop(), int | float | np.integer | np.floating)


def _bytes_of(value: Any, ty: Json) -> bytes:
    place = np.zeros((), dtype_of(ty))
    _fill(place, value, ty)
    return place.tobytes()


def _fill(place: Any, value: Any, ty: Json) -> None:
    if "struct" in ty:
        fields = ty["struct"]["fields"]
        parts = value if isinstance(value, tuple | np.void) else [getattr(value, each["name"]) for each in fields]
        if len(parts) != len(fields):
            raise TypeError(f"{ty['struct']['name']} has {len(fields)} fields, not {len(parts)}")
        for field, part in zip(fields, parts, strict=True):
            _fill(place[field["name"]], part, field["type"])
    elif "vec" in ty:
        for lane, part in zip(range(ty["vec"][1]), value, strict=True):
            np.copyto(place[lane, ...], part)
    else:
        np.copyto(place, value)


def retype(array: Array, declared: Json) -> Array:
    """The array as one of the vectors or structs that its parameter names, if it is laid out as they are."""
    wanted = declared and (declared.get("pointer") or declared.get("array", {}).get("element"))
    given, shape, steps = json.loads(array._element), array.shape, array._steps
    if not wanted or wanted == given:
        return array
    if "vec" in wanted and given == {"scalar": wanted["vec"][0]} and shape:
        room = dtype_of(wanted).shape[0]
        if shape[-1] != room or steps[-1] != 1 or any(step % room for step in steps[:-1]):
            raise ValueError(f"an array of these vectors needs a contiguous last axis of {room}")
        shape, steps = shape[:-1], [step // room for step in steps[:-1]]
    elif not ("struct" in wanted and "struct" in given and dtype_of(wanted) == dtype_of(given)):
        return array
    return Array(array, array.device, element(wanted), array._address, shape, steps, array._stream)
