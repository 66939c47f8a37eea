"""Kernels: from a call's arguments to a compiled instance and its launch."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from . import _core
from ._call import Call
from ._compiler import Json, ask
from ._core import Configured, Device, Dispatcher
from ._definition import Definition
from ._errors import LaunchError

_MOST_BLOCKS = 4
"""How many block shapes an instance is specialised for. Any others share one build."""

_loaded: dict[str, _core.Instance] = {}
"""Code is never unloaded, since a CUDA graph may hold it."""


@dataclass
class Instance:
    """A kernel compiled for one list of argument types and one device."""

    signature: str
    device: Device
    _build: Json = field(repr=False)
    _blocks: set[tuple[int, ...]] = field(repr=False)

    @property
    def assembly(self) -> str:
        """PTX, or AMD's assembly, of all the instance's variants. For `cpu` it is PTX."""
        return assembly_of(self._build, self.device)


def assembly_of(build: Json, device: Device) -> str:
    info = None if device.name == "cpu" else json.loads(device._info)
    return ask({"build": [{**build, "device": info, "block": None}, "assembly"]}).decode()


class Kernel(Dispatcher):
    """Launch it as `kernel[grid, block](...)`, or a loop kernel as `kernel(...)`."""

    _narrow: bool = False
    """Python's numbers have 32 bits where they fit."""
    _wraps: ClassVar[bool] = False
    """An integer that its parameter cannot hold keeps its low bits."""
    _definition: Definition
    """Of a kernel that was made from a Python function."""

    def __init__(self, name: str, source: Callable[[], Json]) -> None:
        self.__name__ = name
        self._read_source = source
        self._instances: dict[tuple[str, str], Instance] = {}

    @property
    def instances(self) -> list[Instance]:
        """Those that launches have needed so far."""
        return list(self._instances.values())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Launches a loop kernel, and returns the arrays that it made for the outputs left out."""
        if self._description["kind"] != "loops":
            name = self.__name__
            raise LaunchError(f"`{name}` is a thread kernel; launch it as {name}[grid, block](...)")
        return self[1, 1](*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self.__name__, self._source), self._state()

    def __repr__(self) -> str:
        return f"<kcc kernel {self.__name__}>"

    def _state(self) -> dict[str, Any]:
        """The attributes to pickle."""
        return {"__doc__": self.__doc__}

    @functools.cached_property
    def _source(self) -> Json:
        return self._read_source()

    @functools.cached_property
    def _description(self) -> Json:
        return json.loads(ask({"describe": [self._source, self.__name__]}))["functions"][0]

    def _rules(self) -> str:
        rules = {"roles": self._roles(), "narrow": self._narrow, "wraps": self._wraps}
        return json.dumps(rules | {"by_order": self._is_threads()})

    def _is_threads(self) -> bool:
        return bool(self._description["kind"] == "threads")

    def _roles(self) -> list[str]:
        def role(parameter: Json) -> str:
            declared = parameter["type"]
            if declared is None:
                return "const" if parameter["const"] else "generic"
            inner = declared.get("value") or declared.get("pointer") or declared["array"]["element"]
            return "special" if "vec" in inner or "struct" in inner else "fixed"

        if self._description["kind"] is None:
            raise LaunchError(f"`{self.__name__}` is a device function; only a kernel can be launched")
        return [role(parameter) for parameter in self._description["parameters"]]

    def _translate(self, error: BaseException) -> BaseException:
        """What a failed launch raises."""
        return error

    def _choose(self, arguments: list[Json]) -> list[Json]:
        """What to instantiate the parameters with, given what a call has for them."""
        return arguments

    def _instantiate(self, device: Device, given: str, block: tuple[int, ...]) -> _core.Instance:
        arguments = self._choose(json.loads(given))
        key = (json.dumps(arguments), device.name)
        blocks = self._instances[key]._blocks if key in self._instances else set()
        suits = device.name != "cpu" and self._is_threads() and min(block) > 0
        special = suits and block[0] * block[1] * block[2] <= 1024 and len(blocks | {block}) <= _MOST_BLOCKS
        build = {"source": self._source, "name": self.__name__, "arguments": arguments}
        loaded = _load({**build, "device": json.loads(device._info), "block": block if special else None}, device)
        self._instances.setdefault(key, Instance(loaded.signature, device, build, blocks))
        blocks.update([block] if special else [])
        return loaded

    def _prepare_and_launch(self, launch: Configured, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        return Call(self._description, self._narrow, launch).run(args, kwargs or {})


def _load(build: Json, device: Device) -> _core.Instance:
    key = json.dumps(build)
    if key not in _loaded:
        plan = ask({"build": [build, "module" if device.name == "cpu" else "manifest"]})
        instance = _core.Instance(device, plan, lambda entry: ask({"build": [build, {"image": entry}]}))
        _loaded.setdefault(key, instance)
    return _loaded[key]


def _restore(kind: type[Kernel], name: str, source: Json) -> Kernel:
    kernel = kind.__new__(kind)
    Kernel.__init__(kernel, name, lambda: source)
    return kernel
