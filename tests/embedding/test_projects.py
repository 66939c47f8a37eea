"""The CMake package and the host examples."""

import os
import subprocess

import pytest
from conftest import KCC, ROOT, STRICT, TOOLCHAIN, require, run

EXAMPLES = ROOT / "examples/host"
RUST_EXAMPLE = KCC.with_name("kcc-host-example")

PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(example C)
find_package(kcc REQUIRED)
add_library(kernels STATIC)
kcc_add_kernels(kernels SOURCES fill.k DEFINITIONS OFFSET=1000 INCLUDE_DIRECTORIES "my library")
add_executable(main main.c)
target_link_libraries(main kernels)
"""


def test_cmake_rebuilds_when_an_import_changes(tmp_path):
    library = tmp_path / "my library/settings.k"
    library.parent.mkdir()
    kernel = "from settings import VALUE\nOFFSET = 0\n@kernel\ndef fill(x: i32[:]):\n    x[0] = VALUE + OFFSET\n"
    (tmp_path / "fill.k").write_text(kernel)
    (tmp_path / "main.c").write_text(
        '#include "fill.h"\nint main(void) { return fill_load(); }\n'
    )
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    run(
        "cmake",
        "-B",
        "build",
        f"-Dkcc_DIR={ROOT}/cmake",
        f"-DKCC_EXECUTABLE={KCC}",
        cwd=tmp_path,
    )

    for value in (123000, 456000):
        library.write_text(f"VALUE = {value}\n")
        run("cmake", "--build", tmp_path / "build")
        assert str(value + 1000).encode() in (tmp_path / "build/main").read_bytes()
    assert "Compiling the kernels" not in run("cmake", "--build", tmp_path / "build")


def test_the_nvidia_examples_compile_and_link():
    environment = os.environ | {"CUDA_HOME": str(TOOLCHAIN / "toolkit")}
    said = run(EXAMPLES / "run", "--build-only", KCC, RUST_EXAMPLE, env=environment)
    assert said.count("== ") == 4


def test_the_rust_example_runs_without_llvm(tmp_path):
    run(KCC, "build", EXAMPLES / "kernels.k", "--emit", "ir", cwd=tmp_path)
    said = run(RUST_EXAMPLE, "cpu", tmp_path / "kernels.kir", "20")
    assert "y[999] = 2997" in said and "none lost" in said
    assert b"LLVMContext" not in RUST_EXAMPLE.read_bytes()


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_the_hip_example_runs_on_the_real_runtime_over_the_emulator(tmp_path, target):
    emulated = [ROOT / "tests/amdsim/run", target]
    ask = [*emulated, "printenv", "LD_LIBRARY_PATH"]
    found = subprocess.run(ask, capture_output=True, text=True, check=False)
    require(found.returncode == 0, "the AMD emulator; run scripts/setup --tests")
    runtime = found.stdout.strip().split(":")[0]

    flags = ["--target", "gfx942,gfx1100", "--emit", "c"]
    run(KCC, "build", EXAMPLES / "kernels.k", *flags, cwd=tmp_path)
    sources = ["-I.", EXAMPLES / "hip/main.c", "kernels.c"]
    link = [f"-L{runtime}", f"-Wl,-rpath-link,{runtime}", "-lamdhip64"]
    run("cc", "-std=c99", *STRICT, *sources, *link, cwd=tmp_path)
    fault, *results = run(*emulated, tmp_path / "a.out").splitlines()
    assert "kernels.k:17" in fault and "1000" in fault
    assert results == ["saxpy: y[999] = 2997", "normalise: y[999] = 1"]
