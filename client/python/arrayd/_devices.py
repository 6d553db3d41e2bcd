"""Devices, and the session that a `device=` argument means."""

import threading
from typing import TYPE_CHECKING, Self, TypeAlias

import arrayd

from . import _core
from ._upload import session_within

if TYPE_CHECKING:
    from ._session import Session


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
        return arrayd.Session(self._native.session())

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


DeviceLike: TypeAlias = Device | str


def current_session() -> "Session":
    """That of this thread's innermost `with device:`, or else the default one."""
    return _guards.stack[-1][0].session if _guards.stack else arrayd.default_session()


def session_for(
    device: DeviceLike | None, like: object = None, otherwise: "Session | None" = None
) -> "Session":
    """The session for a new array on `device`.

    A name, or no device, means the session of the arrays in `like`, which may be nested lists and
    tuples of anything. If it holds none, that is `otherwise` or the current session.
    """
    if isinstance(device, Device):
        return device.session
    native = session_within(like)
    session = (otherwise or current_session()) if native is None else arrayd.Session(native)
    if device is None:
        return session
    if not isinstance(device, str):
        raise ValueError(f"no device {device!r}: give an arrayd.Device or the name of one")
    return Device(_core.find_device(session._native, device)).session


def device_for(device: DeviceLike, like: object = None) -> Device:
    """`device`, or the one of that name in the session of the arrays in `like`."""
    if device is None:
        raise TypeError("expected an arrayd.Device or the name of one, not None")
    return session_for(device, like).device
