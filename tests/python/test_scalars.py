"""What NumPy gives as a scalar is a Scalar, which behaves as NumPy's own do."""

import copy
import math
import numbers
import pickle
import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Sized
from fractions import Fraction
from typing import SupportsIndex

import numpy as np
import pytest
from oracle import Sample, agree
from samples import DTYPES

import arrayd

RAMP = Sample(np.arange(1, 7))
GRID = Sample(np.arange(12).reshape(3, 4))

REMAKES = {
    "copy.copy": lambda xp, s: copy.copy(s),
    "deepcopy": lambda xp, s: copy.deepcopy([s])[0],
    "pickle": lambda xp, s: pickle.loads(pickle.dumps(s)),
    "copy": lambda xp, s: s.copy(),
    "astype": lambda xp, s: s.astype(xp.complex64),
    "xp.astype": lambda xp, s: xp.astype(s, xp.complex64),
    "squeeze": lambda xp, s: xp.squeeze(s),
    "reshape": lambda xp, s: s.reshape(()),
    "T": lambda xp, s: s.T,
    "flip": lambda xp, s: xp.flip(s),
    "moveaxis": lambda xp, s: xp.moveaxis(s, (), ()),
    "view": lambda xp, s: s.view(s.dtype),
    "real": lambda xp, s: s.real,
    "imag": lambda xp, s: s.imag,
    "conj": lambda xp, s: s.conj(),
    "plus": lambda xp, s: +s,
    "empty subscript": lambda xp, s: s[()],
    "constructor": lambda xp, s: type(s)(s),
    "to_device": lambda xp, s: s.to_device(s.device),
    # These make arrays, whose history does change.
    "xp.copy": lambda xp, s: xp.copy(s),
    "asarray": lambda xp, s: xp.asarray(s),
    "array": lambda xp, s: xp.array(s, xp.complex64),
    "ellipsis": lambda xp, s: s[...],
    "roll": lambda xp, s: xp.roll(s, 1),
    "tile": lambda xp, s: xp.tile(s, ()),
    "pad": lambda xp, s: xp.pad(s, 1),
    "zeros_like": lambda xp, s: xp.zeros_like(s),
    "full": lambda xp, s: xp.full((), s),
}


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", REMAKES)
def test_in_place_operators_rebind_a_scalar_however_it_was_remade(name, dtype):
    def program(xp, a):
        total = a.sum()
        remade = before = REMAKES[name](xp, total)
        remade += 2
        return total, before, remade

    agree(program, Sample(np.arange(3, dtype=dtype)))


def test_a_clone_is_a_scalar_too():
    assert isinstance(arrayd.ones(2).sum().clone(), arrayd.Scalar)


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.__setitem__(..., 0),
        lambda s: s.__setitem__(s > 0, 0),
        lambda s: s.fill(0),
        lambda s: s.put(0, 0),
        lambda s: s.set(np.float64(0)),
        lambda s: s.setflags(write=True),
        lambda s: arrayd.negative(s, out=s),
        lambda s: setattr(s, "real", 0),
        lambda s: setattr(s, "shape", (1,)),
    ],
)
def test_nothing_changes_a_scalar(change):
    total = arrayd.ones(3).sum()

    with pytest.raises((TypeError, ValueError, AttributeError)):
        change(total)

    assert total.get() == 3


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_scalar_is_the_kind_of_object_that_numpys_is(dtype):
    def program(xp, a):
        s = a[1]
        kinds = numbers.Number, numbers.Complex, numbers.Real, numbers.Integral, xp.ndarray
        return (
            [
                isinstance(each, kind)
                for kind in (*kinds, Hashable, Iterable, Sized)
                for each in (s, a)
            ],
            [hasattr(s, name) for name in ("__len__", "__iter__", "is_integer", "numerator")],
            (np.iterable(s), isinstance(s, SupportsIndex), hash(s), bytes(s)),
            (repr(s), str(s), f"{s}", f"{s:>9}"),
        )

    agree(program, Sample(np.array([0, 3.1]).astype(dtype)))


def test_scalars_are_keys_that_meet_pythons_numbers():
    def program(xp, a):
        tally = dict(zip(*xp.unique(a % 3, return_counts=True), strict=True))
        names = {2: "two", 2.5: "more"}
        nan = xp.sqrt(-a[0])
        found = names[a[1]], names[a[4] / 2], len({*(a // 2)}), Counter(a > 2)[True], nan in {nan}
        return tally[1], found

    agree(program, RAMP)


def test_the_standard_library_computes_with_scalars():
    def program(xp, a):
        halves = a / 2
        assert Fraction(1, 4) < halves[0] == Fraction(1, 4) + halves[0] / 2
        exact = Fraction(a[2]), halves[0].as_integer_ratio(), halves[0].hex(), a[2].bit_count()
        whole = math.floor(halves[2]), math.ceil(halves[2]), [h.is_integer() for h in halves]
        return statistics.mean(halves), statistics.variance(halves), str(exact[0]), exact[1:], whole

    agree(program, RAMP)


@pytest.mark.parametrize(
    "pick",
    [
        lambda grid, i: grid[i],
        lambda grid, i: grid[:, i],
        lambda grid, i: grid[-i, 1:],
        lambda grid, i: grid[i, i, ...],
        lambda grid, i: grid[None, i.astype(np.uint8)],
        lambda grid, i: grid[i, [0, 1]],  # A copy.
    ],
)
def test_an_integer_scalar_selects_a_view(pick):
    def program(xp, grid, a):
        part = pick(grid, a[:2].argmax())
        part += 100
        return part

    agree(program, GRID, RAMP)


def test_counting_by_pairs_of_elements_loses_no_count():
    def program(xp, grid, a):
        for row, column in zip(a % 3, a % 2, strict=True):
            grid[row][column] += 10
        return ()

    agree(program, GRID, RAMP)


def test_a_scalar_is_fetched_only_when_needed_and_only_once(session):
    a = session.arange(5)

    position = (a.sum() % 3).copy()
    element = a[position]
    assert session.stats()["bytes_downloaded"] == 0

    assert (int(element), hash(element), f"{element}", bool(element)) == (1, 1, "1", True)
    assert session.stats()["bytes_downloaded"] == 8


def test_a_scalar_has_the_methods_of_an_array():
    members = {name for name in dir(arrayd.GPUArray) if not name.startswith("_")}

    assert members - {*dir(arrayd.Scalar)} == {"from_array", "to_numpy"}
