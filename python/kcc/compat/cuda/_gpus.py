"""Numba's devices and contexts."""

import json
import os
from typing import NamedTuple, Self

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
        self._memory: int | None = info["memory_bytes"]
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

    def reset(self) -> None:
        """Only waits: a device stays open for as long as the process."""
        self._device.synchronize()


class Gpus(list[Gpu]):
    @property
    def current(self) -> Gpu:
        return get_current_device()

    @property
    def lst(self) -> Self:
        return self


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Context:
    def __init__(self, device: Gpu) -> None:
        self.device = device
        self.synchronize = self.reset = device.reset
        self.memory_manager = self
        self.deallocations: list[object] = []
        """Always empty, since kcc frees memory at once."""

    def get_memory_info(self) -> MemoryInfo:
        """In bytes. A device that does not tell what is free is taken to be empty."""
        total = self.device._memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        free = self.device._device._free_bytes()
        return MemoryInfo(total if free is None else free, total)


def _names() -> list[str]:
    """Those of the GPUs, or where there is none, `cpu`."""
    *gpus, cpu = _core.devices()
    return gpus or [cpu]


def list_devices() -> Gpus:
    return Gpus(Gpu(_core.Device(name)) for name in _names())


def get_current_device() -> Gpu:
    return Gpu(get_device())


def select_device(device_id: int) -> Gpu:
    set_device(_names()[device_id])
    return get_current_device()


def current_context(devnum: int | None = None) -> Context:
    return Context(get_current_device() if devnum is None else select_device(devnum))
