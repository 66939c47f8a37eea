"""The types that workloads and peers share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from torch import Generator, Tensor

Record = dict[str, Any]
"""One measurement, ready for JSON."""

Launch = Callable[[], object]
"""Queues one complete computation on the default stream, without waiting for it."""

Implementation = Callable[..., Launch]
"""Takes a problem's inputs and then its output, in order; does its set-up; returns the launch."""

Unit = Literal["fp32", "fp16_tensor"]
"""The hardware unit whose rate bounds a problem's arithmetic."""


@dataclass(frozen=True)
class Problem:
    """One instance of a workload, on the device."""

    inputs: tuple[Tensor | float, ...]
    out: Tensor
    reference: Callable[[], Tensor]
    """Computes the expected `out`, in float64 or exactly."""
    flops: int = 0
    """Left at zero where memory traffic alone sets the floor."""
    unit: Unit = "fp32"


@dataclass(frozen=True)
class Workload:
    """A computation, the sizes it is measured at and the accuracy it must reach."""

    name: str
    make: Callable[..., Problem]
    """Takes a seeded `Generator` and then the extents of a shape."""
    pow2: tuple[int, ...]
    odd: tuple[int, ...]
    tolerance: float
    """The largest max|out - reference| / max|reference| that passes."""
    small: tuple[int, ...] = ()
    """About a thousand elements. Only the further workloads have it."""
    outliers: float = 0
    """The share of the elements that the error leaves out."""

    def shape(self, sizes: str) -> tuple[int, ...]:
        return {"pow2": self.pow2, "odd": self.odd, "small": self.small}[sizes]

    def problem(self, rng: Generator, sizes: str) -> Problem:
        return self.make(rng, *self.shape(sizes))
