"""clip, round, isclose and the other elementwise functions that are no ufuncs, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Sample, agree
from samples import WRITABLE, arrays, broadcastable, dtypes, operands, shapes

import arrayd

AWKWARD = [0, -0.0, 1.25, -7.5, np.inf, -np.inf, np.nan]


@pytest.mark.compares("clip")
@given(data=st.data(), a=arrays())
def test_clip(data, a):
    low, high = (data.draw(st.none() | operands(a.host.shape)) for _ in range(2))

    # Which of three operands decides the layout is not kept.
    strides = all(np.ndim(getattr(bound, "host", bound)) == 0 for bound in (low, high))
    agree(lambda xp, *given: xp.clip(*given), a, low, high, strides=strides, signed_zeros=False)


CALLS = {
    "clip by the standard's names": lambda xp, a: xp.clip(a, min=1, max=5),
    "clip by NumPy's names": lambda xp, a: xp.clip(a, a_min=1, a_max=None),
    "clip by both names": lambda xp, a: xp.clip(a, a_min=1, a_max=5, min=2),
    "clip in place": lambda xp, a: xp.clip(a, 0, 20, a) is a,
    "clip into another kind": lambda xp, a: xp.clip(a, 0.5, 20, out=a),
    "clip into another shape": lambda xp, a: xp.clip(a, 0, 20, out=a[:2]),
    "clip beyond the dtype": lambda xp, a: (xp.clip(a, -300, 300), xp.clip(a, -(10**30), 10**30)),
    "clip out of the dtype": lambda xp, a: xp.clip(a, 200, 300),
    "clip between crossed bounds": lambda xp, a: xp.clip(a, 9, 2),
    "round ties to even": lambda xp, a: (xp.round(a, -1), xp.round(a / 10)),
    "round in place": lambda xp, a: xp.round(b := a / 7, 1, b),
    "round into another kind": lambda xp, a: xp.round(a / 7, 1, a),
    "round beyond every range": lambda xp, a: (xp.round(a / 3, 400), xp.round(a / 3, -400)),
    "round to a fraction of a place": lambda xp, a: xp.round(a, 0.5),
    "isclose of numbers": lambda xp, a: (xp.isclose(1, 1 + 1e-9), xp.isclose(a, 300)),
    "isclose by arrays": lambda xp, a: xp.isclose(a, 10, rtol=[0, 0, 0.5, 0], atol=a),
    "array_equal of lists": lambda xp, a: (xp.array_equal(a, a.tolist()), xp.array_equal(a, [a])),
}


@pytest.mark.parametrize("call", CALLS)
def test_call(call):
    agree(CALLS[call], Sample(np.array([-121, 5, 15, 25], np.int8)))


@pytest.mark.compares("round", "around")
@given(data=st.data(), dtype=dtypes, decimals=st.integers(-2, 3))
def test_round(data, dtype, decimals):
    # An integer that is rounded out of its range saturates, where NumPy leaves it open.
    a = data.draw(arrays(dtype, special=dtype.kind == "f" or decimals >= 0))

    agree(lambda xp, a: (xp.round(a, decimals), xp.around(a)), a, strides=a.layout in WRITABLE)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.compares(name))
        for name in ("fix", "isposinf", "isneginf", "isreal", "iscomplex", "angle", "sinc")
    ],
)
@given(arrays())
def test_function_of_one_array(name, a):
    rounded = {"roundings": 16, "scale": 1} if name in ("angle", "sinc") else {}
    # For real arrays NumPy makes these two from new zeros.
    strides = a.layout in WRITABLE and name not in ("isreal", "iscomplex")

    agree(lambda xp, a: getattr(xp, name)(a), a, strides=strides, **rounded)


@pytest.mark.compares("nan_to_num")
@given(
    arrays(layouts=WRITABLE), st.booleans(), st.sampled_from([{}, {"nan": np.inf, "neginf": -2}])
)
def test_nan_to_num(a, copy, replacements):
    if a.host.ndim or copy:
        agree(lambda xp, a: xp.nan_to_num(a, copy, **replacements), a)


def test_nan_to_num_does_not_pretend_to_change_a_host_array():
    with pytest.raises(TypeError, match="in place"):
        arrayd.nan_to_num(np.array([np.nan]), copy=False)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_special_parts_of_complex_numbers_stay_apart(dtype):
    z = Sample(np.array([complex(real, imag) for real in AWKWARD for imag in AWKWARD], dtype))

    def parts(xp, z):
        results = (xp.nan_to_num(z), xp.round(z, 1), xp.fmax(z, z[::-1]), xp.fmin(z, z[::-1]))
        return tuple(part for result in results for part in (result.real, result.imag))

    agree(parts, z)
    agree(lambda xp, z: (xp.angle(z, deg=True), xp.isreal(z), xp.isclose(z, z)), z, roundings=8)


@pytest.mark.compares("isclose", "allclose")
@given(st.data(), shapes(), st.booleans(), st.sampled_from([{}, {"rtol": 0.3, "atol": 0.1}]))
def test_isclose(data, shape, equal_nan, tolerances):
    a = data.draw(arrays(shape=shape))
    other = arrays(shape=data.draw(broadcastable(shape))) | st.sampled_from([a, 1, 2.5, np.nan])

    def program(xp, a, b):
        keywords = {"equal_nan": equal_nan, **tolerances}
        return xp.isclose(a, b, **keywords), xp.allclose(a, b, **keywords)

    agree(program, *data.draw(st.permutations([a, data.draw(other)])), strides=False)


@pytest.mark.compares("array_equal")
@given(st.data(), arrays(), st.booleans())
def test_array_equal(data, a, equal_nan):
    b = data.draw(st.just(a) | arrays(shape=data.draw(broadcastable(a.host.shape))))

    agree(lambda xp, a, b: xp.array_equal(a, b, equal_nan), a, b)
