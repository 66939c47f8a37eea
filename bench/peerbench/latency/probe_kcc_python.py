"""kcc's Python package, on its own arrays."""

from typing import Any

import kcc

from ..constants import BLOCK, TILE
from ..kernels import probe_kcc

Array = Any

upload = kcc.to_device


def download(array: Array) -> Array:
    return array.copy_to_host()


def saxpy(salt: int, x: Array, y: Array, out: Array) -> None:
    probe_kcc.new_saxpy(salt)[len(x) // BLOCK, BLOCK](x, y, out, len(x))


def sgemm(salt: int, a: Array, b: Array, out: Array) -> None:
    probe_kcc.new_sgemm(salt)[(len(a) // TILE,) * 2, (TILE, TILE)](a, b, out, len(a))
