"""The members of an array that NumPy's programs use beyond PyCUDA's, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Sample, agree
from samples import WRITABLE, arrays, axis_of, dtypes, orders, positions, shapes, slices

import arrayd

reals = dtypes.filter(lambda dtype: dtype.kind != "c")


def compares(*members):
    return pytest.mark.compares(*(f"ndarray.{member}" for member in members))


@compares("shape", "strides")
@given(st.data(), arrays())
def test_setting_the_shape_changes_one_array_and_never_copies(data, a):
    old = a.host.shape
    shape = data.draw(st.sampled_from([-1, old[::-1], (1, *old), (*old[:1], -1)]) | shapes())

    def program(xp, a):
        changed = a[...]
        try:
            changed.shape = shape
        except AttributeError:
            return "needs a copy", changed
        return changed, a, len(changed.strides)

    agree(program, a)


def test_an_array_whose_shape_was_set_still_shares_its_elements():
    def program(xp):
        a = xp.arange(6)
        tail = a[3:]
        a.shape = 2, -1
        a[1] *= 2
        return a, tail

    vectors = arrayd.zeros(6, arrayd.vec.int2)
    vectors.shape = 2, 3

    agree(program)
    assert vectors["x"].shape == (2, 3)


@compares("flat")
@given(st.data(), arrays(layouts=WRITABLE), st.sampled_from([1, [1, 0]]))
def test_flat(data, a, values):
    size = a.host.size
    indices = positions(min(size, 100), (2,)) if size else st.nothing()
    key = data.draw(slices(size) | st.integers(-size - 1, size) | indices)

    def write(xp, a, key):
        a.flat[key] = 1 if isinstance(key, int) else values

    agree(lambda xp, a, key: (a.flat[key], len(a.flat)), a, key, strides=False)
    if size:
        agree(write, a, key)


def test_flat_is_an_iterator_an_operand_and_a_target():
    def program(xp, a):
        a.T.flat = [1, 2, 3, 4]
        a.flat[::4] += 10
        return (
            *a.T.flat,
            xp.asarray(a.flat),
            xp.max(a.flat),
            a.flat == 3,
            a.flat != 3,
            a.flat.copy(),
        )

    agree(program, Sample(np.zeros((2, 3))))


@compares("mT", "swapaxes", "diagonal")
@given(st.data(), arrays(), st.integers(-3, 3))
def test_views(data, a, offset):
    first, second = (data.draw(axis_of(a.host.ndim)) for _ in range(2))

    agree(lambda xp, a: a.mT, a)
    agree(lambda xp, a: a.swapaxes(first, second), a)
    agree(lambda xp, a: a.diagonal(offset, -1, 0), a)


@compares("sort", "argsort")
@given(st.data(), arrays(layouts=WRITABLE))
def test_sorting(data, a):
    axis = data.draw(st.none() | axis_of(a.host.ndim))

    agree(lambda xp, a: a.argsort(axis, "stable"), a, strides=False)
    agree(lambda xp, a: a.sort(axis, stable=True), a)


@compares("searchsorted")
@given(reals.flatmap(lambda dtype: arrays(dtype, (7,))), st.sampled_from(["left", "right"]))
def test_searchsorted(a, side):
    agree(lambda xp, a: a.searchsorted(a[::2], side, a.argsort()), a)


@compares("cumsum", "cumprod", "trace")
@given(st.data(), shapes(0, 2).flatmap(lambda shape: arrays(shape=shape, special=False)))
def test_sums_and_products(data, a):
    axis = data.draw(st.none() | axis_of(a.host.ndim))
    close = {"roundings": 32, "scale": 1, "strides": False}

    agree(lambda xp, a: (a.cumsum(axis), a.cumprod(axis, np.complex128)), a, **close)
    agree(lambda xp, a: a.trace(1), a, **close)


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "any", "all"])
@given(st.data(), arrays(np.int16, (2, 3)), st.just(True) | arrays(bool, (3,)))
def test_reductions_take_initial_and_where(name, data, a, where):
    axis = data.draw(st.none() | axis_of(2))
    starts = [{}] if name in ("any", "all") else [{}, {"initial": 5}]
    keywords = data.draw(st.sampled_from(starts))

    agree(lambda xp, a, mask: getattr(xp, name)(a, axis, where=mask, **keywords), a, where)


@compares("clip", "round")
@given(st.sampled_from(["i2", "u8", "f4", "f8"]).flatmap(lambda t: arrays(t, special=False)))
def test_clip_and_round(a):
    def program(xp, a):
        return a.clip(1, 3), a.clip(max=1.5), a.round(1), a.round(-1), (a / 3).round()

    agree(program, a, strides=False)


@compares("conj", "conjugate", "real", "imag", "astype", "tobytes", "item")
@given(arrays(special=False), orders)
def test_conversions(a, order):
    def program(xp, a):
        parts = a.conj().copy(), a.conjugate().copy(), a.real, a.imag.copy()
        return *parts, a.astype(complex), a.tobytes("F" if order == "F" else "C")

    agree(program, a)
    agree(lambda xp, a: a.item(-1), a)


def test_a_scalar_result_serves_where_numpy_takes_a_number():
    def program(xp, a):
        count = (a > 3).sum()
        repeated = [0] * count, count * (1, 2)
        return repeated, a.max(0, initial=a.mean()), xp.tensordot(a, a, count)

    agree(program, Sample(np.arange(6.0).reshape(2, 3)))


def test_only_a_scalar_result_repeats_a_list():
    agree(lambda xp: ([1, 2] * xp.array(2), xp.arange(2) * (3, 4)))
    agree(lambda xp: [1, 2] * xp.arange(3))


def test_the_sorting_methods_take_numpys_order():
    agree(lambda xp, a: (a.argsort(-1, None, None), a.sort(order=None)), Sample(np.array([3, 1])))


def test_the_type_takes_parameters_in_annotations():
    assert arrayd.ndarray[int].__origin__ is arrayd.ndarray
