"""Times the staged product from source to PTX in fresh processes, with caches off. It needs no GPU.

Run it with a Python that has loopy, and with nvcc on the `PATH`. `KCC` names the compiler.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).absolute().parent
KCC = os.environ.get("KCC", str(HERE.parents[1] / "target/release/kcc"))
WORDS = ["--kernel", "matmul", "--target", "sm_90", "-o", "-"]
COMMANDS = {
    "kcc": [KCC, "build", str(HERE / "schedules.k"), *WORDS],
    "loopy and nvcc": [sys.executable, str(HERE / "loopy_matmul.py")],
}


def seconds(command: list[str]) -> float:
    environment = {**os.environ, "LOOPY_NO_CACHE": "1"}
    began = time.perf_counter()
    done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    if ".entry" not in done.stdout:
        raise RuntimeError(f"{command} printed no PTX")
    return time.perf_counter() - began


if __name__ == "__main__":
    rounds = [[seconds(command) for command in COMMANDS.values()] for _ in range(9)]
    for name, times in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        print(f"{name:16} {1e3 * statistics.median(times):7.0f} ms")
