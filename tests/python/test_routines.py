"""Creation, rearranging, reductions and products, against NumPy."""

import copy
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import agree
from samples import (
    ODD_NUMBERS,
    WRITABLE,
    arrays,
    axes_of,
    axis_of,
    broadcastable,
    dtypes,
    operands,
    orders,
    shapes,
)


def both(name, *arguments, **keywords):
    """A program that calls the method of that name, and the function."""
    return lambda xp, a, *rest: (
        getattr(a, name)(*rest, *arguments, **keywords),
        getattr(xp, name)(a, *rest, *arguments, **keywords),
    )


def each_of_both(*names):
    """Parameters for a test that compares the method and the function of each name."""
    return [pytest.param(n, marks=pytest.mark.compares(n, f"ndarray.{n}")) for n in names]


@pytest.mark.compares("empty", "zeros", "ones")
@given(shapes(), dtypes, st.sampled_from("CF"))
def test_new_arrays(shape, dtype, order):
    def filled(xp):
        empty = xp.empty(shape, dtype, order)
        empty.fill(1)
        return empty

    agree(filled, faults=False)
    agree(lambda xp: (xp.zeros(shape, dtype, order), xp.ones(shape, dtype=dtype, order=order)))


@pytest.mark.compares("full")
@given(shapes(), st.sampled_from([1, 2.5, True, np.float32(3), [1]]), st.none() | dtypes)
def test_full(shape, value, dtype):
    agree(lambda xp: xp.full(shape, value, dtype, order="F"))


@pytest.mark.compares("empty_like", "full_like", "zeros_like", "ones_like")
@given(arrays(), st.none() | dtypes, orders)
def test_arrays_like_another(a, dtype, order):
    def filled(xp, a):
        empty = xp.empty_like(a, dtype, order)
        empty[...] = 1
        return empty

    def program(xp, a):
        full = xp.full_like(a, 3, dtype, order)
        return full, xp.zeros_like(a, dtype, order), xp.ones_like(a, dtype, order)

    agree(filled, a, faults=False)
    agree(program, a)


bounds = st.integers(-20, 20) | st.sampled_from([0.1, -2.5, 7.3])


@pytest.mark.compares("arange")
@given(bounds, st.none() | bounds, bounds.filter(bool), st.sampled_from([None, "i4", "f4", "f2"]))
def test_arange(start, stop, step, dtype):
    agree(lambda xp: xp.arange(start, stop, step, dtype=dtype))


@pytest.mark.compares("asarray")
@given(arrays(), st.sampled_from([None, "C", "F"]), st.booleans())
def test_asarray_takes_any_host_layout_and_byte_order(a, order, swapped):
    host = a.host.astype(a.host.dtype.newbyteorder()) if swapped else a.host

    agree(lambda xp: xp.asarray(host, a.base.dtype, order), strides=order is not None)
    agree(lambda xp: xp.asarray(host, a.base.dtype).ravel("K" if a.layout == "permuted" else "C"))
    agree(lambda xp, a: xp.asarray(a, order=order), a)


@pytest.mark.compares(
    "ndarray.shape",
    "ndarray.dtype",
    "ndarray.size",
    "ndarray.nbytes",
    "ndarray.ndim",
    "ndarray.itemsize",
    "ndarray.T",
    "ndarray.tolist",
    "ndarray.flags",
)
@given(arrays())
def test_properties(a):
    def program(xp, a):
        flags = a.flags["C_CONTIGUOUS"], a.flags["F_CONTIGUOUS"], a.flags.c_contiguous
        return a.shape, a.dtype, a.size, a.nbytes, a.ndim, a.itemsize, a.T, a.tolist(), flags

    agree(program, a)
    agree(lambda xp, a: (len(a), *a), a)


@pytest.mark.parametrize("convert", [bool, int, float, complex, range, lambda a: a.item()])
@given(dtypes.flatmap(lambda dtype: arrays(dtype, (), special=False)) | arrays(shape=(2,)))
def test_conversion_to_a_number(convert, a):
    agree(lambda xp, a: convert(a), a)


@pytest.mark.compares("copy", "ravel", "ndarray.copy", "ndarray.flatten", "ndarray.ravel")
@given(arrays(), orders)
def test_copies(a, order):
    agree(lambda xp, a: (a.copy(order), xp.copy(a, order), a.copy(), a.flatten(order)), a)
    agree(lambda xp, a: (copy.copy(a), copy.deepcopy(a)), a)
    agree(both("ravel", order), a)


@pytest.mark.compares("reshape", "ndarray.reshape")
@given(st.data(), arrays(), st.sampled_from("CFA"))
def test_reshape(data, a, order):
    old = a.host.shape
    fitting = st.sampled_from([old[::-1], (-1,), (*old[:1], -1), (-1, 1, *old[-1:]), (2, -1)])

    agree(both("reshape", data.draw(fitting | shapes()), order=order), a)


