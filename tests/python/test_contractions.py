"""Products and sums over pairs of axes, against NumPy."""

import numpy as np
import pytest
from calls import calling, each
from hypothesis import given
from hypothesis import strategies as st
from oracle import agree
from samples import WRITABLE, arrays, axis_of, broadcastable, dtypes, shapes

ROUNDED = {"roundings": 8, "scale": 8, "strides": False}


@st.composite
def factors(draw, left, right):
    """Two arrays of these shapes, mostly, and often of one dtype."""
    dtype = draw(dtypes)
    right = draw(shapes(0, 3)) if draw(st.integers(0, 9)) == 9 else tuple(right)
    other = draw(st.just(dtype) | dtypes)
    return draw(arrays(dtype, left, special=False)), draw(arrays(other, right, special=False))


@pytest.mark.compares("tensordot")
@given(st.data(), shapes(0, 3), shapes(0, 2), st.integers(0, 3))
def test_tensordot_over_a_number_of_axes(data, left, rest, count):
    pair = data.draw(factors(left, left[max(len(left) - count, 0) :] + rest))

    agree(calling("tensordot", count), *pair, **ROUNDED)
    agree(calling("tensordot"), *pair, **ROUNDED)


@given(st.data(), shapes(1, 3), shapes(0, 1))
def test_tensordot_over_listed_axes(data, left, rest):
    axes = data.draw(st.permutations(range(len(left))))[: data.draw(st.integers(1, 3))]
    pair = data.draw(factors(left, rest + tuple(left[axis] for axis in reversed(axes))))
    paired = [-1 - i for i in range(len(axes))]

    agree(calling("tensordot", (axes, paired)), *pair, **ROUNDED)
    agree(calling("tensordot", (axes[0], -1)), *pair, **ROUNDED)
    agree(calling("tensordot", (axes, [0, -1])), *pair, **ROUNDED)


@pytest.mark.compares("inner")
@given(st.data(), shapes(0, 3), shapes(0, 2))
def test_inner(data, left, rest):
    agree(calling("inner"), *data.draw(factors(left, rest + left[-1:])), **ROUNDED)


@pytest.mark.compares("vecdot")
@given(st.data(), shapes(0, 3))
def test_vecdot(data, shape):
    pair = data.draw(factors(shape, data.draw(broadcastable(shape))))

    agree(calling("vecdot"), *pair, **ROUNDED)
    agree(calling("vecdot", axis=data.draw(axis_of(len(shape)))), *pair, **ROUNDED)


@given(factors((3, 2, 4), (3, 4)))
def test_vecdot_counts_a_positive_axis_in_each_operand(pair):
    agree(calling("vecdot", axis=0), *pair, **ROUNDED)


@pytest.mark.compares("vdot")
@given(st.data(), shapes(0, 3))
def test_vdot(data, shape):
    agree(calling("vdot"), *data.draw(factors(shape, shape[::-1])), **ROUNDED)


@each("outer", "kron")
@given(st.data(), shapes(0, 3), shapes(0, 2))
def test_products_of_all_pairs(name, data, left, right):
    agree(calling(name), *data.draw(factors(left, right)), roundings=2)


@pytest.mark.compares("trace")
@given(st.data(), shapes(1), st.integers(-3, 3), st.sampled_from([None, None, np.complex128]))
def test_trace(data, shape, offset, dtype):
    a = data.draw(arrays(shape=shape, special=False))
    axes = data.draw(axis_of(len(shape))), data.draw(axis_of(len(shape)))

    agree(calling("trace"), a, **ROUNDED)
    agree(calling("trace", offset, *axes, dtype), a, **ROUNDED)


@given(st.data(), arrays(np.float32, (3, 3, 3), special=False), st.sampled_from(["f4", "f8"]))
def test_contractions_with_out(data, a, dtype):
    shape = data.draw(st.sampled_from([(3, 3), (3,), (3, 3), (2,)]))
    out = data.draw(arrays(dtype, shape, layouts=WRITABLE))

    agree(lambda xp, a, out: xp.vecdot(a, [1, 2, 3], out) is out, a, out)
    agree(lambda xp, a, out: xp.vecdot(a, a, out.astype(int)), a, out)
    agree(lambda xp, a, out: xp.outer(a[0, 0], [1, 2, 3], out) is out, a, out)
    agree(lambda xp, a, out: xp.trace(a, out=out) is out, a, out)
