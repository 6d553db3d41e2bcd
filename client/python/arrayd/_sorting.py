"""Sorting, searching and sets. NaN is greatest, and every sort is stable."""

from typing import Any, Literal, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Array, Integers, integers, one_axis
from ._operands import as_array
from ._upload import holds_arrays

__all__ = [
    "argpartition",
    "argsort",
    "digitize",
    "isin",
    "partition",
    "searchsorted",
    "sort",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


def _check_method(kind: str | None, order: None, stable: bool | None) -> None:
    """A stable sort is a right answer to every `kind`."""
    if order is not None:
        raise ValueError("order names fields to sort by, and this array has none")
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        raise ValueError(
            f"kind must be 'quicksort', 'mergesort', 'heapsort' or 'stable', not {kind!r}"
        )
    if kind is not None and stable is not None:
        raise ValueError("give either kind or stable, not both")


def sort(
    a: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Array:
    """A copy sorted along `axis`, or flattened and sorted if that is None."""
    _check_method(kind, order, stable)
    return _core.sort(as_array(a), one_axis(axis), (bool(descending),))


def argsort(
    a: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Array:
    """The positions that sort the elements along `axis`, or in C order if that is None."""
    _check_method(kind, order, stable)
    return _core.argsort(as_array(a), one_axis(axis), (bool(descending),))


def _check_selection(kind: str, order: None) -> None:
    if kind != "introselect":
        raise ValueError(f"kind must be 'introselect', not {kind!r}")
    _check_method(None, order, None)


def partition(
    a: ArrayLike,
    kth: Integers,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """A copy with the elements at `kth` in their sorted places, and the lesser ones before them."""
    _check_selection(kind, order)
    return _core.partition(as_array(a), integers(kth), one_axis(axis))


def argpartition(
    a: ArrayLike,
    kth: Integers,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """The positions that give `partition`."""
    _check_selection(kind, order)
    return _core.argpartition(as_array(a), integers(kth), one_axis(axis))


def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Array:
    """Where each of `v` would go in `a`, which is sorted, or which `sorter` sorts."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    a = as_array(a, v, sorter)
    order = None if sorter is None else as_array(sorter, a)
    if order is not None and order.dtype.kind in "iu" and not holds_arrays(sorter):
        positions = np.asarray(sorter)
        if ((positions < 0) | (positions >= a.size)).any():
            raise ValueError(f"an entry of sorter is out of range for {a.size} elements")
    return _core.searchsorted(a, as_array(v, a), side == "right", order)


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    """The bin of each element, between edges that rise or fall. Waits to learn which."""
    return _core.digitize(as_array(x, bins), as_array(bins, x), bool(right))


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Literal["sort"] | None = None,
) -> Array:
    """Whether each element is among `test_elements`. `assume_unique` changes no result."""
    if kind not in (None, "sort"):
        raise ValueError(f"kind must be 'sort' or None, not {kind!r}")
    candidates = as_array(test_elements, element)
    return _core.isin(as_array(element, candidates), candidates, bool(invert))


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: SupportsIndex | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct values, always ascending, or a tuple of them and what else is asked for.

    Waits for their number.
    """
    ar = as_array(ar)
    if axis is not None and (ar.ndim != 1 or one_axis(axis) not in (0, -1)):
        raise TypeError("unique finds distinct elements, not slices along an axis")
    found = _core.unique(
        ar, tuple(map(bool, (return_index, return_inverse, return_counts, equal_nan)))
    )
    return found if len(found) > 1 else found[0]


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """The distinct values, where each first occurs, which each element is, and their counts."""
    return UniqueAllResult(*_core.unique_all(as_array(x)))


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs. No two NaNs are the same."""
    return UniqueCountsResult(*_core.unique_counts(as_array(x)))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """The distinct values, and which of them each element is. No two NaNs are the same."""
    return UniqueInverseResult(*_core.unique_inverse(as_array(x)))


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct values, ascending. No two NaNs are the same."""
    return _core.unique_values(as_array(x))
