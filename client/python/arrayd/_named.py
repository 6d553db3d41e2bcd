"""Named arrays, which many sessions can attach and which outlive their publisher."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import arrayd

from . import _core

if TYPE_CHECKING:
    from ._array import GPUArray

__all__ = ["NamedArray", "attach", "published", "unpublish"]


@dataclass(frozen=True)
class NamedArray:
    """An entry of `published()`. Only its owner is told the readers and writers."""

    name: str
    owner: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    nbytes: int
    device: str
    writable: bool
    persisted: bool
    readers: tuple[str, ...]
    writers: tuple[str, ...]


def encoded(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a name is a str, not {type(name).__name__}")
    return name.encode()


def _tenants(names: str | Iterable[str]) -> list[bytes]:
    return [encoded(name) for name in ([names] if isinstance(names, str) else names)]


class Publishable:
    __slots__ = ()

    def publish(
        self: Any,
        name: str,
        persist: bool = False,
        readers: str | Iterable[str] = (),
        writers: str | Iterable[str] = (),
    ) -> None:
        """Gives the array a name among its tenant's, in place of any array that had it.

        Waits until other sessions can attach it: those of this tenant, and of the tenants named as
        `readers` or `writers`, where "*" is every tenant. With `persist`, also waits until the
        elements as they are now are safe on the daemon's disk.
        """
        _core.publish(self, encoded(name), bool(persist), _tenants(readers), _tenants(writers))


def attach(name: str, owner: str | None = None, read_only: bool = False) -> "GPUArray":
    """The array that this tenant, or `owner`, has published: itself, and not a copy.

    Raises KeyError if there is none, or if it is not shared with this tenant.
    """
    return arrayd._devices.current_session().attach(name, owner, read_only)


def unpublish(name: str) -> None:
    """Removes a name of this tenant, and what was persisted under it. Attachers keep the array."""
    arrayd._devices.current_session().unpublish(name)


def published() -> list[NamedArray]:
    """What this tenant may attach, by owner and then by name."""
    return arrayd._devices.current_session().published()
