"""Arrays by value: what a pickle holds, and a fingerprint of the same."""

import hashlib
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

import arrayd

from ._arguments import Host

_HASHED_AT_ONCE = 16 << 20  # Bytes.


def reduce(array: Any) -> tuple[Any, ...]:
    """NumPy pickles the elements, out of band under protocol 5."""
    return restore, (array.get() if array.size else np.empty(array.shape, array.dtype),)


def restore(elements: Host) -> "arrayd.GPUArray | Stranded":
    """Stored pickles name this function, so it must keep its place."""
    try:
        session = arrayd._devices.current_session()
    except (ConnectionError, PermissionError) as error:
        return Stranded(elements, str(error))
    return session.asarray(elements)


def fingerprint(array: Any) -> tuple[object, ...]:
    """Of the elements as they are now, since a view, a mapping or another session may write."""
    digest = hashlib.sha256()
    if array.size:
        flat, step = array.reshape(-1), _HASHED_AT_ONCE // array.dtype.itemsize
        for start in range(0, array.size, step):
            digest.update(np.asarray(flat[start : start + step]).tobytes())
    return "arrayd", str(array.dtype), array.shape, digest.hexdigest()


class Stranded(NDArrayOperatorsMixin):
    """An array unpickled where no daemon admits us, such as in Dask's scheduler.

    It can be read, and pickled on. It computes nothing, or else a worker whose daemon is down would
    quietly work on the host.
    """

    def __init__(self, elements: Host, reason: str) -> None:
        self._elements, self._reason = elements, reason
        self.shape, self.dtype, self.ndim = elements.shape, elements.dtype, elements.ndim
        self.size, self.nbytes = elements.size, elements.nbytes

    def get(self) -> Host:
        """The elements, in a new NumPy array."""
        return self._elements.copy("K")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        return np.array(self._elements, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self._elements)

    def __int__(self) -> int:
        return int(self._elements)

    def __float__(self) -> float:
        return float(self._elements)

    def __complex__(self) -> complex:
        return complex(self._elements)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self._elements,)

    def __dask_tokenize__(self) -> tuple[object, ...]:
        return fingerprint(self._elements)

    def __sizeof__(self) -> int:
        return self.nbytes

    def __repr__(self) -> str:
        return f"<arrayd array without a daemon, shape={self.shape}, dtype={self.dtype}: use get()>"

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise ConnectionError(
            f"this array was unpickled without a daemon, so only get() works: {self._reason}"
        )

    __array_ufunc__ = __array_function__ = __getitem__ = __setitem__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and callable(getattr(arrayd.GPUArray, name, None)):
            return self._refuse
        raise AttributeError(f"an array that was unpickled without a daemon has no {name!r}")
