"""Arrays from other libraries, through DLPack."""

from typing import Any

from . import _core
from ._arguments import Array
from ._devices import DeviceLike, session_for
from ._mapping import CPU, CUDA, CUDA_HOST, CUDA_MANAGED, CudaMapping

__all__ = ["from_dlpack"]

_VERSION = (1, 0)
# The stream on which device memory is copied, and which the producer therefore makes wait.
_LEGACY_STREAM = 1


def _capsule(x: Any, copy: bool | None) -> Any:
    kind = x.__dlpack_device__()[0]
    kind = getattr(kind, "value", kind)
    if kind not in (CPU, CUDA, CUDA_HOST, CUDA_MANAGED):
        return x.__dlpack__(max_version=_VERSION, dl_device=(CPU, 0), copy=copy)
    stream = {"stream": _LEGACY_STREAM} if kind in (CUDA, CUDA_MANAGED) else {}
    try:
        return x.__dlpack__(max_version=_VERSION, **stream)
    except TypeError:  # A producer from before DLPack 1.0.
        return x.__dlpack__(**stream)


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """An array of `x`, by default on the device where that lies.

    One of our own arrays is shared. Anything else is copied, so `copy=False` raises BufferError.
    """
    if isinstance(x, CudaMapping):
        x = x._array
    session = session_for(device, x)
    if not isinstance(x, Array):
        return _core.from_dlpack(session._native, _capsule(x, copy), device is not None, copy)
    if device is None or session.device == x.device:
        return x.clone() if copy else x.view()
    if copy is False:
        raise BufferError("from_dlpack: a copy is forbidden, but the array lies on another device")
    return x.to_device(session.device)
