"""Exchange through Arrow's PyCapsule protocol."""

import operator
from collections.abc import Iterable
from typing import Any

from . import _core
from ._arguments import Array
from ._devices import DeviceLike, device_for, session_for
from ._session import Device, Session, current_session

__all__ = ["ArrowStream", "arrow_place", "from_arrow", "resolve_arrow_device"]

# A device's protocols need no copy to the host. Streams come first because an object of several
# chunks may have the method for one array too, and refuse it.
_IMPORTS = (
    "__arrow_c_device_stream__",
    "__arrow_c_device_array__",
    "__arrow_c_stream__",
    "__arrow_c_array__",
)


def _refuse_keywords(keywords: dict[str, object]) -> None:
    """Later versions of the protocol may add some, for which None is the default."""
    if unknown := [name for name, value in keywords.items() if value is not None]:
        raise NotImplementedError(f"unsupported keywords: {', '.join(unknown)}")


class ArrowExportable:
    """The part of an array that Arrow's consumers call."""

    __slots__ = ()

    def __arrow_c_schema__(self) -> Any:
        return _core.arrow_schema(self)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[Any, Any]:
        return _core.arrow_array(self, requested_schema)

    def __arrow_c_device_array__(
        self, requested_schema: object = None, **kwargs: object
    ) -> tuple[Any, Any]:
        _refuse_keywords(kwargs)
        return _core.arrow_device_array(self, requested_schema)


class ArrowStream:
    """Arrays as the chunks of an Arrow stream, which any number of consumers can read.

    They must agree in dtype and in all axes but the first. Each is exported when it is asked for.
    """

    def __init__(self, chunks: Iterable[Array], /) -> None:
        self._chunks = list(chunks)

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return _core.arrow_stream(self._chunks, requested_schema)

    def __arrow_c_device_stream__(self, requested_schema: object = None, **kwargs: object) -> Any:
        _refuse_keywords(kwargs)
        return _core.arrow_device_stream(self._chunks, requested_schema)


def from_arrow(data: object, /, *, device: DeviceLike | None = None) -> Array:
    """A copy of an Arrow array, or of the joined chunks of a chunked array or a stream.

    It lies on `device`, or else where new arrays do.
    """
    session = session_for(device)._native
    for protocol in _IMPORTS:
        if export := getattr(data, protocol, None):
            if protocol.endswith("stream__"):
                return _core.from_arrow_stream(session, export())
            schema, array = export()
            return _core.from_arrow_array(session, schema, array)
    raise TypeError(f"{type(data).__name__} has none of the methods {', '.join(_IMPORTS)}")


def arrow_place(device: DeviceLike, /) -> tuple[int, int] | None:
    """Arrow's device type and id for `device`, or None for a GPU that this process does not see."""
    return _core.arrow_place(device_for(device)._native)


def resolve_arrow_device(
    device_type: int, device_id: int, /, *, session: Session | None = None
) -> Device | None:
    """The daemon's device for Arrow's type and this process's id, or None if it serves none."""
    native = (session or current_session())._native
    found = _core.resolve_arrow_device(
        native, operator.index(device_type), operator.index(device_id)
    )
    return None if found is None else Device(found)
