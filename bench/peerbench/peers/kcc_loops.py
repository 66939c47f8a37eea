"""kcc's loop kernels with no schedule, default flags, and so every index checked."""

from .. import kcc, plain
from ..model import Implementation
from ..steps import Step
from ..workloads import fused

TIER = "loops"
_NAMES = (*plain.PLANS, "nearest_centroid", *(workload.name for workload in fused.WORKLOADS))
_bind = kcc.binder("loops.k")


def _implement(name: str) -> Implementation:
    return lambda *arguments: _bind(Step(name, (), (), arguments))


IMPLEMENTATIONS = {name: _implement(name) for name in _NAMES}
