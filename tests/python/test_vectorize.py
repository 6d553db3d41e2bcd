"""`vectorize` makes a kernel that computes with Python's numbers, as NumPy's does."""

import math
import pickle

import numpy as np
import pytest
from oracle import Sample, agree, assert_same

import arrayd

GRID = Sample(np.arange(-5.0, 7.0).reshape(3, 4))


def doubled_in_place(x):
    x *= 2
    return x


def halvings(x, limit=1):
    count = 0
    while abs(x) > limit:
        x, count = x / 2, count + 1
    return count


VECTORIZED = {
    "operators": lambda xp, a: xp.vectorize(lambda x, y: x * y + np.abs(x))(a, y=[1, 2, 3, 4]),
    "two results": lambda xp, a: xp.vectorize(lambda x, y: (x + 1, y > 0), "fb")(a, a[0]),
    "a constant": lambda xp, a: xp.vectorize(lambda x: 3)(a),
    "a number": lambda xp, a: xp.vectorize(lambda x: x + 1)(2.5),
    "excluded": lambda xp, a: xp.vectorize(excluded={1})(lambda x, p: x * p[1])(a, [5, 6]),
    "a branch": lambda xp, a: xp.vectorize(lambda x: x if x > 0 else 0.0)(a),
    "a loop": lambda xp, a: xp.vectorize(halvings, excluded={"limit"})(a, limit=0.5),
    "math": lambda xp, a: xp.vectorize(math.floor)(a / 3),
    "a table": lambda xp, a: xp.vectorize(lambda t, x: t[int(x)], excluded={0})(np.arange(9), a),
    "a ufunc": lambda xp, a: xp.vectorize(xp.add)(a, 2),
    "a built-in": lambda xp, a: xp.vectorize(max)(a, 1.0),
    "sinc": lambda xp, a: xp.vectorize(np.sinc)(a * 0),
}


@pytest.mark.compares("vectorize")
def test_vectorize():
    for program in VECTORIZED.values():
        agree(program, GRID)
    agree(lambda xp, a: xp.vectorize(doubled_in_place)(a), GRID, faults=False)


@pytest.mark.parametrize(
    ("function", "dtype", "otypes"),
    [
        (lambda a: a * 2, "u1", [int]),
        (lambda a: (a + a) // 2, "u1", None),
        (lambda a: (a - 150) / 2, "u8", None),
        (lambda a: (a > 0) + (a > 150), "i2", [int]),
        (lambda a: (a > 0) + (a > 150), "i2", None),
        (lambda a: a + a, "?", [int]),
        (lambda a: (a + 1e10) - 1e10, "f4", None),
        (lambda a: (a / -3, a * 1j), "f2", "bF"),
        (lambda a: np.uint8(a) + a, "i8", None),
    ],
)
def test_it_computes_with_pythons_numbers_and_gives_numpys_dtypes(function, dtype, otypes):
    x = np.array([100, 200], dtype)
    with np.errstate(over="ignore"):  # In NumPy's trial with the first element.
        expected = np.vectorize(function, otypes)(x)
    results = arrayd.vectorize(function, otypes)(x)

    for pair in zip(results, expected, strict=True) if otypes == "bF" else [(results, expected)]:
        assert_same(pair[0].get(), pair[1])


def test_a_result_that_its_dtype_cannot_hold_is_an_error():
    for function, otypes in (
        (lambda a: a * 2, None),
        (lambda a: a * 2.0, "B"),
        (lambda a: a * -1.0, "L"),
        (lambda a: a * math.nan, "l"),
        (np.int64, "b"),
    ):
        with pytest.raises(ValueError, match=r"out of bounds for u?int"):
            arrayd.vectorize(function, otypes)(np.uint8([1, 200])).get()
    with pytest.raises(TypeError, match="take its real part"):
        arrayd.vectorize(lambda a: a * 1j, [float])([1])
    with pytest.raises(ValueError, match="1 results for 2 otypes"):
        arrayd.vectorize(abs, "ff")([1])


def test_each_call_sees_its_own_excluded_arguments():
    vectorized, terms = arrayd.vectorize(lambda x, terms: x * sum(terms), excluded={1}), [1, 2]

    assert vectorized([1], terms).tolist() == [3]
    terms.append(4)
    assert vectorized([1], terms).tolist() == [7]
    assert vectorized([1], (0.5,)).tolist() == [0.5]


def test_it_pickles_after_a_call():
    vectorized = arrayd.vectorize(halvings)
    vectorized([8.0])

    assert pickle.loads(pickle.dumps(vectorized))([4.0]).tolist() == [2]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a + np.random.normal(), "cannot call normal"),
        (lambda a: np.sum([a, 2 * a]), "cannot call sum"),
        (lambda a: a + isinstance(a, int), "cannot call isinstance"),
        (lambda a: math.gamma(a), r"vectorize.py:\d+: .*gamma only with constant"),
        (np.sum, "cannot call sum"),
        (eval("lambda a: a - 4321"), "needs the source"),
    ],
)
def test_what_cannot_be_translated_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        arrayd.vectorize(function)(arrayd.arange(3))
