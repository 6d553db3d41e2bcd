"""NumPy's many spellings of shapes, axes, orders and dtypes, each brought to one."""

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike, NDArray

from . import _core

# An array or a scalar of ours. No signature can say which of the two an operation gives, so type
# checkers take both for a GPUArray.
if TYPE_CHECKING:
    Array: TypeAlias = _core.Result
else:
    Array = _core.Array

Host: TypeAlias = NDArray[Any]
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Number: TypeAlias = complex | np.number[Any] | np.bool_
Order: TypeAlias = Literal["C", "F", "K", "A"]
Mode: TypeAlias = Literal["raise", "wrap", "clip"]


def integers(value: Integers) -> tuple[int, ...]:
    """A shape or a list of axes, of which a lone integer is one."""
    if isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0:
        return tuple(map(integer, value))
    return (integer(value),)


def integer(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError("a shape or an axis takes integers, not booleans")
    number = operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{number} is too large for a shape or an axis")
    return number


def axes(value: Integers | None) -> tuple[int, ...] | None:
    return None if value is None else integers(value)


def one_axis(value: SupportsIndex | None) -> int | None:
    return None if value is None else integer(value)


def ddof_or_correction(ddof: float, correction: float | None) -> float:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction are one argument: give only one of them")
    return ddof if correction is None else correction


def host_number(value: object) -> Any:
    """For an argument that the client has to know: a 0-d array is read."""
    return np.asarray(value)[()] if getattr(value, "ndim", None) == 0 else value


def native_dtype(dtype: DTypeLike | None) -> np.dtype[Any]:
    """The dtype in this machine's byte order, which is the only one that a device holds."""
    result: np.dtype[Any] = np.dtype(dtype)
    return result if result.isnative else result.newbyteorder("=")


def optional_dtype(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    return None if dtype is None else native_dtype(dtype)


def dense(host: Host, order: Order | None = "K") -> tuple[Host, Order]:
    """`host` as a transfer needs it, copied only if need be, and the order in which it lies."""
    if order is None or order in ("K", "A"):
        order = "F" if host.flags.fnc else "C"
    return np.asarray(host, native_dtype(host.dtype), order), order


def check_positions(positions: object, array: Array, axis: int | None) -> None:
    """Raises now for integers on the host that lie outside that axis, or else the whole array."""
    if isinstance(positions, np.ndarray) and positions.dtype.kind in "iu" and array.size:
        index, extent = 0, array.size
        if axis is not None and array.ndim:
            index = normalize_axis_index(axis, array.ndim)
            extent = array.shape[index]
        _core.check_positions(np.ascontiguousarray(positions, np.intp), index, extent)
