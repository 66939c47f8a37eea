"""Tests of the language's meaning, with CPython and NumPy as references. `KCC` names the compiler."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

KCC = Path(
    os.environ.get("KCC", Path(__file__).parents[2] / "target/debug/kcc")
).absolute()


@pytest.fixture
def launch(tmp_path):
    """Runs a source's one kernel on `cpu`, and gives what it printed and the arrays as it left them."""

    def run(source, *flags, **arrays):
        (tmp_path / "program.k").write_text(source)
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
        command = [
            KCC,
            "run",
            "program.k",
            "--device",
            "cpu",
            "--out-dir",
            "out",
            *flags,
        ]
        command += [f"{name}={name}.npy" for name in arrays]
        done = subprocess.run(
            command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        )
        return done.stdout, {
            name: np.load(tmp_path / f"out/{name}.npy") for name in arrays
        }

    return run
