"""`kcc.compat.cuda`, and the modules that stand for Numba's device functions."""

import cmath
import collections
import math
import operator
import pickle

import numpy as np
import pytest

import kcc
from kcc import compat
from kcc.compat import cuda, float32, int32, roc, void
from kcc.compat.cuda import libdevice
from kcc.compat.cuda.random import (
    create_xoroshiro128p_states,
    xoroshiro128p_normal_float64,
    xoroshiro128p_uniform_float64,
)

pytestmark = pytest.mark.usefixtures("device")


def apply(function, *args, dtype=np.float64):
    """What a function gives on the device."""

    @cuda.jit
    def call(out):
        out[0] = function(*args)

    out = np.zeros(1, dtype)
    call[1, 1](out)
    return out[0]


def test_signatures_convert_and_choose():
    @cuda.jit("int32(float64)", device=True)
    def whole(x):
        return x

    @cuda.jit([void(float32[:], float32), "void(i8[::1], i1)"])
    def store(out, value):
        out[0] = value
        out[1] = whole(2.75)

    real, integer = np.zeros(2, "f4"), np.zeros(2, "i8")
    store[1, 1](real, 0.5)
    store[1, 1](integer, 257)
    assert (real.tolist(), integer.tolist()) == ([0.5, 2], [1, 2])
    with pytest.raises(TypeError):
        store[1, 1](np.zeros(2, "u1"), 1)


def test_streams_shared_memory_and_copies():
    @cuda.jit
    def reverse(x):
        staged = cuda.shared.array(0, int32)
        t = cuda.threadIdx.x
        staged[t] = x[t]
        cuda.syncthreads()
        x[t] = staged[-1 - t]

    stream, start, end = cuda.stream(), cuda.event(), cuda.event()
    x = cuda.to_device(np.arange(8, dtype="i4"), stream)
    start.record(stream)
    reverse[1, 8, stream, 32](x)
    end.record(stream)
    assert x.copy_to_host(stream=stream).tolist() == list(range(8))[::-1]
    assert start.elapsed_time(end) > 0


def test_records_constants_and_vectors():
    table = np.array([[1, 2], [3, 4]], "i2")

    @cuda.jit
    def move(bodies):
        body, scratch = bodies[cuda.grid(1)], cuda.local.array((2, 2), np.float32)
        scratch[1, 1] = cuda.const.array_like(table)[1, 0]
        bodies[cuda.grid(1)]["x"] += body["v"] * cuda.float32x2(1, scratch[1, 1]).y

    bodies = np.array([(1, 2), (3, 4)], [("x", "f8"), ("v", "f8")])
    move[1, 2](bodies)
    assert bodies["x"].tolist() == [7, 15]


def test_none_or_a_number():
    @cuda.jit(device=True)
    def index_of(items, wanted):
        for at in range(len(items)):
            if items[at] == wanted:
                return at

    @cuda.jit
    def search(items, out, careful):
        found = index_of(items, cuda.grid(1))
        out[cuda.grid(1)] = -1 if careful and found is None else found + 10

    items, out = np.array([2, 0]), np.zeros(3)
    search[1, 3](items, out, True)
    assert out.tolist() == [11, -1, 10]
    with pytest.raises(kcc.KernelFault, match="`None`"):
        search[1, 3](items, out, False)


def test_tuple_arguments_and_array_methods():
    @cuda.jit
    def summarise(x, shape, mixed, limits, out):
        rows, (scale, (_, shift)) = x.reshape(shape), mixed
        out[0] = rows[1].sum() * scale + shift
        out[1] = min(rows.max(), limits.high) + rows.mean() + shape[1].bit_count()

    out, limits = np.zeros(2), collections.namedtuple("Limits", "low high")(0, 4.5)
    for shift in (1, 2):
        summarise[1, 1](np.arange(6), (2, 3), (0.5, (True, np.int16(shift))), limits, out)
        assert out.tolist() == [6 + shift, 9]
    assert len(summarise.instances) == 1


@pytest.mark.parametrize("signature", ["UniTuple(f8, 2)(i4)", compat.Tuple((compat.f8, compat.f8))(int32)])
def test_a_signature_with_a_tuple_result(signature):
    pair = cuda.jit(signature, device=True)(lambda x: (x / 2, x / 4))
    assert apply(lambda x: pair(x)[1], 3.5) == 0.75
    with pytest.raises(TypeError, match="tuple parameters"):
        cuda.jit("void(UniTuple(f8, 2))")


