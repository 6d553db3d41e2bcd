"""The type of the elementwise functions. A plain call is native; keywords and methods are here."""

import inspect
from typing import Any, NoReturn, Protocol, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arguments import Array, Integers, Number, axes, host_number, integer, optional_dtype
from ._operands import as_array, as_mask

Out: TypeAlias = Array | tuple[Array | None, ...] | None

# NumPy's keywords of which only the default is supported.
_FIXED = {"casting": "same_kind", "order": "K", "subok": True, "signature": None}


class ufunc(_core.ufunc):  # noqa: N801
    """An elementwise function, which means what NumPy's of the same name does."""

    def __init__(self, name: str, /) -> None:
        super().__init__(name)
        self.__name__ = name
        self.__module__ = "arrayd"
        self.__signature__ = self._signature()
        self.__doc__ = (
            f"`numpy.{name}`, on the device. Operands broadcast and promote, or are cast to "
            "`dtype`. `out` takes the result, but keeps its elements where `where` is false."
        )

    def __repr__(self) -> str:
        return f"<arrayd.ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    @property
    def nargs(self) -> int:
        """The number of operands and results."""
        return self.nin + self.nout

    def _signature(self) -> inspect.Signature:
        parameter = inspect.Parameter
        operands = ["x"] if self.nin == 1 else [f"x{i + 1}" for i in range(self.nin)]
        out = None if self.nout == 1 else (None,) * self.nout
        keywords = {"where": True, "dtype": None, **_FIXED}
        return inspect.Signature(
            [
                *(parameter(name, parameter.POSITIONAL_ONLY) for name in operands),
                parameter("out", parameter.POSITIONAL_OR_KEYWORD, default=out),
                *(parameter(k, parameter.KEYWORD_ONLY, default=v) for k, v in keywords.items()),
            ]
        )

    def _outs(self, out: Out) -> tuple[Array | None, ...]:
        if out is None:
            return (None,) * self.nout
        if not isinstance(out, tuple):
            if self.nout != 1:
                raise TypeError(f"{self.__name__} has two results, so `out` must be a tuple")
            return (out,)
        if len(out) != self.nout:
            raise ValueError(f"{self.__name__}: `out` needs one entry for each result")
        return out

    def _check_defaults(self, keywords: dict[str, object]) -> None:
        for keyword, value in keywords.items():
            if keyword not in _FIXED:
                raise TypeError(f"{self.__name__} takes no keyword {keyword!r}")
            if value != _FIXED[keyword]:
                raise TypeError(f"{self.__name__} supports only {keyword}={_FIXED[keyword]!r}")

    def _call(
        self,
        *arguments: Any,
        out: Out = None,
        where: ArrayLike = True,
        dtype: DTypeLike | None = None,
        **keywords: object,
    ) -> Any:
        """Gets the calls that the native `__call__` does not take."""
        if not self.nin <= len(arguments) <= self.nargs:
            raise TypeError(f"{self.__name__} takes {self.nin} operands, not {len(arguments)}")
        operands, rest = arguments[: self.nin], arguments[self.nin :]
        if rest:
            if out is not None:
                raise TypeError(f"{self.__name__} got `out` both by position and by keyword")
            out = rest + (None,) * (self.nout - len(rest))
        self._check_defaults(keywords)
        outs = self._outs(out)
        mask = as_mask(where, *operands, *outs)
        return _core.ufunc_call(self, operands, outs, optional_dtype(dtype), mask)

    def outer(
        self,
        a: ArrayLike,
        b: ArrayLike,
        /,
        *,
        out: Out = None,
        where: ArrayLike = True,
        dtype: DTypeLike | None = None,
        **keywords: object,
    ) -> Any:
        """The function of every element of `a` with every element of `b`, whose axes come last."""
        self._check_defaults(keywords)
        outs = self._outs(out)
        left = as_array(a, b, *outs)
        return _core.ufunc_outer(
            self, left, as_array(b, left), outs, optional_dtype(dtype), as_mask(where, left)
        )

    def reduce(
        self,
        array: ArrayLike,
        /,
        axis: Integers | None = 0,
        dtype: DTypeLike | None = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Number | None = None,
        where: ArrayLike = True,
    ) -> Array:
        """Combines the elements along `axis`, if the function's operands may be reordered."""
        target = self._outs(out)[0]
        a = as_array(array, target, where)
        mask, initial = as_mask(where, a), host_number(initial)
        if isinstance(initial, np.integer | np.floating):
            initial = initial.item()  # Which has to fit, where NumPy's own scalar would wrap.
        return _core.ufunc_reduce(
            self, a, axes(axis), optional_dtype(dtype), target, bool(keepdims), initial, mask
        )

    def accumulate(
        self,
        array: ArrayLike,
        /,
        axis: SupportsIndex = 0,
        dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Array:
        """The running results of add, multiply, maximum, minimum or a logical function."""
        target = self._outs(out)[0]
        return _core.ufunc_accumulate(
            self, as_array(array, target), integer(axis), optional_dtype(dtype), target
        )

    def at(self, *arguments: object) -> NoReturn:
        """Not supported."""
        raise TypeError(f"{self.__name__}.at is not supported; bincount sums by index")

    def reduceat(self, *arguments: object, **keywords: object) -> NoReturn:
        """Not supported."""
        raise TypeError(f"{self.__name__}.reduceat is not supported; reduce each slice instead")


class TwoResults(Protocol):
    """What a type checker should know of modf, frexp and divmod."""

    def __call__(self, *arguments: Any, **keywords: Any) -> tuple[Array, Array]: ...
