"""NumPy's `vectorize`, as a kernel."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._kernel import Kernel
from ._kernel_program import Version
from ._kernel_translator import WithFixed, translate
from ._manipulation import as_arrays

__all__ = ["vectorize"]

Arguments = dict[int | str, Any]


class vectorize:  # noqa: N801
    """A function of numbers, for arrays. It must be one that `arrayd.kernel` can translate.

    As in NumPy, it computes with Python's numbers, so that a `uint8` does not wrap at 256.
    `otypes` has the dtype of each result, and the arguments in `excluded` are passed as they are.
    """

    def __init__(
        self,
        pyfunc: Callable[..., Any] | None = None,
        otypes: Iterable[DTypeLike] | None = None,
        doc: str | None = None,
        excluded: Iterable[int | str] | None = None,
        cache: bool = False,
        signature: str | None = None,
    ) -> None:
        if signature is not None:
            raise NotImplementedError("vectorize takes no signature: use apply_along_axis")
        self.otypes = None if otypes is None else [np.dtype(each) for each in otypes]
        self.excluded, self._doc, self.pyfunc = set(excluded or ()), doc, pyfunc
        self._last: _OnPythonNumbers | None = None
        if pyfunc is not None:
            self._wrap(pyfunc)

    def _wrap(self, function: Callable[..., Any]) -> Self:
        if not callable(function):
            raise TypeError(f"vectorize takes a function, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.pyfunc, self.__doc__ = function, self._doc or function.__doc__
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.pyfunc is None:  # As in `@vectorize(otypes=...)`.
            return self._wrap(*args, **kwargs)
        given: Arguments = dict([*enumerate(args), *kwargs.items()])
        fixed = {key: given.pop(key) for key in [*given] if key in self.excluded}
        if not given:
            return self.pyfunc(*args, **kwargs)
        kernel, made_for = self._last, (self.pyfunc, (*fixed.items(),), (*(self.otypes or ()),))
        if kernel is None or not _core.is_same(kernel.made_for, made_for):
            kernel = self._last = _OnPythonNumbers(WithFixed(self.pyfunc, fixed), self.otypes)
            kernel.made_for = made_for
        arrays = dict(zip(given, as_arrays([*given.values()]), strict=True))
        results = kernel(
            *(array for key, array in arrays.items() if isinstance(key, int)),
            **{key: array for key, array in arrays.items() if isinstance(key, str)},
        )
        each = tuple(one[...] for one in (results if isinstance(results, tuple) else (results,)))
        return each if len(each) > 1 else each[0]


class _OnPythonNumbers(Kernel):
    """Without `otypes`, the results have the dtypes that they would have for NumPy's scalars."""

    made_for: object = None

    def __init__(self, function: WithFixed, otypes: Sequence[np.dtype[Any]] | None) -> None:
        super().__init__(function)
        self._otypes = otypes

    def _version(self, types: list[_core.ArgumentType], keywords: tuple[str, ...]) -> Version:
        for_otypes = functools.partial(
            translate, self.__wrapped__, self.__name__, types, keywords, ()
        )
        if self._otypes is not None:
            return for_otypes(self._otypes)
        typed = for_otypes(None)
        version = for_otypes(typed.dtypes)
        return version._replace(guards=version.guards + typed.guards)
