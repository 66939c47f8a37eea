"""One launch of each of the benchmark's 15 kernels, small enough to emulate.

Each thread makes about as many trips round its loop as it does in the full-sized benchmark, or
enough for the loop to outweigh the rest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from peerbench.constants import BINS, BLOCK, TILE, TILE_ROWS

Array = NDArray[Any]


@dataclass(frozen=True)
class Launch:
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: dict[str, Array | float]
    sizes: tuple[int, ...]
    """The further arguments that C++ needs."""
    elements: int
    """Array elements; or multiply-adds, or pairs of bodies, for the products."""


def launches() -> list[Launch]:
    rng = np.random.default_rng(0)

    def normal(*shape: int, dtype: DTypeLike = np.float32) -> Array:
        return rng.normal(size=shape).astype(dtype)

    def uniform(low: float, high: float) -> Array:
        return rng.uniform(low, high, n).astype(np.float32)

    def line(kernel: str, blocks: int, size: int, elements: int, **named: Array | float) -> Launch:
        return Launch(kernel, (blocks,), (BLOCK,), named, (size,), elements)

    def each(kernel: str, **named: Array | float) -> Launch:
        return line(kernel, n // BLOCK, n, n, **named)

    def field(kernel: str, x: Array, tile: tuple[int, ...], block: tuple[int, ...]) -> Launch:
        grid = tuple(size // step for size, step in zip(x.shape[::-1], tile, strict=True))
        return Launch(kernel, grid, block, {"x": x, "out": np.zeros_like(x)}, x.shape, x.size)

    def gemm(kernel: str, dtype: DTypeLike) -> Launch:
        m, k = 2 * TILE, 1024
        a, b = normal(m, k, dtype=dtype), normal(k, m, dtype=dtype)
        named: dict[str, Array | float] = {"a": a, "b": b, "out": np.zeros((m, m), dtype)}
        return Launch(kernel, (2, 2), (TILE, TILE), named, (m, m, k), m * m * k)

    def spmv(rows: int) -> Launch:
        starts = np.concatenate(([0], rng.integers(8, 57, rows).cumsum())).astype(np.int32)
        entries = int(starts[-1])
        columns = rng.integers(0, rows, entries, np.int32)
        named = {"values": normal(entries), "x": normal(rows), "out": normal(rows)}
        return line("spmv", rows // BLOCK, rows, entries, starts=starts, columns=columns, **named)

    n, long, cols, bodies = 1 << 15, 1 << 17, 4096, 1024
    x, half, rows = normal(n), normal(n, dtype=np.float16), normal(n // cols, cols)
    integers, pixels = rng.integers(-100, 100, n, np.int32), rng.integers(0, BINS, long, np.uint8)
    prices = {"spot": uniform(5, 30), "strike": uniform(1, 100), "years": uniform(0.25, 10)}
    affine = {"weight": normal(cols), "bias": normal(cols)}
    masses = {"bodies": np.abs(normal(bodies, 4)), "out": normal(bodies, 3)}
    square, cube = normal(128, 2048), normal(64, 64, 128, dtype=np.float64)
    return [
        each("saxpy", a=2.5, x=x, y=normal(n), out=x),
        each("gelu", x=half, out=half),
        each("black_scholes", **prices, out=x),
        line("reduce_sum", 1, long, long, x=normal(long) + 1, out=np.zeros(1, np.float32)),
        line("softmax", len(rows), cols, n, x=rows, out=rows),
        line("layernorm", len(rows), cols, n, x=rows, **affine, out=rows),
        line("histogram", 1, long, long, x=pixels, out=np.zeros(BINS, np.int32)),
        each("scan_blocks", x=integers, out=integers, totals=np.zeros(n // BLOCK, np.int32)),
        field("transpose", normal(128, 128), (TILE, TILE), (TILE, TILE_ROWS)),
        field("jacobi2d", square, (TILE, TILE_ROWS), (TILE, TILE_ROWS)),
        field("stencil3d", cube, (32, 4, 2), (32, 4, 2)),
        spmv(1024),
        line("nbody", bodies // BLOCK, bodies, bodies * bodies, **masses),
        gemm("sgemm", np.float32),
        gemm("hgemm", np.float16),
    ]
