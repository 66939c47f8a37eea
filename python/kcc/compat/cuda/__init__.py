"""The host side of `numba.cuda`. Any other name here stands for device code."""

import contextlib
import json
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ... import _core, _devices
from ..._array import DeviceArray, Host, ShapeLike, zeros_on_device
from ..._array import to_device as _to_device
from ..._elements import dtype_of
from ..._errors import DeviceError
from ..._interchange import array_of, from_interface
from ..._names import device_name
from .._numba import NumbaKernel, decorate
from . import libdevice, random
from ._reduce import Reduce
from ._streams import Event, Stream, default_stream, event, event_elapsed_time, external_stream, stream

__all__ = ["Event", "Stream", "default_stream", "event", "event_elapsed_time", "external_stream", "stream"]
__all__ += ["libdevice", "random"]

CudaSupportError = CudaAPIError = DeviceError
reduce = Reduce
devicearray = SimpleNamespace(DeviceNDArray=DeviceArray)
cudadrv = SimpleNamespace(devicearray=devicearray, driver=SimpleNamespace(CudaAPIError=CudaAPIError, Stream=Stream))


def __getattr__(name: str) -> Any:
    return device_name("numba.cuda", name)


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Makes a kernel, or with `device` a device function."""
    return decorate(NumbaKernel, "numba.cuda", func_or_sig, device, options)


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


def detect() -> bool:
    print(f"kcc's devices: {', '.join(_core.devices())}")
    return is_available()


def get_current_device() -> SimpleNamespace:
    device = _devices.get_device()
    info = json.loads(device._info)
    number = int(info["target"].removeprefix("sm_")) if info["target"].startswith("sm_") else 0
    return SimpleNamespace(
        id=int(device.name.partition(":")[2] or 0),
        name=info["name"].encode(),
        compute_capability=divmod(number, 10),
        WARP_SIZE=info["warp_size"],
        MULTIPROCESSOR_COUNT=info["processors"],
        MAX_THREADS_PER_BLOCK=1024,
        MAX_SHARED_MEMORY_PER_BLOCK=48 * 1024,
        MAX_SHARED_MEMORY_PER_BLOCK_OPTIN=info["max_shared_bytes"],
        **dict(zip(("MAX_BLOCK_DIM_X", "MAX_BLOCK_DIM_Y", "MAX_BLOCK_DIM_Z"), (1024, 1024, 64), strict=True)),
        **dict(zip(("MAX_GRID_DIM_X", "MAX_GRID_DIM_Y", "MAX_GRID_DIM_Z"), (2**31 - 1, 65535, 65535), strict=True)),
    )


def select_device(device_id: int) -> SimpleNamespace:
    _devices.set_device(f"cuda:{device_id}")
    return get_current_device()


def profile_start() -> None:
    """Only waits: a profiler sees the whole program."""
    synchronize()


profile_stop = profile_start


def close() -> None:
    """Only waits: a device stays open for as long as the process."""
    synchronize()
