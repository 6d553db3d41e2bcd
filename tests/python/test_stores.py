"""Statements that NumPy refuses are refused at the same statement, and change nothing."""

import numpy as np
import pytest
from oracle import Sample, agree

import arrayd

GRID = Sample(np.arange(12, dtype=np.int8).reshape(3, 4))


def refusal(statement, *arguments):
    """The name of what the statement itself raises."""
    try:
        statement(*arguments)
    except (IndexError, OverflowError, ValueError) as error:
        return type(error).__name__
    return None


def store(array, key, value=0):
    array[key] = value


KEYS = [[1, 3], [-4], (0, [4]), (..., [[0], [-5]]), (None, [0], [9]), ([True, False, True], [0, 4])]
KEYS += [np.array([3], np.uint8), (slice(None), range(5)), (True, [3]), ([], [9]), ([-3], [3])]


@pytest.mark.parametrize("key", KEYS, ids=repr)
def test_a_subscript_from_the_host_is_checked_at_the_statement(key):
    agree(lambda xp, a: (refusal(a.__getitem__, key), refusal(store, a, key), a + 1), GRID)


@pytest.mark.parametrize(
    "statement",
    [
        lambda xp, a: a.take([12]),
        lambda xp, a: xp.take(a, np.array([3]), axis=-2),
        lambda xp, a: a.put([-13], 1),
        lambda xp, a: a.T.put([12], 1),
        lambda xp, a: store(a.flat, [12]),
        lambda xp, a: xp.take_along_axis(a, np.array([[4]]), 1),
        lambda xp, a: xp.put_along_axis(a, np.array([[3]]), 1, 0),
        lambda xp, a: xp.searchsorted(a[0], 2, sorter=[7, 7, 7, 7]),
        lambda xp, a: xp.random.default_rng(0).normal(0, [1, -1]),
    ],
)
def test_a_functions_argument_from_the_host_is_checked_at_the_call(statement):
    def program(xp, a):
        error = refusal(statement, xp, a)
        assert error
        return error, a + 1

    agree(program, GRID)


def test_a_subscript_of_vectors_is_checked_at_the_statement():
    points = arrayd.zeros(5, arrayd.vec.float2)

    assert points[..., [4]].shape == (1,)
    assert refusal(points.__getitem__, (..., [5])) == "IndexError"


MISFITS = [np.int64(300), np.int16(-129), np.uint8(200), np.float32(1e3), np.float64("nan")]
STORES = {
    "element": lambda xp, a, v: store(a, (0, 1), v),
    "element by a scalar": lambda xp, a, v: store(a, (0, a.argmin()), v),
    "slice": lambda xp, a, v: store(a, slice(1), v),
    "fill": lambda xp, a, v: a.fill(v),
    "list": lambda xp, a, v: store(a, 0, [v, 1, 2, 3]),
    "pad": lambda xp, a, v: xp.pad(a, 1, constant_values=v),
    "initial": lambda xp, a, v: a.max(initial=v),
}


@pytest.mark.parametrize("is_result", [False, True])
@pytest.mark.parametrize("value", [*MISFITS, np.int64(-128), np.float32(5.5)], ids=repr)
@pytest.mark.parametrize("name", STORES)
def test_a_scalar_has_to_fit_signed_integers(name, value, is_result):
    def program(xp, a):
        return refusal(STORES[name], xp, a, xp.asarray(value)[()] if is_result else value), a

    agree(program, GRID)


def test_a_scalar_wraps_where_numpy_lets_it():
    def program(xp, a):
        unsigned = a.astype(xp.uint8)
        unsigned[0] = a[[1]] = a[a == 1] = np.int64(300)
        a[2, 2] = np.array(301)
        return unsigned

    agree(program, GRID)


WRITES = {
    "fill": lambda xp, a: a.fill(1),
    "element": lambda xp, a: store(a, (0, 0), 1),
    "mask": lambda xp, a: store(a, a > 1),
    "view": lambda xp, a: store(a.T[1:], 0),
    "in place": lambda xp, a: a.__iadd__(1),
    "out": lambda xp, a: xp.negative(a, out=a),
    "sort": lambda xp, a: a[::-1].sort(0),
    "put": lambda xp, a: a.put(3, 0),
    "copyto": lambda xp, a: xp.copyto(a, 1),
    "unlocking a view": lambda xp, a: a[0].setflags(write=True),
}
LOCKS = {
    "attribute": lambda a, write: setattr(a.flags, "writeable", write),
    "key": lambda a, write: store(a.flags, "WRITEABLE", write),
    "setflags": lambda a, write: a.setflags(write=write),
}


@pytest.mark.compares("ndarray.setflags")
@pytest.mark.parametrize("lock", LOCKS)
@pytest.mark.parametrize("name", WRITES)
def test_the_writeable_flag_forbids_writes_until_it_is_set_again(name, lock):
    def program(xp, a):
        earlier_view = a[2]
        LOCKS[lock](a, False)
        locked = a.flags.writeable, refusal(WRITES[name], xp, a), a.copy().flags.writeable
        earlier_view[0] = 50
        kept = a.copy()
        LOCKS[lock](a, True)
        return locked, kept, a.flags.writeable, refusal(WRITES[name], xp, a)

    agree(program, GRID, faults=False)


def test_no_other_flag_can_be_set():
    flags = arrayd.zeros(2).flags

    with pytest.raises(AttributeError):
        flags.c_contiguous = False
    with pytest.raises(KeyError):
        flags["C_CONTIGUOUS"] = False


@pytest.mark.compares("ndarray.to_numpy")
def test_to_numpy_fetches_the_elements():
    agree(lambda xp, a: (a if xp is np else a.to_numpy()).data.tolist(), GRID)


def test_bytes_are_those_of_the_elements():
    def program(xp, a):
        wide = a.astype(xp.int32)
        return bytes(wide), bytes(wide.T[1:]), bytes(a / 2), int.from_bytes(wide[0, :2])

    agree(program, GRID)
    with pytest.raises(TypeError, match=r"bytes\(a\)"):
        bytearray(arrayd.arange(3))


@pytest.mark.parametrize("other", [None, "text", b"text"])
def test_no_element_equals_none_or_text(other):
    agree(lambda xp, a: (a == other, a[a != other]), GRID)
