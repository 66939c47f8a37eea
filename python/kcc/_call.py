"""A launch that needs Python: for host arrays, keywords, defaults, compound values or outputs left out."""

import ast
import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arguments import prepare_value, retype
from ._capture import constant_text
from ._compiler import Json
from ._core import Array, Configured, Instance
from ._devices import get_device
from ._elements import dtype_of
from ._errors import LaunchError
from ._interchange import array_of, zeros_like
from ._staging import stage


@dataclass
class Call:
    description: Json
    narrow: bool
    launch: Configured

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        parameters = self.description["parameters"]
        given = self._bind(args, kwargs)
        values = [self._prepare(parameter, given) for parameter in parameters]
        resident = (value.device for value in values if isinstance(value, Array))
        device = next(resident, None) or self.launch._device or get_device()

        hosts = {at: value for at, value in enumerate(values) if isinstance(value, np.ndarray)}
        with self._blaming("an array"):
            staged = stage(hosts, device)
        for at, parameter in enumerate(parameters):
            if isinstance(array := staged[at][0] if at in staged else values[at], Array):
                with self._blaming(f"parameter `{parameter['name']}`"):
                    values[at] = retype(array, parameter["type"])
        instance = self.launch._instance(device, values)
        if any(value is None for value in values):
            return self._run_with_new_outputs(instance, given, values)

        read_only = {each["name"] for each in json.loads(instance.parameters) if each["read_only"]}
        written = [at for at in hosts if parameters[at]["name"] not in read_only]
        for at in written:
            if not hosts[at].flags.writeable:
                raise self._refusal(f"it writes `{parameters[at]['name']}`, but the array is read-only")
        self.launch._launch(instance, values)
        for at in written:
            staged[at][1]()
        if hosts and not written:
            device.synchronize()
        return None

    def _run_with_new_outputs(self, instance: Instance, given: dict[str, Any], values: list[Any]) -> Any:
        types = {each["name"]: each["type"] for each in json.loads(instance.parameters)}
        names = [
            each["name"] for each, value in zip(self.description["parameters"], values, strict=True) if value is None
        ]
        model = next((value for value in given.values() if array_of(value) is not None), None)
        made = {}
        for name, shape in zip(names, self.launch._left_out_shapes(instance, values), strict=True):
            array = types[name]["array"]
            made[name] = zeros_like(model, shape, dtype_of(array["element"]), "F" if array["layout"] == "f" else "C")
        self.run((), given | made)
        return tuple(made.values()) if len(made) > 1 else made[names[0]]

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        names = [parameter["name"] for parameter in self.description["parameters"]]
        takes = f"it takes ({', '.join(names)})"
        if len(args) > len(names):
            raise self._refusal(f"{takes}, but the number of arguments is {len(args)}")
        given = dict(zip(names, args, strict=False))
        for name in kwargs:
            if name in given or name not in names:
                raise self._refusal(f"{takes}, but `{name}` is {'given twice' if name in given else 'not among them'}")
        return given | kwargs

    def _prepare(self, parameter: Json, given: dict[str, Any]) -> object:
        """None stands for an output that is left out."""
        name, default = parameter["name"], parameter["default"]
        if name not in given and default is None:
            if self.description["kind"] == "loops" and not parameter["const"]:
                return None
            raise self._refusal(f"parameter `{name}` has no argument")
        with self._blaming(f"parameter `{name}`"):
            if parameter["const"]:
                return constant_text(given[name]) if name in given else default
            value = given[name] if name in given else ast.literal_eval(default)
            array = array_of(value)
            return prepare_value(value, parameter["type"], self.narrow) if array is None else array

    @contextlib.contextmanager
    def _blaming(self, what: str) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError, OverflowError, AttributeError, BufferError) as error:
            raise self._refusal(f"{what}: {error}") from None

    def _refusal(self, reason: str) -> LaunchError:
        return LaunchError(f"cannot launch `{self.description['name']}`: {reason}")
