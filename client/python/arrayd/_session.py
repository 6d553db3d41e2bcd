"""Sessions, the default session, and memory pools."""

import os
import shutil
import sys
import sysconfig
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core, _vectors
from ._arguments import Integers, Number, Order, host_number, integers, native_dtype, optional_dtype
from ._array import GPUArray
from ._devices import Device
from ._flat import FlatIterator
from ._named import NamedArray, encoded
from ._streams import Stream, downloads, native_stream
from ._upload import send


class MemoryPool:
    """A named share of a session's memory, with its own limit in bytes and its own counters.

    Give it as `allocator`. A result is in the pool of its first operand that has one. An array that
    would pass the limit raises MemoryError when it is read or waited for.
    """

    def __init__(
        self, name: str = "pool", limit: int | None = None, *, session: "Session | None" = None
    ) -> None:
        self.name, self.limit = name, limit
        self.session = session or default_session()
        self._native = self.session._native.pool(name, limit)

    def stats(self) -> dict[str, int]:
        """buffers_allocated, bytes_allocated, bytes_in_use, peak_bytes and bytes_limit.

        An array counts only once it is computed.
        """
        return self._native.stats()

    def __repr__(self) -> str:
        return f"MemoryPool({self.name!r}, limit={self.limit})"


def native_pool(allocator: MemoryPool | None) -> _core.Pool | None:
    if allocator is not None and not isinstance(allocator, MemoryPool):
        raise TypeError(f"allocator must be an arrayd.MemoryPool, not {type(allocator).__name__}")
    return None if allocator is None else allocator._native


