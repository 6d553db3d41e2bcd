"""The session and the device that a `device=` argument means."""

from typing import TypeAlias

from . import _core
from ._session import Device, Session, current_session
from ._upload import session_within

DeviceLike: TypeAlias = Device | str


def session_for(
    device: DeviceLike | None, like: object = None, otherwise: Session | None = None
) -> Session:
    """The session for a new array on `device`.

    A name, or no device, means the session of the arrays in `like`, which may be nested lists and
    tuples of anything. If it holds none, that is `otherwise` or the current session.
    """
    if isinstance(device, Device):
        return device.session
    native = session_within(like)
    session = (otherwise or current_session()) if native is None else Session(native)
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
