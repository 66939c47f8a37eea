"""Makes any argument into one that `_core` takes."""

import json
from types import NoneType
from typing import Any

import numpy as np

from ._capture import constant_text
from ._compiler import Json
from ._core import Array, Value
from ._elements import dtype_of, element, element_of, on_device, type_of
from ._names import Name


def prepare_value(value: Any, declared: Json, narrow: bool) -> object:
    """For an argument that is not an array. `declared` is its parameter's type, if that is fixed."""
    ty = declared and declared.get("value")
    if ty and "scalar" not in ty:
        return Value(element(ty), _bytes_of(value, ty))
    if isinstance(value, complex) and not isinstance(value, np.generic):
        value = np.complex64(value) if narrow else np.complex128(value)
    if isinstance(value, np.complexfloating | np.void):
        dtype = on_device(value.dtype)
        return Value(element_of(dtype), np.array(value).astype(dtype).tobytes())
    if isinstance(value, np.bool | np.number) and value.dtype.char not in "gGm":
        return value
    if isinstance(value, int) and not isinstance(value, bool) and not -(2**63) <= value < 2**64:
        raise OverflowError(f"{value} does not fit in 64 bits")
    for number in (bool, int, float):
        if isinstance(value, number):
            return number(value)
    if declared is None and _is_numbers(value):
        ty = _type_of_numbers(value, narrow)
        return Value(element(ty), _bytes_of(value, ty))
    if isinstance(value, tuple) and any(hasattr(item, "shape") and item.shape for item in value):
        raise TypeError("a kernel cannot take a tuple of arrays; pass each one on its own")
    if declared is None and isinstance(value, tuple | str | type | np.dtype | Name | NoneType):
        return constant_text(value)
    raise TypeError(f"a kernel cannot take this {type(value).__name__}")


def _is_numbers(value: Any) -> bool:
    """Whether it is a number, or a tuple that holds only numbers and such tuples."""
    if isinstance(value, tuple):
        return bool(value) and all(map(_is_numbers, value))
    return isinstance(value, int | float | complex | np.number | np.bool)


def _type_of_numbers(value: Any, narrow: bool) -> Json:
    """A named tuple is a struct. The compiler makes a struct that is called `tuple` a tuple again."""
    if not isinstance(value, tuple):
        dtype = np.asarray(value).dtype
        shorter = {int: np.int32, float: np.float32, complex: np.complex64}.get(type(value))
        fits = not isinstance(value, int) or -(2**31) <= value < 2**31
        return type_of(np.dtype(shorter) if narrow and shorter and fits else dtype)
    names = getattr(value, "_fields", None) or [f"item{at}" for at in range(len(value))]
    types = [_type_of_numbers(item, narrow) for item in value]
    struct = type_of(np.dtype(list(zip(names, map(dtype_of, types), strict=True)), align=True))["struct"]
    fields = [field | {"type": ty} for field, ty in zip(struct["fields"], types, strict=True)]
    return {"struct": struct | {"name": "Record" if hasattr(value, "_fields") else "tuple", "fields": fields}}


def _bytes_of(value: Any, ty: Json) -> bytes:
    place = np.zeros((), dtype_of(ty))
    _fill(place, value, ty)
    return place.tobytes()


def _fill(place: Any, value: Any, ty: Json) -> None:
    if "struct" in ty:
        fields = ty["struct"]["fields"]
        is_sequence = isinstance(value, tuple | np.void)
        parts = list(value) if is_sequence else [getattr(value, each["name"]) for each in fields]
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