def test_tuples_of_arrays_and_star_arguments():
    @cuda.jit
    def total(out, terms, scaled):
        for term in terms:
            out[0] += term[0]
        scale, (array, _) = scaled
        array[1] = scale * out[0]

    @cuda.jit
    def variadic(out, *rest):
        total(out, rest[:-1], (rest[-1], (out, out)))

    x, y, out = np.ones(2), cuda.to_device(np.int32([2, 0])), np.zeros(2)
    total[1, 1](out, (x, y), (10, (y, x)))
    assert (out[0], y[1]) == (3, 30)
    pickle.loads(pickle.dumps(variadic))[1, 1](out, x, x, y, 0.5)
    assert out.tolist() == [7, 3.5]
    with pytest.raises(compat.TypingError, match="scaled"):
        total[1, 1](out, (x, y))
    with pytest.raises(kcc.KernelFault) as fault:
        total[1, 1](out, (x[:0],), (1, (y, y)))
    assert fault.value.file == __file__


@pytest.mark.parametrize("size", [0, 1, 33, 2000])
def test_reduce(size):
    total, result = cuda.reduce(lambda a, b: a + b), cuda.device_array(1, "i8")
    assert total(np.arange(size), init=5) == 5 + sum(range(size))
    total(cuda.to_device(np.arange(size + 9)), size=size, res=result)
    assert result[0] == sum(range(size))


def test_atomics():
    @cuda.jit
    def update(counts, highest):
        i = cuda.grid(1)
        cuda.atomic.add(counts, -1, 2)
        cuda.atomic.or_(counts, 1, 1 << i)
        cuda.atomic.compare_and_swap(counts, 0, 7)
        cuda.atomic.max(highest, (0, 0), i)
        cuda.atomic.max(highest, (0, 1), i)
        cuda.atomic.nanmax(highest, (0, 2), i)

    counts, highest = np.zeros(3, "i4"), np.array([[0, np.nan, np.nan]])
    update[2, 2](counts, highest)
    assert counts.tolist() == [7, 15, 8]
    np.testing.assert_array_equal(highest, [[3, np.nan, 3]])


def test_votes():
    @cuda.jit
    def vote(out):
        lane, everyone = cuda.laneid, cuda.activemask()
        odd = cuda.ballot_sync(everyone, lane & 1)
        same = cuda.match_all_sync(everyone, lane // 4)[0], cuda.match_all_sync(everyone, lane)[1]
        out[lane, 0] = cuda.popc(odd & cuda.lanemask_lt())
        out[lane, 1] = cuda.match_any_sync(everyone, lane // 2)
        out[lane, 2] = same[0] + same[1] + 16 * cuda.eq_sync(everyone, lane > 9)

    out = np.zeros((4, 3), "i8")
    vote[1, 4](out)
    assert out.T.tolist() == [[0, 0, 1, 1], [3, 3, 12, 12], [31] * 4]


def test_grid_sync(device):
    @cuda.jit
    def rotate(rows):
        i, grid = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, len(rows)):
            rows[row, i] = rows[row - 1, -1 - i] + 1
            grid.sync()

    blocks = 64 if device.name.startswith("cuda") else 1
    rows = np.zeros((21, blocks * 64), "i4")
    rows[0] = np.arange(blocks * 64)
    rotate[blocks, 64](rows)
    np.testing.assert_array_equal(rows[-1], rows[0] + 20)
    if device.name.startswith("cuda"):
        with pytest.raises(kcc.Error, match="all run at once"):
            rotate[10**6, 64](rows)
    else:
        with pytest.raises(kcc.KernelFault, match="more than one block"):
            rotate[2, 64](np.zeros((2, 128), "i4"))


@cuda.jit
def overrun_between_barriers(x, culprit):
    for step in range(3):
        x[cuda.grid(1) + len(x) * (cuda.grid(1) == culprit and step == 0)] += 1
        cuda.cg.this_grid().sync()


def test_a_block_that_waits_for_the_grid_also_watches_for_faults():
    ptx = overrun_between_barriers.inspect_asm("void(i4[:], i8)")
    after_each_poll = [text.split("bar.sync")[0] for text in ptx.split("ld.acquire.gpu")[1:]]
    assert after_each_poll and all("ld.relaxed" in text for text in after_each_poll)


@pytest.mark.parametrize("culprit", [0, 5, 32])
def test_a_fault_before_a_grid_barrier_does_not_hang(device, culprit):
    blocks = 8 if device.name.startswith("cuda") else 1
    x = np.zeros(blocks * 64, "i4")
    with pytest.raises(kcc.KernelFault, match="out of range"):
        overrun_between_barriers[blocks, 64](x, culprit + 64 * (blocks - 1))
    x[:] = 0
    overrun_between_barriers[blocks, 64](x, -1)
    assert set(x) == {3}


def test_random_streams_are_numbas():
    @cuda.jit
    def draw(states, out):
        i = cuda.grid(1)
        out[i, 0] = xoroshiro128p_uniform_float64(states, i)
        out[i, 1] = xoroshiro128p_normal_float64(states, i)

    out = np.zeros((2, 2))
    draw[1, 2](create_xoroshiro128p_states(2, seed=1, subsequence_start=3), out)
    # What Numba gives.
    assert out[:, 0].tolist() == [0.936480755984957, 0.6059928840201348]
    np.testing.assert_allclose(out[:, 1], [0.16220262, -0.90675133], rtol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "sqrt",
        "exp",
        "log",
        "log10",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "asin",
        "acos",
        "atan",
        "asinh",
        "acosh",
        "atanh",
        "phase",
    ],
)
def test_cmath(name):
    function = getattr(cmath, name)

    @cuda.jit
    def each(z):
        z[cuda.grid(1)] = function(z[cuda.grid(1)])

    parts = (-3.5, -0.5, -0.0, 0.0, 1e-9, 0.75, 2.0)
    z = np.array([complex(x, y) for x in parts for y in parts if x or y])
    expected = list(map(function, z))
    each[1, len(z)](z)
    np.testing.assert_allclose(z, expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (libdevice.sqrtf, (2,), np.sqrt(np.float32(2))),
        (libdevice.sqrt, (np.float32(2),), math.sqrt(2)),
        (libdevice.round, (-2.5,), -3),
        (libdevice.llrintf, (2.5,), 2),
        (libdevice.float2int_rd, (-0.5,), -1),
        (libdevice.double2ull_ru, (0.25,), 1),
        (libdevice.ll2float_rn, (2**24 + 1,), 2**24),
        (libdevice.float_as_int, (1,), 0x3F800000),
        (libdevice.hiloint2double, (0x40000000, 0), 2),
        (libdevice.byte_perm, (0x33221100, 0x77665544, 0x1472), 0x11447722),
        (libdevice.mul24, (2**24 - 1, 5), -5),
        (libdevice.rhadd, (2**31 - 1, 2**31 - 2), 2**31 - 1),
        (libdevice.usad, (3, 10, 1), 8),
        (libdevice.clzll, (1,), 63),
        (libdevice.saturatef, (1.5,), 1),
        (libdevice.normcdf, (0,), 0.5),
        (libdevice.powi, (2, -2), 0.25),
        (cuda.fp16.hdiv, (np.float16(1), np.float16(3)), np.float16(1 / 3)),
        (operator.mul, (np.int32(2**20), np.int32(2**20)), 2**40),
    ],
)
def test_named_functions(function, args, expected):
    assert apply(function, *args) == expected


