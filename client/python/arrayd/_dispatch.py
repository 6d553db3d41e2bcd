"""Answers NumPy's functions with ours, so that `numpy.sum(x)` stays on the device.

What we lack is a TypeError. It is raised here, for NumPy's own message would fetch the array.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

import arrayd

from ._storage import Storage


def _counterpart(function: Callable[..., Any], method: str = "__call__") -> Any:
    """Ours of the same name. Only the top level counts: numpy.linalg.trace is not numpy.trace."""
    name = function.__name__
    ours = vars(arrayd).get(name) if getattr(np, name, None) is function else None
    if ours is function or not hasattr(ours, method):
        called = f"{getattr(function, '__module__', 'ufunc')}.{name}.{method}"
        called = called.removesuffix(".__call__")
        raise TypeError(f"arrayd has no {called}: to compute it on the host, pass it x.get()")
    return getattr(ours, method)


def _are_known(types: Iterable[type], protocol: str) -> bool:
    """Whether no third library has a say in the call."""
    numpys = getattr(np.ndarray, protocol)
    return all(
        issubclass(kind, Storage) or getattr(kind, protocol, numpys) is numpys for kind in types
    )


def array_ufunc(self: Storage, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    outputs = kwargs.get("out", ())
    if not _are_known(map(type, (*inputs, *outputs)), "__array_ufunc__"):
        return NotImplemented
    if any(isinstance(output, np.ndarray) for output in outputs):
        raise TypeError(
            f"{ufunc.__name__} cannot write a result on the device to a NumPy array: "
            "fetch the operand, as in `host += x.get()`, or rebind, as in `y = host + x`"
        )
    if len(outputs) == 1:
        kwargs["out"] = outputs[0]
    return _counterpart(ufunc, method)(*inputs, **kwargs)


def array_function(
    self: Storage,
    function: Callable[..., Any],
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    if not _are_known(types, "__array_function__"):
        return NotImplemented
    if not arrayd._upload.holds_arrays((args, *kwargs.values())):
        # NumPy has taken `like=self` from the arguments.
        kwargs = {**kwargs, "device": kwargs.get("device") or self.device}
    return _counterpart(function)(*args, **kwargs)
