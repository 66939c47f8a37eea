"""Decorated functions and loaded files."""

import enum
import gc
import inspect
import itertools
import math
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import kcc
from kcc import const, f32, i32, u8, vec

pytestmark = pytest.mark.usefixtures("device")

WEIGHTS = np.float32([1, 2, 4])


@kcc.kernel
def saxpy(a, x, y):
    i = kcc.grid(1)
    if i < y.size:
        y[i] += a * x[i]


@kcc.struct
class Point:
    x: f32
    y: f32

    def norm(self):
        return math.hypot(self.x, self.y)


def lerp(a, b, t=0.5):
    return a + (b - a) * t


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


def test_one_instance_for_each_list_of_types():
    @kcc.kernel
    def double(x):
        x[kcc.grid(1)] *= 2

    for dtype in ("i4", "f8", "i4", "c8"):
        x = np.arange(4).astype(dtype)
        double[1, 4](x)
        assert x.tolist() == [0, 2, 4, 6]
    assert [each.signature for each in double.instances] == [f"double(x: {ty}[:])" for ty in ("i32", "f64", "c64")]
    assert "double" in double.instances[0].assembly


def test_a_launch_owes_nothing_to_the_one_before():
    @kcc.kernel
    def fill(x, value, times: const):
        x.flat[kcc.grid(1)] = value * times + kcc.blockDim.x

    arrays = [kcc.zeros_on_device(shape, dtype) for shape, dtype in [(8, "f4"), (9, "f4"), (8, "i8"), ((2, 4), "i8")]]
    for x, value, times, block in itertools.product([*arrays, arrays[0][::-2]], (3, 2.0, True), (1, 2), (1, 4)):
        with pytest.raises(kcc.LaunchError):
            fill[1, block](x, object(), times)
        fill[1, block](x, value, times)
        assert x.copy_to_host().flat[block - 1] == value * times + block


def test_a_transposed_array_has_its_own_instance():
    @kcc.kernel
    def corner(x, out):
        out[0] = x[0, 1]

    host, out = np.arange(12).reshape(3, 4), kcc.zeros_on_device(1, int)
    for view in (lambda a: a, lambda a: a.T, lambda a: a.T[::2], lambda a: a.T, lambda a: a[:, ::2]):
        corner[1, 1](view(kcc.to_device(host)), out)
        assert out[0] == view(host)[0, 1]
    assert [each.signature for each in corner.instances] == [
        "corner(x: i64[:, :], out: i64[:])",
        "corner(x: i64[::1, :], out: i64[:])",
    ]


def test_a_launched_kernel_can_be_collected():
    kernel = kcc.kernel(saxpy._definition.target)
    x = kcc.zeros_on_device(1)
    kernel[1, 1](1.0, x, x)
    references = weakref.ref(kernel), weakref.ref(x)
    del kernel, x
    gc.collect()
    assert [each() for each in references] == [None, None]


def test_captures_values_functions_and_tables():
    class Mode(enum.IntEnum):
        UP = 100

    settings, offset, square = SimpleNamespace(gain=3), (7, 9), lambda v: v * v

    @kcc.kernel
    def fill(out):
        i = kcc.threadIdx.x
        out[i] = square(WEIGHTS[i]) * settings.gain + offset[1] + lerp(0, 2) + Mode.UP + np.float32(math.floor(0.5))

    out = np.zeros(3)
    fill[1, 3](out)
    assert out.tolist() == [113, 122, 158]


def test_kernels_from_one_function_keep_their_own_values():
    def make(value):
        @kcc.kernel
        def store(out):
            out[0] = value

        return store

    out = np.zeros(1)
    for value in (1, 2.5, -math.inf):
        make(value)[1, 1](out)
        assert out[0] == value


def test_annotations_keywords_and_defaults():
    @kcc.kernel(block=4)
    def ramp(out: "f32[n]", step: f32 = 2.0, power: const[int] = 1):  # noqa: F821
        i = kcc.grid(1)
        out[i] = step * i**power

    out = np.zeros(4, "f4")
    ramp[1, 4](out)
    assert out.tolist() == [0, 2, 4, 6]
    ramp[1, 4](out, power=2, step=1)
    assert out.tolist() == [0, 1, 4, 9]
    with pytest.raises(kcc.LaunchError, match="block"):
        ramp[1, 2](out)


def test_structs_and_vectors():
    @kcc.kernel
    def measure(points: Point[:], origin: Point, colours: vec[f32, 4][:], tint: vec[f32, 4]):
        i = kcc.grid(1)
        colours[i] = tint * Point(points[i].x - origin.x, points[i].y - origin.y).norm()

    points, colours = np.array([(4, 5), (1, 3)], [("x", "f4"), ("y", "f4")]), np.zeros((2, 4), "f4")
    measure[1, 2](points, Point(1, 1), colours, (1, 2, 3, 4))
    assert colours.tolist() == [[5, 10, 15, 20], [2, 4, 6, 8]]


