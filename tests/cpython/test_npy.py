"""Headers of `.npy` files, as NumPy writes and reads them."""

import subprocess

import numpy as np
import pytest

SOURCE = """
@struct
class Inner:
    größe: f32
    速さ: vec[i16, 2]

@struct
class Outer:
    inner: Inner

@kernel
def double(x: Outer[:]):
    x[1].inner.größe *= 2
"""


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_nested_fields_keep_their_names(launch):
    x = np.ones(2, [("inner", [("größe", ">f4"), ("速さ", "<i2", (2,))])])
    _, arrays = launch(SOURCE, x=x)
    assert arrays["x"]["inner"]["größe"].tolist() == [1, 2]
    assert arrays["x"]["inner"]["速さ"].tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    "header", ["[(" * 30, "{('a', " * 9000, "{'descr': '\\"], ids=len
)
def test_a_damaged_header_is_refused(launch, tmp_path, capfd, header):
    size = len(header).to_bytes(2, "little")
    (tmp_path / "bad.npy").write_bytes(b"\x93NUMPY\x01\x00" + size + header.encode())
    with pytest.raises(subprocess.CalledProcessError):
        launch(SOURCE, "x=bad.npy")
    assert "its header is damaged" in capfd.readouterr().err
