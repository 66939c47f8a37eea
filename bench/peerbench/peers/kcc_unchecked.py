"""kcc's thread kernels with `--unchecked`, which shows what the checks cost."""

from .. import kcc, plain

TIER = "unchecked"
IMPLEMENTATIONS = plain.with_further(
    kcc.binder("plain.k", "--unchecked"), kcc.binder("further.k", "--unchecked")
)
