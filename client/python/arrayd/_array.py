"""GPUArray. Its operators, subscripts and shape are native; its methods are named here."""

from collections.abc import Callable, Iterator
from types import GenericAlias, ModuleType
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import arrayd

from . import _core, _dispatch, _pickling
from ._arguments import Integers, Mode, Order, integers, native_dtype, one_axis
from ._arguments import axes as to_axes
from ._arrow import ArrowExportable
from ._flat import FlatIterator
from ._mapping import Mappable
from ._named import Publishable
from ._printing import describe
from ._reductions import Reductions
from ._streams import Stream

if TYPE_CHECKING:
    from ._devices import DeviceLike
    from ._session import MemoryPool


class GPUArray(Reductions, Mappable, ArrowExportable, Publishable):
    """An n-dimensional array in the daemon, with NumPy's rules.

    Operations return at once; only reads and waits block. `GPUArray(shape, dtype)` is a new array
    whose elements are unspecified.
    """

    __slots__ = ("__weakref__",)
    __module__ = "arrayd"
    __array_ufunc__ = _dispatch.array_ufunc
    __array_function__ = _dispatch.array_function
    __array_priority__ = 10.0  # Above NumPy's arrays, and below Dask's, which wrap ours.

    def __new__(
        cls,
        shape: Integers,
        dtype: DTypeLike = float,
        allocator: "MemoryPool | None" = None,
        order: Order = "C",
    ) -> "GPUArray":
        return arrayd.empty(shape, dtype, order, allocator=allocator)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    @classmethod
    def from_array(cls, ary: ArrayLike, allocator: "MemoryPool | None" = None) -> "GPUArray":
        """A copy of `ary` on the device."""
        return arrayd.to_gpu(ary, allocator)

    # Properties

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis. Setting it reshapes this array, if that needs no copy."""
        return super().shape

    @shape.setter
    def shape(self, shape: Integers) -> None:
        _core.rebind(self, self._view_for_shape(shape))

    def _view_for_shape(self, shape: Integers) -> "GPUArray":
        reshaped = self.reshape(shape)
        if reshaped.gpudata != self.gpudata:
            raise AttributeError(
                f"shape {reshaped.shape} needs a copy of this array: use reshape() to make one"
            )
        return reshaped

    @property
    def flat(self) -> FlatIterator:
        """The elements counted in C order, to read, write or iterate over."""
        return FlatIterator(self)

    @flat.setter
    def flat(self, values: ArrayLike) -> None:
        self.flat[:] = values

    @property
    def mT(self) -> "GPUArray":  # noqa: N802
        """A view with the last two axes swapped."""
        return arrayd.matrix_transpose(self)

    @property
    def T(self) -> "GPUArray":  # noqa: N802
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def real(self) -> "GPUArray":
        """A view of the real parts."""
        return _core.real(self)

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> "GPUArray":
        """A view of the imaginary parts, or read-only zeros if the array is not complex."""
        return _core.imag(self)

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        if self.dtype.kind != "c":
            raise TypeError(f"an array of {self.dtype} has no imaginary part to set")
        self.imag[...] = value

    # Views and copies

    def to_device(self, device: "DeviceLike", /, *, stream: Stream | None = None) -> "GPUArray":
        """This array if it is on `device`, or else a copy there."""
        target = arrayd._devices.device_for(device, self)
        with self._on(stream):
            return self if target == self.device else self.clone(target)

    def clone(self, device: "DeviceLike | None" = None, /) -> "GPUArray":
        """A copy on `device`, or on this array's own, with its axes in the same order in memory."""
        return self._placed(_core.clone, self.device if device is None else device)

    def _placed(
        self, place: Callable[[_core.Array, _core.Device], "GPUArray"], device: "DeviceLike"
    ) -> "GPUArray":
        storage = self._storage
        result = place(storage, arrayd._devices.device_for(device, self)._native)
        return self if result is storage else self._like(result)

    def _like(self, components: "GPUArray") -> "GPUArray":
        """The array of this kind whose `_storage` is `components`."""
        return components

    def reshape(
        self, shape: Integers, *extents: SupportsIndex, order: Order = "C", copy: bool | None = None
    ) -> "GPUArray":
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

    def _reshape(self, shape: tuple[int, ...], order: Order) -> "GPUArray":
        return _core.reshape(self, shape, order)

    def transpose(self, axes: Integers | None = None, *more: SupportsIndex) -> "GPUArray":
        """A view with the axes permuted, by default reversed."""
        given: Any = (axes, *more) if more else axes
        return self._transpose(to_axes(given))

    def _transpose(self, axes: tuple[int, ...] | None) -> "GPUArray":
        return _core.transpose(self, axes)

    def swapaxes(self, axis1: SupportsIndex, axis2: SupportsIndex, /) -> "GPUArray":
        """A view with two axes swapped."""
        return arrayd.swapaxes(self, axis1, axis2)

    def diagonal(
        self, offset: SupportsIndex = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1
    ) -> "GPUArray":
        """A read-only view of the diagonals over two axes, along a new last axis."""
        return arrayd.diagonal(self, offset, axis1, axis2)

    def squeeze(self, axis: Integers | None = None) -> "GPUArray":
        """A view without the given axes of length 1, by default without all of them."""
        return _core.squeeze(self, to_axes(axis))

    def ravel(self, order: Order = "C") -> "GPUArray":
        """The elements along one axis: a view if they lie in that order, or else a copy."""
        return _core.ravel(self, order)

    def flatten(self, order: Order = "C") -> "GPUArray":
        """A copy of the elements along one axis."""
        return _core.flatten(self, order)

    def view(self, dtype: DTypeLike | None = None) -> "GPUArray":
        """The same memory, as another dtype if one is given."""
        target: np.dtype[Any] = self.dtype if dtype is None else np.dtype(dtype)
        if target.names is not None:
            return arrayd._vectors.view_as_vectors(self, target)
        return _core.view(self, target)

    def copy(self, order: Order = "C") -> "GPUArray":
        """A copy, laid out in `order`."""
        return _core.copy(self, order)

    def astype(self, dtype: DTypeLike, order: Order = "K", copy: bool = True) -> "GPUArray":
        """The elements in another dtype. Without `copy`, this array if it already fits."""
        if not isinstance(copy, bool | np.bool_ | int):
            raise TypeError(f"copy must be a bool, not {copy!r}; casts are always unsafe")
        return _core.astype(self, native_dtype(dtype), order or "K", bool(copy))

    def repeat(self, repeats: ArrayLike, axis: SupportsIndex | None = None) -> "GPUArray":
        """Each element, or slice along `axis`, repeated. An array of counts waits for its sum."""
        return _core.repeat(self, _positions(repeats), one_axis(axis))

    def take(
        self,
        indices: ArrayLike,
        axis: SupportsIndex | None = None,
        out: "GPUArray | None" = None,
        mode: Mode = "raise",
    ) -> "GPUArray":
        """The slices at `indices` along `axis`, or the elements counted in C order."""
        return _core.take(self, _positions(indices), one_axis(axis), mode, out)

    def nonzero(self) -> tuple["GPUArray", ...]:
        """For each axis, the positions of the nonzero elements. Waits for their count."""
        return _core.nonzero(self)

    # Writes

    def copy_from(self, source: ArrayLike, /) -> None:
        """Writes `source`, from any device, to this array's buffer. It broadcasts and converts."""
        if isinstance(source, GPUArray) and source.dtype.names is not None:
            source = source.astype(self.dtype, copy=False)
        self[...] = source

    def put(self, indices: ArrayLike, values: ArrayLike, mode: Mode = "raise") -> None:
        """Writes `values`, repeated if too few, to the elements counted in C order."""
        _core.put(self, _positions(indices), values, mode)

    def fill(self, value: ArrayLike) -> None:
        """Sets every element to the scalar `value`."""
        if arrayd.ndim(value) != 0:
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
        self[...] = arrayd.sort(self, axis, kind, order, stable=stable)

    def argsort(
        self,
        axis: SupportsIndex | None = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = None,
    ) -> "GPUArray":
        """The positions that would sort the elements along `axis`."""
        return arrayd.argsort(self, axis, kind, order, stable=stable)

    def searchsorted(
        self,
        v: ArrayLike,
        side: Literal["left", "right"] = "left",
        sorter: ArrayLike | None = None,
    ) -> "GPUArray":
        """Where in this sorted array each of `v` would go."""
        return arrayd.searchsorted(self, v, side, sorter)

    # Arithmetic

    def clip(
        self,
        min: ArrayLike | None = None,
        max: ArrayLike | None = None,
        out: "GPUArray | None" = None,
    ) -> "GPUArray":
        """The elements, each brought within the bounds that are given."""
        return arrayd.clip(self, min, max, out=out)

    def round(self, decimals: SupportsIndex = 0, out: "GPUArray | None" = None) -> "GPUArray":
        """The elements rounded to `decimals` places, ties to even."""
        return arrayd.round(self, decimals, out)

    def conj(self) -> "GPUArray":
        """The complex conjugates."""
        return arrayd.conj(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def dot(self, other: ArrayLike, out: "GPUArray | None" = None) -> "GPUArray":
        """NumPy's dot product: a sum over this array's last axis and the other's last but one."""
        return arrayd.dot(self, other, out)

    def __matmul__(self, other: ArrayLike) -> "GPUArray":
        return arrayd.matmul(self, other) if _core.is_operand(other) else NotImplemented

    def __rmatmul__(self, other: ArrayLike) -> "GPUArray":
        return arrayd.matmul(other, self) if _core.is_operand(other) else NotImplemented

    def __imatmul__(self, other: ArrayLike) -> "GPUArray":
        if not _core.is_operand(other):
            return NotImplemented
        if arrayd.ndim(other) < 2:
            raise ValueError("@= needs a right operand of at least two axes")
        return arrayd.matmul(self, other, self)

    def __divmod__(self, other: ArrayLike) -> tuple["GPUArray", "GPUArray"]:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> tuple["GPUArray", "GPUArray"]:
        return arrayd.floor_divide(other, self), arrayd.remainder(other, self)

    # Python's protocols

    def __class_getitem__(cls, parameters: Any) -> GenericAlias:
        return GenericAlias(cls, parameters)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in arrayd._inspection.API_VERSIONS:
            raise ValueError(f"version {api_version!r} of the array API standard is not supported")
        return arrayd

    def item(self, *index: Any) -> Any:
        """The only element, or the one at a flat or full index, as a Python number."""
        if not index:
            return self._lone().item()
        self._blank().item(*index)
        index = index[0] if isinstance(index[0], tuple) else index
        return (self.take(index[0]) if len(index) == 1 else self[index]).item()

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a 0-d array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["GPUArray"]:
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Iterator["GPUArray"]:
        return map(self.__getitem__, reversed(range(len(self))))

    def __contains__(self, value: ArrayLike) -> bool:
        return _core.is_operand(value) and bool((self == value).any())

    def __copy__(self) -> "GPUArray":
        return self.copy("K")

    def __deepcopy__(self, memo: dict[int, Any]) -> "GPUArray":
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickling.reduce(self)

    def __dask_tokenize__(self) -> tuple[object, ...]:
        return _pickling.fingerprint(self)

    def __repr__(self) -> str:
        return describe(self, repr)

    def __str__(self) -> str:
        return describe(self, str)

    def __format__(self, specification: str) -> str:
        return format(self._lone(), specification) if specification else str(self)


def _positions(value: ArrayLike) -> ArrayLike:
    """Unlike an array, a Python number or list is converted to integers, even if it is empty."""
    if isinstance(value, int | GPUArray | np.ndarray):
        return value
    return value if arrayd._upload.holds_arrays(value) else np.asarray(value, np.intp)
