"""Translates the expressions of one call of a function, in the order that Python evaluates them."""

import ast
import builtins
import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ._kernel_library import as_python_number, is_weak, part, positive
from ._kernel_program import (
    ARRAYS,
    Program,
    Symbol,
    Value,
    Variable,
    describe,
    is_known,
    is_number,
)
from ._kernel_sequences import (
    Generator,
    Series,
    Table,
    for_each,
    index,
    items_of,
    normalized,
    shape_of,
)
from ._kernel_source import Definition
from ._kernel_syntax import assigned_names, is_located, local_names, located

OPS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "pow",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "bitwise_left_shift",
    ast.RShift: "bitwise_right_shift",
    ast.Invert: "bitwise_invert",
    ast.USub: "negative",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_ABSENT = object()

Caller = Callable[[Any, Sequence[Any], Mapping[str, Any]], Any]


@dataclass(frozen=True, eq=False)
class Closure(Symbol):
    """A function that a kernel defines."""

    description = "a function"

    definition: Definition
    scope: "Scope"
    defaults: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Method(Symbol):
    """A method of a number."""

    description = "a method"

    translate: Callable[..., Any]


class Scope:
    """The variables of a call of `function`, or of a function or a generator within that."""

    def __init__(
        self,
        program: Program,
        call: Caller,
        function: FunctionType,
        node: Definition | ast.GeneratorExp,
        parent: "Scope | None" = None,
    ) -> None:
        self.program, self.function, self._caller, self._parent = program, function, call, parent
        self._variables = {name: Variable(program, f"`{name}`") for name in local_names(node)}
        self.file = function.__code__.co_filename

    def at(self, node: ast.expr | ast.stmt) -> None:
        self.program.at(f"{self.file}:{node.lineno} in {self.function.__name__}")

    def evaluate(self, node: ast.expr) -> Any:
        try:
            return getattr(self, f"_{type(node).__name__.lower()}")(node)
        except RecursionError:
            raise
        except Exception as error:
            raise located(error, self.file, node.lineno) from None

    def test(self, node: ast.expr) -> Any:
        """The truth of an expression. The operands of `and` and `or` need no common dtype here."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(
                node.op, [functools.partial(self.test, each) for each in node.values]
            )
        return self.program.truth(self.evaluate(node))

    def bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            return self.assign(target.id, value)
        assert isinstance(target, ast.Tuple | ast.List)
        targets, items = target.elts, self._unpacked(value, len(target.elts))
        stars = [place for place, each in enumerate(targets) if isinstance(each, ast.Starred)]
        if stars and len(items) >= len(targets) - 1:
            end = stars[0] + len(items) - len(targets) + 1
            items = (*items[: stars[0]], items[stars[0] : end], *items[end:])
        if len(items) != len(targets):
            raise ValueError(f"there are {len(items)} values to unpack for {len(targets)} names")
        for each, item in zip(targets, items, strict=True):
            self.bind(each.value if isinstance(each, ast.Starred) else each, item)

    def _unpacked(self, value: Any, count: int) -> tuple[Any, ...]:
        """An array whose length is not known must turn out to have `count` items."""
        program = self.program
        if isinstance(value, Table) and isinstance(length := shape_of(program, value)[0], Value):
            differs = program.operate("not_equal", length, count)
            program.branch(differs, lambda: program.fail(f"expected {count} values to unpack"))
            return tuple(index(program, value, place) for place in range(count))
        return items_of(program, value)

    def assign(self, name: str, value: Any) -> None:
        if isinstance(value, Series | Generator):
            raise TypeError(f"a kernel cannot keep {describe(value)}: write it where it is used")
        variable = self._variable(name)
        assert variable is not None
        variable.assign(value)

    def assigned_in(self, loop: ast.For | ast.While) -> list[int]:
        return [
            each for name in sorted(assigned_names(loop)) for each in self._variables[name].numbers
        ]

    def _variable(self, name: str) -> Variable | None:
        own = self._variables.get(name)
        return self._parent._variable(name) if own is None and self._parent else own

    def closure(self, node: Definition) -> Closure:
        given = node.args
        names = [each.arg for each in (*given.posonlyargs, *given.args)]
        pairs = [
            *zip(names[len(names) - len(given.defaults) :], given.defaults, strict=True),
            *zip((each.arg for each in given.kwonlyargs), given.kw_defaults, strict=True),
        ]
        return Closure(node, self, {name: self.evaluate(each) for name, each in pairs if each})

    def _constant(self, node: ast.Constant) -> Any:
        return node.value

    def _name(self, node: ast.Name) -> Any:
        name, function, watch = node.id, self.function, self.program.watch
        if variable := self._variable(name):
            return variable.read()
        if name in (free := function.__code__.co_freevars):
            assert function.__closure__ is not None
            with contextlib.suppress(ValueError):  # The cell is empty.
                return watch(getattr, function.__closure__[free.index(name)], "cell_contents")
        else:
            for names in function.__globals__, vars(builtins):
                if (found := watch(dict.get, names, name, _ABSENT)) is not _ABSENT:
                    return found
        raise NameError(f"name {name!r} is not defined")

    def _namedexpr(self, node: ast.NamedExpr) -> Any:
        self.assign(node.target.id, value := self.evaluate(node.value))
        return value

    def _lambda(self, node: ast.Lambda) -> Closure:
        return self.closure(node)

    def _each(self, nodes: list[ast.expr]) -> tuple[Any, ...]:
        items: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += items_of(self.program, self.evaluate(node.value))
            else:
                items.append(self.evaluate(node))
        return tuple(items)

    def _tuple(self, node: ast.Tuple | ast.List) -> tuple[Any, ...]:
        return self._each(node.elts)

    _list = _tuple

    def _slice(self, node: ast.Slice) -> slice:
        return slice(
            *(each and self.evaluate(each) for each in (node.lower, node.upper, node.step))
        )

    def _subscript(self, node: ast.Subscript) -> Any:
        sequence, key = self.evaluate(node.value), self.evaluate(node.slice)
        self.at(node)
        return index(self.program, sequence, key)

    def _attribute(self, node: ast.Attribute) -> Any:
        owner, name, program = self.evaluate(node.value), node.attr, self.program
        if is_number(owner) and not (is_known(owner) and name in ("real", "imag", "value")):
            return self._attribute_of_number(owner, name)
        if isinstance(owner, (*ARRAYS, Table)):
            return self._attribute_of_table(normalized(program, owner), name)
        if isinstance(owner, Symbol):
            raise TypeError(f"in a kernel, {describe(owner)} has no attributes")
        return program.watch(getattr, owner, name)

    def _attribute_of_number(self, number: Any, name: str) -> Any:
        program = self.program
        if name in ("real", "imag"):
            return part(program, name, number)
        if name == "dtype":
            return program.dtype(number)
        if name in ("conjugate", "conj"):
            return Method(lambda: part(program, "conj", number))
        if name == "astype" and not is_weak(program, number):
            return Method(lambda dtype: program.cast(number, dtype))
        if name == "item":
            return Method(lambda: as_python_number(program, number))
        advice = (
            ": to see an array's, name it in `whole`" if name in ("shape", "size", "ndim") else ""
        )
        raise TypeError(f"in a kernel, a number has no `{name}`{advice}")

    def _attribute_of_table(self, table: Table, name: str) -> Any:
        shape = shape_of(self.program, table)
        if name == "size":
            return functools.reduce(functools.partial(self.program.operate, "multiply"), shape)
        facts = {"shape": shape, "ndim": len(shape), "dtype": table.dtype}
        if name not in facts:
            raise TypeError(
                f"in a kernel, an array has no `{name}`, only `shape`, `size`, `ndim` and `dtype`: "
                "loop over its elements"
            )
        return facts[name]

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self.program.negation(self.test(node.operand))
        operand = self.evaluate(node.operand)
        if isinstance(node.op, ast.UAdd):
            return positive(self.program, operand)
        return self.program.operate(OPS[type(node.op)], operand)

    def _binop(self, node: ast.BinOp) -> Any:
        left, right = self.evaluate(node.left), self.evaluate(node.right)
        self.at(node)
        return self.program.operate(OPS[type(node.op)], left, right)

    def _boolop(self, node: ast.BoolOp) -> Any:
        operands = [functools.partial(self.evaluate, each) for each in node.values]
        return self._short_circuit(node.op, operands)

    def _short_circuit(self, op: ast.boolop, operands: Sequence[Callable[[], Any]]) -> Any:
        """Each operand's branch follows the last, so that a long chain does not nest."""
        result = operands[0]()
        for operand in operands[1:]:
            sides = (operand, lambda decided=result: decided)
            result = self._either(result, *(sides if isinstance(op, ast.And) else sides[::-1]))
        return result

    def _either(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if not isinstance(test := self.program.truth(condition), Value):
            return then() if test else otherwise()
        result = Variable(self.program, "this expression")
        self.program.branch(test, lambda: result.assign(then()), lambda: result.assign(otherwise()))
        return result.read()

    def _ifexp(self, node: ast.IfExp) -> Any:
        sides = (functools.partial(self.evaluate, each) for each in (node.body, node.orelse))
        return self._either(self.test(node.test), *sides)

    def _compare(self, node: ast.Compare) -> Any:
        def chain(left: Any, place: int) -> Any:
            right = self.evaluate(node.comparators[place])
            holds = self._compared(node.ops[place], left, right)
            if place + 1 == len(node.ops):
                return holds
            return self._either(holds, lambda: chain(right, place + 1), lambda: holds)

        return chain(self.evaluate(node.left), 0)

    def _compared(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        program = self.program
        if isinstance(op, ast.Is | ast.IsNot):
            if is_number(left) and is_number(right):
                raise TypeError("a kernel cannot compare numbers with `is`: use `==`")
            return (left is right) == isinstance(op, ast.Is)
        if isinstance(op, ast.In | ast.NotIn):
            found = Variable(program, "the answer")
            found.assign(False)

            def look_at(item: Any) -> None:
                matches = program.truth(program.operate("equal", left, item))
                found.assign(program.choose(matches, matches, found.read()))

            is_set = isinstance(right, set | frozenset)
            for_each(program, program.watch(tuple, right) if is_set else right, look_at)
            return found.read() if isinstance(op, ast.In) else program.negation(found.read())
        return program.operate(OPS[type(op)], left, right)

    def _generatorexp(self, node: ast.GeneratorExp) -> Generator:
        inner = Scope(self.program, self._caller, self.function, node, self)
        outermost = self.evaluate(node.generators[0].iter)

        def run(body: Callable[[Any], object], unrolls: bool, depth: int = 0) -> None:
            if depth == len(node.generators):
                body(inner.evaluate(node.elt))
                return
            clause = node.generators[depth]

            def turn(item: Any) -> None:
                inner.bind(clause.target, item)
                tests: list[Callable[[], Any]] = [
                    lambda: True,
                    *(functools.partial(inner.test, each) for each in clause.ifs),
                ]
                is_taken = inner._short_circuit(ast.And(), tests)
                if not isinstance(is_taken, Value):
                    if is_taken:
                        run(body, unrolls, depth + 1)
                elif unrolls:
                    raise TypeError("this `if` leaves the number of items unknown: loop over them")
                else:
                    self.program.branch(is_taken, lambda: run(body, unrolls, depth + 1))

            items = inner.evaluate(clause.iter) if depth else outermost
            if not unrolls:
                return for_each(self.program, items, turn)
            for item in items_of(self.program, items):
                turn(item)

        return Generator(run)

    def _call(self, node: ast.Call) -> Any:
        function, arguments = self.evaluate(node.func), self._each(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            more = {keyword.arg: value} if keyword.arg else self.program.entries(value)
            if repeated := keywords.keys() & more.keys():
                raise TypeError(f"the call has two values for {repeated.pop()!r}")
            keywords |= more
        self.at(node)
        try:
            result = self._caller(function, arguments, keywords)
        except Exception as error:
            if is_located(error):
                error.add_note(f"called at {self.file}:{node.lineno}")
            raise
        self.at(node)
        return result
