from collections.abc import Callable, Sequence
from typing import Any, Self, SupportsIndex, final

from numpy.typing import NDArray
from typing_extensions import disjoint_base

__all__ = ["Array", "Configured", "Device", "Dispatcher", "Element", "Event", "Instance", "Memory", "Stream", "Value"]
__all__ += ["borrow", "devices", "from_capsule", "synchronize", "xoroshiro_states"]

_Dims = SupportsIndex | Sequence[SupportsIndex]

def devices() -> list[str]:
    """The names of the devices present: the GPUs, then `cpu`."""

def synchronize() -> None:
    """Waits for every device in use, prints what kernels printed, and raises the first fault."""

@final
class Device:
    """`cpu`, `cuda[:N]` or `hsa[:N]`; with no name, the first GPU or else `cpu`."""

    def __new__(cls, name: str | None = None) -> Self: ...
    @staticmethod
    def _holding(address: int) -> Device: ...
    @property
    def name(self) -> str: ...
    @property
    def _info(self) -> str: ...
    def _free_bytes(self) -> int | None: ...
    def synchronize(self) -> None:
        """As `kcc.synchronize`, for this device."""

@disjoint_base
class Stream:
    """A new stream, or with `handle` another library's CUDA stream."""

    def __new__(cls, device: Device, handle: int | None = None) -> Self: ...
    @property
    def device(self) -> Device: ...
    @property
    def handle(self) -> int: ...
    def synchronize(self) -> None: ...
    def record(self) -> Event:
        """Marks the end of the launches so far."""
    def wait_for(self, event: Event) -> None:
        """Makes later launches wait for an event."""

@final
class Event:
    def since(self, earlier: Event) -> float:
        """Waits for both events, and returns the seconds between them."""

@final
class Element:
    def __new__(cls, json: str) -> Self: ...

@final
class Value:
    def __new__(cls, element: Element, bytes: bytes) -> Self: ...

@final
class Memory:
    def __new__(cls, device: Device, bytes: int) -> Self: ...
    @property
    def address(self) -> int: ...

@disjoint_base
class Array:
    def __new__(
        cls,
        owner: object,
        device: Device,
        element: Element,
        address: int,
        shape: Sequence[int],
        strides: Sequence[int],
        stream: int | None,
    ) -> Self: ...
    @property
    def device(self) -> Device: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def _steps(self) -> list[int]: ...
    @property
    def _address(self) -> int: ...
    @property
    def _element(self) -> str: ...
    @property
    def _stream(self) -> int | None: ...
    @property
    def _owner(self) -> object: ...
    def _read(self, into: NDArray[Any]) -> None: ...
    def _write(self, source: NDArray[Any]) -> None: ...

def borrow(object: object) -> Array | None: ...
def from_capsule(capsule: object, stream: int | None) -> Array: ...
def xoroshiro_states(seed: int, skipped: int, into: NDArray[Any]) -> None: ...

@final
class Instance:
    def __new__(cls, device: Device, json: bytes, compile: Callable[[str], bytes]) -> Self: ...
    @property
    def parameters(self) -> str: ...
    @property
    def signature(self) -> str: ...

@final
class Configured:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    @property
    def _device(self) -> Device | None: ...
    def _for(self, kernel: Dispatcher) -> Configured: ...
    def _instance(self, device: Device, args: list[Any]) -> Instance: ...
    def _left_out_shapes(self, instance: Instance, args: list[Any]) -> list[list[int]]: ...
    def _launch(self, instance: Instance, args: list[Any]) -> None: ...

@disjoint_base
class Dispatcher:
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def __getitem__(
        self, items: tuple[_Dims, _Dims] | tuple[_Dims, _Dims, object] | tuple[_Dims, _Dims, object, int], /
    ) -> Configured:
        """Takes the grid, the block, and perhaps a stream and bytes of dynamic shared memory."""
