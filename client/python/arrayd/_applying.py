"""Calling a Python function on the parts of arrays, and stepping through several at once."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Array, Integers, integer, integers
from ._creation import asarray, zeros_like
from ._flat import FlatIterator
from ._functions import broadcast_to, expand_dims
from ._manipulation import as_arrays, broadcast_arrays, moveaxis, stack
from ._operands import as_array, as_stored

__all__ = ["apply_along_axis", "apply_over_axes", "broadcast", "piecewise"]


def apply_along_axis(
    func1d: Callable[..., ArrayLike], axis: SupportsIndex, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Calls `func1d` on each line along `axis`. The axes of its results take that one's place."""
    array = as_array(arr)
    along = normalize_axis_index(integer(axis), array.ndim)
    lines = moveaxis(array, along, -1)
    others = lines.shape[:-1]
    if 0 in others:
        raise ValueError(f"an array of shape {array.shape} has no lines along axis {along}")
    results = as_arrays([func1d(lines[at], *args, **kwargs) for at in np.ndindex(others)], array)
    shape, dtype = results[0].shape, results[0].dtype
    if not shape and all(
        each.dtype == dtype and _core.is_snapshot(each._storage) for each in results
    ):
        return asarray(results).reshape(others)  # A write for each, and no view or copy.
    alike = [each if each.shape == shape else broadcast_to(each, shape) for each in results]
    joined = stack(alike, dtype=dtype, casting="unsafe").reshape(others + shape)
    return moveaxis(joined, range(len(others), joined.ndim), range(along, along + len(shape)))


def apply_over_axes(func: Callable[[Array, int], ArrayLike], a: ArrayLike, axes: Integers) -> Array:
    """Calls `func(result, axis)` for each axis in turn, and puts back an axis that it drops."""
    result = as_array(a)
    rank = result.ndim
    for given in integers(axes):
        axis = given + rank if given < 0 else given
        result = as_array(func(result, axis), result)
        if result.ndim == rank - 1:
            result = expand_dims(result, axis)
        if result.ndim != rank:
            raise ValueError(f"func must keep the {rank} axes or drop one, not give {result.ndim}")
    return result


def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """Each function of the elements at which its condition holds. A number stands for a constant.

    One more function is for the elements that are left, which are otherwise zero.
    """
    array = as_array(x)
    is_lone = np.isscalar(condlist) or getattr(condlist, "ndim", 1) == 0
    if not is_lone and array.ndim:
        is_lone = not isinstance(first := condlist[0], list) and getattr(first, "ndim", 0) == 0
    given = as_arrays([condlist] if is_lone else condlist, array)
    conditions = [condition.astype(bool, copy=False) for condition in given]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~functools.reduce(operator.or_, conditions))
    elif len(funclist) != len(conditions):
        raise ValueError(f"{len(conditions)} conditions need as many functions, or one more")
    result = zeros_like(array)
    for condition, piece in zip(conditions, funclist, strict=True):
        if callable(piece):
            if (chosen := array[condition]).size == 0:
                continue
            piece = piece(chosen, *args, **kw)
        _core.fill_masked(result, condition, as_stored(piece, result))
    return result


class broadcast:  # noqa: N801
    """The shape to which arrays broadcast, and an iterator over their elements in it."""

    def __init__(self, *arrays: ArrayLike) -> None:
        self.values = broadcast_arrays(*arrays)
        self.shape = self.values[0].shape if arrays else ()
        self.nd = self.ndim = len(self.shape)
        self.size, self.numiter, self.index = math.prod(self.shape), len(arrays), 0

    @functools.cached_property
    def iters(self) -> tuple[FlatIterator, ...]:
        """An iterator for each array."""
        return tuple(map(FlatIterator, self.values))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Array, ...]:
        if self.index == self.size:
            raise StopIteration
        self.index += 1
        return tuple([next(each) for each in self.iters])

    def reset(self) -> None:
        """Goes back to the first elements."""
        self.index = 0
        for each in self.iters:
            each.index = 0
