"""kcc's loop kernels with no schedule, default flags, and so every index checked."""

from .. import kcc, plain
from ..model import Implementation
from ..steps import Bind, Step
from ..workloads import fused, shapes

TIER = "loops"
_NAMES = (*plain.PLANS, "nearest_centroid", *(workload.name for workload in fused.WORKLOADS))
_loops, _shapes = kcc.binder("loops.k"), kcc.binder("shapes.k")


def _implement(bind: Bind, kernel: str) -> Implementation:
    return lambda *arguments: bind(Step(kernel, (), (), arguments))


IMPLEMENTATIONS = {name: _implement(_loops, name) for name in _NAMES}
IMPLEMENTATIONS |= {name: _implement(_shapes, kernel) for name, kernel in shapes.KERNELS.items()}
