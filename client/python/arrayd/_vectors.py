"""Vectors. The daemon sees their components, along one more axis at the end."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import vec
from ._arguments import Array, Host
from ._core import as_vectors


def components_of(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], int]:
    """The dtype and the number of a vector's components."""
    if dtype not in vec._DTYPES.values():
        raise TypeError(f"the only structured dtypes are those of arrayd.vec, not {dtype}")
    return dtype[0], len(dtype.names or ())


def upload_vectors(host: Host, send: Callable[[Host], Array]) -> Array:
    if host.flags.fnc:
        return upload_vectors(host.T, send).T
    return as_vectors(send(host[..., None].view(components_of(host.dtype)[0])), host.dtype)


def view_as_vectors(array: Array, dtype: np.dtype[Any]) -> Array:
    component, count = components_of(dtype)
    if array.itemsize == dtype.itemsize:
        return as_vectors(array[..., None].view(component), dtype)
    shape = shape_of_view(array, dtype)
    return as_vectors(array.view(component).reshape((*shape, count)), dtype)


def shape_of_view(array: Array, dtype: np.dtype[Any]) -> tuple[int, ...]:
    """The shape of a view whose elements have another size."""
    if array.ndim == 0 or (
        array.size > 0 and array.shape[-1] != 1 and array.strides[-1] != array.itemsize
    ):
        raise ValueError("a view with another size of element needs a contiguous last axis")
    count, rest = divmod(array.shape[-1] * array.itemsize, dtype.itemsize)
    if rest:
        raise ValueError(f"the last axis does not hold a whole number of {dtype}")
    return (*array.shape[:-1], count)
