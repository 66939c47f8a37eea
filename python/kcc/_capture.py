"""Turns a Python function, and all that it reaches, into modules for the compiler.

Each function gets a module of its own, so that names from different scopes cannot clash. The
function stands at its own line there, and below it come the values of the names that it uses.
"""

import ast
import enum
from dataclasses import dataclass, field
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np

from ._compiler import Json
from ._definition import Definition
from ._errors import CompileError
from ._names import SCALARS, Name, Subscripted

_FOLDER = "/<python>"
_LIBRARIES = ("cmath", "cupy", "cupyx", "kcc", "math", "numba", "numpy", "operator")
"""The compiler has modules of these names."""
_COMPAT = {"cuda": "numba.cuda", "roc": "numba.roc", "jit": "cupyx.jit"}
_MOST_CONSTANT_BYTES = 64 * 1024


def _library_of(module: ModuleType) -> str | None:
    """What the compiler calls a module, if it has its own."""
    match module.__name__.split("."):
        case ["kcc", "compat", first, *rest] if first in _COMPAT:
            return ".".join([_COMPAT[first], *rest])
        case ["kcc", "compat", *_] | ["numba", "core", "types"]:
            return "numba"
        case [first, *_] if first in _LIBRARIES:
            return module.__name__
    return None


def _number_text(number: float) -> str:
    return {"inf": "1e999", "-inf": "-1e999", "nan": "(1e999 - 1e999)"}.get(repr(number), repr(number))


def constant_text(value: Any, prelude: str = "") -> str:
    """An expression for a number, a type or a tuple of them. `prelude` goes before the language's names."""
    if isinstance(value, enum.Enum):
        value = value.value
    match value:
        case np.generic() if value.dtype.kind in "biufc":
            return f"{constant_text(value.dtype, prelude)}({constant_text(value.item(), prelude)})"
        case bool() | str() | NoneType():
            return repr(value)
        case int():
            return repr(int(value))
        case float():
            return _number_text(float(value))
        case complex():
            return f"{prelude}complex({_number_text(value.real)}, {_number_text(value.imag)})"
        case tuple() | list():
            return f"({''.join(f'{constant_text(each, prelude)}, ' for each in value)})"
        case Name() if value._module == "kcc":
            return prelude + value._path
        case Subscripted(base, items):
            parts = (_index_text(each, prelude) for each in (items if isinstance(items, tuple) else [items]))
            return f"{constant_text(base, prelude)}[{', '.join(parts) or '()'}]"
    dtype: Any = np.dtype(value) if isinstance(value, type) and value in (bool, int, float, complex) else None
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        dtype = np.dtype(value)
    if dtype is not None and dtype.name in ("bool", *SCALARS.values()):
        return f"{prelude}{dtype.name}"
    raise TypeError(f"this {type(value).__name__} is not a compile-time value")


def _index_text(index: object, prelude: str) -> str:
    if isinstance(index, slice):
        return ":" if index.step is None else f"::{index.step}"
    return constant_text(index, prelude)


@dataclass
class _Unit:
    name: str
    shown: str
    lines: list[str] = field(default_factory=list)
    bindings: dict[str, str] = field(default_factory=dict)
    """The statement that gives each name its value."""

    def use(self, library: str) -> str:
        """Imports one of the compiler's modules, and returns its name here."""
        alias = "_" + library.replace(".", "_")
        self.bindings[alias] = f"import {library} as {alias}"
        return alias

    def file(self) -> Json:
        text = "\n".join([*self.lines, *self.bindings.values(), ""])
        return {"path": f"{_FOLDER}/{self.name}.py", "name": self.shown, "text": text}


