"""The loop kernels, each written in another natural way, which should not change its time."""

from .. import kcc
from ..model import Implementation
from ..steps import Step
from ..workloads import shapes
from . import kcc_loops

TIER = "loops"
_bind = kcc.binder("rewritten.k")


def _implement(name: str) -> Implementation:
    return lambda *arguments: _bind(Step(name, (), (), arguments))


IMPLEMENTATIONS = {
    name: _implement(name) for name in kcc_loops.IMPLEMENTATIONS if name not in shapes.KERNELS
}
