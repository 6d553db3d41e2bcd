"""Asynchronous transfers: the queues that they go to, and watching and cancelling them."""

import threading
import weakref
from typing import Any, Self

import numpy as np

from . import _core
from ._arguments import Array

__all__ = ["Transfer", "transfer_to"]


class _Guards(threading.local):
    def __init__(self) -> None:
        self.stack: list[_core.StreamGuard] = []


class Queue:
    """What a transfer needs of a Stream."""

    def __init__(self, native: _core.Stream) -> None:
        self._native = native
        self._guards = _Guards()

    def __enter__(self) -> Self:
        self._guards.stack.append(_core.StreamGuard(self._native))
        return self

    def __exit__(self, *exception: object) -> None:
        self._guards.stack.pop()


def native_stream(stream: Queue | None) -> _core.Stream | None:
    if stream is not None and not isinstance(stream, Queue):
        raise TypeError(f"stream must be an arrayd.Stream, not {type(stream).__name__}")
    return None if stream is None else stream._native


class _Downloads:
    """Asynchronous reads whose host arrays are still held. Waits report their failures."""

    def __init__(self) -> None:
        self._pending: dict[_Key, tuple[_core.Session, Queue | None, _core.Event]] = {}

    def add(
        self, host: object, session: _core.Session, stream: Queue | None, event: _core.Event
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

    def check(self, session: _core.Session, stream: Queue | None = None) -> None:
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


class Transfer:
    """An asynchronous transfer, from `transfer_to` or `set_async`."""

    def __init__(self, event: _core.Event | None, total_bytes: int = 0) -> None:
        # Without an event, it is over.
        self._event = event
        self._total_bytes = total_bytes

    def progress(self) -> tuple[int, int]:
        """The bytes moved so far, and in all. Does not block."""
        if self._event is None:
            return self._total_bytes, self._total_bytes
        return self._event.progress()

    def cancel(self) -> bool:
        """Stops the transfer, or gives False if it is too late. Does not block.

        After True the host array is not touched again, and `wait` raises RuntimeError.
        """
        return self._event is not None and self._event.cancel()

    def query(self) -> bool:
        """Whether the transfer has ended or failed. Does not block."""
        return self._event is None or self._event.ready()

    def wait(self, timeout: float | None = None) -> None:
        """Blocks until the transfer ends. Raises TimeoutError after `timeout` seconds."""
        if self._event is None:
            return
        try:
            self._event.wait(timeout)
        finally:
            downloads.forget_if_ready(self._event)


def transfer_to(destination: Array | np.ndarray[Any, Any]) -> Transfer:
    """The transfer that fills a result of `to_gpu_async` or `get_async`.

    For any other array it is over already.
    """
    if isinstance(destination, Array):
        return Transfer(_core.upload_event(destination._storage))
    if not isinstance(destination, np.ndarray):
        raise TypeError(f"destination must be an array, not {type(destination).__name__}")
    return Transfer(downloads.latest_to(destination), destination.nbytes)
