"""Other libraries' arrays and streams."""

import sys
from typing import Any

import numpy as np

from . import _core
from ._array import DeviceArray, Host, dense_steps, steps_of, zeros_on_device
from ._core import Array, Device
from ._devices import get_device

_DLPACK_ON_HOST = (1, 3)
_DEFAULT_STREAM = 1
"""What both protocols call CUDA's legacy default stream."""


def stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    raise TypeError(f"{stream!r} is not a stream")


def _is_from(library: str, value: object) -> bool:
    return any(each.__module__.partition(".")[0] == library for each in type(value).__mro__)


def from_interface(interface: dict[str, Any], owner: object) -> DeviceArray:
    """A view of what a `__cuda_array_interface__` describes."""
    if interface.get("mask") is not None:
        raise TypeError("kernels cannot take a masked array")
    dtype, shape, address = np.dtype(interface["typestr"]), tuple(interface["shape"]), interface["data"][0]
    if dtype.kind == "V":
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    steps = steps_of(interface["strides"], dtype.itemsize) if interface.get("strides") else dense_steps(shape)
    device = Device._holding(address) if address else get_device()
    stream = 0 if interface.get("stream") == _DEFAULT_STREAM else interface.get("stream")
    return DeviceArray._view(owner, device, dtype, address, shape, steps, stream)


def array_of(value: Any) -> Array | Host | None:
    """A view of an array on a device or on the host, or None for what is not an array."""
    if isinstance(value, np.ndarray | Array):
        return value
    if borrowed := _core.borrow(value):
        return borrowed
    if _is_from("torch", value) and hasattr(value, "detach"):
        if not value.is_cuda:
            return np.from_dlpack(value.detach())
        stream = sys.modules["torch"].cuda.current_stream(value.device).cuda_stream
        return _core.from_capsule(value.detach().__dlpack__(stream=-1), stream)
    interface = getattr(value, "__cuda_array_interface__", None)
    # Only DLPack can ask a library that names no stream to finish its work first.
    if interface and ("stream" in interface or not hasattr(value, "__dlpack__")):
        return from_interface(interface, value)
    if not hasattr(value, "__dlpack__"):
        return None
    if value.__dlpack_device__()[0] in _DLPACK_ON_HOST:
        return np.from_dlpack(value)
    return _core.from_capsule(value.__dlpack__(stream=_DEFAULT_STREAM), 0)


def zeros_like(model: Any, shape: list[int], dtype: np.dtype[Any], order: Any) -> Any:
    """A new array of the same library as `model`, on its device."""
    if _is_from("torch", model):
        if order == "F":
            return zeros_like(model, shape[::-1], dtype, "C").permute(*reversed(range(len(shape))))
        return model.new_zeros((*shape, *dtype.shape), dtype=getattr(sys.modules["torch"], dtype.base.name))
    if _is_from("cupy", model):
        with model.device:
            return sys.modules["cupy"].zeros((*shape, *dtype.shape), dtype.base, order)
    array = array_of(model)
    if isinstance(array, Array):
        return zeros_on_device(shape, dtype, order, array.device)
    return np.zeros(shape, dtype, order)
