"""Translates a function's statements, and every call that it makes, into one kernel."""

import ast
import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from . import _core
from ._kernel_expressions import OPS, Closure, Method, Scope
from ._kernel_library import as_python_number, refusal_of, stored_as, translation_of
from ._kernel_program import (
    DeadEnd,
    Program,
    Variable,
    Version,
    describe,
    is_number,
    until_dead_end,
)
from ._kernel_sequences import Table, for_each
from ._kernel_source import Definition, definition_of
from ._kernel_syntax import check_syntax, located

# Their Python functions are for arrays, and the ones that a kernel has are in _kernel_library.
_ARRAY_LIBRARIES = "numpy", "scipy", __package__
# A longer chain of `elif` is laid out flat, to stay within the limit on nesting.
_MOST_NESTED_CLAUSES = 6


@dataclass(frozen=True, eq=False)
class WithFixed:
    """A function with some arguments filled in, by their positions or names."""

    func: Callable[..., Any]
    fixed: dict[int | str, Any]

    def filled(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        positional, named = [*arguments], {**keywords}
        for key, value in self.fixed.items():
            if isinstance(key, int):
                positional.insert(key, value)
            else:
                named[key] = value
        return positional, named


def is_translated_by_source(function: object) -> bool:
    if not isinstance(function, FunctionType):
        return False
    return str(function.__globals__.get("__name__")).partition(".")[0] not in _ARRAY_LIBRARIES


def translate(
    function: Any,
    name: str,
    types: Sequence[_core.ArgumentType],
    keywords: Sequence[str],
    whole: Collection[int],
    otypes: Sequence[np.dtype[Any]] | None = None,
) -> Version:
    """The last `types` are those of the `keywords`, and `whole` has positions among them all.

    With `otypes`, the function gets Python's numbers, and its results are stored in those dtypes.
    """
    program = Program(name)
    arguments = [
        Table(program.builder.whole(each), each.dtype, each.rank)
        if place in whole
        else program.builder.parameter(each)
        for place, each in enumerate(types)
    ]
    if otypes is not None:
        arguments = [as_python_number(program, each) for each in arguments]
    count = len(arguments) - len(keywords)
    named = dict(zip(keywords, arguments[count:], strict=True))
    try:
        result = _Calls(program).call(function, arguments[:count], named)
    except DeadEnd:
        if len(program.failures) == 1:
            raise ValueError(*program.failures) from None
        result = np.float64()  # No element returns, so nobody sees it.
    except RecursionError:
        raise TypeError(f"{name}: its calls and expressions are nested too deeply") from None
    results = result if isinstance(result, tuple) else (result,)
    if not results or not all(map(is_number, results)):
        odd = next((each for each in results if not is_number(each)), result)
        error = TypeError(
            f"{name} must return a number or a flat tuple of numbers, but there is {describe(odd)}"
        )
        code = getattr(getattr(function, "func", function), "__code__", None)
        raise located(error, code.co_filename, code.co_firstlineno) if code else error
    if otypes is not None:
        if len(otypes) != len(results):
            raise ValueError(f"{name} gives {len(results)} results for {len(otypes)} otypes")
        results = tuple(stored_as(program, *pair) for pair in zip(results, otypes, strict=True))
    return program.finish(results, isinstance(result, tuple))


class _Calls:
    """A call of a Python function becomes a copy of its statements."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._active: list[object] = []

    def call(self, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        watch = self._program.watch
        if isinstance(function, Method):
            return function.translate(*arguments, **keywords)
        if translation := translation_of(function):
            return translation(self._program, *arguments, **keywords)
        if isinstance(function, Closure) or is_translated_by_source(function):
            return self._inline(function, arguments, keywords)
        if isinstance(function, _core.Kernel):
            return self.call(vars(function)["__wrapped__"], arguments, keywords)
        if isinstance(function, MethodType):
            return self.call(function.__func__, [function.__self__, *arguments], keywords)
        if isinstance(function, functools.partial):
            fixed = self._program.entries(function.keywords)
            return self.call(function.func, [*function.args, *arguments], {**fixed, **keywords})
        if isinstance(function, WithFixed):
            return self.call(function.func, *function.filled(arguments, keywords))
        if not callable(function):
            raise TypeError(f"a kernel cannot call {describe(function)}")
        if is_translated_by_source(type(function).__call__):
            method = watch(getattr, type(function), "__call__")
            return self.call(method, [function, *arguments], keywords)
        raise refusal_of(function)

    def _inline(
        self,
        function: Closure | FunctionType,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        if function in self._active:
            raise TypeError("a kernel cannot call a function from within itself: write a loop")
        if isinstance(function, Closure):
            definition, outer = function.definition, function.scope
            scope = Scope(self._program, self.call, outer.function, definition, outer)
        else:
            self._program.watch(getattr, function, "__code__")
            definition = definition_of(function)
            check_syntax(definition, function.__code__.co_filename)
            scope = Scope(self._program, self.call, function, definition)
        for name, value in self._bound(function, definition, arguments, keywords).items():
            scope.assign(name, value)
        self._active.append(function)
        try:
            return _Body(scope, definition).run()
        finally:
            self._active.pop()

    def _bound(
        self,
        function: Closure | FunctionType,
        definition: Definition,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> dict[str, Any]:
        """The value of each parameter."""
        name, signature = getattr(definition, "name", "<lambda>"), _signature(definition.args)
        try:
            bound = signature.bind_partial(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        bound.apply_defaults()
        values = dict(bound.arguments)
        if missing := [each for each in signature.parameters if each not in values]:
            defaults = self._defaults(function, definition.args)
            for each in missing:
                if each not in defaults:
                    raise TypeError(f"{name}(): missing a required argument: {each!r}")
                values[each] = defaults[each]
        return values

    def _defaults(self, function: Closure | FunctionType, given: ast.arguments) -> dict[str, Any]:
        if isinstance(function, Closure):
            return function.defaults
        names = [each.arg for each in (*given.posonlyargs, *given.args)]
        last = self._program.watch(getattr, function, "__defaults__") or ()
        defaults = dict(zip(names[::-1], last[::-1], strict=False))
        if given.kwonlyargs:
            defaults |= self._program.entries(
                self._program.watch(getattr, function, "__kwdefaults__")
            )
        return defaults


def _signature(given: ast.arguments) -> inspect.Signature:
    parameter = inspect.Parameter
    groups = (
        (given.posonlyargs, parameter.POSITIONAL_ONLY),
        (given.args, parameter.POSITIONAL_OR_KEYWORD),
        ([given.vararg] if given.vararg else [], parameter.VAR_POSITIONAL),
        (given.kwonlyargs, parameter.KEYWORD_ONLY),
        ([given.kwarg] if given.kwarg else [], parameter.VAR_KEYWORD),
    )
    return inspect.Signature(
        [parameter(each.arg, kind) for names, kind in groups for each in names]
    )


class _Body:
    """The statements of one call."""

    def __init__(self, scope: Scope, definition: Definition) -> None:
        self._scope, self._definition, self._program = scope, definition, scope.program
        self._builder = scope.program.builder
        self._result = Variable(self._program, "the result")
        self._may_lack_return = False
        self._end = 0
        self._loops: list[tuple[int, int]] = []  # What `break` and `continue` leave.

    def run(self) -> Any:
        definition = self._definition
        if isinstance(definition, ast.Lambda):
            self._scope.at(definition)
            return self._scope.evaluate(definition.body)

        def body(end: int) -> None:
            self._end = end
            self._execute(definition.body)
            self._may_lack_return = self._builder.is_reachable()
            self._result.assign(None)

        self._program.block(body)
        try:
            return self._result.read()
        except TypeError as error:
            advice = f". Does every path of {definition.name} end in a `return`?"
            told = TypeError(f"{error}{advice}") if self._may_lack_return else error
            raise located(told, self._scope.file, definition.lineno) from None

    def _execute(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            if not self._builder.is_reachable():
                return
            self._scope.at(node)
            try:
                getattr(self, f"_{type(node).__name__.lower()}")(node)
            except RecursionError:
                raise
            except Exception as error:
                raise located(error, self._scope.file, node.lineno) from None

    def _pass(self, node: ast.Pass) -> None:
        pass

    def _expr(self, node: ast.Expr) -> None:
        self._scope.evaluate(node.value)

    def _functiondef(self, node: ast.FunctionDef) -> None:
        self._scope.assign(node.name, self._scope.closure(node))

    def _assign(self, node: ast.Assign) -> None:
        value = self._scope.evaluate(node.value)
        for target in node.targets:
            self._scope.bind(target, value)

    def _annassign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._scope.bind(node.target, self._scope.evaluate(node.value))

    def _augassign(self, node: ast.AugAssign) -> None:
        left, right = self._scope.evaluate(node.target), self._scope.evaluate(node.value)
        if not is_number(left):
            raise TypeError(f"a kernel cannot change {describe(left)} in place: assign a new one")
        self._scope.bind(node.target, self._program.operate(OPS[type(node.op)], left, right))

    def _return(self, node: ast.Return) -> None:
        self._result.assign(node.value and self._scope.evaluate(node.value))
        self._builder.leave(self._end)

    def _if(self, node: ast.If) -> None:
        clauses = [node]
        while len(rest := clauses[-1].orelse) == 1 and isinstance(rest[0], ast.If):
            clauses.append(rest[0])
        if len(clauses) <= _MOST_NESTED_CLAUSES:
            sides = (functools.partial(self._execute, each) for each in (node.body, node.orelse))
            return self._program.branch(self._scope.test(node.test), *sides)

        def take(clause: ast.If, end: int) -> None:
            self._execute(clause.body)
            self._builder.leave(end)

        def one_after_another(end: int) -> None:
            for clause in clauses:
                if self._builder.is_reachable():
                    test = self._scope.test(clause.test)
                    self._program.branch(test, functools.partial(take, clause, end))
            self._execute(rest)

        self._program.block(one_after_another)

    def _turn(self, statements: list[ast.stmt], after: int) -> None:
        def body(end: int) -> None:
            self._loops.append((after, end))
            try:
                self._execute(statements)
            finally:
                self._loops.pop()

        self._program.block(body)

    def _while(self, node: ast.While) -> None:
        def loop(after: int) -> None:
            def turn(end: int) -> None:
                is_done = self._program.negation(self._scope.test(node.test))
                self._program.branch(is_done, lambda: self._builder.leave(end))
                self._turn(node.body, after)

            self._builder.loop(until_dead_end(turn), self._scope.assigned_in(node))
            self._execute(node.orelse)

        self._program.block(loop)

    def _for(self, node: ast.For) -> None:
        items = self._scope.evaluate(node.iter)
        self._scope.at(node)

        def loop(after: int) -> None:
            def turn(item: Any) -> None:
                self._scope.bind(node.target, item)
                self._turn(node.body, after)

            for_each(self._program, items, turn, self._scope.assigned_in(node))
            self._execute(node.orelse)

        self._program.block(loop)

    def _break(self, node: ast.Break) -> None:
        self._builder.leave(self._loops[-1][0])

    def _continue(self, node: ast.Continue) -> None:
        self._builder.leave(self._loops[-1][1])

    def _assert(self, node: ast.Assert) -> None:
        if __debug__:
            message = f"assertion failed: {_wording(node.msg or node.test)}"
            fails = self._program.negation(self._scope.test(node.test))
            self._program.branch(fails, lambda: self._program.fail(message))

    def _raise(self, node: ast.Raise) -> None:
        error = node.exc
        if error is None:
            raise TypeError("a kernel's `raise` needs an error, such as ValueError('why')")
        kind, words = (error.func, error.args) if isinstance(error, ast.Call) else (error, [])
        name, message = ast.unparse(kind), ", ".join(map(_wording, words))
        self._program.fail(
            message if name == "ValueError" and message else f"{name}: {message}".strip(": ")
        )


def _wording(node: ast.expr) -> str:
    """A message as it was written: values from the device are not put into it."""
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_wording, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
