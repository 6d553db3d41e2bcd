"""CUDA's vector types as NumPy dtypes, `char1` to `double4`, and `make_char1` to `make_double4`.

Their fields are x, y, z and w, with no padding. Arrays of them are stored, moved, indexed and
reshaped. Compute on their components: `a["x"]`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._arguments import Host


def _maker(dtype: np.dtype[np.void]) -> Callable[..., Host]:
    fields = dtype.names or ()

    def make(*components: Any, **named: Any) -> Host:
        """One vector, as a 0-d NumPy array, from its components in order or by name."""
        rest = fields[len(components) :]
        if len(components) > len(fields) or set(named) != set(rest):
            raise TypeError(f"this vector takes exactly the components {', '.join(fields)}")
        return np.array((*components, *(named[field] for field in rest)), dtype)

    return make


_DTYPES = {
    name: np.dtype([(field, component) for field in "xyzw"[:count]])
    for name, component, count in _core.vector_types()
}
_NAMES = _DTYPES | {f"make_{name}": _maker(dtype) for name, dtype in _DTYPES.items()}


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _NAMES[name]


def __dir__() -> list[str]:
    return list(_NAMES)
