"""PyTorch's and CuPy's arrays, streams and graphs. These need an NVIDIA card."""

import pytest

import kcc

pytestmark = pytest.mark.skipif("cuda:0" not in kcc.devices(), reason="there is no cuda device")


@kcc.kernel
def axpy(a, x, y):
    i = kcc.grid(1)
    if i < y.size:
        y.flat[i] += a * x.flat[i]


@kcc.kernel
def overrun(x):
    x[kcc.grid(1) + len(x)] = 1


@kcc.loops
def row_sums(x, out):
    for i in range(x.shape[0]):
        out[i] = sum(x[i, j] for j in range(x.shape[1]))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "int64", "uint8", "complex64"])
def test_torch_views_are_used_in_place(torch, dtype):
    x = torch.arange(12, device="cuda").reshape(3, 4).to(getattr(torch, dtype))
    y = torch.zeros_like(x)
    axpy[1, 32](2, x.T[1:], y.T[1:])
    assert y.tolist() == [[0, 2, 4, 6], [0, 10, 12, 14], [0, 18, 20, 22]]


@pytest.mark.parametrize("dtype", ["f2", "f8", "i4", "c16"])
def test_cupy_views_are_used_in_place(cupy, dtype):
    x, y = cupy.arange(4).astype(dtype), cupy.zeros(8, dtype)
    axpy[1, 32](2, x[::-1], y[::2])
    assert y.tolist() == [6, 0, 4, 0, 2, 0, 0, 0]


def test_cupy_arrays_need_no_python_code(cupy):
    """This fails when CuPy changes its structs, though launches would still work."""
    x = cupy.zeros((3, 4))[::-1, 1:]
    borrowed = kcc._core.borrow(x)
    assert (borrowed.shape, borrowed._steps, borrowed._address) == ((3, 3), [-4, 1], x.data.ptr)


def test_one_kernel_takes_each_librarys_arrays_in_turn(torch, cupy):
    for _ in range(2):
        for x in (cupy.ones(3, "f4"), cupy.ones(4, "i4"), torch.ones(2, device="cuda"), cupy.ones((2, 2), "i4")):
            axpy[1, 32](2, x, x)
            assert set(x.flatten().tolist()) == {3}


def test_a_parameter_and_a_host_tensor(torch):
    x, y = torch.nn.Parameter(torch.ones(3, device="cuda")), torch.ones(3)
    axpy[1, 32](2.0, x, y)
    assert y.tolist() == [3, 3, 3]


def test_left_out_outputs_belong_to_the_callers_library(torch, cupy):
    for x in (torch.ones(2, 3, device="cuda"), cupy.ones((2, 3))):
        out = row_sums(x)
        assert (type(out), out.tolist()) == (type(x), [3, 3])


def test_torch_side_stream_is_ordered_without_waiting(torch):
    x, y, side = torch.zeros(32, device="cuda"), torch.zeros(32, device="cuda"), torch.cuda.Stream()
    # Loading code may wait for the device, so each kernel runs once first.
    axpy[1, 32](1.0, x.add_(0), y.mul_(1))
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(10**9)
        axpy[1, 32](2.0, x.add_(1), y)
        y.mul_(5)
        assert not side.query()
        assert y.tolist() == [10] * 32


def test_cupy_side_stream_is_ordered_without_waiting(torch, cupy):
    x, y, side = cupy.zeros(32), cupy.zeros(32), cupy.cuda.Stream(non_blocking=True)

    def work():
        cupy.add(x, 1, out=x)
        axpy[1, 32](2.0, x, y)
        cupy.multiply(y, 5, out=y)

    work()
    cupy.cuda.Device().synchronize()
    with side, torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
        torch.cuda._sleep(10**9)
        work()
        assert not side.done
        assert y.tolist() == [70] * 32


def test_two_libraries_streams_are_ordered(torch, cupy):
    x, y = torch.zeros(32, device="cuda"), cupy.zeros(32, "f4")
    axpy[1, 32](1.0, x.add_(0), y)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(10**8)
        axpy[1, 32](2.0, x.add_(1), y)
        assert y.tolist() == [2] * 32


def test_torch_graph_captures_even_a_first_launch(torch):
    @kcc.kernel
    def step(x):
        x[kcc.grid(1)] += 1

    x, graph = torch.zeros(32, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step[1, 32](x)
        step[1, 32](x)
    for _ in range(3):
        graph.replay()
    assert x.tolist() == [6] * 32


def test_cupy_graph(cupy):
    x, y = cupy.ones(32), cupy.zeros(32)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        axpy[1, 32](2.0, x, y)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        assert y.tolist() == [4] * 32


def test_a_fault_leaves_torch_usable(torch):
    x = torch.zeros(8, device="cuda")
    overrun[1, 1](x[:4])
    with pytest.raises(kcc.KernelFault, match="index 4"):
        kcc.synchronize()
    assert (x + 1).tolist() == [1] * 8


def test_other_libraries_read_a_device_array(torch, cupy):
    x = kcc.to_device([1.0, 2.0], "cuda")
    axpy[1, 32](1.0, x, x)
    assert cupy.asarray(x).tolist() == torch.as_tensor(x, device="cuda").tolist() == [2, 4]
