"""Prints arrays as NumPy does, fetching only the elements that are shown."""

from collections.abc import Callable

import numpy as np

from ._arguments import Array, Host


def describe(array: Array, render: Callable[[Host], str]) -> str:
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
