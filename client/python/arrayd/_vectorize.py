"""NumPy's `vectorize`: a kernel, or for a function that cannot be one, a call with whole arrays."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arguments import Array
from ._functions import broadcast_to
from ._kernel import Kernel
from ._kernel_syntax import ERRORS
from ._kernel_translator import WithFixed
from ._manipulation import as_arrays, broadcast_shapes
from ._operands import as_array

__all__ = ["vectorize"]

Arguments = dict[int | str, Any]


class vectorize:  # noqa: N801
    """A function of numbers, for arrays. It runs as an `arrayd.kernel`, in the arrays' dtypes.

    One that a kernel cannot translate is called once with whole arrays, and then cannot branch.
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
        self._last: _Runner | None = None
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
        arrays = as_arrays([*given.values()])
        shape = broadcast_shapes(*(array.shape for array in arrays))
        runner = self._last
        if runner is None or not runner.is_for(self.pyfunc, fixed):
            runner = self._last = _Runner(WithFixed(self.pyfunc, fixed))
        results = runner.run(dict(zip(given, arrays, strict=True)), shape)
        each = results if isinstance(results, tuple) else (results,)
        dtypes: list[Any] = [None] * len(each) if self.otypes is None else [*self.otypes]
        if len(dtypes) != len(each):
            raise ValueError(f"the function gave {len(each)} results for {len(dtypes)} otypes")
        finished = tuple(_spread(*pair, shape, arrays) for pair in zip(each, dtypes, strict=True))
        return finished if len(finished) > 1 else finished[0]


class _Runner:
    """Runs a function with one set of excluded arguments."""

    def __init__(self, function: WithFixed) -> None:
        self._function = function
        # By the arrays' dtypes, why the function is no kernel. Trying again would take time.
        self._refusals: dict[object, str] = {}

    def is_for(self, function: object, fixed: Arguments) -> bool:
        own = self._function
        return _core.is_same((own.func, *own.fixed.items()), (function, *fixed.items()))

    @functools.cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self._function)

    def run(self, arrays: Arguments, shape: tuple[int, ...]) -> Any:
        signature = tuple((key, array.dtype) for key, array in arrays.items())
        if (refusal := self._refusals.get(signature)) is None:
            try:
                return _call(self._kernel, arrays)
            except ERRORS as error:
                refusal = str(error)
        self._refusals.pop(signature, None)
        # The function may well say `x += 1`. These copies fuse into what it does.
        copies = {key: broadcast_to(array, shape).copy() for key, array in arrays.items()}
        try:
            results = _call(self._function, copies)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"{refusal}\nSo vectorize tried it with whole arrays, which failed too: {error}"
            ) from error
        self._refusals[signature] = refusal
        return results


def _call(function: Callable[..., Any], arguments: Arguments) -> Any:
    positional = [value for key, value in arguments.items() if isinstance(key, int)]
    return function(*positional, **{k: v for k, v in arguments.items() if isinstance(k, str)})


def _spread(
    result: Any, dtype: DTypeLike | None, shape: tuple[int, ...], beside: list[Array]
) -> Array:
    array = as_array(result, *beside)
    if array.shape != shape:
        if array.ndim or array is result:
            raise TypeError(
                "vectorize needs a function that works element by element, but for arguments of "
                f"shape {shape} it gave shape {array.shape}"
            )
        array = broadcast_to(array, shape).copy()
    return array.astype(array.dtype if dtype is None else dtype, copy=False)[...]
