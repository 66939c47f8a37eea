"""Compiles GPU kernels written in a Python-like language, and launches them on your arrays.

```python
@kcc.kernel
def saxpy(a, x, y):
    i = kcc.grid(1)
    if i < y.size:
        y[i] += a * x[i]


saxpy[4, 256](2.0, x, y)
```
"""

from typing import Any

from . import _compiler, _names
from ._array import DeviceArray, to_device, zeros_on_device
from ._core import Device, Event, Stream, devices, synchronize
from ._devices import get_device, set_device
from ._errors import CompileError, CompileWarning, DeviceError, Error, KernelFault, LaunchError
from ._kernel import Instance, Kernel
from ._sources import Module, kernel, load, loops, schedule, struct

__all__ = ["kernel", "loops", "schedule", "struct"]
__all__ += ["CompileError", "CompileWarning", "DeviceError", "Error", "KernelFault", "LaunchError"]
__all__ += ["Device", "DeviceArray", "Event", "Instance", "Kernel", "Module", "Stream"]
__all__ += ["devices", "get_device", "load", "set_device", "synchronize"]
__all__ += ["to_device", "zeros_on_device"]
__all__.extend(_names.TYPES)


def __getattr__(name: str) -> Any:
    """The kernel language's names, for annotations and for kernels to refer to."""
    if name in _names.TYPES or (not name.startswith("_") and name != "compat" and name in _compiler.prelude()):
        return _names.Name("kcc", name)
    raise AttributeError(f"module 'kcc' has no attribute '{name}'")
