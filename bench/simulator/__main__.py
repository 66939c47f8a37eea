"""Prints the tables of docs/debugging.md. From bench/: python -m simulator PATH/TO/kcc

Times are processor time, which other work on the machine disturbs least. kcc's is a whole
process's, with compiling and files; the simulator's is the launch's alone.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
Array = NDArray[np.float32]


@dataclass
class Workload:
    title: str
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    #: The last is the output.
    arrays: dict[str, Array]
    wanted: Array


def workloads() -> list[Workload]:
    random = np.random.default_rng(0)
    a, b = random.random((2, 128, 128), np.float32)
    x = random.random(1 << 16, np.float32)
    sums = x.reshape(-1, 256).sum(axis=1)
    product = {"a": a, "b": b, "c": np.zeros_like(a)}
    reduction = {"x": x, "sums": np.zeros_like(sums)}
    return [
        Workload("tiled 128 x 128 product", "matmul", (8, 8), (16, 16), product, a @ b),
        Workload("block sums of 65,536", "block_sums", (len(sums),), (256,), reduction, sums),
    ]


def median_run(command: list[str]) -> tuple[float, float]:
    """Seconds and peak megabytes, over five processes."""
    runs = []
    for _ in range(5):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {' '.join(command)}")
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6))
    return statistics.median_low(runs)


def time_kcc(kcc: str, work: Workload) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [kcc, "run", str(HERE / "kernels.py"), "--kernel", work.kernel, "--device", "cpu"]
        for flag, shape in (("--grid", work.grid), ("--block", work.block)):
            command += [flag, ",".join(map(str, shape))]
        for name, array in work.arrays.items():
            np.save(f"{folder}/{name}.npy", array)
            command.append(f"{name}={folder}/{name}.npy")
        seconds, _ = median_run([*command, "--out-dir", f"{folder}/out"])
        np.testing.assert_allclose(np.load(f"{folder}/out/{name}.npy"), work.wanted, rtol=1e-5)
    return seconds


def time_simulator(work: Workload) -> float:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    kernel = getattr(importlib.import_module("simulator.kernels"), work.kernel)
    arrays = [array.copy() for array in work.arrays.values()]
    start = time.process_time()
    kernel[work.grid, work.block](*arrays)
    seconds = time.process_time() - start
    np.testing.assert_allclose(arrays[-1], work.wanted, rtol=1e-5)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kcc")
    kcc = parser.parse_args().kcc

    print("| saxpy's elements | Time | Peak memory |\n| --- | --- | --- |")
    for count in (1_250_000, 2_500_000, 5_000_000, 10_000_000):
        command = [kcc, "run", str(HERE.parents[1] / "examples/saxpy.k"), "--device", "cpu"]
        command += ["--grid", str(-(-count // 256)), "--block", "256", "a=2"]
        seconds, megabytes = median_run([*command, *(f"{v}=rand:f32[{count}]" for v in "xy")])
        print(f"| {count:,} | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)

    print("\n| Kernel | Numba's simulator | kcc | Ratio |\n| --- | --- | --- | --- |")
    for work in workloads():
        ours, theirs = time_kcc(kcc, work), time_simulator(work)
        row = f"{work.title} | {theirs:.1f} s | {ours * 1e3:.1f} ms | {theirs / ours:,.0f}x"
        print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
