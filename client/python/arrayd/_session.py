"""Sessions and what belongs to one: its pools, devices, streams and events."""

import os
import shutil
import sys
import sysconfig
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Self

from . import _core
from ._arguments import Array
from ._making import Allocator, ArrayMaker
from ._named import NamedArray, encoded
from ._transfers import Queue, downloads, native_stream


class MemoryPool(Allocator):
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


class _Guards(threading.local):
    def __init__(self) -> None:
        self.stack: list[tuple[Device, _core.DeviceGuard]] = []


_guards = _Guards()


class Device:
    """The daemon's host or one of its GPUs, as one session sees it.

    Inside `with device:`, this thread's operations run on it, and new arrays that name no device
    lie there. The devices of two sessions are never equal: compare their UUIDs.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _core.Device) -> None:
        if not isinstance(native, _core.Device):
            raise TypeError("a Device comes from arrayd.devices(), or from an array's `device`")
        self._native = native

    @property
    def name(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return self._native.facts()[0]

    @property
    def description(self) -> str:
        """The hardware, for people."""
        return self._native.facts()[1]

    @property
    def memory_bytes(self) -> int:
        """How much the daemon may use."""
        return self._native.facts()[2]

    @property
    def uuid(self) -> str:
        """The same in every process and container, which a GPU's name is not."""
        return self._native.facts()[3]

    @property
    def session(self) -> "Session":
        """Its session, whose new arrays lie on this device."""
        return Session(self._native.session())

    def stats(self) -> dict[str, int]:
        """The session's counters, with the figures of this device."""
        return self.session.stats()

    def __enter__(self) -> Self:
        _guards.stack.append((self, _core.DeviceGuard(self._native)))
        return self

    def __exit__(self, *exception: object) -> None:
        _guards.stack.pop()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self._native.same_as(other._native)

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<arrayd.Device {self.name}>"


class Stream(Queue):
    """A queue of work that may overlap a session's other streams. It never changes a result.

    Inside `with stream:`, the work that this thread sends to the session goes to the stream.
    """

    def __init__(self, session: "Session | None" = None) -> None:
        self.session = session or default_session()
        super().__init__(self.session._native.stream())

    def record(self) -> "Event":
        """An event that happens when everything sent to this stream so far is computed."""
        return Event().record(self)

    def wait_for_event(self, event: "Event") -> None:
        """Makes later work on this stream start after `event`. Does not block the caller."""
        self._native.wait(event._recorded()[1])

    def synchronize(self) -> None:
        """Blocks until this stream's work and transfers are done."""
        self._native.synchronize()
        downloads.check(self.session._native, self)


class Event:
    """A point in a stream's work: `Event().record(stream)`, or `stream.record()`."""

    def __init__(self) -> None:
        self._state: tuple[_core.Session, _core.Event] | None = None
        self._stream: Stream | None = None

    def _recorded(self) -> tuple[_core.Session, _core.Event]:
        if self._state is None:
            raise ValueError("the event has not been recorded: call record() first")
        return self._state

    def record(self, stream: Stream | None = None) -> Self:
        """Moves the event to the end of `stream`, or of the default session's current stream."""
        native = native_stream(stream)
        session = (default_session() if stream is None else stream.session)._native
        self._state = session, (native or session.current_stream()).record()
        self._stream = stream
        return self

    def query(self) -> bool:
        """Whether the event has happened or failed. Does not block."""
        return self._recorded()[1].ready()

    def wait(self, timeout: float | None = None) -> None:
        """Blocks until the event happens. Raises TimeoutError after `timeout` seconds."""
        session, event = self._recorded()
        event.wait(timeout)
        downloads.check(session, self._stream)

    def synchronize(self) -> None:
        """Blocks until the event happens."""
        self.wait()

    def time_since(self, start: "Event") -> float:
        """Waits for both events, and gives the device's milliseconds from `start` to this one."""
        return self._recorded()[1].nanoseconds_since(start._recorded()[1]) / 1e6

    def time_till(self, end: "Event") -> float:
        """Waits for both events, and gives the device's milliseconds from this one to `end`."""
        return end.time_since(self)


