"""Users' own kernels: Python functions of numbers, which the daemon runs for each element."""

import ast
import builtins
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from types import FunctionType, MethodType, ModuleType
from typing import Any, Self, TypeVar, overload

from numpy.typing import ArrayLike

from . import _core, _kernel_builtins, _kernel_math, _kernel_numpy, _kernel_source  # noqa: F401
from ._kernel_library import refusal_of, translation_of
from ._kernel_program import Version
from ._kernel_source import Definition, definition_of, fingerprint
from ._kernel_syntax import body_nodes, check_syntax, is_located, located
from ._kernel_translator import WithFixed, is_translated_by_source, translate
from ._operands import as_array

__all__ = ["kernel"]

Result = TypeVar("Result")


class Kernel(_core.Kernel):
    """What `arrayd.kernel` returns. Its arguments broadcast, as those of a ufunc do."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Any, whole: Iterable[str] = ()) -> None:
        super().__init__()
        if not callable(_innermost(function)):
            raise TypeError(f"kernel takes a function, not {type(function).__name__}")
        self.__name__ = self.__qualname__ = getattr(_innermost(function), "__name__", "kernel")
        functools.update_wrapper(self, function, updated=())
        self.whole = (whole,) if isinstance(whole, str) else tuple(whole)
        self._whole_positions = self._positions_of_whole()
        self._definitions = _briefly(_inspect, function)
        self._versions: dict[object, Version] = {}
        self._last_method: tuple[object, Kernel | None] = None, None

    def __get__(self, instance: object, owner: type | None = None) -> "Kernel":
        """Binds as its function does. The last object's kernel is kept, with its translations."""
        if instance is None or not isinstance(self.__wrapped__, FunctionType):
            return self
        last, method = self._last_method
        if method is None or last is not instance:
            method = Kernel(MethodType(self.__wrapped__, instance), self.whole)
            self._last_method = instance, method
        return method

    def _positions_of_whole(self) -> set[int]:
        if not self.whole:
            return set()
        parameters = inspect.signature(self.__wrapped__).parameters
        for name in self.whole:
            if name not in parameters or str(parameters[name]).startswith("*"):
                raise ValueError(
                    f"`whole` names {name!r}, which is no parameter of {self.__name__}"
                )
        return {
            place
            for place, (name, each) in enumerate(parameters.items())
            if name in self.whole and each.kind != each.KEYWORD_ONLY
        }

    def _translate(self, types: list[_core.ArgumentType], keywords: tuple[str, ...]) -> Version:
        """The native call asks for this when it has no current version for its arguments."""
        return _briefly(self._version, types, keywords)

    def _version(self, types: list[_core.ArgumentType], keywords: tuple[str, ...]) -> Version:
        count = len(types) - len(keywords)
        whole = {place for place in self._whole_positions if place < count}
        whole |= {place for place, name in enumerate(keywords, count) if name in self.whole}
        return translate(self.__wrapped__, self.__name__, types, keywords, whole)

    def _check_arguments(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        """The native call asks for this when it cannot take an argument, to have it named."""
        names = [f"#{place + 1}" for place in range(len(positional))]
        with contextlib.suppress(ValueError):  # A built-in function may have no signature.
            parameters = inspect.signature(self.__wrapped__).parameters.values()
            own = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
            names[: len(own)] = own
        for name, value in (*zip(names, positional, strict=False), *keywords.items()):
            try:
                as_array(value)
            except TypeError as error:
                raise TypeError(
                    f"{self.__name__} cannot take this {type(value).__name__} as `{name}`: "
                    f"{error}. A kernel's arguments are arrays and numbers. Close over anything "
                    "else, or fix it with functools.partial before you make the kernel"
                ) from None

    def code(self, *arguments: ArrayLike, **keywords: ArrayLike) -> str:
        """The program that the daemon gets for such arguments, for people to read."""
        version: Any = _core.kernel_version(self, arguments, keywords)
        return str(version.built.text())

    def __repr__(self) -> str:
        return f"<arrayd.kernel {self.__qualname__}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        function = self.__wrapped__
        if _attribute(sys.modules.get(self.__module__), self.__qualname__.split(".")) is self:
            if self.__module__ != "__main__":
                return self.__qualname__
            function = self._function_by_name
        return _restore, (function, self.whole, self._definitions | _inspect(self.__wrapped__))

    @functools.cached_property
    def _function_by_name(self) -> FunctionType:
        """A copy that `pickle` can find, since the function's own name is now the kernel's."""
        given = self.__wrapped__
        assert isinstance(given, FunctionType)
        twin = FunctionType(
            given.__code__, given.__globals__, given.__name__, given.__defaults__, given.__closure__
        )
        twin.__kwdefaults__ = given.__kwdefaults__
        twin.__qualname__ = f"{self.__qualname__}._function_by_name"
        return twin


def _briefly(work: Callable[..., Result], *arguments: object) -> Result:
    """An error that names a line of the kernel has no use for the translator's many frames."""
    try:
        return work(*arguments)
    except Exception as error:
        raise error.with_traceback(None if is_located(error) else error.__traceback__) from None


def _restore(function: Any, whole: tuple[str, ...], definitions: dict[bytes, Definition]) -> Kernel:
    _kernel_source.received.update(definitions)
    return Kernel(function, whole)


def _innermost(function: Any) -> Any:
    while isinstance(function, functools.partial | WithFixed | MethodType):
        function = function.__func__ if isinstance(function, MethodType) else function.func
    return function


def _attribute(owner: object, names: list[str]) -> object:
    return functools.reduce(lambda each, name: getattr(each, name, None), names, owner)


def _inspect(
    function: Any, found: dict[bytes, Definition] | None = None
) -> dict[bytes, Definition]:
    """Finds and checks the source of `function`, and of those that it is seen to call by now."""
    found = {} if found is None else found
    function = _innermost(function)
    if not is_translated_by_source(function):
        if not _may_be_called(function):
            raise refusal_of(function)
        return found
    if (key := fingerprint(function.__code__)) in found:
        return found
    definition = found[key] = definition_of(function)
    file = function.__code__.co_filename
    check_syntax(definition, file)
    nodes = [*body_nodes(definition)]
    own = {node.arg for node in ast.walk(definition) if isinstance(node, ast.arg)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    for node in nodes:
        if isinstance(node, ast.Call) and callable(callee := _outside(function, node.func, own)):
            try:
                _inspect(callee, found)
            except TypeError as error:
                raise located(error, file, node.lineno) from None
    return found


def _may_be_called(function: object) -> bool:
    return (
        isinstance(function, Kernel)
        or translation_of(function) is not None
        or is_translated_by_source(type(function).__call__)
    )


def _outside(function: FunctionType, node: ast.expr, own: set[str]) -> object:
    """What a name from outside the function, or one in a module, means now. None if unsure."""
    if isinstance(node, ast.Attribute):
        owner = _outside(function, node.value, own)
        return getattr(owner, node.attr, None) if isinstance(owner, ModuleType) else None
    if not isinstance(node, ast.Name) or node.id in own:
        return None
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if node.id not in cells:
        return function.__globals__.get(node.id, getattr(builtins, node.id, None))
    with contextlib.suppress(ValueError):  # It has not been assigned yet.
        return cells[node.id].cell_contents
    return None


@overload
def kernel(function: Callable[..., Any], whole: Iterable[str] = ()) -> Kernel: ...
@overload
def kernel(*, whole: Iterable[str] = ()) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Callable[..., Any] | None = None, whole: Iterable[str] = ()) -> Any:
    """Makes a function of numbers, with branches and loops of its own, run for each element.

    The arguments broadcast, except those named in `whole`, which the function can index. It gives
    an array, or a tuple of them if the function returns a tuple. It can be used as a decorator.
    """
    return functools.partial(Kernel, whole=whole) if function is None else Kernel(function, whole)
