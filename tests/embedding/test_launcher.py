"""The generated launcher, on the stand-in for NVIDIA's driver."""

import json
import struct
from pathlib import Path

import pytest
from conftest import KCC, STRICT, TOOLCHAIN, generate, run

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def folder(tmp_path_factory, mock_folder):
    folder = tmp_path_factory.mktemp("launcher")
    # The stand-in refuses all of this code but the PTX for sm_80.
    flags = ["--target", "sm_80,sm_100", "--emit", "c", "--out-dir", folder]
    run(KCC, "build", "kernels.k", *flags, cwd=HERE)
    run(
        KCC,
        "build",
        "kernels.k",
        "--target",
        "sm_80",
        "--emit",
        "json",
        "--out-dir",
        folder,
        cwd=HERE,
    )
    sources = [HERE / "client.c", folder / "kernels.c", mock_folder / "libcuda.so.1"]
    flags = [
        "-std=c99",
        "-I",
        folder,
        "-isystem",
        TOOLCHAIN / "cuda/include",
        f"-Wl,-rpath,{mock_folder}",
    ]
    run(
        "cc",
        *STRICT,
        *flags,
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        *sources,
        "-o",
        folder / "client",
    )
    return folder


@pytest.fixture
def client(folder):
    return lambda *words: run(folder / "client", *map(str, words)).splitlines()


def test_values_follow_the_raw_abi(client):
    _, _, _, _, grid, block, _, *parameters = client("values")[0].split()
    flag, small, z, body, raw, *out = map(bytes.fromhex, parameters)
    assert (grid, block, flag, small) == ("2,3,1", "4,5,1", b"\x01", b"\xfd")
    assert struct.unpack("2f", z) == (1, -2)
    assert struct.unpack("?7xd3f4x", body) == (True, 1, 0, 0, 2)
    assert struct.unpack("4q", b"".join([raw, *out[:3]])) == (0x10000, 0x20000, 2, 3)


def test_the_plan_picks_the_variant(client):
    dense, strided, empty = (line.split() for line in client("variants"))
    assert (dense[1], strided[1], empty) == ("scale$dense", "scale", ["0"])


def test_bad_arguments_are_refused_with_a_reason(client):
    reasons = [
        "limit of 1024",
        "dynamic shared",
        "`out`",
        "negative extent",
        "null",
        "not aligned",
        "C order",
    ]
    for line, reason in zip(client("refusals"), reasons, strict=True):
        assert line.startswith("1 cannot launch `") and reason in line


def test_faults_and_lines_are_reported_once(client, folder):
    sites = json.loads((folder / "kernels.json").read_text())["sites"]
    first = {
        name: [site["kernel"] for site in sites].index(name)
        for name in ("mixed", "say")
    }
    words = struct.unpack("5Q", struct.pack("i4xf4xdf4xf4x", -5, 0.1, 1e-7, 1.5, -2))
    styled = struct.unpack("4Q", struct.pack("qddq", -5, 0.1, 1e-7, -5))
    lines = client("reports", first["mixed"], first["say"], *words, 0, *styled)
    printed = "100% of -5 0.1 1e-07 (1.5-2j) False -00101|+0.10  |  1.0e-07|  -5"
    assert lines == [
        printed,
        "2 kernels.k 15 7 3",
        "0",
        printed,
        "2 kernels.k 15 8 3",
        "0",
    ]


def test_a_launch_reports_a_fault_that_nobody_waited_for(client):
    faulting, reporting, following = client("unheard", 0)
    assert faulting.startswith("0 scale") and following.startswith("0 scale")
    assert reporting.startswith("2 kernels.k:15:") and "index 7" in reporting


def test_each_context_gets_its_own_code(client):
    *launches, live = client("contexts")
    assert [(line.split()[0], line.split()[2]) for line in launches] == [
        ("0", "0"),
        ("0", "1"),
    ] * 2
    assert live == "0 live"


def test_the_first_launch_may_be_captured(client):
    launch, mode = client("capture")
    assert launch.startswith("0 scale")
    assert mode == "the capture mode is restored"


def test_threads_lose_nothing_and_leak_nothing(client):
    assert client("threads") == ["800000 launches, 0 live"]


AWKWARD = """
@struct
class register:
    int: i32
    errno: f16
    NULL: c128

@kernel
def load(stream: i32, shape: f32[:], new: register, linux: register[:], kcc_slots: f32[()], int64_t: u8, é: bf16):
    shape[0] = stream + new.int + linux[0].errno + kcc_slots[()] + int64_t + é

@kernel
def größe(this: vec[i16, 4][:, :], bool: bool, _: ptr[c64], __x: i64, EOF: i32, EOF_: i32):
    this[0, 0] = this[1, 1]

@kernel
def nothing():
    pass
"""

MAIN = """
#include "a.h"
#include "2 b-c.h"
#include "kcc.h"
int main(void) {
    kcc_shape one = kcc_shape_1d(1, 1);
    return a_nothing(0, one) | k2_b_c_nothing(0, one) | kkcc_nothing(0, one);
}
"""


@pytest.mark.parametrize(
    "compiler", [("cc", "-std=c99"), ("c++", "-std=c++17", "-xc++")], ids=["c", "c++"]
)
def test_files_with_any_names_link_together(tmp_path, mock_folder, compiler):
    sources = [generate(tmp_path, name, AWKWARD) for name in ("a", "2 b-c", "kcc")]
    (tmp_path / "main.c").write_text(MAIN)
    run(*compiler, *STRICT, "-O1", "main.c", *sources, cwd=tmp_path)
    run(tmp_path / "a.out", env={"LD_LIBRARY_PATH": str(mock_folder)})


def test_a_gpu_that_no_code_suits_is_explained(tmp_path, mock_folder):
    source = generate(
        tmp_path, "a", "@kernel\ndef f():\n    pass\n", "--target", "sm_100,gfx942"
    )
    main = '#include <stdio.h>\n#include "a.h"\nint main(void) { printf("%d ", a_load()); puts(a_last_error()); }\n'
    (tmp_path / "main.c").write_text(main)
    run("cc", *STRICT, "main.c", source, cwd=tmp_path)
    said = run(tmp_path / "a.out", env={"LD_LIBRARY_PATH": str(mock_folder)})
    assert said.startswith("4 no code here loads on this GPU") and "sm_100 PTX" in said


def test_only_a_kernel_with_a_grid_barrier_needs_its_blocks_to_run_at_once(
    tmp_path, mock_folder
):
    kernels = "from numba import cuda\n@kernel\ndef meet():\n    cuda.cg.this_grid().sync()\n@kernel\ndef f():\n    pass\n"
    source = generate(tmp_path, "a", kernels)
    calls = "a_meet(0, kcc_shape_1d(9, 1)), a_meet(0, kcc_shape_1d(9999, 1)), a_f(0, kcc_shape_1d(9999, 1))"
    (tmp_path / "main.c").write_text(
        f'#include <stdio.h>\n#include "a.h"\nint main(void) {{ printf("%d %d %d", {calls}); }}\n'
    )
    run("cc", *STRICT, "main.c", source, cwd=tmp_path)
    assert run(tmp_path / "a.out", env={"LD_LIBRARY_PATH": str(mock_folder)}) == "0 5 0"
