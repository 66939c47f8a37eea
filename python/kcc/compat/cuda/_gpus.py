"""Numba's devices and contexts."""

import json
from types import SimpleNamespace
from typing import Self

from ... import _core
from ..._devices import get_device, set_device


class Gpu:
    """A device and its limits. In a `with` statement it is the current one."""

    MAX_THREADS_PER_BLOCK = 1024
    MAX_SHARED_MEMORY_PER_BLOCK = 48 * 1024
    MAX_BLOCK_DIM_X, MAX_BLOCK_DIM_Y, MAX_BLOCK_DIM_Z = 1024, 1024, 64
    MAX_GRID_DIM_X, MAX_GRID_DIM_Y, MAX_GRID_DIM_Z = 2**31 - 1, 65535, 65535

    def __init__(self, device: _core.Device) -> None:
        info = json.loads(device._info)
        self._device = device
        self._outer: list[_core.Device] = []
        self.id = int(device.name.partition(":")[2] or 0)
        self.name: bytes = info["name"].encode()
        target: str = info["target"]
        self.compute_capability = divmod(int(target.removeprefix("sm_")) if target.startswith("sm_") else 0, 10)
        self.WARP_SIZE: int = info["warp_size"]
        self.MULTIPROCESSOR_COUNT: int = info["processors"]
        self.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: int = info["max_shared_bytes"]

    def __enter__(self) -> Self:
        self._outer.append(get_device())
        set_device(self._device)
        return self

    def __exit__(self, *error: object) -> None:
        set_device(self._outer.pop())


def list_devices() -> list[Gpu]:
    """The GPUs, or where there is none, `cpu`."""
    *gpus, cpu = _core.devices()
    return [Gpu(_core.Device(name)) for name in gpus or [cpu]]


def get_current_device() -> Gpu:
    return Gpu(get_device())


def select_device(device_id: int) -> Gpu:
    *gpus, cpu = _core.devices()
    set_device((gpus or [cpu])[device_id])
    return get_current_device()


def current_context() -> SimpleNamespace:
    return SimpleNamespace(device=get_current_device(), synchronize=get_device().synchronize)
