"""Products and sums over pairs of axes. Each function takes host data too."""

from collections.abc import Iterable, Sequence
from typing import SupportsIndex

from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arguments import Array, Integers, integer, integers, optional_dtype
from ._front import plain
from ._operands import as_array

__all__ = ["inner", "kron", "outer", "tensordot", "trace", "vdot", "vecdot"]


def _pair(a: ArrayLike, b: ArrayLike, out: Array | None = None) -> tuple[Array, Array]:
    return as_array(a, b, out), as_array(b, a, out)


def tensordot(a: ArrayLike, b: ArrayLike, axes: SupportsIndex | Sequence[Integers] = 2) -> Array:
    """The sum of products over the last `axes` of `a` and first of `b`, or two lists of axes."""
    if not isinstance(axes, Iterable) or getattr(axes, "ndim", 1) == 0:
        return _core.tensordot(*_pair(a, b), integer(axes))
    axes_a, axes_b = axes
    return _core.tensordot_over(*_pair(a, b), integers(axes_a), integers(axes_b))


def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The sum of products over the last axis of each."""
    return _core.inner(*_pair(a, b))


def vecdot(
    x1: ArrayLike, x2: ArrayLike, /, out: Array | None = None, *, axis: SupportsIndex = -1
) -> Array:
    """The sum of `conj(x1) * x2` along `axis`. The other axes broadcast."""
    return _core.vecdot(*_pair(x1, x2, out), integer(axis), out)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The sum of `conj(a) * b` over all elements, in C order."""
    return _core.vdot(*_pair(a, b))


@plain("outer")
def outer(a: ArrayLike, b: ArrayLike, out: Array | None = None) -> Array:
    """The matrix of each element of `a` times each of `b`."""
    return _core.outer(*_pair(a, b, out), out)


def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """The Kronecker product: a block for each element of `a`, which is that element times `b`."""
    return _core.kron(*_pair(a, b))


def trace(
    a: ArrayLike,
    offset: SupportsIndex = 0,
    axis1: SupportsIndex = 0,
    axis2: SupportsIndex = 1,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """The sum along a diagonal of two axes."""
    place = integer(offset), integer(axis1), integer(axis2)
    return _core.trace(as_array(a, out), *place, optional_dtype(dtype), out)
