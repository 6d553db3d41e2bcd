"""Devices, and the session that a `device=` argument means. A daemon serves one device."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import arrayd

from ._upload import session_within

if TYPE_CHECKING:
    from ._session import Session


@dataclass(frozen=True)
class Device:
    """A device as one session sees it. Arrays mix if their devices are equal."""

    name: str  # "cpu" or "cuda:N".
    description: str = field(compare=False)
    memory_bytes: int = field(compare=False)  # How much the daemon may use.
    session: "Session" = field(repr=False)

    def __str__(self) -> str:
        return self.name


DeviceLike: TypeAlias = Device | str


def session_for(
    device: DeviceLike | None, like: object = None, otherwise: "Session | None" = None
) -> "Session":
    """The session for a new array on `device`.

    A name, or no device, means the session of the first array in `like`, which may be nested lists
    and tuples of anything. If it holds none, that is `otherwise` or the default session.
    """
    if isinstance(device, Device):
        return device.session
    native = session_within(like)
    session = (otherwise or arrayd.default_session()) if native is None else arrayd.Session(native)
    if device is not None and not (isinstance(device, str) and device == session.device.name):
        raise ValueError(f"no device {device!r}: this session's is {session.device.name!r}")
    return session
