"""The names of `numba.cuda.libdevice`, which stand for device code."""

from typing import Any

from ..._names import device_name


def __getattr__(name: str) -> Any:
    return device_name("numba.cuda.libdevice", name)
