"""Choosing elements by conditions, making indices, and applying Python's functions."""

import numpy as np
import pytest
from calls import calling, each
from hypothesis import given
from hypothesis import strategies as st
from oracle import Sample, agree
from samples import DTYPES, WRITABLE, arrays, axis_of, broadcastable, operands, positions, shapes

import arrayd

GRID = Sample(np.arange(12.0).reshape(3, 4) - 4)
modes = st.sampled_from(["wrap", "clip", "raise"])


@pytest.mark.compares("choose", "ndarray.choose")
@given(st.data(), shapes(0, 3), st.integers(1, 3), modes)
def test_choose(data, shape, count, mode):
    indices = data.draw(positions(count, shape, stray=mode != "raise"))
    choices = tuple(data.draw(operands(shape, special=False)) for _ in range(count))

    agree(calling("choose", mode=mode), indices, choices, strides=False)
    agree(lambda xp, a, b: abs(a).choose(b, mode=mode), indices, choices, strides=False)


def test_choose_from_the_rows_of_an_array_into_out():
    out = Sample(np.zeros(4, "f4"))

    agree(lambda xp, a, out: xp.choose([2, 0, 1, 2], a, out) is out, GRID, out)
    agree(lambda xp, a, out: xp.choose([2, 0, 1, 3], a, out), GRID, out)


@pytest.mark.compares("select")
@given(st.data(), shapes(0, 3), st.integers(1, 3))
def test_select(data, shape, count):
    conditions = tuple(
        data.draw(arrays(bool, data.draw(broadcastable(shape)))) for _ in range(count)
    )
    # NumPy's `select` cannot mix Python's integers with unsigned ones.
    signed = st.sampled_from([dtype for dtype in DTYPES if dtype.kind != "u"])
    *choices, default = (
        data.draw(operands(shape, False, data.draw(signed))) for _ in range(count + 1)
    )

    agree(calling("select"), conditions, tuple(choices), default)


@pytest.mark.parametrize("lists", [([], []), ([[True]], [1, 2]), ([[1, 0]], [1])])
def test_select_needs_a_mask_for_each_choice(lists):
    agree(calling("select", *lists))


@pytest.mark.compares("compress", "extract", "ndarray.compress")
@given(st.data(), shapes(1, 3))
def test_compress_and_extract(data, shape):
    a, axis = data.draw(arrays(shape=shape)), data.draw(st.none() | axis_of(len(shape)))
    condition = data.draw(arrays(shape=data.draw(st.sampled_from([shape[:1], (2,), shape]))))

    agree(calling("compress", axis), condition, a)
    agree(lambda xp, condition, a: a.compress(condition, axis), condition, a)
    agree(calling("extract"), condition, a)


@each("place", "putmask")
@given(data=st.data(), a=arrays(layouts=WRITABLE))
def test_writing_repeated_values_through_a_mask(name, data, a):
    shape = a.host.shape
    mask = data.draw(arrays(shape=data.draw(st.sampled_from([shape, shape, (a.host.size,), (2,)]))))
    given = arrays(a.host.dtype, shape) | arrays(a.host.dtype) | arrays()

    agree(calling(name), a, mask, data.draw(given | st.sampled_from([3, [1, 0, 2.5], []])))


@pytest.mark.compares("ix_", "mask_indices")
def test_indices_of_every_combination_and_of_a_mask():
    for vectors in ([2, 0], [True, False, True, True]), ([], range(2)), ([[0]],):
        agree(lambda xp, a, vectors: (*xp.ix_(*vectors), a[xp.ix_(*vectors)]), GRID, vectors)
    agree(lambda xp: xp.mask_indices(3, xp.triu, 1), strides=False)


@each("tril_indices", "triu_indices")
@given(n=st.integers(0, 5), k=st.integers(-7, 7), m=st.none() | st.integers(0, 5))
def test_indices_of_a_triangle(name, n, k, m):
    agree(calling(name, n, k, m))


@each("tril_indices_from", "triu_indices_from", "diag_indices_from")
@pytest.mark.compares("diag_indices")
def test_indices_for_an_array(name):
    for shape in (3, 3), (2, 3), (2, 2, 2), (3,), (0, 0):
        agree(calling(name), Sample(np.zeros(shape)))
        agree(calling("diag_indices", shape[0], len(shape)))


def test_the_indices_of_a_triangle_wait_for_no_count(session):
    arrayd.triu_indices(50, 3, device=session.device)

    assert session.stats()["bytes_downloaded"] == 0


@pytest.mark.compares("apply_along_axis")
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(
    "function", [lambda v: v.sum(), lambda v: v[::-1], lambda v: v[:, None] * v, len]
)
def test_apply_along_axis(axis, function):
    agree(lambda xp, a: xp.apply_along_axis(function, axis, a.reshape(3, 2, 2)), GRID)
    agree(lambda xp, a: xp.apply_along_axis(function, axis, a[:0]), GRID)


@pytest.mark.compares("apply_over_axes")
@pytest.mark.parametrize("axes", [0, (0, -1), ()])
def test_apply_over_axes(axes):
    agree(lambda xp, a: xp.apply_over_axes(xp.sum, a, axes), GRID)
    agree(lambda xp, a: xp.apply_over_axes(xp.cumsum, a, axes), GRID)
    agree(lambda xp, a: xp.apply_over_axes(lambda a, axis: a.sum(), a, axes), GRID)


PIECES = {
    "constants": lambda xp, a: xp.piecewise(a, [a < 0, a > 2], [-1, 1.5]),
    "the last wins": lambda xp, a: xp.piecewise(a, [a < 3, a < 0], [lambda x: -x, 7, xp.sqrt]),
    "a lone condition": lambda xp, a: xp.piecewise(a[0], a[0] < -2, [lambda x, k: x * k, 1], 3),
    "only its elements": lambda xp, a: xp.piecewise(a, [a > 0, a > 99], [xp.max, xp.max]),
    "no axes": lambda xp, a: xp.piecewise(a[0, 0], [False, True], [1, lambda x: x * 2]),
    "integers": lambda xp, a: xp.piecewise([1, 2], [[True, False]], [lambda x: x * 2.5]),
    "too many": lambda xp, a: xp.piecewise(a, [a < 0], [1, 2, 3]),
}


@pytest.mark.compares("piecewise")
def test_piecewise():
    for program in PIECES.values():
        agree(program, GRID)


@pytest.mark.compares("broadcast")
def test_broadcast():
    def program(xp, a):
        both = xp.broadcast(a[:2, :1], [1, 2])
        first = next(both), both.index
        both.reset()
        facts = both.shape, both.size, both.ndim, both.numiter, first[1], len(both.iters)
        return *facts, *(each for pair in both for each in pair)

    agree(program, GRID)
