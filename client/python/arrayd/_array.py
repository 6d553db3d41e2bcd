"""GPUArray. Its operators, subscripts and shape are native; its methods are named here."""

import operator
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import arrayd

from . import _core
from ._arguments import Host, Integers, Mode, Order, dense, integers, native_dtype, one_axis
from ._arguments import axes as to_axes
from ._printing import describe
from ._reductions import Reductions
from ._streams import Stream, downloads, native_stream

if TYPE_CHECKING:
    from ._session import MemoryPool, Session


class Flags(dict[str, bool]):
    """An array's flags, as `flags["C_CONTIGUOUS"]` or `flags.c_contiguous`."""

    def __init__(self, c_contiguous: bool, f_contiguous: bool, writeable: bool) -> None:
        super().__init__(C_CONTIGUOUS=c_contiguous, F_CONTIGUOUS=f_contiguous, WRITEABLE=writeable)
        self.c_contiguous = self.contiguous = c_contiguous
        self.f_contiguous = self.fortran = f_contiguous
        self.writeable = writeable
        self.forc = c_contiguous or f_contiguous
        self.fnc = f_contiguous and not c_contiguous

    def __missing__(self, key: str) -> bool:
        name = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}.get(key, key.lower())
        return bool(vars(self)[name])


@dataclass(frozen=True)
class DeviceAllocation:
    """The buffer that an array shares with its views. `int()` gives its address, for display."""

    session: "Session"
    id: int
    nbytes: int
    _array: "GPUArray" = field(compare=False, repr=False)

    def __int__(self) -> int:
        return self._array.ptr - self._array.offset


