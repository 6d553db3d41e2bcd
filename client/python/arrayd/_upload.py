"""Turns host data into arrays."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import arrayd

from . import _core
from ._arguments import Order, dense
from ._array import GPUArray
from ._flat import FlatIterator
from ._mapping import copy_cuda_array
from ._vectors import upload_vectors

_SEQUENCES = (list, tuple, deque)


def holds_arrays(value: object) -> bool:
    """Whether nested sequences hold one of our arrays, which NumPy would fetch."""
    if not isinstance(value, _SEQUENCES):
        return isinstance(value, GPUArray)
    kinds = set(map(type, value))
    return any(issubclass(kind, (*_SEQUENCES, GPUArray)) for kind in kinds) and any(
        map(holds_arrays, value)
    )


def send(
    value: Any,
    session: _core.Session,
    dtype: np.dtype[Any] | None,
    order: Order | None = "K",
    pool: _core.Pool | None = None,
    async_: bool = False,
    stream: _core.Stream | None = None,
) -> GPUArray:
    """A new array of the host data `value`."""
    if holds_arrays(value):
        return _stack(value, session, dtype, "F" if order == "F" else "C", pool)
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _converted(copy_cuda_array(interface, session), session, dtype, order, pool)
    host = np.asarray(value, dtype)
    if order in (None, "K") and host.ndim > 1 and not host.flags.forc:
        # The wire knows only C and Fortran order, so any other travels transposed.
        nesting = np.argsort(-np.abs(host.strides), kind="stable")
        sent = send(host.transpose(nesting), session, None, "C", pool, async_, stream)
        return sent.transpose(np.argsort(nesting).tolist())
    host, order = dense(host, order)
    if host.dtype.names is not None:
        return upload_vectors(
            host, lambda components: session.from_host(components, "C", pool, async_, stream)
        )
    return session.from_host(host, order, pool, async_, stream)


def _converted(
    array: GPUArray,
    session: _core.Session,
    dtype: np.dtype[Any] | None,
    order: Order | None,
    pool: _core.Pool | None,
) -> GPUArray:
    array = array.astype(array.dtype if dtype is None else dtype, order or "K", copy=False)
    if pool is None:
        return array
    result = session.empty(array.shape, array.dtype, "F" if array.flags.fnc else "C", pool)
    result[...] = array
    return result


def _stack(
    items: Any,
    session: _core.Session,
    dtype: np.dtype[Any] | None,
    order: Order,
    pool: _core.Pool | None,
) -> GPUArray:
    parts = [item if isinstance(item, GPUArray) else send(item, session, dtype) for item in items]
    if len(shapes := {part.shape for part in parts}) != 1:
        raise ValueError(f"the list's items have different shapes: {sorted(shapes)}")
    if dtype is None:
        dtype = np.result_type(*{part.dtype for part in parts})
    result = session.empty((len(parts), *parts[0].shape), dtype, order, pool)
    for position, part in enumerate(parts):
        result[position] = part
    return result


def _arrays_within(value: object) -> Iterator[GPUArray]:
    if isinstance(value, GPUArray):
        yield value._storage
    elif isinstance(value, _SEQUENCES) and holds_arrays(value):
        for item in value:
            yield from _arrays_within(item)


def session_within(value: object) -> _core.Session | None:
    """A session whose new arrays lie where an operation on the arrays in nested sequences runs."""
    arrays = list(_arrays_within(value))
    return _core.session_beside(arrays) if arrays else None


def upload(value: Any, session: _core.Session | None, dtype: np.dtype[Any] | None) -> GPUArray:
    """An operand. One that is already a NumPy array keeps its dtype, for the device to convert."""
    if isinstance(value, FlatIterator):
        return value.base.ravel()
    session = session or session_within(value) or arrayd._devices.current_session()._native
    if isinstance(value, np.ndarray):
        if value.size == 0 or 0 not in value.strides or value.dtype.names:
            return send(value, session, None)
        # What the host only repeats is sent once, and has no say in the result's order.
        distinct = value[tuple(slice(None if step else 1) for step in value.strides)]
        return _core.broadcast_to(send(distinct, session, None), value.shape)
    if value is None:  # NumPy would store it in floats as NaN.
        raise TypeError("expected an array or a number, not None")
    return send(value, session, dtype)


def as_array(value: ArrayLike, *beside: object) -> GPUArray:
    """`value` as an array, where an operation on the arrays `beside` it runs."""
    if isinstance(value, GPUArray):
        return value
    operands = [other for other in beside if isinstance(other, GPUArray)]
    return upload(value, session_within(operands), None)


def as_mask(where: ArrayLike, *beside: object) -> GPUArray | None:
    """The `where=` of a call, or None if it takes every element."""
    if where is True:
        return None
    mask = as_array(where, *beside)
    # As in NumPy, only what has no dtype of its own is taken for its truth.
    return mask if isinstance(where, GPUArray | np.ndarray) else mask.astype(bool, copy=False)


def upload_indices(value: Any, session: _core.Session) -> GPUArray:
    if holds_arrays(value):
        return send(value, session, None)
    host = np.asarray(value)
    if host.size == 0 and not isinstance(value, np.ndarray):
        host = host.astype(np.intp)
    if host.dtype.kind not in "biu":
        raise IndexError(
            "an index is an integer, a slice, None, `...`, or an array of integers or booleans, "
            f"not {type(value).__name__} of {host.dtype}"
        )
    return send(host, session, None)


_core.install(GPUArray, upload, upload_indices)
