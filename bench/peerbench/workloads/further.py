"""Ten workloads of other kinds, which show whether a compiler's speed carries over."""

import torch
from torch import Generator, Tensor
from torch.nn import functional

from ..constants import ITERATIONS, OMEGA, SAMPLES, TIME_STEP
from ..model import Problem, Workload
from .data import integers, normal, uniform

DIRECTIONS = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
SHARES = (4 / 9, *[1 / 9] * 4, *[1 / 36] * 4)


def _filter(padded: Tensor, weights: Tensor) -> Tensor:
    rows, cols = (extent - len(weights) + 1 for extent in padded.shape)
    taps = ((i, j) for i in range(len(weights)) for j in range(len(weights)))
    parts = (weights[i, j] * padded[i : i + rows, j : j + cols] for i, j in taps)
    return sum(parts, padded.new_zeros(()))


def convolution(rng: Generator, rows: int, cols: int, side: int) -> Problem:
    x, weights = normal(rng, rows, cols), normal(rng, side, side)
    return Problem(
        (x, weights),
        torch.empty_like(x),
        lambda: _filter(functional.pad(x.double(), [side // 2] * 4), weights.double()),
    )


def lattice_boltzmann(rng: Generator, rows: int, cols: int) -> Problem:
    """One step of D2Q9 on a torus."""
    f = uniform(rng, 0.5, 1.0, 9, rows, cols)

    def reference() -> Tensor:
        moved = (f[q].roll((y, x), (0, 1)) for q, (x, y) in enumerate(DIRECTIONS))
        here = torch.stack(list(moved)).double()
        along, across = here.new_tensor(DIRECTIONS).T[..., None, None]
        density = here.sum(0)
        u, v = (along * here).sum(0) / density, (across * here).sum(0) / density
        flow = 3 * (along * u + across * v)
        settled = here.new_tensor(SHARES)[:, None, None] * density
        settled *= 1 + flow + 0.5 * flow * flow - 1.5 * (u * u + v * v)
        return here + OMEGA * (settled - here)

    return Problem((f,), torch.empty_like(f), reference)


def gather(rng: Generator, n: int, entries: int) -> Problem:
    table, index = normal(rng, entries), integers(rng, 0, entries - 1, n, torch.int32)
    return Problem((table, index), table.new_empty(n), lambda: table[index])


def scatter(rng: Generator, n: int, entries: int) -> Problem:
    x, index = normal(rng, n), integers(rng, 0, entries - 1, n, torch.int32)
    return Problem(
        (x, index),
        x.new_empty(entries),
        lambda: x.new_zeros(entries).double().index_add_(0, index, x.double()),
    )


def sobel(rng: Generator, rows: int, cols: int) -> Problem:
    image = integers(rng, 100, 140, rows * cols, torch.uint8).view(rows, cols)

    def reference() -> Tensor:
        padded = functional.pad(image.float()[None], [1] * 4, mode="replicate")[0]
        weights = padded.new_tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        return (_filter(padded, weights).abs() + _filter(padded, weights.T).abs()).clamp(max=255)

    return Problem((image,), torch.empty_like(image), reference)


def greyscale(rng: Generator, rows: int, cols: int) -> Problem:
    rgb = integers(rng, 0, 255, rows * cols * 3, torch.uint8).view(rows, cols, 3)
    weights = torch.tensor([77, 150, 29], dtype=torch.int32, device=rgb.device)
    return Problem((rgb,), rgb.new_empty(rows, cols), lambda: (rgb * weights).sum(2) >> 8)


def particles(rng: Generator, n: int) -> Problem:
    """A row is a struct: position, velocity, mass and charge."""
    before = uniform(rng, 0.5, 1.5, n, 8)

    def reference() -> Tensor:
        place, speed, mass, charge = before.double().split([3, 3, 1, 1], dim=1)
        speed = speed - TIME_STEP * charge / mass * place
        return torch.cat((place + TIME_STEP * speed, speed, mass, charge), dim=1)

    return Problem((before,), torch.empty_like(before), reference)


def monte_carlo(rng: Generator, n: int) -> Problem:
    """Each element estimates a quarter of pi from its own stream of numbers."""
    out, word = torch.empty(n, device=rng.device), (1 << 32) - 1

    def reference() -> Tensor:
        state = torch.arange(1, n + 1, device=out.device) * 2654435761 & word
        total = out.new_zeros(n).double()
        for _ in range(SAMPLES):
            state ^= state << 13 & word
            state ^= state >> 17
            state ^= state << 5 & word
            total += (1 - ((state >> 8).double() / (1 << 24)) ** 2).sqrt()
        return total / SAMPLES

    return Problem((), out, reference)


def mandelbrot(rng: Generator, rows: int, cols: int) -> Problem:
    out = torch.empty(rows, cols, dtype=torch.int32, device=rng.device)

    def reference() -> Tensor:
        r, c = (torch.arange(extent, device=out.device).double() for extent in (rows, cols))
        point = (3 * c / cols - 2) + 1j * (2 * r / rows - 1)[:, None]
        z, count = torch.zeros_like(point), torch.zeros_like(out)
        for _ in range(ITERATIONS):
            inside = z.abs() <= 2
            z, count = torch.where(inside, z * z + point, z), count + inside
        return count

    return Problem((), out, reference)


def nearest_centroid(rng: Generator, n: int, count: int, dimensions: int) -> Problem:
    points, centroids = normal(rng, n, dimensions), normal(rng, count, dimensions)
    return Problem(
        (points, centroids),
        points.new_empty(n),
        lambda: torch.cdist(points.double(), centroids.double()).amin(1) ** 2,
    )


WORKLOADS = (
    Workload("convolution", convolution, (8192, 8192, 5), (7001, 6007, 7), 1e-5, (27, 37, 5)),
    Workload("lattice_boltzmann", lattice_boltzmann, (4096, 2048), (3001, 2503), 1e-5, (27, 37)),
    Workload("gather", gather, (1 << 26, 1 << 20), (50_000_003, 9_000_001), 0, (1000, 1000)),
    Workload("scatter", scatter, (1 << 25, 1 << 20), (30_000_001, 3_000_017), 1e-5, (1000, 100)),
    Workload("sobel", sobel, (16384, 8192), (12001, 9007), 0, (27, 37)),
    Workload("greyscale", greyscale, (8192, 8192), (9001, 7507), 0, (27, 37)),
    Workload("particles", particles, (1 << 23,), (9_000_001,), 1e-6, (1000,)),
    Workload("monte_carlo", monte_carlo, (1 << 22,), (5_000_003,), 1e-5, (1000,)),
    # Near the set's edge, rounding changes the count.
    Workload("mandelbrot", mandelbrot, (4096, 4096), (3001, 5003), 0, (27, 37), outliers=0.01),
    Workload(
        "nearest_centroid",
        nearest_centroid,
        (1 << 21, 32, 8),
        (2_000_003, 21, 3),
        1e-5,
        (1000, 8, 4),
    ),
)
