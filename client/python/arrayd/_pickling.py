"""Arrays by value: what a pickle holds, and a fingerprint of the same."""

import hashlib
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ._arguments import Array, Host
from ._methods import Methods
from ._printing import WHILE_PICKLING
from ._session import current_session

_HASHED_AT_ONCE = 16 << 20  # Bytes.


def elements_of(array: Any) -> Host:
    """NumPy pickles them, out of band under protocol 5."""
    try:
        elements: Host = array.get() if array.size else np.empty(array.shape, array.dtype)
    except Exception as error:
        error.add_note(WHILE_PICKLING)
        raise
    return elements


def restore(elements: Host) -> "Array | Stranded":
    """Stored pickles name this function and the next, so they must keep their place."""
    try:
        return current_session().asarray(elements)
    # A pool whose task or result cannot be unpickled waits for it for ever.
    except (OSError, MemoryError) as error:
        return Stranded(elements, str(error))


def restore_scalar(element: Host) -> "Array | Stranded":
    array = restore(element)
    return (
        Stranded(element, array._reason, restore_scalar)
        if isinstance(array, Stranded)
        else array[()]
    )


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

    def __init__(
        self, elements: Host, reason: str, restorer: Callable[[Host], object] = restore
    ) -> None:
        self._elements, self._reason, self._restorer = elements, reason, restorer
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
        return self._restorer, (self._elements,)

    def __dask_tokenize__(self) -> tuple[object, ...]:
        return fingerprint(self._elements)

    def __sizeof__(self) -> int:
        return self.nbytes

    def __repr__(self) -> str:
        return f"<arrayd array without a daemon, shape={self.shape}, dtype={self.dtype}: use get()>"

    def _refuse_without_daemon(self, *arguments: object, **keywords: object) -> NoReturn:
        raise ConnectionError(
            f"this array was unpickled without a daemon, so only get() works: {self._reason}"
        )

    __array_ufunc__ = __array_function__ = __getitem__ = __setitem__ = _refuse_without_daemon

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and callable(getattr(Methods, name, None)):
            return self._refuse_without_daemon
        raise AttributeError(f"an array that was unpickled without a daemon has no {name!r}")
