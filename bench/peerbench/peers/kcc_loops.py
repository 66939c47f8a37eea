"""kcc's loop kernels with no schedule, default flags, and so every index checked."""

from .. import kcc, plain
from ..workloads import fused, shapes

TIER = "loops"
NAMES = (*plain.PLANS, "nearest_centroid", *(workload.name for workload in fused.WORKLOADS))

IMPLEMENTATIONS = {name: kcc.loop_kernel("loops.k", name) for name in NAMES}
IMPLEMENTATIONS |= {name: kcc.loop_kernel("shapes.k", own) for name, own in shapes.KERNELS.items()}
