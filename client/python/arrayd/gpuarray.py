"""The module-level functions of PyCUDA's `gpuarray`, with their arguments in its order."""

from numpy.typing import ArrayLike, DTypeLike

from . import _creation, vec
from ._arguments import Integers, Number, Order
from ._array import GPUArray
from ._creation import to_gpu, to_gpu_async
from ._session import MemoryPool
from .vec import make_float2, make_float3, make_float4, make_int2, make_int3, make_int4

__all__ = [
    "GPUArray",
    "arange",
    "empty",
    "full",
    "make_float2",
    "make_float3",
    "make_float4",
    "make_int2",
    "make_int3",
    "make_int4",
    "ones",
    "to_gpu",
    "to_gpu_async",
    "vec",
    "zeros",
]


def empty(
    shape: Integers, dtype: DTypeLike, allocator: MemoryPool | None = None, order: Order = "C"
) -> GPUArray:
    """A new array whose elements are unspecified."""
    return _creation.empty(shape, dtype, order, allocator=allocator)


def zeros(
    shape: Integers, dtype: DTypeLike, allocator: MemoryPool | None = None, order: Order = "C"
) -> GPUArray:
    """A new array of zeros."""
    return _creation.zeros(shape, dtype, order, allocator=allocator)


def ones(
    shape: Integers, dtype: DTypeLike, allocator: MemoryPool | None = None, order: Order = "C"
) -> GPUArray:
    """A new array of ones."""
    return _creation.ones(shape, dtype, order, allocator=allocator)


def full(
    shape: Integers,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    allocator: MemoryPool | None = None,
    order: Order = "C",
) -> GPUArray:
    """A new array of `fill_value`, by default in that value's dtype."""
    return _creation.full(shape, fill_value, dtype, order, allocator=allocator)


def arange(
    start: Number,
    stop: Number | None = None,
    step: Number = 1,
    dtype: DTypeLike | None = None,
    allocator: MemoryPool | None = None,
) -> GPUArray:
    """Evenly spaced values from `start` up to `stop`, or from 0 up to a lone `start`."""
    return _creation.arange(start, stop, step, dtype, allocator=allocator)
