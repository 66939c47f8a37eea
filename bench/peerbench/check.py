"""Checks what a launch writes."""

import math

import torch

from .model import Launch, Problem


def error(problem: Problem, launch: Launch, expected: torch.Tensor, outliers: float = 0) -> float:
    """Poisons the output, launches once and returns max|out - expected| / max|expected|."""
    out = problem.out
    out.fill_(math.nan if out.is_floating_point() else torch.iinfo(out.dtype).min)
    launch()
    torch.cuda.synchronize()
    errors = (out.double() - expected).abs().flatten()
    largest = errors.sort().values[-1 - int(outliers * len(errors))] if outliers else errors.max()
    worst = float(largest / expected.abs().max())
    return math.inf if math.isnan(worst) else worst
