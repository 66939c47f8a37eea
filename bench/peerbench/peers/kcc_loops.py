"""kcc's loop kernels with no schedule, default flags, and so every index checked."""

from .. import kcc, plain
from ..model import Implementation
from ..steps import Step

TIER = "loops"
_bind = kcc.binder("loops.k")


def _implement(name: str) -> Implementation:
    return lambda *arguments: _bind(Step(name, (), (), arguments))


IMPLEMENTATIONS = {name: _implement(name) for name in plain.PLANS}
