"""Sorting, searching and sets. NaN is greatest, and every sort is stable."""

from typing import Any, Literal, NamedTuple, SupportsIndex

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Integers, integer, integers, one_axis
from ._array import GPUArray
from ._upload import as_array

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
) -> GPUArray:
    """A copy sorted along `axis`, or flattened and sorted if that is None."""
    _check_method(kind, order, stable)
    return _core.sort(as_array(a), one_axis(axis), bool(descending))


def argsort(
    a: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> GPUArray:
    """The positions that sort the elements along `axis`, or in C order if that is None."""
    _check_method(kind, order, stable)
    return _core.argsort(as_array(a), one_axis(axis), bool(descending))


def _check_partition(a: GPUArray, kth: Integers, axis: SupportsIndex | None, kind: str) -> None:
    if kind != "introselect":
        raise ValueError(f"kind must be 'introselect', not {kind!r}")
    length = a.size if axis is None else a.shape[normalize_axis_index(integer(axis), a.ndim)]
    for position in integers(kth):
        if a.size and not -length <= position < length:
            raise ValueError(f"kth {position} is out of bounds for {length} elements")


def partition(
    a: ArrayLike,
    kth: Integers,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> GPUArray:
    """A copy with the elements at `kth` in their sorted places. It sorts the others too."""
    a = as_array(a)
    _check_partition(a, kth, axis, kind)
    return sort(a, axis, order=order)


def argpartition(
    a: ArrayLike,
    kth: Integers,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> GPUArray:
    """The positions that give `partition`, which are those of `argsort`."""
    a = as_array(a)
    _check_partition(a, kth, axis, kind)
    return argsort(a, axis, order=order)


def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> GPUArray:
    """Where each of `v` would go in `a`, which is sorted, or which `sorter` sorts."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    a = as_array(a, v, sorter)
    order = None if sorter is None else as_array(sorter, a)
    return _core.searchsorted(a, as_array(v, a), side == "right", order)


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> GPUArray:
    """The bin of each element, between edges that rise or fall. Waits to learn which."""
    return _core.digitize(as_array(x, bins), as_array(bins, x), bool(right))


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Literal["sort"] | None = None,
) -> GPUArray:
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
        ar, bool(return_index), bool(return_inverse), bool(return_counts), bool(equal_nan)
    )
    return found if len(found) > 1 else found[0]


class UniqueAllResult(NamedTuple):
    values: GPUArray
    indices: GPUArray
    inverse_indices: GPUArray
    counts: GPUArray


class UniqueCountsResult(NamedTuple):
    values: GPUArray
    counts: GPUArray


class UniqueInverseResult(NamedTuple):
    values: GPUArray
    inverse_indices: GPUArray


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """The distinct values, where each first occurs, which each element is, and their counts."""
    return UniqueAllResult(*_core.unique_all(as_array(x)))


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs. No two NaNs are the same."""
    return UniqueCountsResult(*_core.unique_counts(as_array(x)))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """The distinct values, and which of them each element is. No two NaNs are the same."""
    return UniqueInverseResult(*_core.unique_inverse(as_array(x)))


def unique_values(x: ArrayLike, /) -> GPUArray:
    """The distinct values, ascending. No two NaNs are the same."""
    return _core.unique_values(as_array(x))
