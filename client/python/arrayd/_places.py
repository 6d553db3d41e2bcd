"""Moving arrays between devices. A place is a device, or the name of one."""

from numpy.typing import ArrayLike

from . import _core
from ._arguments import Array, Host
from ._devices import DeviceLike, device_for
from ._front import plain
from ._operands import as_array
from ._session import Device, current_session

__all__ = ["clone", "devices", "force", "memory_accessible", "move_to", "to_numpy"]


def devices() -> tuple[Device, ...]:
    """The daemon's default device, and then its others: the host and all its GPUs."""
    return current_session().devices()


def clone(place: DeviceLike, a: ArrayLike, /) -> Array:
    """A copy of `a` on `place`."""
    return a.clone(place) if isinstance(a, Array) else device_for(place, a).session.to_gpu(a)


def force(a: ArrayLike, place: DeviceLike, /) -> Array:
    """Waits until the elements are complete on `place`.

    Returns `a` itself if it lives there, and otherwise a copy, which shares nothing with it.
    """
    array = a if isinstance(a, Array) else clone(place, a)
    return array._placed(_core.force, place)


def move_to(a: Array, place: DeviceLike, /) -> Array:
    """Never copies: returns `a`, or raises NotImplementedError if `place` cannot reach it."""
    if not isinstance(a, Array):
        raise TypeError(f"move_to takes a GPUArray, not {type(a).__name__}")
    return a._placed(_core.move_to, place)


def memory_accessible(a: Array | DeviceLike, b: Array | DeviceLike, /) -> bool:
    """Whether work on either, an array or a place, can use the other's memory with no copy."""
    return _device_of(a, b)._native.reaches(_device_of(b, a)._native)


def _device_of(value: Array | DeviceLike, other: Array | DeviceLike) -> Device:
    if isinstance(value, Array):
        return value.device
    if isinstance(other, Device):
        with other:
            return device_for(value)
    return device_for(value, other)


@plain("to_numpy")
def to_numpy(a: ArrayLike, /) -> Host:
    """The elements in a new NumPy array, from whichever device they are on."""
    return as_array(a).get()
