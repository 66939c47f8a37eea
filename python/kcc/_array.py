"""Arrays in a device's memory, for programs that use no array library with its own."""

import ctypes
import math
import operator
from collections.abc import Iterable
from types import EllipsisType, NoneType
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._core import Array, Device, Memory
from ._devices import device_of
from ._elements import element_of, on_device

Host = NDArray[Any]
ShapeLike = SupportsIndex | Iterable[SupportsIndex]


def bytes_of(dense: Host) -> NDArray[np.uint8]:
    return dense.reshape(-1).view(np.uint8)


def address_of(host: Host) -> int:
    return int(host.__array_interface__["data"][0])


def steps_of(strides: Iterable[int], itemsize: int) -> list[int]:
    """Strides in elements."""
    if any(stride % itemsize for stride in strides):
        raise ValueError(f"the strides {strides} are not whole elements of {itemsize} bytes")
    return [stride // itemsize for stride in strides]


def dense_steps(shape: tuple[int, ...], order: str = "C") -> list[int]:
    return [math.prod(shape[:axis] if order == "F" else shape[axis + 1 :]) for axis in range(len(shape))]


class DeviceArray(Array):
    """A strided array on a device. Slices are views. On CUDA it has `__cuda_array_interface__`."""

    dtype: np.dtype[Any]

    @classmethod
    def _view(
        cls,
        owner: object,
        device: Device,
        dtype: np.dtype[Any],
        address: int,
        shape: tuple[int, ...],
        steps: list[int],
        stream: int | None = None,
    ) -> Self:
        array = cls(owner, device, element_of(dtype), address, shape, steps, stream)
        array.dtype = dtype
        return array

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    alloc_size = nbytes

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self._address)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(step * self.dtype.itemsize for step in self._steps)

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    @property
    def T(self) -> Self:
        return self.transpose()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self.device.name.startswith("cuda"):
            raise AttributeError(f"an array on {self.device.name} has no __cuda_array_interface__")
        return {
            "version": 3,
            "data": (self._address if self.size else 0, False),
            "shape": self.shape,
            "strides": None if self.is_c_contiguous() else self.strides,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            # 1 is the default stream, which waits for kcc's own streams.
            "stream": self._stream or 1,
        }

    def _outline(self) -> Host:
        """A NumPy array of this layout, from which to make views. It has no memory to read."""
        return as_strided(np.empty(1, self.dtype), self.shape, self.strides)

    def _like(self, view: Host, offset: int = 0) -> Self:
        steps = steps_of(view.strides, view.itemsize)
        return self._view(self._owner, self.device, view.dtype, self._address + offset, view.shape, steps, self._stream)

    def _slice(self, key: object) -> Self:
        keys: Any = key if isinstance(key, tuple) else (key,)
        if any(isinstance(each, bool) for each in keys):
            raise TypeError("a device array is indexed by integers and slices")
        keys = [each if isinstance(each, slice | EllipsisType | NoneType) else operator.index(each) for each in keys]
        whole = self._outline()
        view = whole[(*keys,) if ... in keys else (*keys, ...)]
        return self._like(view, address_of(view) - address_of(whole))

    def __getitem__(self, key: object) -> Any:
        view = self._slice(key)
        return view if view.ndim else view.copy_to_host()[()]

    def __setitem__(self, key: object, value: ArrayLike) -> None:
        view = self._slice(key)
        is_resident = isinstance(value, DeviceArray) and (value.dtype, value.shape) == (view.dtype, view.shape)
        view.copy_to_device(value if is_resident else np.broadcast_to(np.asarray(value, self.dtype), view.shape))

    def __len__(self) -> int:
        return len(self._outline())

    def is_c_contiguous(self) -> bool:
        return self._outline().flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self._outline().flags.f_contiguous

    def transpose(self, axes: tuple[int, ...] | None = None) -> Self:
        return self._like(self._outline().transpose(axes))

    def reshape(self, *shape: Any, order: Any = "C") -> Self:
        if not (self.is_f_contiguous() if order == "F" else self.is_c_contiguous()):
            raise ValueError(f"only an array that is contiguous in {order} order can be reshaped")
        return self._like(self._outline().reshape(*shape, order=order))

    def squeeze(self, axis: int | tuple[int, ...] | None = None) -> Self:
        return self._like(self._outline().squeeze(axis))

    def ravel(self, order: str = "C") -> Self:
        return self.reshape(-1, order=order)

    def view(self, dtype: DTypeLike) -> Self:
        return self._like(self._outline().view(dtype))

    def _is_fortran(self) -> bool:
        return self.ndim > 1 and self.is_f_contiguous() and not self.is_c_contiguous()

    def _may_overlap(self, other: "DeviceArray") -> bool:
        def bounds(array: DeviceArray) -> list[int]:
            outline = array._outline()
            return [array._address + bound - address_of(outline) for bound in byte_bounds(outline)]

        (low, high), (other_low, other_high) = bounds(self), bounds(other)
        return low < other_high and other_low < high

    def _check_against(self, host: Host) -> None:
        if on_device(host.dtype) != on_device(self.dtype):
            raise TypeError(f"cannot copy between arrays of {host.dtype} and {self.dtype}")
        if host.shape != self.shape and host.squeeze().shape != self._outline().squeeze().shape:
            raise ValueError(f"cannot copy between arrays of shapes {host.shape} and {self.shape}")

    def copy_to_host(self, ary: Host | None = None, stream: object = None) -> Host:
        """Waits for the whole device, whatever `stream` is, and copies into `ary` or a new array."""
        fortran = self._is_fortran()
        host = np.empty(self.shape, self.dtype, "F" if fortran else "C") if ary is None else ary
        self._check_against(host)
        source, target = (self.T, host.T) if fortran else (self, host)
        if target.flags.c_contiguous and host.dtype == self.dtype:
            source._read(bytes_of(target))
        else:
            target[...] = source.copy_to_host().reshape(target.shape)
        return host

    def copy_to_device(self, ary: ArrayLike, stream: object = None) -> None:
        """Sets the elements from `ary`. A copy from the host first waits for the whole device."""
        if isinstance(ary, DeviceArray) and ary.device == self.device and not self._may_overlap(ary):
            from ._copy import copy

            self._check_against(ary._outline())
            return copy(ary, self, stream)
        host = np.asarray(ary)
        self._check_against(host)
        target, source = (self.T, host.T) if self._is_fortran() else (self, host)
        target._write(bytes_of(np.ascontiguousarray(source, self.dtype)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        if copy is False:
            raise ValueError("a device array reaches the host only by a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (self.copy_to_host(), self.device)

    def __repr__(self) -> str:
        return f"<kcc.DeviceArray of {self.dtype}, shape {self.shape}, on {self.device.name}>"


def zeros_on_device(
    shape: ShapeLike, dtype: DTypeLike = np.float64, order: str = "C", device: Device | str | None = None
) -> DeviceArray:
    """A new array of zeros."""
    extents = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"the shape {extents} has a negative extent")
    dtype = on_device(np.dtype(dtype))
    extents, dtype = extents + dtype.shape, dtype.base
    device = device_of(device)
    memory = Memory(device, math.prod(extents) * dtype.itemsize)
    return DeviceArray._view(memory, device, dtype, memory.address, extents, dense_steps(extents, order))


def to_device(array: ArrayLike, device: Device | str | None = None) -> DeviceArray:
    """A copy of a host array, in Fortran order if that is, and else in C order."""
    host = np.asarray(array)
    copy = zeros_on_device(host.shape, host.dtype, "F" if np.isfortran(host) else "C", device)
    copy.copy_to_device(host)
    return copy
