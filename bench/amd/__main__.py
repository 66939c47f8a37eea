"""Runs each kernel from both compilers, checks that they agree, and prints a table."""

import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from peerbench.nvcc import KCC, KERNELS, output_of

from . import hip
from .workloads import Array, Launch, launches

LANES, SIMDS, MOST_WAVES, VECTOR_REGISTERS, LDS_BYTES = 64, 4, 8, 512, 65536


class Dispatch(NamedTuple):
    """A line of the emulator's counts."""

    entry: str
    instructions: int
    threads: int
    registers: int
    lds_bytes: int
    scratch_bytes: int

    def waves(self) -> float:
        """For each SIMD, given that a compute unit holds whole workgroups."""
        in_group = -(-self.threads // LANES)
        groups = SIMDS * min(MOST_WAVES, VECTOR_REGISTERS // self.registers) // in_group
        return min(groups, LDS_BYTES // max(self.lds_bytes, 1)) * in_group / SIMDS


def last_dispatch(kernel: str) -> Dispatch:
    lines = map(str.split, Path(os.environ["AMDSIM_COUNTS"]).read_text().splitlines())
    entry, *figures = [line for line in lines if line[0].split("$")[0] == kernel][-1]
    return Dispatch._make([entry, *map(int, figures)])


def run_kcc(launch: Launch) -> Array:
    """Runs the variant that a large launch would."""
    words = ["--kernel", launch.kernel, "--device", "hsa", "--merge-from", "1"]
    for option, axes in (("--grid", launch.grid), ("--block", launch.block)):
        words += [option, ",".join(map(str, axes))]
    with tempfile.TemporaryDirectory() as folder:
        for name, value in launch.arguments.items():
            if isinstance(value, np.ndarray):
                np.save(path := Path(folder, f"{name}.npy"), value)
                words.append(f"{name}={path}")
            else:
                words.append(f"{name}={value}")
        output_of(KCC, "run", KERNELS / "plain.k", *words, "--out-dir", Path(folder, "results"))
        return np.asarray(np.load(Path(folder, "results/out.npy")))


def row(launch: Launch) -> str:
    wanted, theirs = hip.run(launch), last_dispatch(launch.kernel)
    got, ours = run_kcc(launch), last_dispatch(launch.kernel)
    tolerance = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-13}.get(wanted.dtype.name, 0)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())
    both = (ours, theirs)
    cells = [
        f"`{ours.entry}`",
        *(f"{each.instructions * LANES / launch.elements:.1f}" for each in both),
        f"{ours.instructions / theirs.instructions:.2f}",
        *(f"{each.waves():g}" for each in both),
        *(str(each.scratch_bytes) for each in both),
    ]
    return f"| {' | '.join(cells)} |"


print("| Entry | Instructions: kcc | HIP | Ratio | Waves: kcc | HIP | Scratch: kcc | HIP |")
print("|---|" + "--:|" * 7)
for launch in launches():
    if launch.kernel in sys.argv[1:] or len(sys.argv) == 1:
        print(row(launch), flush=True)
