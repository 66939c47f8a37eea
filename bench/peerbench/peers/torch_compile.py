"""The fused set through `torch.compile`."""

import torch

from .torch_ops import FUSED, returning

TIER = "best"
IMPLEMENTATIONS = {
    name: returning(torch.compile(function, dynamic=False)) for name, function in FUSED.items()
}
