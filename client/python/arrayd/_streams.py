"""Streams and events."""

import threading
from collections import deque
from typing import TYPE_CHECKING, Self

from . import _core

if TYPE_CHECKING:
    from ._session import Session


class _Downloads:
    """Asynchronous reads in flight. Their callers hold no event, so waits report their failures."""

    def __init__(self) -> None:
        self._pending: deque[tuple[_core.Session, _core.Event]] = deque()

    def add(self, session: _core.Session, event: _core.Event) -> None:
        self._pending.append((session, event))

    def check(self, session: _core.Session) -> None:
        for _ in range(len(self._pending)):
            try:
                owner, event = self._pending.popleft()
            except IndexError:  # Another thread has taken the rest.
                return
            if owner.same_as(session) and event.ready():
                event.wait(None)
            else:
                self._pending.append((owner, event))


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
        downloads.check(self.session._native)


def native_stream(stream: Stream | None) -> _core.Stream | None:
    if stream is not None and not isinstance(stream, Stream):
        raise TypeError(f"stream must be an arrayd.Stream, not {type(stream).__name__}")
    return None if stream is None else stream._native


class Event:
    """A point in a stream's work: `Event().record(stream)`, or `stream.record()`."""

    def __init__(self) -> None:
        self._state: tuple[_core.Session, _core.Event] | None = None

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
        return self

    def query(self) -> bool:
        """Whether the event has happened or failed. Does not block."""
        return self._recorded()[1].ready()

    def wait(self, timeout: float | None = None) -> None:
        """Blocks until the event happens. Raises TimeoutError after `timeout` seconds."""
        session, event = self._recorded()
        event.wait(timeout)
        downloads.check(session)

    def synchronize(self) -> None:
        """Blocks until the event happens."""
        self.wait()

    def time_since(self, start: "Event") -> float:
        """Waits for both events, and gives the device's milliseconds from `start` to this one."""
        return self._recorded()[1].nanoseconds_since(start._recorded()[1]) / 1e6

    def time_till(self, end: "Event") -> float:
        """Waits for both events, and gives the device's milliseconds from this one to `end`."""
        return end.time_since(self)
