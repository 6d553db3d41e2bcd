"""Puts a native front before a function: see client/python/front.h."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _core

Function = TypeVar("Function", bound=Callable[..., Any])


def plain(name: str) -> Callable[[Function], Function]:
    """The call of that name in plain_calls.cc answers what it can, and the function the rest."""

    def decorate(function: Function) -> Function:
        front: Any = _core.front(name, function)
        return cast(Function, functools.update_wrapper(front, function))

    return decorate
