"""kcc's thread kernels with default flags, and so with every index checked."""

from .. import kcc, plain

TIER = "plain"
IMPLEMENTATIONS = plain.with_further(kcc.binder("plain.k"), kcc.binder("further.k"))
