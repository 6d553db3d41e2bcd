"""What arrays and scalars have in common. Operators and subscripts are native."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Literal, SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import (
    _core,
    _dispatch,
    _elementwise,
    _functions,
    _indexing,
    _inspection,
    _manipulation,
    _numeric,
    _sorting,
)
from ._arguments import (
    Array,
    Casting,
    Integers,
    Mode,
    Order,
    check_positions,
    integer,
    integers,
    native_dtype,
    one_axis,
)
from ._arguments import axes as to_axes
from ._arrow import ArrowExportable
from ._devices import DeviceLike, device_for
from ._flat import FlatIterator
from ._front import plain
from ._mapping import Mappable
from ._named import Publishable
from ._printing import describe, represent, stand_in
from ._reductions import Reductions
from ._session import Stream
from ._upload import holds_arrays
from ._vectors import view_as_vectors


class Methods(Reductions, Mappable, ArrowExportable, Publishable):
    """The base of GPUArray and Scalar."""

    __slots__ = ()
    __array_function__ = _dispatch.array_function
    __array_priority__ = 10.0  # Above NumPy's arrays, and below Dask's, which wrap ours.

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    # Properties

    @property
    def flat(self) -> FlatIterator:
        """The elements counted in C order, to read, write or iterate over."""
        return FlatIterator(cast(Array, self))

    @flat.setter
    def flat(self, values: ArrayLike) -> None:
        self.flat[:] = values

    @property
    @plain("matrix_transpose")
    def mT(self) -> Array:  # noqa: N802
        """A view with the last two axes swapped."""
        return _manipulation.matrix_transpose(self)

    @property
    @plain("transpose method")
    def T(self) -> Array:  # noqa: N802
        """A view with the axes reversed."""
        return self.transpose()

    @property
    @plain("real")
    def real(self) -> Array:
        """A view of the real parts."""
        return self._like(_core.real(self))

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    @plain("imag")
    def imag(self) -> Array:
        """A view of the imaginary parts, or read-only zeros if the array is not complex."""
        return self._like(_core.imag(self))

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        if self.dtype.kind != "c":
            raise TypeError(f"an array of {self.dtype} has no imaginary part to set")
        self.imag[...] = value

    # Views and copies

    def to_device(self, device: DeviceLike, /, *, stream: Stream | None = None) -> Array:
        """This array if it is on `device`, or else a copy there."""
        target = device_for(device, self)
        with self._on(stream):
            return cast(Array, self) if target == self.device else self.clone(target)

    @plain("clone")
    def clone(self, device: DeviceLike | None = None, /) -> Array:
        """A copy on `device`, or on this array's own, with its axes in the same order in memory."""
        return self._placed(_core.clone, self.device if device is None else device)

    def _placed(
        self, place: Callable[[_core.Array, _core.Device], Array], device: DeviceLike
    ) -> Array:
        storage = self._storage
        result = place(storage, device_for(device, self)._native)
        return cast(Array, self) if result is storage else self._like(result)

    def _like(self, components: Array) -> Array:
        """The array or scalar of this kind whose `_storage` is `components`."""
        return components

    @plain("reshape method")
    def reshape(
        self, shape: Integers, *extents: SupportsIndex, order: Order = "C", copy: bool | None = None
    ) -> Array:
        """The elements in another shape, one extent of which may be -1.

        By default it is a view if it can be. `copy` insists on a copy, or on a view.
        """
        given: Any = (shape, *extents)
        if len(given) == 2 and isinstance(given[1], str):  # PyCUDA's reshape(shape, "F").
            given, order = given[:1], given[1]
        result = self._reshape(integers(given if len(given) > 1 else shape), order)
        if copy is None or bool(copy) == (result.gpudata != self.gpudata):
            return result
        if copy:
            return self.copy(order)._reshape(result.shape, order)
        if _core.is_snapshot(self._storage):  # Nobody can tell its copy from a view.
            return result
        raise ValueError(f"shape {result.shape} needs a copy of this array, but copy=False")

    def _reshape(self, shape: tuple[int, ...], order: Order) -> Array:
        return _core.reshape(self, shape, order)

    @plain("transpose method")
    def transpose(self, axes: Integers | None = None, *more: SupportsIndex) -> Array:
        """A view with the axes permuted, by default reversed."""
        given: Any = (axes, *more) if more else axes
        return self._transpose(to_axes(given))

    def _transpose(self, axes: tuple[int, ...] | None) -> Array:
        return _core.transpose(self, axes)

    @plain("swapaxes")
    def swapaxes(self, axis1: SupportsIndex, axis2: SupportsIndex, /) -> Array:
        """A view with two axes swapped."""
        return _manipulation.swapaxes(self, axis1, axis2)

    @plain("diagonal")
    def diagonal(
        self, offset: SupportsIndex = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1
    ) -> Array:
        """A read-only view of the diagonals over two axes, along a new last axis."""
        return _manipulation.diagonal(self, offset, axis1, axis2)

    @plain("squeeze")
    def squeeze(self, axis: Integers | None = None) -> Array:
        """A view without the given axes of length 1, by default without all of them."""
        return _core.squeeze(self, to_axes(axis))

    @plain("ravel")
    def ravel(self, order: Order = "C") -> Array:
        """The elements along one axis: a view if they lie in that order, or else a copy."""
        return _core.ravel(self, order)

    def flatten(self, order: Order = "C") -> Array:
        """A copy of the elements along one axis."""
        return _core.flatten(self, order)

    @plain("view")
    def view(self, dtype: DTypeLike | None = None) -> Array:
        """The same memory, as another dtype if one is given."""
        target: np.dtype[Any] = self.dtype if dtype is None else np.dtype(dtype)
        if target.names is not None:
            return view_as_vectors(self._storage, target)
        return _core.view(self, target)

    @plain("copy method")
    def copy(self, order: Order = "C") -> Array:
        """A copy, laid out in `order`."""
        return _core.copy(self, order)

    @plain("astype method")
    def astype(
        self,
        dtype: DTypeLike,
        order: Order = "K",
        casting: Casting | Literal["same_value"] | bool = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Array:
        """The elements in another dtype. Without `copy`, this array if it already fits.

        "same_value" waits to check that no element changes. As in PyCUDA, a bool in the place of
        `casting` is `copy`.
        """
        if isinstance(casting, (int, np.bool_)):
            return self.astype(dtype, order, copy=bool(casting))
        if not isinstance(copy, (bool, np.bool_, int)):
            raise TypeError(f"copy must be a bool, not {copy!r}")
        target = native_dtype(dtype)
        if casting not in ("unsafe", "same_value") and not np.can_cast(self.dtype, target, casting):
            raise TypeError(f"casting {casting!r} does not allow {self.dtype} to become {target}")
        result = self._astype(target, order or "K", bool(copy))
        if casting == "same_value" and not _keeps_values(cast(Array, self), result):
            raise ValueError(f"an element of {self.dtype} has no equal among those of {target}")
        return result

    def _astype(self, target: np.dtype[Any], order: Order, copy: bool) -> Array:
        return _core.astype(self, target, order, copy)

    def byteswap(self, inplace: bool = False) -> Array:
        """The elements with their bytes reversed, in a copy or in place."""
        swapped = self._like(_core.byteswap(self._storage))
        if not inplace:
            return swapped
        self[...] = swapped
        return cast(Array, self)

    def repeat(self, repeats: ArrayLike, axis: SupportsIndex | None = None) -> Array:
        """Each element, or slice along `axis`, repeated. An array of counts waits for its sum."""
        return _core.repeat(self, _positions(repeats), one_axis(axis))

    @plain("take")
    def take(
        self,
        indices: ArrayLike,
        axis: SupportsIndex | None = None,
        out: Array | None = None,
        mode: Mode = "raise",
    ) -> Array:
        """The slices at `indices` along `axis`, or the elements counted in C order."""
        positions, along = _positions(indices), one_axis(axis)
        if mode == "raise":
            check_positions(positions, self._storage, along)
        return _core.take(self, positions, along, mode, out)

    def choose(self, choices: Any, out: Array | None = None, mode: Mode = "raise") -> Array:
        """Each element from the one of `choices` that this array names there."""
        return _indexing.choose(self, choices, out, mode)

    def compress(
        self, condition: ArrayLike, axis: SupportsIndex | None = None, out: Array | None = None
    ) -> Array:
        """The slices along `axis`, or else the elements, at which `condition` is nonzero."""
        return _indexing.compress(condition, self, axis, out)

    def nonzero(self) -> tuple[Array, ...]:
        """For each axis, the positions of the nonzero elements. Waits for their count."""
        return _core.nonzero(self)

    # Writes

    def copy_from(self, source: ArrayLike, /) -> None:
        """Writes `source`, from any device, to this array's buffer. It broadcasts and converts."""
        if isinstance(source, Array) and source.dtype.names is not None:
            source = source.astype(self.dtype, copy=False)
        self[...] = source

    @plain("put")
    def put(self, indices: ArrayLike, values: ArrayLike, mode: Mode = "raise") -> None:
        """Writes `values`, repeated if too few, to the elements counted in C order."""
        positions = _positions(indices)
        if mode == "raise" and getattr(values, "size", None) != 0:
            check_positions(positions, self._storage, None)
        _core.put(self, positions, values, mode)

    @plain("fill")
    def fill(self, value: ArrayLike) -> None:
        """Sets every element to the scalar `value`."""
        if _inspection.ndim(value) != 0:
            raise ValueError("fill takes a scalar; to broadcast an array, assign to a[...]")
        self[...] = value

    # Sorting

    def sort(
        self,
        axis: SupportsIndex = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = None,
    ) -> None:
        """Sorts the elements along `axis`, in place."""
        if axis is None:
            raise TypeError("sorting in place needs an axis; arrayd.sort(a, None) flattens")
        self[...] = _sorting.sort(self, axis, kind, order, stable=stable)

    def argsort(
        self,
        axis: SupportsIndex | None = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = None,
    ) -> Array:
        """The positions that would sort the elements along `axis`."""
        return _sorting.argsort(self, axis, kind, order, stable=stable)

    def partition(
        self, kth: Integers, axis: SupportsIndex = -1, kind: str = "introselect", order: None = None
    ) -> None:
        """Puts the elements at `kth` in their sorted places, and the lesser ones before them."""
        self[...] = _sorting.partition(self, kth, integer(axis), kind, order)

    def argpartition(
        self,
        kth: Integers,
        axis: SupportsIndex | None = -1,
        kind: str = "introselect",
        order: None = None,
    ) -> Array:
        """The positions that would partition the elements along `axis`."""
        return _sorting.argpartition(self, kth, axis, kind, order)

    def searchsorted(
        self,
        v: ArrayLike,
        side: Literal["left", "right"] = "left",
        sorter: ArrayLike | None = None,
    ) -> Array:
        """Where in this sorted array each of `v` would go."""
        return _sorting.searchsorted(self, v, side, sorter)

    # Arithmetic

    def clip(
        self,
        min: ArrayLike | None = None,
        max: ArrayLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """The elements, each brought within the bounds that are given."""
        return _numeric.clip(self, min, max, out=out)

    def round(self, decimals: SupportsIndex = 0, out: Array | None = None) -> Array:
        """The elements rounded to `decimals` places, ties to even."""
        return _numeric.round(self, decimals, out)

    def conj(self) -> Array:
        """The complex conjugates."""
        return _elementwise.conj(self) if self.dtype.kind == "c" else cast(Array, self)

    conjugate = conj

    @plain("dot")
    def dot(self, other: ArrayLike, out: Array | None = None) -> Array:
        """NumPy's dot product: a sum over this array's last axis and the other's last but one."""
        return _functions.dot(self, other, out)

    def __divmod__(self, other: ArrayLike) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> tuple[Array, Array]:
        return _elementwise.floor_divide(other, self), _elementwise.remainder(other, self)

    # Python's protocols

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in _inspection.API_VERSIONS:
            raise ValueError(f"version {api_version!r} of the array API standard is not supported")
        return sys.modules[__name__.partition(".")[0]]

    @plain("item")
    def item(self, *index: Any) -> Any:
        """The only element, or the one at a flat or full index, as a Python number."""
        if not index:
            return self._lone().item()
        self._blank().item(*index)
        index = index[0] if isinstance(index[0], tuple) else index
        return (self.take(index[0]) if len(index) == 1 else self[index]).item()

    def __repr__(self) -> str:
        return stand_in(self) or represent(cast(Array, self))

    def __str__(self) -> str:
        return describe(cast(Array, self), str)

    def __format__(self, specification: str) -> str:
        return format(self._lone(), specification) if specification else str(self)


def _keeps_values(source: Array, result: Array) -> bool:
    """Both ways, since a comparison of an integer with a float rounds, and a cast back may wrap."""
    same = (result == source) & (result.astype(source.dtype) == source)
    for whole, other in (source, result), (result, source):
        if whole.dtype.kind in "iu" and other.dtype.kind not in "biu":
            same &= other != np.iinfo(whole.dtype).max + 1.0  # Which saturates, and rounds back.
    return bool((same | ((result != result) & (source != source))).all())


def _positions(value: ArrayLike) -> ArrayLike:
    """Unlike an array, a Python number or list is converted to integers, even if it is empty."""
    if isinstance(value, (int, Array, np.ndarray)):
        return value
    return value if holds_arrays(value) else np.asarray(value, np.intp)