class Session:
    """A connection to a daemon, as `connect` returns it.

    It ends when it and the last of its arrays, streams, events and pools are gone.
    """

    def __init__(self, native: _core.Session) -> None:
        self._native = native

    @property
    def address(self) -> str:
        """Where the daemon listens; for a private daemon, its own socket."""
        return self._native.facts()[0]

    @property
    def daemon_version(self) -> str:
        """The daemon's release."""
        return self._native.facts()[1]

    @property
    def tenant(self) -> str:
        """Who the daemon takes this client for, such as "uid:1000" or a token's name."""
        return self._native.facts()[2]

    @property
    def device(self) -> Device:
        """Where new arrays lie.

        That is the device that gave this Session, if one did; or else that of the thread's
        innermost `with device:`; or else the daemon's default.
        """
        return Device(_core.find_device(self._native, None))

    def devices(self) -> tuple[Device, ...]:
        """The daemon's default device, and then its others: the host and all its GPUs."""
        return tuple(map(Device, _core.devices(self._native)))

    def _placing(self) -> Device | nullcontext[None]:
        """Runs operations on the device that gave this Session, if one did."""
        return self.device if _core.is_placed(self._native) else nullcontext()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Session) and self._native.same_as(other._native)

    def __hash__(self) -> int:
        return hash(self.address)

    def __repr__(self) -> str:
        return f"<arrayd.Session on {self.device.name} at {self.address}>"

    def stream(self) -> Stream:
        """A new stream."""
        return Stream(self)

    def pool(self, name: str, limit: int | None = None) -> MemoryPool:
        """A new memory pool."""
        return MemoryPool(name, limit, session=self)

    def flush(self) -> None:
        """Sends queued operations now, and not within a millisecond. Does not wait for results."""
        self._native.flush()

    def synchronize(self) -> None:
        """Blocks until the work and transfers of every stream are done."""
        self._native.synchronize()
        downloads.check(self._native)

    def stats(self) -> dict[str, int]:
        """The daemon's counters by name, such as "kernels_launched". Starts no pending work."""
        return self._native.stats()

    def empty(
        self,
        shape: Integers,
        dtype: DTypeLike | None = None,
        order: Order = "C",
        *,
        allocator: MemoryPool | None = None,
    ) -> GPUArray:
        """A new array whose elements are unspecified."""
        extents, element = integers(shape), native_dtype(dtype)
        if element.names is None:
            return self._native.empty(extents, element, order, native_pool(allocator))
        if order == "F":
            return self.empty(extents[::-1], element, allocator=allocator).T
        component, count = _vectors.components_of(element)
        components = self.empty((*extents, count), component, order, allocator=allocator)
        return _vectors.wrap(components, element)

    def zeros(
        self,
        shape: Integers,
        dtype: DTypeLike | None = None,
        order: Order = "C",
        *,
        allocator: MemoryPool | None = None,
    ) -> GPUArray:
        """A new array of zeros."""
        return self.full(shape, False, native_dtype(dtype), order, allocator=allocator)

    def ones(
        self,
        shape: Integers,
        dtype: DTypeLike | None = None,
        order: Order = "C",
        *,
        allocator: MemoryPool | None = None,
    ) -> GPUArray:
        """A new array of ones."""
        return self.full(shape, True, native_dtype(dtype), order, allocator=allocator)

    def full(
        self,
        shape: Integers,
        fill_value: ArrayLike,
        dtype: DTypeLike | None = None,
        order: Order = "C",
        *,
        allocator: MemoryPool | None = None,
    ) -> GPUArray:
        """A new array of `fill_value`, which broadcasts, by default in that value's dtype."""
        element = optional_dtype(dtype)
        is_number = isinstance(fill_value, int | float | complex | np.number | np.bool_)
        if is_number and (element is None or element.names is None):
            pool = native_pool(allocator)
            return self._native.full(integers(shape), fill_value, element, order, pool)
        values = self.asarray(fill_value, element)
        result = self.empty(shape, values.dtype, order, allocator=allocator)
        result[...] = values
        return result

    def arange(
        self,
        start: Number,
        stop: Number | None = None,
        step: Number | None = 1,
        dtype: DTypeLike | None = None,
        *,
        allocator: MemoryPool | None = None,
    ) -> GPUArray:
        """Evenly spaced values from `start` up to `stop`, or from 0 up to a lone `start`."""
        bounds = (*((0, start) if stop is None else (start, stop)), 1 if step is None else step)
        first, last, stride = map(host_number, bounds)
        return self._native.arange(
            first, last, stride, optional_dtype(dtype), native_pool(allocator)
        )

    def shared_array(
        self, shape: Integers, dtype: DTypeLike | None = None, order: Order = "C"
    ) -> GPUArray:
        """Zeros on the daemon's host, in memory that this process can `map` and fill."""
        extents, element = integers(shape), native_dtype(dtype)
        if element.names is None:
            return _core.shared_array(self._native, extents, element, order)
        if order == "F":
            return self.shared_array(extents[::-1], element).T
        component, count = _vectors.components_of(element)
        return _vectors.wrap(self.shared_array((*extents, count), component, order), element)

    def asarray(
        self,
        a: ArrayLike,
        dtype: DTypeLike | None = None,
        order: Order | None = None,
        *,
        copy: bool | None = None,
        allocator: MemoryPool | None = None,
    ) -> GPUArray:
        """`a` as an array of this session: itself if it already fits, or else a copy."""
        element = optional_dtype(dtype)
        if isinstance(a, FlatIterator):
            a = a.base.ravel()
        if isinstance(a, GPUArray) and a.ndim == 0 and not a.flags.writeable and copy is None:
            copy = True  # A snapshot becomes an array of its own, as a NumPy scalar does.
        if not isinstance(a, GPUArray):
            result = send(a, self._native, element, order, native_pool(allocator))
        elif a.session != self:
            raise ValueError("the array belongs to another session; move it with get()")
        elif element is None and order is None and not (copy or self._moves(a)) and not allocator:
            result = a
        else:
            target = a.dtype if element is None else element
            if order is None or (order == "A" and not (copy and target == a.dtype)):
                order = "K"  # Unlike in astype, "A" asks for no dense layout.
            with self._placing():
                result = a.astype(target, order, bool(copy) or self._moves(a))
            if allocator is not None:
                layout: Order = "F" if result.flags.fnc else "C"
                result = self.full(a.shape, result, None, layout, allocator=allocator)
        if copy is False and result is not a:
            raise ValueError("a copy is needed, but copy=False")
        return result

    def _moves(self, a: GPUArray) -> bool:
        return _core.is_placed(self._native) and a.device != self.device

    def to_gpu(self, ary: ArrayLike, allocator: MemoryPool | None = None) -> GPUArray:
        """A copy of `ary` on the device."""
        return self.asarray(ary, copy=True, allocator=allocator)

    def to_gpu_async(
        self, ary: ArrayLike, allocator: MemoryPool | None = None, stream: Stream | None = None
    ) -> GPUArray:
        """`to_gpu` that returns at once: leave `ary` unchanged until the stream is synchronized."""
        native = native_stream(stream)
        if isinstance(ary, GPUArray):
            with ary._on(stream):
                return self.to_gpu(ary, allocator)
        return send(ary, self._native, None, "K", native_pool(allocator), True, native)

    def load(self, file: str | bytes | os.PathLike[str]) -> GPUArray:
        """The array in a .npy file, which is read a piece at a time."""
        return _core.load(self._native, os.fsencode(file))

    def attach(self, name: str, owner: str | None = None, read_only: bool = False) -> GPUArray:
        """The array that this tenant, or `owner`, has published: itself, and not a copy."""
        tenant = b"" if owner is None else encoded(owner)
        return _core.attach(self._native, encoded(name), tenant, bool(read_only))

    def unpublish(self, name: str) -> None:
        """Removes a name of this tenant, and what was persisted under it."""
        _core.unpublish(self._native, encoded(name))

    def published(self) -> list[NamedArray]:
        """What this tenant may attach, by owner and then by name."""
        return [NamedArray(*row) for row in _core.published(self._native)]


