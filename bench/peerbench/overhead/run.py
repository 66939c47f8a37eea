"""Times launchers: `python -m peerbench.overhead.run LAUNCHER...`, or `native` for C and Rust."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from .. import nvcc
from ..model import Record
from ..process import all_records, emit, python
from .launchers import LAUNCHERS, THREADS

HERE = Path(__file__).parent

BATCH = 500
"""Few enough launches that the driver's queue never fills and blocks the host."""
BATCHES = 31


def measure(names: list[str]) -> list[Record]:
    """The launchers take turns, so that a change in the host's speed touches them all alike."""
    x, y = np.random.default_rng(0).standard_normal((2, THREADS), np.float32)
    launchers = {name: LAUNCHERS[name](x, y, np.full_like(x, np.nan)) for name in names}
    times: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(BATCHES):
        for name, (launch, result) in launchers.items():
            began = time.perf_counter()
            for _ in range(BATCH):
                launch()
            times[name].append(1e6 * (time.perf_counter() - began) / BATCH)
            if not np.array_equal(result(), x + y):
                raise RuntimeError(f"{name} computed a wrong sum")
    return [
        {"launcher": name, "median_us": statistics.median(us), "min_us": min(us)}
        for name, us in times.items()
    ]


def native() -> list[Record]:
    """The bare driver call, the generated C and the Rust API, timed in one process."""
    with tempfile.TemporaryDirectory() as folder:
        emit_all = ["--target", "native", "--emit", "c,cubin,json", "--out-dir", folder]
        nvcc.output_of(nvcc.KCC, "build", HERE / "add.k", *emit_all)
        flags = ["-I", folder, f"{folder}/add.c", "-cudart=none", "-lcuda", "-ldl"]
        loop = nvcc.build(HERE / "native_loop.cpp", *flags)
        cubin = nvcc.build(nvcc.KERNELS / "probe_add.cu", "-cubin")
        rust = nvcc.KCC.with_name("libkcc_launch_loop.so")
        command = (loop, cubin, f"{folder}/add.cubin", rust, BATCH, 10 * BATCHES)
        return [{"launcher": "native"} | each for each in all_records(list(map(str, command)))]


def run() -> list[Record]:
    env = {"NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS": "0"}
    return all_records(python("overhead.run", *LAUNCHERS), env) + native()


if __name__ == "__main__":
    for record in native() if sys.argv[1] == "native" else measure(sys.argv[1:]):
        emit(record)