class _Capture:
    def __init__(self) -> None:
        self.units: dict[int, tuple[object, _Unit]] = {}
        """By the identity of a function or of an object with attributes, which is kept alive."""

    def unit_for(self, value: object, shown: str) -> _Unit:
        return self.units.setdefault(id(value), (value, _Unit(f"_unit{len(self.units)}", shown)))[1]

    def define(self, definition: Definition) -> _Unit:
        unit = self.unit_for(definition.target, definition.file)
        if unit.lines:
            return unit
        excerpts = [each.excerpt() for each in (definition, *definition.companions)]
        for excerpt in excerpts:
            excerpt.append_to(unit.lines)
            unit.bindings[excerpt.definition.name] = ""
        unit.bindings["_dialect"] = f"import {definition.dialect} as _dialect"
        for node, name, value, needed in (use for excerpt in excerpts for use in excerpt.uses):
            try:
                self.bind(unit, name, value, ast.unparse(node).split(".")[1:])
            except (TypeError, AttributeError) as error:
                if needed:
                    file, line = definition.file, node.lineno
                    message = f"{file}:{line}: a kernel cannot use `{ast.unparse(node)}`: {error}"
                    raise CompileError(message, file, line, "host-value") from None
        return unit

    def bind(self, unit: _Unit, name: str, value: Any, attributes: list[str]) -> None:
        if attributes and _is_namespace(value):
            space = self.unit_for(value, f"<{name}>")
            self.bind(space, attributes[0], getattr(value, attributes[0]), attributes[1:])
            unit.bindings[name] = f"import {space.name} as {name}"
        elif name not in unit.bindings:
            unit.bindings[name] = self.statement(unit, name, value)

    def statement(self, unit: _Unit, name: str, value: Any) -> str:
        if isinstance(value, ModuleType) and (library := _library_of(value)):
            return f"import {library} as {name}"
        if origin := _origin_of(value):
            library, path = origin
            if path.isidentifier():
                return f"from {library} import {path} as {name}"
            return f"{name} = {unit.use(library)}.{path}"
        if definition := _definition_of(value):
            return f"from {self.define(definition).name} import {definition.name} as {name}"
        prelude = unit.use("kcc") + "."
        text = _table_text(value, prelude) if isinstance(value, np.ndarray) else constant_text(value, prelude)
        return f"{name} = {text}"


def _origin_of(value: Any) -> tuple[str, str] | None:
    """The compiler's module and name for one of a library's functions or types."""
    if isinstance(value, Name):
        return value._module, value._path
    if isinstance(value, np.ufunc):
        return "numpy", value.__name__
    if type(value).__module__.startswith(("numba.core.types", "numba.cuda.types")):
        return "numba", str(value)
    if isinstance(value, BuiltinFunctionType | FunctionType):
        module = (value.__module__ or "").lstrip("_").replace("builtins", "kcc")
        if module in _LIBRARIES:
            return module, value.__name__
    return None


def _definition_of(value: Any) -> Definition | None:
    if isinstance(own := getattr(value, "_definition", None), Definition):
        return own
    # Numba's compiled functions keep the plain one. So do its ufuncs.
    if isinstance(function := getattr(getattr(value, "_dispatcher", value), "py_func", None), FunctionType):
        return Definition(function, "_dialect.jit(device=True)", "numba.cuda")
    return Definition(value) if isinstance(value, FunctionType) else None


def _is_namespace(value: Any) -> bool:
    """Whether a kernel can use only the attributes of a value, as with a module, an enum or `self`."""
    if isinstance(value, ModuleType):
        return _library_of(value) is None
    if isinstance(value, enum.Enum) or hasattr(value, "_fields"):
        return True
    is_value = isinstance(value, int | float | complex | tuple | np.generic | np.ndarray | Name)
    return not is_value and not hasattr(value, "_definition")


def _table_text(array: np.ndarray[Any, Any], prelude: str) -> str:
    if array.ndim == 0:
        return constant_text(array[()], prelude)
    if array.nbytes > _MOST_CONSTANT_BYTES:
        raise TypeError(
            f"a captured array is a constant table, of up to {_MOST_CONSTANT_BYTES} bytes; pass it as an argument"
        )
    items = ", ".join(constant_text(item, prelude) for item in array.ravel().tolist())
    table = f"{prelude}constant({constant_text(array.dtype, prelude)}, [{items}])"
    return table if array.ndim == 1 else f"{table}.reshape({array.shape})"


def capture(definition: Definition) -> Json:
    """The files that the compiler needs for a definition, its own first."""
    state = _Capture()
    state.define(definition)
    return [unit.file() for _, unit in state.units.values()]


def source_of_caller(source: Json, name: str, dialect: str, decorator: str, parameters: list[str], call: str) -> Json:
    """A captured function's source, under a new kernel of the same name that calls it with the arguments `call`."""
    unit = _Unit("_caller", f"<launch of {name}>")
    unit.lines = [f"@{unit.use(dialect)}.{decorator}", f"def {name}({', '.join(parameters)}):", f"    _called({call})"]
    unit.bindings["_called"] = f"from {PurePath(source['path']).stem} import {name} as _called"
    return source | {"path": unit.file()["path"], "files": [unit.file(), *source["files"]]}
