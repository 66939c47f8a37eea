"""The host side of `numba.cuda.random`: states that give the same streams as Numba's."""

from typing import Any

import numpy as np

from ..._array import DeviceArray, bytes_of, zeros_on_device
from ..._core import xoroshiro_states
from ..._names import device_name

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)


def __getattr__(name: str) -> Any:
    return device_name("numba.cuda.random", name)


def init_xoroshiro128p_states(states: DeviceArray, seed: int, subsequence_start: int = 0, stream: object = 0) -> None:
    host = np.empty(states.shape, xoroshiro128p_dtype)
    xoroshiro_states(int(seed) % 2**64, subsequence_start, bytes_of(host))
    states.copy_to_device(host)


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: object = 0) -> DeviceArray:
    states = zeros_on_device(n, xoroshiro128p_dtype)
    init_xoroshiro128p_states(states, seed, subsequence_start)
    return states
