"""Copies a launch's host arrays to a device and back. Arrays that overlap on the host overlap there too."""

import ctypes
from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ._array import DeviceArray, Host, address_of, steps_of, to_device, zeros_on_device
from ._core import Device

Staged = tuple[DeviceArray, Callable[[], object]]
"""An array's copy, and what copies it back."""

_ALIGNMENT = 16


def stage(arrays: dict[int, Host], device: Device) -> dict[int, Staged]:
    staged: dict[int, Staged] = {}
    for group in _overlapping(arrays):
        members = [arrays[key] for key in group]
        # A stride of 0 makes an array overlap itself.
        alone = len(group) == 1 and (0 not in members[0].strides or not members[0].size)
        staged.update(zip(group, [_alone(members[0], device)] if alone else _together(members, device), strict=True))
    return staged


def _overlapping(arrays: dict[int, Host]) -> list[list[int]]:
    groups: list[list[int]] = []
    end = 0
    for (low, high), key in sorted((byte_bounds(array), key) for key, array in arrays.items() if array.size):
        if low >= end:
            groups.append([])
        groups[-1].append(key)
        end = max(end, high)
    return groups + [[key] for key, array in arrays.items() if not array.size]


def _alone(host: Host, device: Device) -> Staged:
    copy = to_device(host, device)
    return copy, lambda: copy.copy_to_host(host)


def _together(hosts: list[Host], device: Device) -> list[Staged]:
    lows, highs = zip(*map(byte_bounds, hosts), strict=True)
    low, high = min(lows), max(highs)
    start = low - low % _ALIGNMENT
    memory = zeros_on_device(high - start, np.uint8, device=device)
    memory[low - start :] = np.frombuffer((ctypes.c_char * (high - low)).from_address(low), np.uint8)

    def view(host: Host) -> Staged:
        offset, steps = address_of(host) - start, steps_of(host.strides, host.itemsize)
        copy = DeviceArray._view(memory, device, host.dtype, memory._address + offset, host.shape, steps)
        return copy, lambda: copy.copy_to_host(host)

    return [view(host) for host in hosts]
