"""Special matrices, ranges and grids. They stay expressions, and fuse with what consumes them."""

import operator
from collections.abc import Callable
from typing import Any, Literal, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arguments import (
    Array,
    Integers,
    Order,
    host_number,
    integer,
    integers,
    native_dtype,
    one_axis,
    optional_dtype,
)
from ._devices import DeviceLike, session_for
from ._manipulation import as_arrays
from ._operands import as_array, refuse_richer_array
from ._session import Session

# fmt: off
__all__ = [
    "diag", "eye", "fromfunction", "identity", "indices", "linspace", "logspace", "meshgrid",
    "mgrid", "ogrid", "tri", "tril", "triu",
]
# fmt: on

Result = TypeVar("Result")


def eye(
    N: SupportsIndex,  # noqa: N803
    M: SupportsIndex | None = None,  # noqa: N803
    k: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An N by M matrix with ones on diagonal `k`, which lies above the main one if positive."""
    session = session_for(device)._native
    # Any diagonal beyond 64 bits misses the matrix, as the furthest within them does.
    diagonal = max(-(2**63), min(operator.index(k), 2**63 - 1))
    return _core.eye(session, integer(N), one_axis(M), diagonal, native_dtype(dtype), order)


def identity(
    n: SupportsIndex, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """A square matrix with ones on the main diagonal."""
    return eye(n, dtype=dtype, device=device)


def tri(
    N: SupportsIndex,  # noqa: N803
    M: SupportsIndex | None = None,  # noqa: N803
    k: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An N by M matrix with ones on and below diagonal `k`."""
    session = session_for(device)._native
    return _core.tri(session, integer(N), one_axis(M), integer(k), native_dtype(dtype))


def tril(m: ArrayLike, k: SupportsIndex = 0) -> Array:
    """A copy with zeros above diagonal `k` of the last two axes."""
    return _core.tril(as_array(m), integer(k))


def triu(m: ArrayLike, k: SupportsIndex = 0) -> Array:
    """A copy with zeros below diagonal `k` of the last two axes."""
    return _core.triu(as_array(m), integer(k))


def diag(v: ArrayLike, k: SupportsIndex = 0) -> Array:
    """The matrix with a vector as diagonal `k`, or a read-only view of that of a matrix."""
    return _core.diag(as_array(v), integer(k))


def _operand(session: Session, value: ArrayLike) -> ArrayLike:
    """A number stays one, and so keeps its weak dtype."""
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return float(value)
    if isinstance(value, (int, float, complex, np.number, np.bool_)):
        return value
    refuse_richer_array(value)
    return session.asarray(value)


@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: Literal[False] = False,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike | None = None,
) -> Array: ...
@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    *,
    retstep: Literal[True],
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    device: DeviceLike | None = None,
) -> tuple[Array, Array]: ...
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike | None = None,
) -> Array | tuple[Array, Array]:
    """`num` evenly spaced values from `start` to `stop`, and with `retstep` their spacing too."""
    session = session_for(device, (start, stop))
    span = session._native, _operand(session, start), _operand(session, stop), integer(num)
    values = _core.linspace(*span, (bool(endpoint), optional_dtype(dtype), integer(axis)))
    return (values, _core.linspace_step(*span, (bool(endpoint), None, 0))) if retstep else values


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """`base` to the power of `num` evenly spaced values from `start` to `stop`."""
    session = session_for(device, (start, stop, base))
    span = session._native, _operand(session, start), _operand(session, stop), integer(num)
    options = bool(endpoint), optional_dtype(dtype), integer(axis)
    return _core.logspace(*span, _operand(session, base), options)


def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[Array, ...]:
    """Each vector along an axis of its own, repeated along the others unless `sparse`."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    return _core.meshgrid(as_arrays(xi), (indexing == "ij", bool(sparse), bool(copy)))


@overload
def indices(
    dimensions: Integers,
    dtype: DTypeLike = int,
    sparse: Literal[False] = False,
    *,
    device: DeviceLike | None = None,
) -> Array: ...
@overload
def indices(
    dimensions: Integers,
    dtype: DTypeLike = int,
    *,
    sparse: Literal[True],
    device: DeviceLike | None = None,
) -> tuple[Array, ...]: ...
def indices(
    dimensions: Integers,
    dtype: DTypeLike = int,
    sparse: bool = False,
    *,
    device: DeviceLike | None = None,
) -> Array | tuple[Array, ...]:
    """Each element's position along each axis: stacked, or if `sparse` arrays that broadcast."""
    grid = session_for(device)._native, integers(dimensions), native_dtype(dtype)
    return _core.sparse_indices(*grid) if sparse else _core.indices(*grid)


def fromfunction(
    function: Callable[..., Result],
    shape: Integers,
    *,
    dtype: DTypeLike = float,
    device: DeviceLike | None = None,
    **kwargs: Any,
) -> Result:
    """One call of `function` with an array of positions for each axis of `shape`."""
    # Unlike views of the stacked indices, these fuse with what the function does.
    with session_for(device).device:
        positions = meshgrid(*indices(shape, dtype, sparse=True), indexing="ij")
    return function(*positions, **kwargs)


def _bounds(key: object) -> tuple[Any, Any, Any]:
    if not isinstance(key, slice) or key.stop is None:
        raise TypeError(f"a grid takes slices that have a stop, not {key!r}")
    start, stop, step = map(host_number, (key.start, key.stop, key.step))
    return 0 if start is None else start, stop, 1 if step is None else step


def _line(key: slice) -> Array:
    """For a lone slice, both grids give a plain range."""
    session, bounds = _session_of(key), _bounds(key)
    if np.iscomplexobj(bounds[2]):
        return _core.ogrid(session._native, [bounds])[0]
    return session.arange(*bounds)


def _session_of(*keys: slice) -> Session:
    return session_for(None, [(key.start, key.stop, key.step) for key in keys])


class DenseGrid:
    """`mgrid[0:4, 0:1:5j]` stacks the coordinates of a grid. An imaginary step counts points."""

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Array:
        if isinstance(key, slice):
            return _line(key)
        axes = list(map(_bounds, key))
        return _core.mgrid(_session_of(*key)._native, axes)


class SparseGrid:
    """`ogrid[0:4, 0:1:5j]` gives the coordinates of `mgrid` as arrays that broadcast together."""

    @overload
    def __getitem__(self, key: slice) -> Array: ...
    @overload
    def __getitem__(self, key: tuple[slice, ...]) -> tuple[Array, ...]: ...
    def __getitem__(self, key: slice | tuple[slice, ...]) -> Array | tuple[Array, ...]:
        if isinstance(key, slice):
            return _line(key)
        axes = list(map(_bounds, key))
        return _core.ogrid(_session_of(*key)._native, axes)


mgrid = DenseGrid()
ogrid = SparseGrid()
