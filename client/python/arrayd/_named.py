"""Named arrays, which many sessions can attach and which outlive their publisher."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core

__all__ = ["NamedArray"]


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
    unsaved: bool = False  # Persisted, with writes that may not be on the disk yet.


def encoded(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a name is a str, not {type(name).__name__}")
    return name.encode()


def _tenants(names: str | Iterable[str] | None) -> list[bytes] | None:
    if names is None:
        return None
    return [encoded(name) for name in ([names] if isinstance(names, str) else names)]


class Publishable:
    __slots__ = ()

    def publish(
        self: Any,
        name: str,
        persist: bool | None = None,
        readers: str | Iterable[str] | None = None,
        writers: str | Iterable[str] | None = None,
    ) -> None:
        """Gives the array a name among its tenant's, in place of any array that had it.

        Waits until other sessions can attach it: those of this tenant, and of the tenants named as
        `readers` or `writers`, where "*" is every tenant. With `persist`, also waits until the
        elements are safe on the daemon's disk, where later writes follow them. What is left out
        stays as the name had it; a new name is private and not persisted.
        """
        persisted = None if persist is None else bool(persist)
        _core.publish(self, encoded(name), persisted, _tenants(readers), _tenants(writers))
