"""NumPy's settings. Arrays print by NumPy's options, and never report floating-point errors."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy import get_printoptions, printoptions, set_printoptions

__all__ = ["errstate", "get_printoptions", "printoptions", "set_printoptions", "seterr"]

_Treatment = Literal["ignore", "warn"] | None


def _possible(treatments: Mapping[str, object]) -> Mapping[str, Any]:
    for error, treatment in treatments.items():
        if treatment not in ("ignore", "warn", None):
            raise ValueError(
                f"{error}={treatment!r} cannot be honoured: a device reports no floating-point "
                "errors, so test the result with isfinite"
            )
    return treatments


def errstate(**treatments: _Treatment) -> np.errstate:
    """NumPy's context, which affects only host values. Asking it to raise is a ValueError."""
    return np.errstate(**_possible(treatments))


def seterr(all: _Treatment = None, **treatments: _Treatment) -> Mapping[str, Any]:
    """NumPy's setting, which affects only host values. Asking it to raise is a ValueError."""
    return np.seterr(**_possible({"all": all, **treatments}))
