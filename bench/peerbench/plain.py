"""The plain tier's launch plans: every plain peer gets these kernels, grids and arguments."""

from collections.abc import Callable

from torch import Tensor

from .constants import BINS, BLOCK, TILE, TILE_ROWS
from .model import Implementation
from .steps import Argument, Bind, Step, blocks, chain, multiprocessors

Plan = Callable[..., list[Step]]


def _per_element(kernel: str, n: int, *arguments: Argument) -> Step:
    return Step(kernel, (blocks(n, BLOCK),), (BLOCK,), (*arguments, n))


def _grid_stride(kernel: str, x: Tensor, out: Tensor) -> Step:
    return Step(kernel, (8 * multiprocessors(),), (BLOCK,), (x, out, len(x)))


def _per_row(kernel: str, x: Tensor, *rest: Tensor) -> Step:
    return Step(kernel, (len(x),), (BLOCK,), (x, *rest, x.shape[1]))


def _reduce_sum(x: Tensor, out: Tensor) -> list[Step]:
    return [_per_element("clear_f32", 1, out), _grid_stride("reduce_sum", x, out)]


def _histogram(x: Tensor, out: Tensor) -> list[Step]:
    return [_per_element("clear_i32", BINS, out), _grid_stride("histogram", x, out)]


def _scan(x: Tensor, out: Tensor) -> list[Step]:
    """Scans each block, scans the blocks' totals likewise, and adds those back."""
    totals = x.new_empty(blocks(len(x), BLOCK))
    first = _per_element("scan_blocks", len(x), x, out, totals)
    if len(totals) == 1:
        return [first]
    return [first, *_scan(totals, totals), _per_element("scan_add", len(x), totals, out)]


def _tiled(kernel: str, tile_height: int, x: Tensor, out: Tensor) -> Step:
    rows, cols = x.shape
    grid = (blocks(cols, TILE), blocks(rows, tile_height))
    return Step(kernel, grid, (TILE, TILE_ROWS), (x, out, rows, cols))


def _stencil3d(x: Tensor, out: Tensor) -> Step:
    planes, rows, cols = x.shape
    grid = (blocks(cols, 32), blocks(rows, 4), blocks(planes, 2))
    return Step("stencil3d", grid, (32, 4, 2), (x, out, planes, rows, cols))


def _gemm(kernel: str, a: Tensor, b: Tensor, out: Tensor) -> Step:
    m, n = out.shape
    return Step(kernel, (blocks(n, TILE), blocks(m, TILE)), (TILE, TILE), (a, b, out, m, n, len(b)))


PLANS: dict[str, Plan] = {
    "saxpy": lambda *args: [_per_element("saxpy", len(args[-1]), *args)],
    "gelu": lambda *args: [_per_element("gelu", len(args[-1]), *args)],
    "black_scholes": lambda *args: [_per_element("black_scholes", len(args[-1]), *args)],
    "reduce_sum": _reduce_sum,
    "softmax": lambda *args: [_per_row("softmax", *args)],
    "layernorm": lambda *args: [_per_row("layernorm", *args)],
    "histogram": _histogram,
    "scan": _scan,
    "transpose": lambda *args: [_tiled("transpose", TILE, *args)],
    "jacobi2d": lambda *args: [_tiled("jacobi2d", TILE_ROWS, *args)],
    "stencil3d": lambda *args: [_stencil3d(*args)],
    "spmv": lambda *args: [_per_element("spmv", len(args[-1]), *args)],
    "nbody": lambda *args: [_per_element("nbody", len(args[-1]), *args)],
    "sgemm": lambda *args: [_gemm("sgemm", *args)],
    "hgemm": lambda *args: [_gemm("hgemm", *args)],
}


def _per_pixel(kernel: str, out: Tensor, *arguments: Argument) -> list[Step]:
    rows, cols = out.shape[-2:]
    arrays = [argument for argument in arguments if isinstance(argument, Tensor)]
    grid = (blocks(cols, TILE), blocks(rows, TILE_ROWS))
    rest = arguments[len(arrays) :]
    return [Step(kernel, grid, (TILE, TILE_ROWS), (*arrays, out, rows, cols, *rest))]


def _scatter(x: Tensor, index: Tensor, out: Tensor) -> list[Step]:
    return [
        _per_element("clear_f32", len(out), out),
        _per_element("scatter", len(x), x, index, out),
    ]


FURTHER_PLANS: dict[str, Plan] = {
    "convolution": lambda x, weights, out: _per_pixel("convolution", out, x, weights, len(weights)),
    "lattice_boltzmann": lambda f, out: _per_pixel("lattice_boltzmann", out, f),
    "gather": lambda *args: [_per_element("gather", len(args[-1]), *args)],
    "scatter": _scatter,
    "sobel": lambda image, out: _per_pixel("sobel", out, image),
    "greyscale": lambda rgb, out: _per_pixel("greyscale", out, rgb),
    "particles": lambda *args: [_per_element("particles", len(args[-1]), *args)],
    "monte_carlo": lambda out: [_per_element("monte_carlo", len(out), out)],
    "mandelbrot": lambda out: _per_pixel("mandelbrot", out),
    "nearest_centroid": lambda points, centroids, out: [
        _per_element("nearest_centroid", len(out), points, centroids, out, *centroids.shape)
    ],
}


def implementations(bind: Bind, plans: dict[str, Plan] = PLANS) -> dict[str, Implementation]:
    """The 15 standard workloads, for the compiler that `bind` stands for."""

    def implement(plan: Plan) -> Implementation:
        return lambda *arguments: chain(bind, plan(*arguments))

    return {name: implement(plan) for name, plan in plans.items()}


def with_further(standard: Bind, further: Bind) -> dict[str, Implementation]:
    """The standard workloads and the ten further ones."""
    return implementations(standard) | implementations(further, FURTHER_PLANS)
