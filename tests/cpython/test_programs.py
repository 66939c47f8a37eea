"""Control flow and the order of evaluation, on random programs. SEEDS=FIRST..END chooses others."""

import os

import numpy as np
import pytest
from programs import generate

SEEDS = range(*map(int, os.environ.get("SEEDS", "0..40").split("..")))
THREADS = 16
KERNEL = """
@kernel
def run(state: i64[:, :]):
    row = state[grid(1)]
    row[13] = main(row[:6], row[6:12], row[12:13], row[13])
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_a_program_means_what_it_means_in_python(seed, launch):
    source, names = generate(seed), {}
    state = np.random.default_rng(seed).integers(-2, 6, (THREADS, 14))
    _, got = launch(
        source + KERNEL, f"-O{3 * (seed % 2)}", f"--block={THREADS}", state=state
    )
    exec(source, names)  # noqa: S102
    for row in state:
        row[13] = names["main"](row[:6], row[6:12], row[12:13], row[13])
    np.testing.assert_array_equal(got["state"], state, err_msg=source)