class GPUArray(Reductions):
    """An n-dimensional array in the daemon, with NumPy's rules.

    Operations return at once; only reads and waits block. `GPUArray(shape, dtype)` is a new array
    whose elements are unspecified.
    """

    __slots__ = ("__weakref__",)
    __module__ = "arrayd"
    # Makes NumPy's arrays and scalars leave `host + array` to us.
    __array_ufunc__: ClassVar[None] = None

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
    def _storage(self) -> "GPUArray":
        """The array of numbers that holds this one's elements."""
        return self

    @property
    def session(self) -> "Session":
        """The session that holds the array."""
        return arrayd.Session(_core.session_of(self._storage))

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all the elements."""
        return self.size * self.itemsize

    @property
    def offset(self) -> int:
        """The bytes from the start of the buffer to the first element."""
        return _core.buffer(self._storage)[2]

    @property
    def flags(self) -> Flags:
        """C_CONTIGUOUS, F_CONTIGUOUS and WRITEABLE."""
        return Flags(*_core.flags(self))

    @property
    def ptr(self) -> int:
        """The first element's address in the daemon, for display only. Waits for the answer."""
        return _core.address(self._storage)

    @property
    def gpudata(self) -> DeviceAllocation:
        """The buffer. Those of an array and its views are equal."""
        identity, nbytes, _ = _core.buffer(self._storage)
        return DeviceAllocation(self.session, identity, nbytes, self)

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

    # Waits and transfers

    def wait(self, timeout: float | None = None) -> Self:
        """Blocks until the array is computed. Raises TimeoutError after `timeout` seconds."""
        _core.wait(self._storage, timeout)
        return self

    def get(
        self, ary: Host | None = None, async_: bool = False, stream: Stream | None = None
    ) -> Host:
        """The elements, in a new NumPy array or in `ary`, which has this shape and dtype.

        With `async_` it returns at once, and the result is filled once the stream is synchronized.
        """
        native = native_stream(stream)
        if ary is None:
            ary = np.empty(self.shape, self.dtype, "F" if self.flags.fnc else "C")
        else:
            self._check_host(ary)
            if not (ary.flags.forc and ary.dtype.isnative):
                if async_:
                    raise ValueError("an asynchronous get needs a contiguous, native-order array")
                ary[...] = self.get(stream=stream)
                return ary
        storage, host, order = self._transfer(ary)
        if async_:
            event = _core.get_async(storage, host, order, native)
            downloads.add(ary, _core.session_of(storage), stream, event)
        else:
            with self._on(stream):
                _core.get(storage, host, order)
        return ary

    def get_async(self, stream: Stream | None = None, ary: Host | None = None) -> Host:
        """`get` with `async_`. It delivers the elements as they are now, whatever follows."""
        return self.get(ary, True, stream)

    def set(self, ary: ArrayLike, async_: bool = False, stream: Stream | None = None) -> None:
        """Overwrites the elements with those of `ary`, which has this shape and dtype.

        With `async_` it returns at once: leave `ary` unchanged until the stream is synchronized.
        """
        native = native_stream(stream)
        source = ary if isinstance(ary, np.ndarray | GPUArray) else np.asarray(ary, self.dtype)
        if isinstance(source, GPUArray):
            self._check_match(source)
            with self._on(stream):
                self[...] = source
            return
        self._check_match(source)
        storage, host, order = self._transfer(dense(source)[0])
        if async_:
            _core.set_async(storage, host, order, native)
        else:
            with self._on(stream):
                _core.set(storage, host, order)

    def set_async(self, ary: ArrayLike, stream: Stream | None = None) -> None:
        """`set` with `async_`."""
        self.set(ary, True, stream)

    def _on(self, stream: Stream | None) -> Stream | nullcontext[None]:
        if stream is not None and stream.session != self.session:
            raise ValueError("the stream belongs to another session than the array")
        return stream or nullcontext()

    def _check_host(self, host: Host) -> None:
        if not isinstance(host, np.ndarray):
            raise TypeError(f"ary must be a NumPy array, not {type(host).__name__}")
        self._check_match(host)

    def _check_match(self, other: "Host | GPUArray") -> None:
        if native_dtype(other.dtype) != self.dtype:
            raise TypeError(f"ary holds {other.dtype}, but this array holds {self.dtype}")
        if other.shape != self.shape:
            raise ValueError(f"ary has shape {other.shape}, but this array has {self.shape}")

    def _transfer(self, host: Host) -> tuple["GPUArray", Host, Order]:
        """What to move to or from contiguous `host`, and in which order."""
        return self, host, "F" if host.flags.fnc else "C"

    # Views and copies

    def reshape(self, shape: Integers, *extents: SupportsIndex, order: Order = "C") -> "GPUArray":
        """The elements in another shape, one extent of which may be -1. A view if it can be."""
        given: Any = (shape, *extents)
        if len(given) == 2 and isinstance(given[1], str):  # PyCUDA's reshape(shape, "F").
            given, order = given[:1], given[1]
        return self._reshape(integers(given if len(given) > 1 else shape), order)

    def _reshape(self, shape: tuple[int, ...], order: Order) -> "GPUArray":
        return _core.reshape(self, shape, order)

    def transpose(self, axes: Integers | None = None, *more: SupportsIndex) -> "GPUArray":
        """A view with the axes permuted, by default reversed."""
        given: Any = (axes, *more) if more else axes
        return self._transpose(to_axes(given))

    def _transpose(self, axes: tuple[int, ...] | None) -> "GPUArray":
        return _core.transpose(self, axes)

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

    def put(self, indices: ArrayLike, values: ArrayLike, mode: Mode = "raise") -> None:
        """Writes `values`, repeated if too few, to the elements counted in C order."""
        _core.put(self, _positions(indices), values, mode)

    def fill(self, value: ArrayLike) -> None:
        """Sets every element to the scalar `value`."""
        if np.ndim(value) != 0:
            raise ValueError("fill takes a scalar; to broadcast an array, assign to a[...]")
        self[...] = value

    # Arithmetic

    def conj(self) -> "GPUArray":
        """The complex conjugates."""
        return arrayd.conj(self) if self.dtype.kind == "c" else self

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
        if np.ndim(other) < 2:
            raise ValueError("@= needs a right operand of at least two axes")
        return arrayd.matmul(self, other, self)

    def __divmod__(self, other: ArrayLike) -> tuple["GPUArray", "GPUArray"]:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> tuple["GPUArray", "GPUArray"]:
        return arrayd.floor_divide(other, self), arrayd.remainder(other, self)

    # Python's protocols

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        if copy is False:
            raise ValueError("an array in the daemon cannot reach NumPy without a copy")
        return np.asarray(self.get(), dtype)

    def _blank(self) -> Host:
        """A host array of this shape and dtype that takes no memory, for NumPy to object to."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)

    def _lone(self) -> Host:
        return self.get() if self.size == 1 else self._blank()

    def item(self, *index: Any) -> Any:
        """The only element, or the one at a flat or full index, as a Python number."""
        if not index:
            return self._lone().item()
        self._blank().item(*index)
        index = index[0] if isinstance(index[0], tuple) else index
        return (self.take(index[0]) if len(index) == 1 else self[index]).item()

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return self.get().tolist()

    def __bool__(self) -> bool:
        return bool(self._lone())

    def __int__(self) -> int:
        return int(self._lone())

    def __float__(self) -> float:
        return float(self._lone())

    def __complex__(self) -> complex:
        return complex(self._lone())

    def __index__(self) -> int:
        operator.index(self._blank())
        return int(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        number: Any = self._lone()[()]
        return round(number, ndigits)

    def __trunc__(self) -> int:
        return int(self)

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
        return arrayd.asarray, (self.get(),)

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