class Session(ArrayMaker):
    """A connection to a daemon, as `connect` returns it.

    It ends with `close()`, at the end of a `with` block, or when it and the last of its arrays,
    streams, events and pools are gone. In a forked child it connects by itself, and its named
    arrays work there.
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
        innermost `with device:`; or else the session's default.
        """
        return Device(_core.find_device(self._native, None))

    def devices(self) -> tuple[Device, ...]:
        """The session's default device, and then the daemon's others: the host and all its GPUs."""
        return tuple(map(Device, _core.devices(self._native)))

    def _placing(self) -> Device | nullcontext[None]:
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

    def cancel(self) -> None:
        """Stops the work that has not ended. Its results raise RuntimeError when they are read."""
        self._native.cancel()

    def close(self) -> None:
        """Ends the session once its writes have landed. Its arrays then raise ConnectionError.

        Ctrl-C ends it at once, and may lose those writes.
        If it is the default session, the module's functions connect anew at their next use.
        """
        if self == _default:
            set_default_session(None)
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def stats(self) -> dict[str, int]:
        """The daemon's counters by name, such as "kernels_launched". Starts no pending work."""
        return self._native.stats()

    def attach(self, name: str, owner: str | None = None, read_only: bool = False) -> Array:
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
    tls_server_name: str | None = None,
    reconnect: bool = True,
    device: str | None = None,
) -> Session:
    """Opens a session with the daemon at "unix:PATH" or "HOST:PORT".

    "private" starts a daemon, with the flags `daemon_arguments`, that ends with the session. No
    address means $ARRAYD_ADDRESS, or else the system socket. Times are in seconds: a daemon that
    owes an answer is probed after `keepalive_interval`, and given up after `keepalive_timeout`.
    With `reconnect`, the session is resumed when its connection breaks. Its default `device` is
    "cpu" or "cuda:N", or else the one that the daemon picks for the tenant.

    The bearer `token` may come from `token_file`, by default $ARRAYD_TOKEN_FILE. Over TCP, any of
    the PEM files `tls_ca`, `tls_cert` and `tls_key` turns TLS on, and `tls` does so with the
    system's authorities. Their defaults are $ARRAYD_TLS_CA, $ARRAYD_TLS_CERT, $ARRAYD_TLS_KEY and
    $ARRAYD_TLS. The daemon's certificate must name the address's host, or else `tls_server_name`,
    by default $ARRAYD_TLS_SERVER_NAME.
    """
    if token is not None and not (isinstance(token, str) and token):
        raise ValueError("token must be a str that is not empty")
    for keyword, name in ("tls_server_name", tls_server_name), ("device", device):
        if not isinstance(name, str | None):
            raise TypeError(f"{keyword} is a name, not {type(name).__name__}")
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
        tls_server_name or "",
        device or "",
    )
    return Session(native)


_default: Session | None = None
_opening = threading.RLock()


def default_session() -> Session:
    """The session of the module's functions. Unless one was set, the first use connects.

    If it is lost, as when the daemon restarts, it connects again at its next use.
    """
    global _default
    if (session := _default) is not None:
        return session
    with _opening:
        set_default_session(session := _default or connect())
        return session


def current_session() -> Session:
    """That of this thread's innermost `with device:`, or else the default one."""
    return _guards.stack[-1][0].session if _guards.stack else _default or default_session()


def set_default_session(session: Session | None) -> None:
    """Makes `session` the default for every thread. After None, the next use connects anew."""
    global _default
    if session is not None and not isinstance(session, Session):
        raise TypeError(f"expected an arrayd.Session, not {type(session).__name__}")
    if session is not None:
        session._native.reopen_when_lost()
    _default = session
    _core.set_default_session(session and session._native)


def _forget_lock() -> None:
    global _opening
    _opening = threading.RLock()


# The thread that holds the lock does not exist in a child.
os.register_at_fork(after_in_child=_forget_lock)
