"""NumPy's arrays, and kcc's own."""

import pickle

import numpy as np
import pytest

import kcc

pytestmark = pytest.mark.usefixtures("device")


@kcc.kernel
def increment(x):
    for k in range(x.size):
        x.flat[k] += 1


@kcc.kernel
def running_copy(source, into):
    for k in range(len(into)):
        into[k] = source[k]


VIEWS = [np.s_[...], np.s_[::-1, 1:], np.s_[1], np.s_[:, ::2], np.s_[2, 3, ...], np.s_[:0]]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("view", VIEWS)
def test_only_a_views_own_elements_change(view, order):
    host = np.arange(12).reshape(3, 4).copy(order)
    resident, expected = kcc.to_device(host), host.copy()
    expected[view] += 1
    increment[1, 1](host[view])
    np.testing.assert_array_equal(host, expected)
    if expected[view].ndim:
        increment[1, 1](resident[view])
        np.testing.assert_array_equal(resident.copy_to_host(), expected)


def test_overlapping_arrays_overlap_on_the_device():
    x = np.arange(1, 6)
    running_copy[1, 1](x[:-1], x[1:])
    assert x.tolist() == [1] * 5


def test_copies_between_device_arrays():
    x, y = kcc.to_device(np.arange(6).reshape(2, 3)), kcc.zeros_on_device((3, 2), int)
    y.copy_to_device(x.T)
    y[1:] = y[:-1]
    assert y.copy_to_host().tolist() == [[0, 3], [0, 3], [1, 4]]


def test_packed_records():
    @kcc.kernel
    def shift(records, by):
        records[kcc.grid(1)].x += by.x * by.n

    records = np.array([(2, 0.5), (3, 1.5)], [("n", "i1"), ("x", "f8")])
    shift[1, 2](records, records[0])
    assert records.tolist() == [(2, 1.5), (3, 2.5)]


def test_other_byte_order():
    x = np.array([1, 2], ">i4")
    increment[1, 1](x)
    assert x.tolist() == [2, 3]


def test_device_array_is_indexed_and_pickled():
    x = kcc.zeros_on_device((2, 3), "i2")
    x[1] = [1, 2, 3]
    x[0, 2] = 9
    assert x[1, -1] == 3
    assert np.asarray(pickle.loads(pickle.dumps(x.T))).tolist() == [[0, 1], [0, 2], [9, 3]]
    with pytest.raises(IndexError):
        x[2]
    with pytest.raises(ValueError, match="shapes"):
        x.copy_to_host(np.zeros(5, "i2"))
