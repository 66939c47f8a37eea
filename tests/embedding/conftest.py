"""Tests of the generated C, the CMake package and the host examples. `KCC` names the compiler."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
TOOLCHAIN = Path(os.environ.get("KCC_TOOLCHAIN", CACHE / "kcc-toolchain"))
KCC = Path(os.environ.get("KCC", ROOT / "target/debug/kcc")).absolute()
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def run(*command, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def generate(folder, name, source, *flags):
    (folder / f"{name}.k").write_text(source)
    run(KCC, "build", f"{name}.k", "--emit", "c", *flags, cwd=folder)
    return folder / f"{name}.c"


def require(condition, what):
    """Skips a test whose tools are missing, except in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this needs {what}")


@pytest.fixture(scope="session")
def mock_folder(tmp_path_factory):
    """Holds the stand-in for NVIDIA's driver library."""
    folder = tmp_path_factory.mktemp("mock")
    flags = [
        "-shared",
        "-fPIC",
        "-Wl,-soname,libcuda.so.1",
        f"-I{TOOLCHAIN}/cuda/include",
    ]
    run(
        "cc",
        *flags,
        ROOT / "driver/tests/mock/libcuda.c",
        "-o",
        folder / "libcuda.so.1",
    )
    return folder
