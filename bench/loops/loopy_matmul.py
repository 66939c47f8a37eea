"""Builds the `staged` product of schedules.k with loopy and nvcc, and prints its PTX."""

import subprocess
import tempfile
from pathlib import Path

import loopy as lp
import numpy as np

TILE = 32

kernel = lp.make_kernel(
    "{[i, j, p]: 0 <= i < m and 0 <= j < n and 0 <= p < k}",
    "c[i, j] = sum(p, a[i, p] * b[p, j])",
    target=lp.CudaTarget(),
    lang_version=(2018, 2),
)
kernel = lp.add_and_infer_dtypes(kernel, {"a": np.float32, "b": np.float32})
kernel = lp.split_iname(kernel, "i", TILE, outer_tag="g.1", inner_tag="l.1")
kernel = lp.split_iname(kernel, "j", TILE, outer_tag="g.0", inner_tag="l.0")
kernel = lp.split_iname(kernel, "p", TILE)
for array, over in [("a", ["i_inner", "p_inner"]), ("b", ["p_inner", "j_inner"])]:
    outside = "i_outer, j_outer, p_outer"
    kernel = lp.add_prefetch(kernel, array, over, fetch_outer_inames=outside, default_tag="l.auto")

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "matmul.cu").write_text(lp.generate_code_v2(kernel).device_code())
    subprocess.run(["nvcc", "-arch=sm_90", "-ptx", "matmul.cu"], cwd=folder, check=True)
    print(Path(folder, "matmul.ptx").read_text())
