"""Questions about arrays and about this library. None of them fetches an element."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Array
from ._devices import DeviceLike, session_for
from ._front import plain
from ._operands import as_array
from ._session import Device
from ._upload import holds_arrays

__all__ = ["iscomplexobj", "isrealobj", "isscalar", "ndim", "shape", "size"]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_MAX_RANK = 32


def _described(a: ArrayLike) -> Any:
    """A host value with the shape and dtype of `a`."""
    return as_array(a)._blank() if holds_arrays(a) else a


@plain("shape")
def shape(a: ArrayLike) -> tuple[int, ...]:
    """The length of each axis."""
    return tuple(np.shape(_described(a)))


@plain("ndim")
def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


@plain("size")
def size(a: ArrayLike, axis: int | None = None) -> int:
    """The number of elements, in all or along `axis`."""
    return np.size(_described(a), axis)


@plain("iscomplexobj")
def iscomplexobj(x: ArrayLike) -> bool:
    """Whether the dtype is complex, whatever the values."""
    return np.iscomplexobj(_described(x))


def isrealobj(x: ArrayLike) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


def isscalar(element: object) -> bool:
    """Whether it is a number or a Scalar. A 0-d array is neither."""
    if isinstance(element, Array):
        return _core.is_snapshot(element._storage)
    return np.isscalar(element)


class NamespaceInfo:
    """The array API standard's inspection. Every device has NumPy's dtypes and defaults."""

    def capabilities(self) -> dict[str, bool | int]:
        """Which of the standard's optional features there are."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _MAX_RANK,
        }

    def default_device(self) -> Device:
        """Where a new array that names no device lies."""
        return session_for(None).device

    def devices(self) -> tuple[Device, ...]:
        """The daemon's default device, and then its others."""
        return session_for(None).devices()

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, Any]:
        """The dtypes of "real floating", "complex floating", "integral" and "indexing" results."""
        return dict(_numpys(device).default_dtypes())

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, Any]:
        """The standard's dtypes by name, or only those of `kind`. It does not know float16."""
        return dict(_numpys(device).dtypes(kind=kind))


def _numpys(device: DeviceLike | None) -> Any:
    if device is not None:
        session_for(device)  # Raises if there is no such device.
    return np.__array_namespace_info__()
