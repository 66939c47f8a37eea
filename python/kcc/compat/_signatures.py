"""Numba's signatures, and what the compiler makes of them."""

import ast
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._compiler import Json
from .._elements import dtype_of, type_of
from .._names import Name


class Scalar(Name):
    """Subscripted it is an array type, called on types a signature, and called on a number that number."""

    def __getattr__(self, name: str) -> Any:
        if name == "dtype" and self._path != "void":
            return np.dtype("bool" if self._path == "boolean" else self._path)
        raise AttributeError(name)

    def __getitem__(self, axes: Any) -> Any:
        steps = [axis.step for axis in (axes if isinstance(axes, tuple) else [axes])]
        return ArrayType(self, len(steps), "C" if steps[-1] == 1 else "F" if steps[0] == 1 else "A")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if all(isinstance(each, Scalar | ArrayType) for each in args):
            return Signature(self, args)
        return self.dtype.type(*args)

    def __repr__(self) -> str:
        return self._path


@dataclass(frozen=True, repr=False)
class ArrayType:
    dtype: Scalar
    ndim: int
    layout: str

    def __repr__(self) -> str:
        dense = {"C": self.ndim - 1, "F": 0}.get(self.layout)
        return f"{self.dtype}[{', '.join('::1' if axis == dense else ':' for axis in range(self.ndim))}]"


Type = Scalar | ArrayType


class Signature(NamedTuple):
    return_type: Scalar | None
    args: tuple[Type, ...]


def tuple_result(*types: object, **named: object) -> Scalar:
    """Numba's `Tuple` and `UniTuple`. A function with no declared result returns its tuple as it made it."""
    return _TUPLE


_TUPLE = Scalar("numba", "Tuple(())")


def _own(ty: Any) -> Any:
    """One of Numba's own type objects as one of these."""
    if str(ty).startswith(("Tuple(", "UniTuple(")):
        return _TUPLE
    if hasattr(ty, "layout"):
        return ArrayType(_own(ty.dtype), ty.ndim, ty.layout)
    return _evaluate(ast.Name("boolean" if str(ty) == "bool" else str(ty))) if not isinstance(ty, str) else _parse(ty)


def _parse(text: str) -> Any:
    return _evaluate(ast.parse(text.strip(), mode="eval").body)


def _evaluate(node: ast.expr) -> Any:
    from . import types

    match node:
        case ast.Name(name) | ast.Attribute(attr=name) if name in types.__all__:
            return getattr(types, name)
        case ast.Constant(int(count)):
            return count
        case ast.Tuple(items) | ast.List(items):
            return tuple(map(_evaluate, items))
        case ast.Slice(None, None, step):
            return slice(None, None, step and ast.literal_eval(step))
        case ast.Subscript(element, axes):
            return _evaluate(element)[_evaluate(axes)]
        case ast.Call(result, arguments):
            return _evaluate(result)(*map(_evaluate, arguments))
    raise TypeError(f"kcc has no type for `{ast.unparse(node)}` in a signature")


def signature_of(given: Any) -> Signature:
    if isinstance(given, str):
        given = _parse(given)
    result = getattr(given, "return_type", None)
    args = tuple(map(_own, getattr(given, "args", given if isinstance(given, tuple) else [given])))
    if _TUPLE in args:
        raise TypeError("kcc has no tuple parameters in a signature; leave the signature out")
    return Signature(result and _own(result), args)


def argument_of(ty: Type) -> Json:
    if isinstance(ty, Scalar):
        return {"typed": {"value": type_of(ty.dtype)}}
    layout = {"C": "c", "F": "f", "A": "strided"}[ty.layout]
    return {"typed": {"array": {"element": type_of(ty.dtype.dtype), "rank": ty.ndim, "layout": layout}}}


def type_of_argument(argument: Json) -> object:
    match argument:
        case {"typed": {"array": {"element": element, "rank": rank, "layout": layout}}}:
            return ArrayType(_scalar(element), rank, {"c": "C", "f": "F", "strided": "A"}[layout])
        case {"typed": {"value": value}}:
            return _scalar(value)
    return argument["const"]


def _scalar(ty: Json) -> Scalar:
    name = str(dtype_of(ty))
    return Scalar("numba", "boolean" if name == "bool" else name)
