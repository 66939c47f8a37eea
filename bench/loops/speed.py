"""Times the schedules of schedules.k beside the same tilings by hand, and checks every result.

It needs an NVIDIA GPU, nvcc, a C compiler and CuPy. `KCC` names the compiler.
"""

import ctypes
import functools
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cupy as cp

HERE = Path(__file__).absolute().parent
KCC = os.environ.get("KCC", str(HERE.parents[1] / "target/release/kcc"))
ARCH = f"sm_{cp.cuda.Device().compute_capability}"
FOLDER = tempfile.TemporaryDirectory()
Launch = Callable[[], object]


class Matrix(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("shape", ctypes.c_int64 * 2),
        ("strides", ctypes.c_int64 * 2),
    )


@functools.cache
def library(kernel: str, schedule: str) -> ctypes.CDLL:
    folder = Path(FOLDER.name, kernel, schedule)
    folder.mkdir(parents=True)
    words = ["--kernel", kernel, "--schedule", schedule, "--target", ARCH, "--emit", "c"]
    subprocess.run([KCC, "build", HERE / "schedules.k", *words], cwd=folder, check=True)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "schedules.c"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "a.out"))


def scheduled(kernel: str, schedule: str, arrays: list[cp.ndarray]) -> Launch:
    views = [Matrix(each.data.ptr, each.shape, (each.shape[1], 1)) for each in arrays]
    launcher = library(kernel, schedule)[f"schedules_{kernel}"]

    def launch() -> None:
        if launcher(None, *views):
            raise RuntimeError(f"{kernel} was refused")

    return launch


@functools.cache
def by_hand() -> cp.RawModule:
    cubin = Path(FOLDER.name, "by_hand.cubin")
    words = ["nvcc", "-O3", f"-arch={ARCH}", "-cubin", str(HERE / "by_hand.cu"), "-o", str(cubin)]
    subprocess.run(words, check=True)
    return cp.RawModule(path=str(cubin))


def microseconds(launch: Launch) -> float:
    """The median of 9 batches of 10 launches, each batch queued behind one more."""
    samples = []
    for _ in range(9):
        start, stop = cp.cuda.Event(), cp.cuda.Event()
        launch()
        start.record()
        for _ in range(10):
            launch()
        stop.record()
        stop.synchronize()
        samples.append(100 * float(cp.cuda.get_elapsed_time(start, stop)))
    return statistics.median(samples)


def compare(
    kernel: str,
    schedules: list[str],
    inputs: list[cp.ndarray],
    expected: cp.ndarray,
    tile: tuple[int, int],
    block: tuple[int, int],
    sizes: tuple[int, ...],
) -> Iterator[tuple[str, float]]:
    """The first schedule is the one that by_hand.cu has, with blocks that each take a `tile`."""
    out = cp.empty(expected.shape, cp.float32)
    grid = (-(-out.shape[1] // tile[0]), -(-out.shape[0] // tile[1]))
    arguments = (*inputs, out, *map(cp.int32, sizes))
    launches = {name: scheduled(kernel, name, [*inputs, out]) for name in [*schedules, "auto"]}
    function = by_hand().get_function(schedules[0])
    launches[f"{schedules[0]} by hand"] = lambda: function(grid, block, arguments)
    for name, launch in launches.items():
        out.fill(0)
        launch()
        if not abs(out - expected).max() <= 2e-5 * abs(expected).max():
            raise RuntimeError(f"{kernel} is wrong under {name}")
        yield name, microseconds(launch)


def main() -> None:
    normal = functools.partial(cp.random.default_rng(1).standard_normal, dtype=cp.float32)
    for (m, n, k), grid in [((4096, 4096, 4096), (8192, 8192)), ((4001, 4099, 3999), (9001, 7507))]:
        a, b, x = normal((m, k)), normal((k, n)), normal(grid)
        product = a.astype(cp.float64) @ b.astype(cp.float64)
        sides = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
        smooth = cp.pad(0.2 * (x[1:-1, 1:-1] + sides), 1)
        plans = ["staged", "spread", "registers"]
        for problem in [
            ("matmul", plans, [a, b], product, (32, 32), (32, 32), (m, n, k)),
            ("transpose", ["turned"], [x], x.T, (32, 32), (32, 8), grid),
            ("jacobi", ["halo", "strips"], [x], smooth, (32, 8), (32, 8), grid),
        ]:
            for name, time in compare(*problem):
                print(f"{problem[0]:10} {problem[-1]!s:20} {name:16} {time:9.1f} us", flush=True)


if __name__ == "__main__":
    main()
