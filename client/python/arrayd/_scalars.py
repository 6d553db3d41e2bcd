"""Scalars: what an operation gives where NumPy gives one of its own."""

import math
import numbers
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core, _pickling
from ._arguments import Array, Order
from ._creation import asarray
from ._methods import Methods
from ._printing import stand_in


class Scalar(_core.Scalar, Methods):
    """One number that never changes, such as a sum or an element.

    It is pending, like any result, until Python needs its value. From then on it is known, and
    asking again costs nothing. Each dtype has a subclass.
    """

    __slots__ = ()
    __module__ = "arrayd"
    # Above pandas' extension arrays, which would find that a category never equals a Scalar.
    __pandas_priority__ = 1500
    _numpy_type: ClassVar[type[np.generic]]

    def __new__(cls, value: Any = 0) -> Self:
        if not hasattr(cls, "_numpy_type"):
            raise TypeError("a Scalar needs a dtype: use arrayd.asarray(value, dtype)[()]")
        return cast(Self, asarray(value, cls._numpy_type).reshape(())[()])

    def _lone(self) -> Any:
        """NumPy's scalar of the same value."""
        element = np.empty((), self._numpy_type)
        _core.get(self, element, "C")
        return element[()]

    def item(self, *index: Any) -> Any:
        """Its value, as a Python number."""
        return super().item(*index) if index else self._number()

    def _beside_foreign(self, name: str, left: object, right: object) -> Any:
        """The operator of that ufunc. Other numbers, and pandas, get the value to work with."""
        other = right if left is self else left
        if not (isinstance(other, numbers.Number) or hasattr(other, "__pandas_priority__")):
            return NotImplemented
        operands = (self._lone(), other) if left is self else (other, self._lone())
        return getattr(np, name)(*operands)

    def _like(self, components: Array) -> Array:
        return components if components.ndim or _core.is_snapshot(components) else components[()]

    def _reshape(self, shape: tuple[int, ...], order: Order) -> Array:
        return self._like(super()._reshape(shape, order))

    def view(self, dtype: DTypeLike | None = None) -> Array:
        """The same bytes, as another dtype if one is given."""
        result = super().view(dtype)
        return result if result.dtype.names else self._like(result)

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        # Libraries that follow the array API standard patch their results through a mask, which
        # mostly selects nothing.
        is_mask = isinstance(key, Array) and key.dtype == np.bool_ and key.ndim == 0
        if not is_mask or key:
            raise TypeError("a scalar cannot be changed: arrayd.asarray(x) makes an array of it")

    def __hash__(self) -> int:
        number = self._number()
        # A NaN equals nothing, so Python hashes it by its identity.
        return hash(number) if number == number else object.__hash__(self)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickling.restore_scalar, (_pickling.elements_of(self),)

    def __dask_tokenize__(self) -> tuple[object, ...]:
        return "scalar", *_pickling.fingerprint(self)

    def __repr__(self) -> str:
        return stand_in(self) or repr(self._lone())

    def __str__(self) -> str:
        return str(self._lone())

    def __format__(self, specification: str) -> str:
        return format(self._lone(), specification)


class _Real(Scalar):
    __slots__ = ()

    def is_integer(self) -> bool:
        """Whether it is a whole number."""
        return float(self).is_integer()

    def as_integer_ratio(self) -> tuple[int, int]:
        """The numerator and the positive denominator of its exact value."""
        numerator, denominator = self.item().as_integer_ratio()
        return numerator, denominator

    def __floor__(self) -> int:
        return math.floor(cast(float, self.item()))

    def __ceil__(self) -> int:
        return math.ceil(cast(float, self.item()))


class _Integer(_Real, _core.Integer):
    __slots__ = ()
    denominator = 1

    @property
    def numerator(self) -> int:
        """Its value."""
        return int(self)

    def bit_count(self) -> int:
        """The number of ones in its absolute value."""
        return int(self).bit_count()


class _Floating(_Real):
    __slots__ = ()

    def hex(self) -> str:
        """Its exact value, in hexadecimal."""
        return float(self).hex()


class _Complex(Scalar):
    __slots__ = ()


numbers.Integral.register(_Integer)
numbers.Real.register(_Floating)
numbers.Complex.register(_Complex)


class _Bfloat16Type:
    """A class attribute that imports ml_dtypes only when it is read."""

    def __get__(self, instance: object, owner: type) -> type:
        return _core.native_dtype("bfloat16").type


def _type_for(name: str, kind: str, numpy_type: object) -> type:
    base = {"b": Scalar, "i": _Integer, "u": _Integer, "f": _Floating, "c": _Complex}[kind]
    members = {"__slots__": (), "__module__": __name__, "_numpy_type": numpy_type}
    return type(f"{name}_scalar", (base,), members)


TYPES = {d.name: _type_for(d.name, d.kind, d.type) for d in map(np.dtype, "?bhilBHILefdFD")}
TYPES["bfloat16"] = _type_for("bfloat16", "f", _Bfloat16Type())
# Pickle finds a class by its name.
globals().update({kind.__name__: kind for kind in TYPES.values()})
