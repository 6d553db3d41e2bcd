"""Watching and cancelling asynchronous transfers."""

from typing import TYPE_CHECKING, Any

import numpy as np

import arrayd

from . import _core
from ._streams import downloads

if TYPE_CHECKING:
    from ._array import GPUArray

__all__ = ["Transfer", "transfer_to"]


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


def transfer_to(destination: "GPUArray | np.ndarray[Any, Any]") -> Transfer:
    """The transfer that fills a result of `to_gpu_async` or `get_async`.

    For any other array it is over already.
    """
    if isinstance(destination, arrayd.GPUArray):
        return Transfer(_core.upload_event(destination._storage))
    if not isinstance(destination, np.ndarray):
        raise TypeError(f"destination must be an array, not {type(destination).__name__}")
    return Transfer(downloads.latest_to(destination), destination.nbytes)
