"""The manual's programs and the examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import kcc

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
PROGRAMS = {
    f"{page.stem}_{number}": block
    for page in PAGES
    for number, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    if re.search(r"^(import kcc|from kcc\.compat )", block, re.MULTILINE)
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_manual(name, write, run_file, monkeypatch):
    for library in re.findall(r"^import (torch|cupy)", PROGRAMS[name], re.MULTILINE):
        pytest.importorskip(library)
        if "cuda:0" not in kcc.devices():
            pytest.skip("there is no cuda device")
    monkeypatch.chdir(ROOT)
    run_file(write(f"{name}.py", PROGRAMS[name]))


@pytest.mark.parametrize("allowed", ["0", "1"])
def test_races_on_cpu(allowed, write):
    program = write(
        "race.py",
        """
        import numpy, kcc

        @kcc.kernel
        def race(x):
            x[0] = kcc.grid(1)

        race[1, numpy.array([2, 1])](numpy.zeros(1))
        """,
    )
    env = os.environ | {"KCC_DEVICE": "cpu", "KCC_ALLOW_RACES": allowed}
    done = subprocess.run([sys.executable, program], env=env, capture_output=True, text=True)
    assert "data race" in done.stderr
    assert (done.returncode == 0) == (allowed == "1")


def test_the_stub_describes_the_extension(tmp_path):
    pytest.importorskip("mypy")
    env = os.environ | {"MYPYPATH": str(ROOT / "python")}
    command = [sys.executable, "-m", "mypy.stubtest", "kcc._core"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_dask_workers_run_a_kernel(tmp_path):
    pytest.importorskip("distributed")
    env = os.environ | {"KCC_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, ROOT / "examples/python/dask_blur.py"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert "agrees with NumPy" in done.stdout, done.stderr
    # The workers share compiled code. `cpu` has none.
    assert any(tmp_path.iterdir()) == (kcc.devices()[0] != "cpu")
