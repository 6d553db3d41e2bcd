"""The module's functions that need a session: that of an argument, or else the default one."""

import os

from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arguments import Integers, Number, Order, axes, native_dtype
from ._array import GPUArray
from ._session import MemoryPool, Session, default_session, native_pool
from ._streams import Stream
from ._upload import session_within


def _session(*arguments: object) -> Session:
    for argument in arguments:
        if isinstance(argument, MemoryPool | Stream):
            return argument.session
        if (native := session_within(argument)) is not None:
            return Session(native)
    return default_session()


def empty(
    shape: Integers,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """A new array whose elements are unspecified."""
    return _session(allocator).empty(shape, dtype, order, allocator=allocator)


def zeros(
    shape: Integers,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """A new array of zeros."""
    return _session(allocator).zeros(shape, dtype, order, allocator=allocator)


def ones(
    shape: Integers,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """A new array of ones."""
    return _session(allocator).ones(shape, dtype, order, allocator=allocator)


def full(
    shape: Integers,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "C",
    *,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """A new array of `fill_value`, which broadcasts, by default in that value's dtype."""
    session = _session(allocator, fill_value)
    return session.full(shape, fill_value, dtype, order, allocator=allocator)


def arange(
    start: Number,
    stop: Number | None = None,
    step: Number | None = 1,
    dtype: DTypeLike | None = None,
    *,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """Evenly spaced values from `start` up to `stop`, or from 0 up to a lone `start`."""
    return _session(allocator).arange(start, stop, step, dtype, allocator=allocator)


def asarray(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order | None = None,
    *,
    copy: bool | None = None,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """`a` as an array on the device: itself if it already fits, or else a copy."""
    return _session(allocator, a).asarray(a, dtype, order, copy=copy, allocator=allocator)


def to_gpu(ary: ArrayLike, allocator: MemoryPool | None = None) -> GPUArray:
    """A copy of `ary` on the device."""
    return _session(allocator, ary).to_gpu(ary, allocator)


def to_gpu_async(
    ary: ArrayLike, allocator: MemoryPool | None = None, stream: Stream | None = None
) -> GPUArray:
    """`to_gpu` that returns at once: leave `ary` unchanged until the stream is synchronized."""
    return _session(allocator, stream, ary).to_gpu_async(ary, allocator, stream)


def empty_like(
    prototype: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Integers | None = None,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """A new array with the prototype's shape, dtype and layout, and unspecified elements."""
    like = _session(allocator, prototype).asarray(prototype)
    element = like.dtype if dtype is None else native_dtype(dtype)
    if element.names or like.dtype.names:
        if order in ("K", "A"):
            order = "F" if like.flags.fnc else "C"
        extents = like.shape if shape is None else shape
        return like.session.empty(extents, element, order, allocator=allocator)
    return _core.empty_like(like, element, order or "K", axes(shape), native_pool(allocator))


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Integers | None = None,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """A new array of `fill_value`, which broadcasts, with the shape, dtype and layout of `a`."""
    like = _session(allocator, a, fill_value).asarray(a)
    element = like.dtype if dtype is None else native_dtype(dtype)
    if element.names or like.dtype.names:
        result = empty_like(like, element, order, shape=shape, allocator=allocator)
        result[...] = fill_value
        return result
    pool = native_pool(allocator)
    return _core.full_like(like, fill_value, element, order or "K", axes(shape), pool)


def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Integers | None = None,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """A new array of zeros with the shape, dtype and layout of `a`."""
    return full_like(a, False, dtype, order, shape=shape, allocator=allocator)


def ones_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Integers | None = None,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """A new array of ones with the shape, dtype and layout of `a`."""
    return full_like(a, True, dtype, order, shape=shape, allocator=allocator)


def save(file: str | bytes | os.PathLike[str], arr: ArrayLike) -> None:
    """Writes a .npy file a piece at a time, adding that suffix if `file` lacks it.

    A file already there is replaced whole or, on any failure, left as it was.
    """
    path = os.fsencode(file)
    _core.save(path if path.endswith(b".npy") else path + b".npy", asarray(arr))


def load(file: str | bytes | os.PathLike[str]) -> GPUArray:
    """The array in a .npy file, which is read a piece at a time."""
    return default_session().load(file)


def synchronize() -> None:
    """Blocks until the default session's work and transfers are done."""
    default_session().synchronize()


def stats() -> dict[str, int]:
    """The daemon's counters for the default session, such as "kernels_launched"."""
    return default_session().stats()
