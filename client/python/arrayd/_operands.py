"""Whatever a function is given in place of an array, as an array on the right device."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Array, Host, check_positions
from ._dispatch import is_foreign
from ._flat import StandsForArray
from ._front import plain
from ._session import current_session
from ._upload import holds_arrays, send, session_within


def refuse_richer_array(value: Any) -> None:
    """NumPy lets some arrays change what a function means, by a mask, labels or units."""
    kind: type = type(value)
    if hasattr(kind, "_refuse_without_daemon"):  # It was unpickled so, and has its own reason.
        value._refuse_without_daemon()
    outranks_numpy = isinstance(value, np.ndarray) and value.__array_priority__ > 0
    if (outranks_numpy or is_foreign(kind)) and not hasattr(kind, "__cuda_array_interface__"):
        raise TypeError(
            f"arrayd cannot compute with a {kind.__name__}: it would lose what that adds to its "
            "elements, such as a mask, labels, the skipping of missing values or a matrix's `*`. "
            "To use the bare elements, pass arrayd.asarray(x)"
        )


def upload(value: Any, session: _core.Session | None, dtype: np.dtype[Any] | None) -> Array:
    """An operand, or with `dtype` a value to store.

    One that is already a NumPy array keeps its dtype, for the device to convert.
    """
    if isinstance(value, StandsForArray):
        return value._as_array()
    session = session or session_within(value) or current_session()._native
    if dtype is None and type(value) is not np.ndarray:
        refuse_richer_array(value)
    if isinstance(value, np.ndarray):
        if value.size == 0 or 0 not in value.strides or value.dtype.names:
            return send(value, session, None)
        # What the host only repeats is sent once, and has no say in the result's order.
        distinct = np.asarray(value)[tuple(slice(None if step else 1) for step in value.strides)]
        return _core.broadcast_to(send(distinct, session, None), value.shape)
    if value is None:  # NumPy would store it in floats as NaN.
        raise TypeError("expected an array or a number, not None")
    return send(value, session, dtype)


@plain("as_array")
def as_array(value: ArrayLike, *beside: object) -> Array:
    """`value` as an array, where an operation on the arrays `beside` it runs."""
    if isinstance(value, Array):
        return value
    operands = [other for other in beside if isinstance(other, Array)]
    return upload(value, session_within(operands), None)


def is_weak(value: object) -> bool:
    """Whether it is one of Python's numbers, which take the dtype of an array beside them."""
    return type(value) in (int, float, complex)


def as_stored(values: ArrayLike, target: Array) -> Array:
    """`values` as an array for `target`, whose dtype they get unless they have one of their own."""
    if isinstance(values, Array):
        return values
    return upload(values, session_within(target), target.dtype)


def optional_array(value: ArrayLike | None, beside: Array) -> Array | None:
    return None if value is None else as_array(value, beside)


def as_mask(where: ArrayLike, *beside: object) -> Array | None:
    """The `where=` of a call, or None if it takes every element."""
    if where is True:
        return None
    mask = as_array(where, *beside)
    # As in NumPy, only what has no dtype of its own is taken for its truth.
    return mask if isinstance(where, (Array, np.ndarray)) else mask.astype(bool, copy=False)


def as_indices(value: ArrayLike, array: Array, axis: int | None) -> Array:
    """Positions along `axis` of `array`, checked now if they are on the host."""
    if not holds_arrays(value):
        check_positions(np.asarray(value), array, axis)
    return as_array(value, array)


def _upload_indices(value: Any, session: _core.Session) -> tuple[Array, Host | None]:
    """An entry of a subscript, and if the host has its integers, those for the caller to check."""
    if holds_arrays(value):
        return send(value, session, None), None
    host = np.asarray(value)
    if host.size == 0 and not isinstance(value, np.ndarray):
        host = host.astype(np.intp)
    if host.dtype.kind not in "biu":
        raise IndexError(
            "an index is an integer, a slice, None, `...`, or an array of integers or booleans, "
            f"not {type(value).__name__} of {host.dtype}"
        )
    positions = None if host.dtype.kind == "b" else np.ascontiguousarray(host, np.intp)
    if host.ndim == 1 and positions is not None:
        return session.from_host(positions, "C", None, False, None), positions
    return send(host, session, None), positions


_core.install_uploads(upload, _upload_indices)
