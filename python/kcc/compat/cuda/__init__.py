"""The host side of `numba.cuda`. Any other name here stands for device code."""

import contextlib
import json
import sys
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ... import _core, _devices
from ..._array import DeviceArray, Host, ShapeLike, zeros_on_device
from ..._array import to_device as _to_device
from ..._elements import dtype_of
from ..._errors import DeviceError
from ..._interchange import array_of, from_interface
from ..._names import device_name
from .. import types
from .._numba import NumbaKernel, decorate
from . import libdevice, random
from ._gpus import current_context, get_current_device, list_devices, select_device
from ._reduce import Reduce
from ._streams import Event, Stream, default_stream, event, event_elapsed_time, external_stream, stream

__all__ = ["Event", "Stream", "default_stream", "event", "event_elapsed_time", "external_stream", "stream"]
__all__ += ["current_context", "get_current_device", "libdevice", "list_devices", "random", "select_device"]

CudaSupportError = CudaAPIError = DeviceError
DeviceNDArray = DeviceArray
reduce = Reduce
legacy_default_stream = default_stream

# What programs reach through the modules of Numba's driver is all in this one.
cudadrv = devicearray = devices = driver = error = sys.modules[__name__]

_F = TypeVar("_F")


def __getattr__(name: str) -> Any:
    if name == "gpus":
        return list_devices()
    return getattr(types, name) if name in types.__all__ else device_name("numba.cuda", name)


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Makes a kernel, or with `device` a device function."""
    return decorate(NumbaKernel, func_or_sig, device, options)


def synchronize() -> None:
    _devices.get_device().synchronize()


def to_device(obj: Any, stream: object = 0, copy: bool = True, to: DeviceArray | None = None) -> DeviceArray:
    if to is None and is_cuda_array(obj):
        return as_cuda_array(obj)
    if to is None:
        return _to_device(obj) if copy else device_array_like(obj)
    if copy:
        to.copy_to_device(obj)
    return to


def device_array(
    shape: ShapeLike, dtype: DTypeLike = np.float64, strides: None = None, order: str = "C", stream: object = 0
) -> DeviceArray:
    if strides is not None:
        raise ValueError("kcc allocates arrays in C or Fortran order, not by strides")
    return zeros_on_device(shape, dtype, order)


def device_array_like(ary: Any, stream: object = 0) -> DeviceArray:
    fortran = ary._is_fortran() if isinstance(ary, DeviceArray) else np.isfortran(ary)
    return zeros_on_device(ary.shape, ary.dtype, "F" if fortran else "C")


def pinned_array(shape: Any, dtype: DTypeLike = np.float64, strides: None = None, order: Any = "C") -> Host:
    """An ordinary array, since kcc's copies are synchronous."""
    return np.empty(shape, dtype, order)


def pinned_array_like(ary: Any) -> Host:
    return np.empty(ary.shape, ary.dtype)


def pinned(*arrays: Host) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()


@contextlib.contextmanager
def defer_cleanup() -> Iterator[None]:
    yield


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, DeviceArray) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceArray:
    array = array_of(obj)
    if not isinstance(array, _core.Array):
        raise TypeError(f"this {type(obj).__name__} is not an array on a device")
    dtype = dtype_of(json.loads(array._element))
    return DeviceArray._view(array, array.device, dtype, array._address, array.shape, array._steps, array._stream)


def from_cuda_array_interface(desc: dict[str, Any], owner: object = None, sync: bool = True) -> DeviceArray:
    return from_interface(desc, owner)


def is_available() -> bool:
    return any(name.startswith("cuda") for name in _core.devices())


def is_supported_version() -> bool:
    return True


is_float16_supported = is_supported_version


def require_context(function: _F) -> _F:
    """A device is opened when it is first used."""
    return function


def detect() -> bool:
    print(f"kcc's devices: {', '.join(_core.devices())}")
    return is_available()


def profile_start() -> None:
    """Only waits: a profiler sees the whole program."""
    synchronize()


profile_stop = profile_start
profiling = defer_cleanup


def close() -> None:
    get_current_device().reset()
