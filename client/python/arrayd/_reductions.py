"""Reductions and their running forms, as methods of an array."""

from typing import TYPE_CHECKING, SupportsIndex

from numpy.typing import ArrayLike, DTypeLike

import arrayd

from . import _core
from ._arguments import Integers, Number, axes, one_axis, optional_dtype
from ._storage import Storage

if TYPE_CHECKING:
    from ._array import GPUArray

# The elementwise function that each reduction folds with.
_FOLDS = {
    "sum": "add",
    "prod": "multiply",
    "min": "minimum",
    "max": "maximum",
    "any": "logical_or",
    "all": "logical_and",
}


class Reductions(Storage):
    """By default each runs over every axis.

    Where they are taken, `initial` counts as one more element, and `where` says which others count.
    """

    __slots__ = ()

    def _reduce(
        self,
        name: str,
        axis: Integers | None,
        out: "GPUArray | None",
        keepdims: bool,
        dtype: DTypeLike | None = None,
        ddof: float = 0,
        initial: Number | None = None,
        where: ArrayLike = True,
    ) -> "GPUArray":
        if initial is not None or where is not True:
            fold: arrayd.ufunc = getattr(arrayd, _FOLDS[name])
            return fold.reduce(self, axis, dtype, out, keepdims, initial, where)
        return _core.reduce(
            self, name, axes(axis), optional_dtype(dtype), out, bool(keepdims), float(ddof)
        )

    def sum(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike | None = None,
        out: "GPUArray | None" = None,
        keepdims: bool = False,
        initial: Number | None = None,
        where: ArrayLike = True,
    ) -> "GPUArray":
        """The sum along `axis`."""
        return self._reduce("sum", axis, out, keepdims, dtype, initial=initial, where=where)

    def prod(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike | None = None,
        out: "GPUArray | None" = None,
        keepdims: bool = False,
        initial: Number | None = None,
        where: ArrayLike = True,
    ) -> "GPUArray":
        """The product along `axis`."""
        return self._reduce("prod", axis, out, keepdims, dtype, initial=initial, where=where)

    def mean(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike | None = None,
        out: "GPUArray | None" = None,
        keepdims: bool = False,
    ) -> "GPUArray":
        """The mean along `axis`."""
        return self._reduce("mean", axis, out, keepdims, dtype)

    def var(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike | None = None,
        out: "GPUArray | None" = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> "GPUArray":
        """The variance along `axis`, dividing by the count less `ddof`."""
        return self._reduce("var", axis, out, keepdims, dtype, ddof)

    def std(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike | None = None,
        out: "GPUArray | None" = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> "GPUArray":
        """The standard deviation along `axis`, dividing by the count less `ddof`."""
        return self._reduce("std", axis, out, keepdims, dtype, ddof)

    def min(
        self,
        axis: Integers | None = None,
        out: "GPUArray | None" = None,
        keepdims: bool = False,
        initial: Number | None = None,
        where: ArrayLike = True,
    ) -> "GPUArray":
        """The least element along `axis`, or NaN if there is one."""
        return self._reduce("min", axis, out, keepdims, initial=initial, where=where)

    def max(
        self,
        axis: Integers | None = None,
        out: "GPUArray | None" = None,
        keepdims: bool = False,
        initial: Number | None = None,
        where: ArrayLike = True,
    ) -> "GPUArray":
        """The greatest element along `axis`, or NaN if there is one."""
        return self._reduce("max", axis, out, keepdims, initial=initial, where=where)

    def any(
        self,
        axis: Integers | None = None,
        out: "GPUArray | None" = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
    ) -> "GPUArray":
        """Whether any element along `axis` is nonzero."""
        return self._reduce("any", axis, out, keepdims, where=where)

    def all(
        self,
        axis: Integers | None = None,
        out: "GPUArray | None" = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
    ) -> "GPUArray":
        """Whether every element along `axis` is nonzero."""
        return self._reduce("all", axis, out, keepdims, where=where)

    def argmin(
        self,
        axis: SupportsIndex | None = None,
        out: "GPUArray | None" = None,
        *,
        keepdims: bool = False,
    ) -> "GPUArray":
        """The first position of the minimum along `axis`, or else in C order."""
        return self._reduce("argmin", one_axis(axis), out, keepdims)

    def argmax(
        self,
        axis: SupportsIndex | None = None,
        out: "GPUArray | None" = None,
        *,
        keepdims: bool = False,
    ) -> "GPUArray":
        """The first position of the maximum along `axis`, or else in C order."""
        return self._reduce("argmax", one_axis(axis), out, keepdims)

    def cumsum(
        self,
        axis: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        out: "GPUArray | None" = None,
    ) -> "GPUArray":
        """The running sums along `axis`, or else of the elements in C order."""
        return arrayd.cumsum(self, axis, dtype, out)

    def cumprod(
        self,
        axis: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        out: "GPUArray | None" = None,
    ) -> "GPUArray":
        """The running products along `axis`, or else of the elements in C order."""
        return arrayd.cumprod(self, axis, dtype, out)

    def trace(
        self,
        offset: SupportsIndex = 0,
        axis1: SupportsIndex = 0,
        axis2: SupportsIndex = 1,
        dtype: DTypeLike | None = None,
        out: "GPUArray | None" = None,
    ) -> "GPUArray":
        """The sums of the diagonals over two axes."""
        return arrayd.trace(self, offset, axis1, axis2, dtype, out)
