"""The loop kernels, each written in another natural way, which should not change its time."""

from .. import kcc
from .kcc_loops import NAMES

TIER = "loops"
IMPLEMENTATIONS = {name: kcc.loop_kernel("rewritten.k", name) for name in NAMES}
