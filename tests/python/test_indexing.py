"""Subscripts, take and put, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Sample, agree, attempt
from samples import WRITABLE, arrays, axis_of, operands, positions, shapes, subscripts

import arrayd

pytestmark = pytest.mark.faults

modes = st.sampled_from(["raise", "wrap", "clip"])


def read(xp, a, key):
    return a[key]


def write(xp, a, key, value):
    a[key] = value
    return ()


@given(st.data(), arrays())
def test_basic_subscripts_are_views(data, a):
    agree(read, a, data.draw(subscripts(a.host.shape, advanced=False)))


@pytest.mark.parametrize("rank", [0, 1, 2, 3, 4])
@given(st.data())
def test_reading(rank, data):
    a = data.draw(arrays(shape=data.draw(shapes(rank, rank))))

    agree(read, a, data.draw(subscripts(a.host.shape)), strides=False)


@pytest.mark.parametrize("rank", [0, 1, 2, 3, 4])
@given(st.data())
def test_writing(rank, data):
    a = data.draw(arrays(shape=data.draw(shapes(rank, rank)), layouts=WRITABLE))
    key = data.draw(subscripts(a.host.shape))
    picked, _ = attempt(np, read, (a, key))
    if isinstance(picked, type):
        value = 1
    elif picked[0].ndim == 0:
        value = data.draw(st.just(1) | arrays(shape=(), special=False))
    else:
        value = data.draw(st.just(1) | arrays(shape=picked[0].shape, special=False))

    agree(write, a, key, value)


@given(st.data(), arrays(layouts=WRITABLE))
def test_assigning_any_operand_broadcasts_and_converts(data, a):
    agree(write, a, ..., data.draw(operands(a.host.shape, special=False)))


UNUSUAL = [1.5, "x", [0.5], np.array([1.0]), (0, 0, 0), (..., ...), [True], slice(0.5), 2**70]
UNUSUAL += [slice(0, 1, 0), [[0], [0, 1]], [], (), np.int8(-1), np.True_, range(2), slice(2**70)]


@pytest.mark.parametrize("key", UNUSUAL, ids=repr)
def test_unusual_subscripts(key):
    a = Sample(np.arange(6).reshape(2, 3))

    agree(read, a, key, strides=False)
    agree(write, a, key, 9)


@pytest.mark.compares("take", "ndarray.take")
@given(st.data(), arrays(), modes, st.booleans())
def test_take(data, a, mode, stray):
    axis = data.draw(st.none() | axis_of(a.host.ndim))
    in_range = axis is not None and -a.host.ndim <= axis < a.host.ndim
    extent = a.host.shape[axis] if in_range else a.host.size
    indices = data.draw(positions(min(extent, 100), data.draw(shapes(0, 2)), stray))

    def program(xp, a, indices):
        return a.take(indices, axis, mode=mode), xp.take(a, indices, axis=axis, mode=mode)

    agree(program, a, indices)


@pytest.mark.compares("put", "ndarray.put")
@given(st.data(), arrays(layouts=WRITABLE), modes, st.booleans())
def test_put(data, a, mode, stray):
    indices = data.draw(positions(min(a.host.size, 100), data.draw(shapes(0, 2)), stray))
    values = data.draw(st.just(1) | arrays(a.base.dtype, data.draw(shapes(0, 2))))

    agree(lambda xp, a, *rest: a.put(*rest, mode=mode), a, indices, values)
    agree(lambda xp, a, *rest: xp.put(a, *rest, mode=mode), a, indices, values)


@pytest.mark.compares("nonzero", "ndarray.nonzero")
@given(arrays())
def test_nonzero(a):
    agree(lambda xp, a: (*a.nonzero(), *xp.nonzero(a)), a, strides=False)


@pytest.mark.parametrize("nothing", [False, [], Sample(np.zeros(0, np.int8))], ids=repr)
def test_a_0d_index_is_checked_even_where_nothing_is_picked(nothing):
    arguments = Sample(np.zeros((2, 3))), (Sample(np.array(7)), nothing)

    agree(read, *arguments)
    agree(write, *arguments, 1)


def test_indexing_beyond_one_block_with_many_duplicates():
    random = np.random.default_rng(3)
    data = Sample(random.random(30_001).astype(np.float32))
    indices = Sample(random.integers(-500, 500, 30_001))

    def program(xp, a, indices):
        chosen = a[a > 0.5]
        a[indices] = a
        a[a < 0.25] = 0
        return chosen, a[indices]

    agree(program, data, indices, faults=False)


def test_a_bad_index_is_raised_when_read_and_a_bad_write_changes_nothing():
    a = arrayd.arange(5)
    indices = arrayd.asarray([0, 7])

    doubled = a[indices] * 2
    with pytest.raises(IndexError, match="index 7 is out of bounds for axis 0 with size 5"):
        doubled.get()
    a[indices] = -1
    with pytest.raises(IndexError, match="put"):
        a.get()

    assert a.tolist() == [0, 1, 2, 3, 4]


def test_an_element_and_a_masked_fill_work_with_indices_on_the_device():
    a = arrayd.arange(12).reshape(3, 4)

    picked = a[a[0, 1], a.argmax(axis=1)[0]]
    a[a > 5] = 0

    assert (int(picked), int(a.sum())) == (7, 15)