@pytest.mark.compares(
    "transpose",
    "squeeze",
    "flip",
    "expand_dims",
    "broadcast_to",
    "ndarray.transpose",
    "ndarray.squeeze",
)
@given(st.data(), arrays())
def test_moving_axes(data, a):
    rank = a.host.ndim
    axes = data.draw(axes_of(rank))
    new_axis = data.draw(axis_of(rank + 1))
    wider = (2, *data.draw(broadcastable(a.host.shape)))

    agree(both("transpose", data.draw(st.none() | st.permutations(range(rank)))), a)
    agree(both("squeeze", axes), a)
    agree(lambda xp, a: xp.flip(a, axes), a)
    agree(lambda xp, a: xp.expand_dims(a, new_axis), a)
    agree(lambda xp, a: xp.broadcast_to(a, wider), a)


@pytest.mark.compares("roll")
@given(st.data(), arrays(), st.integers(-9, 9))
def test_roll(data, a, shift):
    axes = data.draw(axes_of(a.host.ndim).filter(lambda axes: axes != ()))

    agree(lambda xp, a: xp.roll(a, shift, axes), a)


@pytest.mark.compares("repeat", "ndarray.repeat")
@given(st.data(), arrays())
def test_repeat(data, a):
    axis = data.draw(st.none() | axis_of(a.host.ndim))
    in_range = axis is not None and -a.host.ndim <= axis < a.host.ndim
    extent = a.host.shape[axis] if in_range else a.host.size
    each = st.lists(st.integers(0, 3), min_size=min(extent, 30), max_size=min(extent, 30))
    counts = data.draw(st.integers(-1, 3) | each | arrays(np.int32, (extent,), special=False))

    agree(both("repeat", axis=axis), a, counts)


@pytest.mark.compares("ndarray.view")
@given(arrays(layouts=("c", "fortran", "permuted")), dtypes.filter(lambda dtype: dtype.kind != "b"))
def test_view(a, dtype):
    agree(lambda xp, a: (a.view(dtype), a.view()), a)


@pytest.mark.compares("ndarray.fill")
@given(arrays(layouts=WRITABLE), st.sampled_from([3, 2.5, np.int8(4), *ODD_NUMBERS]))
def test_fill(a, value):
    agree(lambda xp, a: a.fill(value), a)


@pytest.mark.parametrize("name", each_of_both("min", "max", "any", "all"))
@given(st.data(), arrays(), st.booleans())
def test_exact_reduction(name, data, a, keepdims):
    axis = data.draw(axes_of(a.host.ndim))

    agree(both(name, axis, keepdims=keepdims), a, signed_zeros=False)


@pytest.mark.parametrize("name", each_of_both("argmin", "argmax"))
@given(st.data(), arrays(), st.booleans())
def test_position_of_an_extreme(name, data, a, keepdims):
    agree(both(name, data.draw(st.none() | axis_of(a.host.ndim)), keepdims=keepdims), a)


@pytest.mark.parametrize("name", each_of_both("sum", "prod", "mean", "var", "std"))
@given(st.data(), st.booleans(), st.sampled_from([None, None, np.float64, np.complex128]))
def test_arithmetic_reduction(name, data, keepdims, dtype):
    a = data.draw(arrays(shape=data.draw(shapes(0, 2 if name == "prod" else 3)), special=False))
    keywords = {"ddof": data.draw(st.integers(0, 2))} if name in ("var", "std") else {}
    axis = data.draw(axes_of(a.host.ndim))

    agree(both(name, axis, dtype, keepdims=keepdims, **keywords), a, roundings=32, scale=1)


@pytest.mark.parametrize("name", ["sum", "mean", "std", "max", "argmin", "any"])
@given(st.data(), arrays(np.float64, (3, 4), special=False))
def test_reduction_with_out(name, data, a):
    dtype = {"argmin": np.int64, "any": bool}.get(name, np.float64)
    out = data.draw(arrays(dtype, data.draw(st.sampled_from([(4,), (3,)])), layouts=WRITABLE))

    agree(lambda xp, a, out: getattr(a, name)(axis=0, out=out) is out, a, out, roundings=8)


@st.composite
def factors(draw):
    """Two operands of a product, whose inner sizes mostly match."""
    left, right = draw(shapes(0, 4)), list(draw(shapes(0, 3)))
    if left and right and draw(st.integers(0, 9)) < 9:
        right[-min(2, len(right))] = left[-1]
        if len(left) > 2 and len(right) > 2:
            right[0] = left[-3]
    dtype = draw(dtypes)
    other = draw(st.just(dtype) | dtypes)
    return draw(arrays(dtype, left, special=False)), draw(
        arrays(other, tuple(right), special=False)
    )


@pytest.mark.compares("matmul")
@given(factors())
def test_matmul(pair):
    agree(lambda xp, a, b: (a @ b, xp.matmul(a, b)), *pair, roundings=8, scale=8, strides=False)


@pytest.mark.compares("dot", "ndarray.dot")
@given(factors())
def test_dot(pair):
    agree(both("dot"), *pair, roundings=8, scale=8, strides=False)


@given(st.data(), arrays(np.float32, (3, 3), special=False, layouts=WRITABLE))
def test_products_with_host_operands_and_in_place(data, a):
    other = data.draw(operands((3, 3), special=False, dtype=np.dtype(np.float32)))

    def in_place(xp, a):
        a @= a.T
        return xp.matmul(a, a, out=a) is a

    agree(lambda xp, a, b: (a @ b, b @ a), a, other, roundings=8, strides=False)
    agree(in_place, a, roundings=8)
    agree(lambda xp, a: operator.imatmul(a[0], a[1]), a)