def test_loop_kernel_makes_its_output():
    @kcc.loops
    def matmul(a: "f32[m, k]", b: "f32[k, n]", c: "f32[m, n]"):  # noqa: F821
        for i in range(len(a)):
            for j in range(b.shape[1]):
                c[i, j] = sum(a[i, p] * b[p, j] for p in range(len(b)))

    @kcc.schedule(matmul)
    def rows():
        kcc.split("i", 4, outer="block.x", inner="thread.x")

    a, b = np.arange(15, dtype="f4").reshape(5, 3), np.arange(6, dtype="f4").reshape(3, 2)
    np.testing.assert_array_equal(matmul(a, b), a @ b)


def test_a_schedule_must_name_its_kernel():
    with pytest.raises(TypeError, match="names its loop kernel"):
        kcc.schedule(lerp)


def test_load_reads_imports_and_defines_once(write):
    helper = write("helper.k", "def twice(v):\n    return 2 * v\n")
    path = write(
        "main.k",
        """
        from helper import twice
        GAIN = 1

        @kernel
        def scale(x: i32[:]):
            x[grid(1)] = twice(x[grid(1)]) * GAIN
        """,
    )
    module = kcc.load(path, defines={"GAIN": 5})
    helper.unlink()
    x = np.int32([1, 2])
    module.scale[2, 1](x)
    assert x.tolist() == [10, 20]
    with pytest.raises(AttributeError, match="scale"):
        module.scal  # noqa: B018


def test_a_pickled_kernel_runs():
    x, y = np.ones(3), np.ones(3)
    pickle.loads(pickle.dumps(saxpy))[1, 4](2.0, x, y)
    assert y.tolist() == [3, 3, 3]


def test_threads_share_a_new_kernel():
    @kcc.kernel
    def store(out, value):
        out[0] = value

    start = threading.Barrier(4)

    def work(value):
        out = np.zeros(1)
        start.wait()
        store[1, 1](out, value)
        return out[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 1, 2, 3]


def test_print_goes_to_pythons_output(capsys):
    @kcc.kernel
    def greet(n):
        print("n is", n)

    greet[1, 1](3)
    kcc.synchronize()
    assert capsys.readouterr().out == "n is 3\n"


def test_compile_error_names_the_line():
    @kcc.kernel
    def wrong(x):
        x[0] = x + 1

    line = next_line() - 3
    with pytest.raises(kcc.CompileError, match=r"x\[0\] = x \+ 1") as raised:
        wrong[1, 1](np.zeros(1))
    assert (raised.value.file, raised.value.line) == (__file__, line)


def test_a_host_object_is_refused_by_name():
    table = {"a": 1}

    @kcc.kernel
    def wrong(x):
        x[0] = table["a"]

    with pytest.raises(kcc.CompileError, match="cannot use `table`"):
        wrong[1, 1](np.zeros(1))


def test_fault_names_the_line_and_leaves_the_device_usable():
    @kcc.kernel
    def overrun(x):
        x[kcc.grid(1)] = 1

    line, x = next_line() - 3, np.zeros(4)
    with pytest.raises(kcc.KernelFault, match="index 4") as raised:
        overrun[1, 5](x)
    assert (raised.value.file, raised.value.line) == (__file__, line)
    assert not x.any()
    overrun[1, 4](x)
    assert x.all()


@kcc.kernel
def typed(x: i32[::1], n: u8):
    x[0] = n


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((np.zeros(2), 1), r"`x`.*i32.*f64"),
        ((np.zeros(2, "i4"), 256), "`n`"),
        ((np.zeros(2, "i4"), 1.5), "`n`"),
        ((np.zeros(2, "i4"), 2**70), "`n`"),
        ((np.zeros(2, "i4"),), "`n` has no argument"),
        ((np.zeros(2, "i4"), 1, 2), "number of arguments is 3"),
        (([1, 2], 1), "cannot take this list"),
        ((np.array(["a"]), 1), "dtype"),
        ((np.broadcast_to(np.int32([0]), 1), 1), "read-only"),
    ],
)
def test_bad_arguments_are_refused(args, message):
    with pytest.raises(kcc.LaunchError, match=message):
        typed[1, 1](*args)


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        ((1, 2048), kcc.LaunchError),
        ((-1, 1), kcc.LaunchError),
        ((1.5, 1), TypeError),
        (1, TypeError),
        ((1, 1, 0, -1), TypeError),
    ],
)
def test_bad_launch_shapes_are_refused(shape, error):
    with pytest.raises(error):
        typed[shape](np.zeros(1, "i4"), 1)
