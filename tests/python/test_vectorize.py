"""`vectorize` makes a kernel, and passes whole arrays to a function that cannot be one."""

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
    "no kernel": lambda xp, a: xp.vectorize(lambda x: np.polyval([1, 2], x))(a),
    "no source": lambda xp, a: xp.vectorize(eval("lambda x: x - 4321"))(a),
}


@pytest.mark.compares("vectorize")
def test_vectorize():
    for program in VECTORIZED.values():
        agree(program, GRID)
    agree(lambda xp, a: xp.vectorize(doubled_in_place)(a), GRID, faults=False)


def test_a_function_that_is_no_kernel_is_called_once_with_copies_of_whole_arrays():
    shapes, weights, x = [], arrayd.arange(4.0), arrayd.asarray(GRID.host)

    def function(x):
        shapes.append(x.shape)
        x *= weights
        return x

    vectorized = arrayd.vectorize(function)
    for _ in range(2):
        assert_same(vectorized(x).get(), GRID.host * np.arange(4.0))
    assert shapes == [(3, 4)] * 2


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


def test_a_function_that_works_in_neither_way_gets_both_reasons():
    with pytest.raises(TypeError, match=r"(?s)vectorize.py:\d+: .*cannot call gamma.*whole arrays"):
        arrayd.vectorize(lambda x: math.gamma(x))(arrayd.arange(3.0))
    with pytest.raises(TypeError, match="element by element"):
        arrayd.vectorize(np.sum)(arrayd.arange(3.0))
