"""Which device takes the launches that have no device array."""

import atexit
import os
import sys

from ._core import Device, synchronize
from ._errors import Error

_chosen: Device | None = None


def get_device() -> Device:
    """The one last set, or else `KCC_DEVICE`, or else the first GPU, or else `cpu`."""
    global _chosen
    _chosen = _chosen or Device(os.environ.get("KCC_DEVICE") or None)
    return _chosen


def set_device(device: Device | str) -> None:
    """Sets the device, such as "cpu" or "cuda:1", for launches and arrays that name none."""
    global _chosen
    _chosen = device_of(device)


def device_of(device: Device | str | None) -> Device:
    return Device(device) if isinstance(device, str) else device or get_device()


@atexit.register
def _report_what_is_left(owner: int = os.getpid()) -> None:
    # A forked child cannot use its parent's GPUs.
    if os.getpid() == owner:
        try:
            synchronize()
        except Error as error:
            print(f"kcc: {error}", file=sys.stderr)
