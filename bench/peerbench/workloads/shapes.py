"""Matrix products that are skinny, batched or transposed, in `f32` and in `f16`."""

import functools
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from ..model import Problem, Unit, Workload
from .data import normal

Operands = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]

FORMS: dict[str, Operands] = {
    "ab": lambda a, b: (a, b),
    "batched": lambda a, b: (a, b),
    "atb": lambda a, b: (a.mT, b),
    "abt": lambda a, b: (a, b.mT),
}
"""Turns the arrays as they lie into the product's operands, and back."""

# Each has its form, and its shape for each set of sizes: any batch, then m, n and k.
SHAPES = {
    "tall": ("ab", (131072, 64, 512), (100008, 72, 488)),
    "flat": ("ab", (32, 16384, 4096), (24, 15000, 4200)),
    "deep": ("ab", (256, 256, 131072), (200, 328, 100008)),
    "batched": ("batched", (128, 512, 512, 512), (300, 200, 328, 264)),
    "atb": ("atb", (4096, 2048, 2048), (3000, 2504, 1816)),
    "abt": ("abt", (2048, 4096, 2048), (2504, 3000, 1816)),
    "view": ("ab", (2048, 2048, 4096), (1816, 3000, 2504)),
}
_TYPES: dict[str, tuple[torch.dtype, Unit, float]] = {
    "f32": (torch.float32, "fp32", 2e-5),
    "f16": (torch.float16, "fp16_tensor", 1e-3),
}


def _product(name: str, element: str, rng: Generator, *shape: int) -> Problem:
    (*batch, m, n, k), (dtype, unit, _) = shape, _TYPES[element]
    operands = normal(rng, *batch, m, k, dtype=dtype), normal(rng, *batch, k, n, dtype=dtype)
    inputs = tuple(array.contiguous() for array in FORMS[SHAPES[name][0]](*operands))
    if name == "view":
        # As a layer's weights are passed in PyTorch: only the strides say that they are transposed.
        inputs = inputs[0], inputs[1].mT.contiguous().mT
    out = inputs[0].new_empty(*batch, m, n)
    return Problem(
        inputs, out, lambda: operands[0].double() @ operands[1].double(), 2 * out.numel() * k, unit
    )


WORKLOADS = tuple(
    Workload(f"{name}_{element}", functools.partial(_product, name, element), pow2, odd, tolerance)
    for element, (*_, tolerance) in _TYPES.items()
    for name, (_, pow2, odd) in SHAPES.items()
)
FORM_OF = {f"{name}_{element}": form for element in _TYPES for name, (form, *_) in SHAPES.items()}
KERNELS = {name: f"{form}_{name[-3:]}" for name, form in FORM_OF.items()}
"""The loop kernel of each workload."""