def test_what_is_left_out_is_named():
    with pytest.raises(compat.TypingError, match="`fadd_rz`"):
        apply(libdevice.fadd_rz, 1, 2)


def test_gpus(device):
    with cuda.gpus[0] as gpu:
        assert cuda.current_context().device.name == gpu.name
        assert cuda.device_array(1).device.name == kcc.devices()[0]
    assert kcc.get_device() == device


def test_a_context_tells_of_its_memory(device):
    context = cuda.current_context()
    context.deallocations.clear()
    free, total = context.get_memory_info()
    assert 0 < free <= total
    assert cuda.cudadrv.devices.gpus.current.name == context.device.name
    array = cuda.device_array((1, 3)).squeeze()
    assert isinstance(array, cuda.cudadrv.devicearray.DeviceNDArray)
    assert (array.alloc_size, array[1:].device_ctypes_pointer.value - array.device_ctypes_pointer.value) == (24, 8)


def test_roc():
    @roc.jit
    def swap(x):
        staged, me = roc.shared.array(2, int32), roc.get_local_id(0)
        staged[me] = roc.get_global_id(0)
        roc.barrier(roc.CLK_LOCAL_MEM_FENCE)
        x[roc.get_group_id(0), me] = staged[1 - me]

    x = np.zeros((2, 2))
    swap[2, 2](x)
    assert x.tolist() == [[1, 0], [3, 2]]
    with pytest.raises(roc.HsaKernelLaunchError):
        swap[1, 4096](x)


def test_a_file_may_decorate_a_function_that_it_imports(write):
    write("shapes.py", "def half(x):\n    return x * 0.5")
    text = """
        from numba import cuda
        from shapes import half
        half = cuda.jit(half, device=True)

        @cuda.jit
        def fill(out):
            out[0] = half(3)
    """
    out = np.zeros(1)
    kcc.load(write("program.py", text)).fill[1, 1](out)
    assert out[0] == 1.5


def test_a_redirected_file_both_runs_and_builds(write, run_file):
    path = write(
        "program.py",
        """
        import enum
        import numpy as np
        from kcc.compat import cuda, float32
        from kcc.compat.cuda.libdevice import fast_expf

        class Scale(enum.IntEnum):
            DOUBLE = 2

        STEPS = np.arange(1, 3, dtype=np.int32)

        @cuda.jit("void(f8[:])")
        def fill(out):
            out[cuda.grid(1)] = np.multiply(float32(0.1) * fast_expf(0), Scale.DOUBLE) + STEPS[1]
        """,
    )
    for module in (run_file(path), kcc.load(path)):
        out = np.zeros(1)
        module.fill[1, 1](out)
        assert out[0] == float(np.float32(0.1)) * 2 + 2
