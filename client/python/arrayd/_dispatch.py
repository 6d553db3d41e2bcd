"""Answers NumPy's functions with ours, so that `numpy.sum(x)` stays on the device.

What we lack is a TypeError. It is raised here, for NumPy's own message would fetch the array.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

import arrayd

from ._storage import Storage

_PROTOCOLS = {name: getattr(np.ndarray, name) for name in ("__array_ufunc__", "__array_function__")}


@functools.cache
def _counterpart(function: Callable[..., Any], method: str = "__call__") -> Any:
    """Ours of the same name. Only the top level counts: numpy.linalg.trace is not numpy.trace."""
    name = function.__name__
    ours = vars(arrayd).get(name) if getattr(np, name, None) is function else None
    if ours is function or not hasattr(ours, method):
        called = f"{getattr(function, '__module__', 'ufunc')}.{name}.{method}"
        called = called.removesuffix(".__call__")
        raise TypeError(f"arrayd has no {called}: to compute it on the host, pass it x.get()")
    return getattr(ours, method)


@functools.lru_cache
def _is_foreign(kind: type) -> bool:
    """Whether the type is a third library's, which then has a say in the call."""
    return getattr(kind, "__array_function__", None) is not array_function and any(
        getattr(kind, protocol, numpys) is not numpys for protocol, numpys in _PROTOCOLS.items()
    )


def array_ufunc(self: object, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    outputs = kwargs.get("out", ())
    if any(map(_is_foreign, map(type, inputs + outputs))):
        return NotImplemented
    if outputs and any(isinstance(output, np.ndarray) for output in outputs):
        raise TypeError(
            f"{ufunc.__name__} cannot write a result on the device to a NumPy array: "
            "fetch the operand, as in `host += x.get()`, or rebind, as in `y = host + x`"
        )
    if len(outputs) == 1:
        kwargs["out"] = outputs[0]
    return _counterpart(ufunc, method)(*inputs, **kwargs)


def array_function(
    self: object,
    function: Callable[..., Any],
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    if any(map(_is_foreign, types)):
        return NotImplemented
    if isinstance(self, Storage) and not arrayd._upload.holds_arrays((args, *kwargs.values())):
        # NumPy has taken `like=self` from the arguments.
        kwargs = {**kwargs, "device": kwargs.get("device") or self.device}
    return _counterpart(function)(*args, **kwargs)