def connect(
    address: str | None = None,
    *,
    timeout: float = 10,
    keepalive_interval: float = 2,
    keepalive_timeout: float = 10,
    client_name: str | None = None,
    daemon_arguments: Sequence[str] = (),
    token: str | None = None,
    token_file: str | os.PathLike[str] | None = None,
    tls_ca: str | os.PathLike[str] | None = None,
    tls_cert: str | os.PathLike[str] | None = None,
    tls_key: str | os.PathLike[str] | None = None,
    tls: bool = False,
    reconnect: bool = True,
) -> Session:
    """Opens a session with the daemon at "unix:PATH" or "HOST:PORT".

    "private" starts a daemon, with the flags `daemon_arguments`, that ends with the session. No
    address means $ARRAYD_ADDRESS, or else the system socket. Times are in seconds: a daemon that
    owes an answer is probed after `keepalive_interval`, and given up after `keepalive_timeout`.
    With `reconnect`, the session is resumed when its connection breaks.

    The bearer `token` may come from `token_file`, by default $ARRAYD_TOKEN_FILE. Over TCP, any of
    the PEM files `tls_ca`, `tls_cert` and `tls_key` turns TLS on, and `tls` does so with the
    system's authorities. Their defaults are $ARRAYD_TLS_CA, $ARRAYD_TLS_CERT, $ARRAYD_TLS_KEY and
    $ARRAYD_TLS.
    """
    if token is not None and not (isinstance(token, str) and token):
        raise ValueError("token must be a str that is not empty")
    if isinstance(daemon_arguments, str):
        raise TypeError("daemon_arguments is a list of words, not one string")
    # The daemon that was built or installed with this package suits it better than any on PATH.
    folders = os.pathsep.join([str(Path(__file__).parent), sysconfig.get_path("scripts")])
    native = _core.connect(
        address or "",
        timeout,
        keepalive_interval,
        keepalive_timeout,
        client_name or ascii(Path(sys.argv[0]).name or "python")[1:-1],
        list(daemon_arguments),
        shutil.which("arrayd", path=folders) or "",
        token or "",
        os.fspath(token_file or ""),
        os.fspath(tls_ca or ""),
        os.fspath(tls_cert or ""),
        os.fspath(tls_key or ""),
        bool(tls),
        bool(reconnect),
    )
    return Session(native)


_default: Session | None = None
_opening = threading.RLock()


def default_session() -> Session:
    """The session of the module's functions. Unless one was set, the first use connects."""
    global _default
    if (session := _default) is not None:
        return session
    with _opening:
        _default = _default or connect()
        return _default


def set_default_session(session: Session | None) -> None:
    """Makes `session` the default for every thread. After None, the next use connects anew."""
    global _default
    if session is not None and not isinstance(session, Session):
        raise TypeError(f"expected an arrayd.Session, not {type(session).__name__}")
    _default = session


def _forget_lock() -> None:
    global _opening
    _opening = threading.RLock()


# The thread that holds the lock does not exist in a child.
os.register_at_fork(after_in_child=_forget_lock)
