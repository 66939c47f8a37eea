import importlib.util
import os
import tempfile
import textwrap

import pytest

import kcc


def pytest_configure(config):
    """Before any test is imported, since defining a kernel starts the compiler."""
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ["KCC_CACHE_DIR"] = cache.name


@pytest.fixture(params=["cpu", "cuda", "hsa"])
def device(request):
    """Makes each kind of device in turn the one that takes NumPy arrays."""
    if not any(name.startswith(request.param) for name in kcc.devices()):
        pytest.skip(f"there is no {request.param} device")
    before = kcc.get_device()
    kcc.set_device(request.param)
    yield kcc.get_device()
    kcc.set_device(before)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.write_text(textwrap.dedent(text).lstrip())
        return path

    return write


@pytest.fixture
def run_file():
    """Runs a Python file, and gives its module."""

    def run_file(path):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return run_file
