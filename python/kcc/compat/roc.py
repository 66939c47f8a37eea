"""The host side of `numba.roc`. Any other name here stands for device code."""

from typing import Any

from .. import _core
from .._errors import LaunchError
from .._names import device_name
from ._numba import NumbaKernel, decorate
from .cuda import device_array, device_array_like, stream, synchronize, to_device

__all__ = ["device_array", "device_array_like", "stream", "synchronize", "to_device"]


class HsaKernelLaunchError(LaunchError):
    """The launch was refused."""


class RocKernel(NumbaKernel):
    _dialect = "numba.roc"

    def _translate(self, error: BaseException) -> BaseException:
        return HsaKernelLaunchError(*error.args) if type(error) is LaunchError else super()._translate(error)


def __getattr__(name: str) -> Any:
    return device_name("numba.roc", name)


def jit(signature: Any = None, device: bool = False, **options: Any) -> Any:
    """Makes a kernel, or with `device` a device function."""
    return decorate(RocKernel, signature, device, options)


def is_available() -> bool:
    return any(name.startswith("hsa") for name in _core.devices())
