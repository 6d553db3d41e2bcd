"""Prints arrays as NumPy does, fetching only the elements that are shown."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._arguments import Array, Host

WHILE_PICKLING = "This came from reading an arrayd array to pickle it."


def stand_in(array: Any) -> str | None:
    """A repr without elements, while an array's failure to be pickled is being handled.

    A pool's worker then asks for the repr of its result. If that raised too, the worker would die,
    and the pool would wait for ever.
    """
    if WHILE_PICKLING not in getattr(sys.exception(), "__notes__", ()):
        return None
    return f"<arrayd array of {array.dtype}>"


def describe(array: Any, render: Callable[[Host], str]) -> str:
    if not isinstance(array, Array):
        return render(array)
    options = np.get_printoptions()
    if array.size <= options["threshold"] or array.ndim == 0:
        return render(array.get())

    # One element stays between the edges of a long axis, for NumPy to replace with "...".
    edge = options["edgeitems"]
    shown = array
    for axis, extent in enumerate(array.shape):
        if extent > 2 * edge + 1:
            shown = shown[(slice(None),) * axis + ([*range(edge), *range(-edge - 1, 0)],)]
    with np.printoptions(threshold=0):
        return render(shown.get()).replace(f"shape={shown.shape}", f"shape={array.shape}")


def represent(array: Array) -> str:
    """NumPy's repr, with the device as one more keyword."""
    text, keyword = describe(array, repr).removesuffix(")"), f"device={str(array.device)!r})"
    width = len(text.rpartition("\n")[2]) + len(", ") + len(keyword)
    gap = " " if width <= np.get_printoptions()["linewidth"] else "\n" + " " * len("array(")
    return f"{text},{gap}{keyword}"
