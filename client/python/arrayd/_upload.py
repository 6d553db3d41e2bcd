"""Turns host data into arrays."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core
from ._arguments import Array, Order, dense
from ._front import plain
from ._vectors import upload_vectors

_SEQUENCES = (list, tuple, deque)


@plain("holds_arrays")
def holds_arrays(value: object) -> bool:
    """Whether nested sequences hold one of our arrays, which NumPy would fetch."""
    if not isinstance(value, _SEQUENCES):
        return isinstance(value, Array)
    kinds = set(map(type, value))
    return any(issubclass(kind, (*_SEQUENCES, Array)) for kind in kinds) and any(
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
) -> Array:
    """A new array of the host data `value`."""
    if type(value) is not np.ndarray and holds_arrays(value):
        return _stack(value, session, dtype, "F" if order == "F" else "C", pool)
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _converted(_copy_cuda_array(interface, session), session, dtype, order, pool)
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


def _copy_cuda_array(interface: dict[str, Any], session: _core.Session) -> Array:
    """A new array of what a `__cuda_array_interface__` describes."""
    if interface.get("mask") is not None:
        raise TypeError("a CUDA array with a mask cannot be imported")
    if (stream := interface.get("stream")) == 0:
        raise ValueError("__cuda_array_interface__ forbids stream 0: the default ones are 1 and 2")
    dtype = np.dtype(interface["typestr"])
    address, shape = interface["data"][0] or 0, interface["shape"]
    return _core.from_cuda(session, address, dtype, shape, interface.get("strides"), stream or 0)


def _converted(
    array: Array,
    session: _core.Session,
    dtype: np.dtype[Any] | None,
    order: Order | None,
    pool: _core.Pool | None,
) -> Array:
    array = array.astype(array.dtype if dtype is None else dtype, order or "K", copy=False)
    if pool is None:
        return array
    result = session.empty(array.shape, array.dtype, "F" if array.flags.fnc else "C", pool)
    return filled(result, array)


def filled(result: Array, values: Array) -> Array:
    """Completes a new array. Unlike `result[...] = values`, a failure spoils it for good."""
    _core.fill_result(result._storage, values._storage)
    return result


def _stack(
    items: Any,
    session: _core.Session,
    dtype: np.dtype[Any] | None,
    order: Order,
    pool: _core.Pool | None,
) -> Array:
    parts = [item if isinstance(item, Array) else send(item, session, dtype) for item in items]
    if len(shapes := {part.shape for part in parts}) != 1:
        raise ValueError(f"the list's items have different shapes: {sorted(shapes)}")
    if dtype is None:
        dtype = np.result_type(*{part.dtype for part in parts})
    rows = [_row(part, dtype) for part in parts]
    element = dtype[0] if dtype.names else dtype
    result = session.empty(
        (len(rows), *rows[0].shape), element, "C" if dtype.names else order, pool
    )
    _core.fill_rows(result, rows)
    return (
        _core.as_vectors(result, dtype).astype(dtype, order, copy=False) if dtype.names else result
    )


def _row(part: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.names or part.dtype.names:
        return part.astype(dtype, copy=False)._storage
    if (number := _core.as_stored(part, dtype)) is not part:
        np.asarray(number, dtype)  # Raises unless it fits.
    return part


def _arrays_within(value: object) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value._storage
    elif isinstance(value, _SEQUENCES) and holds_arrays(value):
        for item in value:
            yield from _arrays_within(item)


@plain("session_within")
def session_within(value: object) -> _core.Session | None:
    """A session whose new arrays lie where an operation on the arrays in nested sequences runs."""
    arrays = list(_arrays_within(value))
    return _core.session_beside(arrays) if arrays else None
