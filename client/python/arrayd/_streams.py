"""Streams and events."""

import threading
import weakref
from typing import TYPE_CHECKING, Self

from . import _core

if TYPE_CHECKING:
    from ._session import Session


class _Downloads:
    """Asynchronous reads whose host arrays are still held. Waits report their failures."""

    def __init__(self) -> None:
        self._pending: dict[_Key, tuple[_core.Session, Stream | None, _core.Event]] = {}

    def add(
        self, host: object, session: _core.Session, stream: "Stream | None", event: _core.Event
    ) -> None:
        def forget(key: "_Key") -> None:
            self._pending.pop(key, None)

        self._pending[_Key(host, forget)] = session, stream, event

    def latest_to(self, host: object) -> _core.Event | None:
        events = [event for key, (_, _, event) in self._pending.copy().items() if key() is host]
        return events[-1] if events else None

    def forget_if_ready(self, event: _core.Event) -> None:
        """For a read that has been waited for directly, so that no failure is raised twice."""
        for key, (_, _, own_event) in self._pending.copy().items():
            if own_event is event and event.ready():
                self._pending.pop(key, None)

    def check(self, session: _core.Session, stream: "Stream | None" = None) -> None:
        """Raises the first failure among the finished reads of `stream`, or of every stream."""
        for key, (owner, own_stream, event) in self._pending.copy().items():
            concerned = owner.same_as(session) and (stream is None or own_stream in (None, stream))
            # Another thread may take it first.
            if concerned and event.ready() and self._pending.pop(key, None) is not None:
                event.wait(None)


class _Key(weakref.ref[object]):
    """A weak reference that can key a dictionary even if its array cannot."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__


downloads = _Downloads()


class _Guards(threading.local):
    def __init__(self) -> None:
        self.stack: list[_core.StreamGuard] = []


class Stream:
    """A queue of work that may overlap a session's other streams. It never changes a result.

    Inside `with stream:`, the work that this thread sends to the session goes to the stream.
    """

    def __init__(self, session: "Session | None" = None) -> None:
        from ._session import default_session

        self.session = session or default_session()
        self._native = self.session._native.stream()
        self._guards = _Guards()

    def __enter__(self) -> Self:
        self._guards.stack.append(_core.StreamGuard(self._native))
        return self

    def __exit__(self, *exception: object) -> None:
        self._guards.stack.pop()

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


def native_stream(stream: Stream | None) -> _core.Stream | None:
    if stream is not None and not isinstance(stream, Stream):
        raise TypeError(f"stream must be an arrayd.Stream, not {type(stream).__name__}")
    return None if stream is None else stream._native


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
        from ._session import default_session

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
