"""Failing allocations in what the comparisons of single functions leave out."""

import contextlib
import itertools

import numpy as np
import pytest
from faults import NEVER, drop_unseen_errors, fail_allocation, faults_so_far, read
from oracle import INJECTION, Sample, agree

import arrayd

pytestmark = pytest.mark.faults

RAMP = Sample(np.arange(1.0, 13.0).reshape(3, 4))


@pytest.mark.parametrize(
    "program",
    [
        lambda xp, a: xp.asarray([a[0] * 2, [5, 6, 7, 8], a[2]]),
        lambda xp, a: xp.array([[a.sum(), 1], [a[1, 1], a.max()]], xp.int32),
        lambda xp, a: xp.full((2, 4), a.sum(0)),
        lambda xp, a: xp.full_like(a, [1, 2, 3, 4]),
        lambda xp, a: (a * 2 + np.ones(4), a @ a.T, -a, a > 3, divmod(a, 5)[1]),
        lambda xp, a: a.__iadd__(a[::-1].cumsum(1)),
        lambda xp, a: (float(a.sum()), a[a.argmin()] + 1, bytes(a + 1)),
    ],
)
def test_lists_of_arrays_and_operators(program):
    before = INJECTION.faults

    agree(program, RAMP)

    assert INJECTION.faults > before


def test_a_result_that_is_filled_by_assignment_would_be_caught():
    def careless(xp, a):
        result = xp.zeros((2, 4))
        result[0] = xp.sort(a[0])
        return result

    with pytest.raises(AssertionError):
        agree(careless, RAMP)


def vectors(a):
    return a.view(arrayd.vec.double2)


@pytest.mark.parametrize(
    "make",
    [
        lambda a: arrayd.asarray(a + 1, allocator=arrayd.MemoryPool()),
        lambda a: arrayd.full_like(vectors(a), vectors(a + 1)[0, 0]),
        lambda a: arrayd.asarray([vectors(a + 1), vectors(a)]),
        lambda a: arrayd.to_gpu_async(np.arange(300_000)),
        lambda a: (a + 1).clone("cpu"),
        lambda a: arrayd.random.default_rng(1).permutation(a),
        lambda a: arrayd.random.default_rng(1).choice(a[0], 3, p=a[0] / 10),
        lambda a: arrayd.random.default_rng(1).choice(9, 3, replace=False),
        lambda a: arrayd.random.default_rng(1).normal(a, a),
        lambda a: arrayd.random.default_rng(1).integers(a.astype(int), 99),
    ],
)
def test_what_numpy_lacks_gives_its_usual_value_or_an_error(make):
    a = arrayd.asarray(RAMP.base)
    usual = make(a).get()

    for number in itertools.count():
        before, readings = faults_so_far(), []
        fail_allocation(number)
        with contextlib.suppress(MemoryError):
            result = make(a)
            readings = [read(result), read(result)]
        fail_allocation(NEVER)
        drop_unseen_errors()

        assert all(each is None or np.array_equal(each, usual) for each in readings), number
        if faults_so_far() == before:
            break
    assert number > 0
