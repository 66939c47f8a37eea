"""Workloads that libraries do in several trips through memory."""

import torch
from torch import Generator, Tensor
from torch.nn import functional

from ..constants import JACOBI_STEPS, LAYERNORM_EPS
from ..model import Problem, Workload
from .data import integers, normal


def residual_norm(x: Tensor, bias: Tensor, skip: Tensor, weight: Tensor, shift: Tensor) -> Tensor:
    total = functional.gelu(x + bias, approximate="tanh") + skip
    return functional.layer_norm(total, weight.shape, weight, shift, LAYERNORM_EPS)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, reduction="none")


def dense_layer(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(torch.addmm(bias, x, weights), approximate="tanh")


def nearest_centroid(points: Tensor, centroids: Tensor) -> Tensor:
    return (points[:, None] - centroids).square().sum(2).amin(1)


def jacobi_step(u: Tensor) -> Tensor:
    v = u.clone()
    v[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return v


def _residual_norm(rng: Generator, rows: int, cols: int) -> Problem:
    x, skip = normal(rng, rows, cols), normal(rng, rows, cols)
    inputs = (x, normal(rng, cols), skip, normal(rng, cols), normal(rng, cols))
    return Problem(inputs, torch.empty_like(x), lambda: residual_norm(*map(Tensor.double, inputs)))


def _cross_entropy(rng: Generator, rows: int, cols: int) -> Problem:
    logits, labels = normal(rng, rows, cols), integers(rng, 0, cols - 1, rows, torch.int64)
    out = logits.new_empty(rows)
    return Problem((logits, labels), out, lambda: cross_entropy(logits.double(), labels))


def _dense_layer(rng: Generator, m: int, n: int, k: int) -> Problem:
    inputs = tuple(normal(rng, *shape, dtype=torch.float16) for shape in ((m, k), (k, n), (n,)))
    out, flops = inputs[0].new_empty(m, n), 2 * m * n * k
    return Problem(
        inputs, out, lambda: dense_layer(*map(Tensor.double, inputs)), flops, "fp16_tensor"
    )


def _jacobi_steps(rng: Generator, rows: int, cols: int) -> Problem:
    x = normal(rng, rows, cols)

    def reference() -> Tensor:
        u = x.double()
        for _ in range(JACOBI_STEPS):
            u = jacobi_step(u)
        return u

    return Problem((x,), torch.empty_like(x), reference)


WORKLOADS = (
    Workload("residual_norm", _residual_norm, (16384, 4096), (20011, 3001), 1e-5),
    Workload("cross_entropy", _cross_entropy, (16384, 4096), (20011, 3001), 1e-5),
    Workload("dense_layer", _dense_layer, (8192, 4096, 1024), (8000, 4104, 1000), 2e-3),
    Workload("jacobi_steps", _jacobi_steps, (8192, 8192), (9001, 7507), 1e-5),
)
