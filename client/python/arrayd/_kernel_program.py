"""One translation of a kernel: its numbers and variables, and what it has read from outside.

While it runs, a number is a KernelValue if it may differ between elements or calls. Every other
object, and every number that is known, stands for itself.
"""

import contextlib
import enum
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from . import _core
from ._arguments import Array, Host

Value = _core.KernelValue
NUMBERS = int, float, complex, np.generic
ARRAYS = Array, np.ndarray

_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "pow": operator.pow,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift": operator.lshift,
    "bitwise_right_shift": operator.rshift,
    "bitwise_invert": operator.invert,
    "negative": operator.neg,
    "abs": operator.abs,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
_OPERATORS |= _COMPARISONS
# Of integers that a uint64 holds, these give another.
_WITHIN_UNSIGNED = {
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bitwise_right_shift",
    "floor_divide",
    "remainder",
}


class Guard(NamedTuple):
    """A translation holds for as long as `getter(*arguments)` gives the same."""

    getter: Callable[..., object]
    arguments: tuple[object, ...]
    expected: object


class Version(NamedTuple):
    """A kernel for one list of argument types. client/python/kernel.cc reads it by position."""

    built: _core.BuiltKernel
    guards: tuple[Guard, ...]
    extra_operands: tuple[object, ...]  # The arrays that the function closes over.
    gives_tuple: bool
    dtypes: tuple[np.dtype[Any], ...]  # Of the results.


class Symbol:
    """Stands for an object that exists only while the kernel runs."""

    description: ClassVar[str]


class DeadEnd(BaseException):
    """No element gets past the expression that is being translated."""


def is_number(thing: object) -> bool:
    is_scalar = isinstance(thing, ARRAYS) and thing.ndim == 0
    return is_scalar or isinstance(thing, (Value, *NUMBERS))


def is_known(thing: object) -> bool:
    """Whether it cannot change, and Python itself can compute with it."""
    if isinstance(thing, tuple):
        return all(map(is_known, thing))
    return thing is None or isinstance(thing, (*NUMBERS, str, np.dtype, type, enum.Enum))


def is_long_and_known(items: tuple[object, ...]) -> bool:
    """Such a tuple is a table: it is not taken apart, and a loop over it is not unrolled."""
    return len(items) > 64 and is_known(items)


def is_huge(thing: object) -> bool:
    return isinstance(thing, int) and not -(1 << 63) <= thing < 1 << 64


def describe(thing: object) -> str:
    if thing is None:
        return "None"
    if is_number(thing):
        return "a number"
    if isinstance(thing, ARRAYS):
        return "an array"
    return thing.description if isinstance(thing, Symbol) else f"a {type(thing).__name__}"


def settled(value: Value) -> Any:
    known = value.known()
    return value if known is None else known


def computed(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """What Python makes of known arguments, or NotImplemented if it is left to the kernel."""
    if all(map(is_known, (*arguments, *keywords.values()))):
        # Such as a division by zero, which no element may ever come to.
        with contextlib.suppress(ArithmeticError, ValueError), np.errstate(all="ignore"):
            result = function(*arguments, **keywords)
            return result[()] if isinstance(result, np.ndarray) else result
    return NotImplemented


class Program:
    def __init__(self, name: str) -> None:
        self.builder = _core.KernelBuilder(as_text(name))
        self.failures: set[str] = set()
        self._place = name
        self._guards: dict[Hashable, Guard] = {}
        self._extras: dict[int, tuple[object, Any]] = {}
        self._tables: dict[Hashable, Host] = {}
        self._layouts: dict[Hashable, int] = {}
        self._layouts_by_number: list[Any] = []

    def at(self, place: str) -> None:
        self._place = place
        self.builder.at(as_text(place))

    def watch(self, getter: Callable[..., Any], *arguments: Any) -> Any:
        """Reads something that may change between calls, which then translate again."""
        key = getter, id(arguments[0]), *arguments[1:]
        if key not in self._guards:
            self._guards[key] = Guard(getter, arguments, getter(*arguments))
        return self._guards[key].expected

    def entries(self, mapping: Mapping[str, Any] | None) -> dict[str, Any]:
        return dict(self.watch(_pairs, mapping))

    def operand(self, array: Any) -> Any:
        """The parameter for an array that the function closes over, which each call passes anew."""
        if id(array) not in self._extras:
            dtype, rank = self.watch(getattr, array, "dtype"), self.watch(getattr, array, "ndim")
            given = _core.ArgumentType(_core.native_dtype(dtype), rank)
            add = self.builder.whole if rank else self.builder.parameter
            self._extras[id(array)] = array, add(given)
        return self._extras[id(array)][1]

    def table_of(self, numbers: tuple[Any, ...]) -> Host:
        """Known numbers as an array, which is the same for the same numbers."""
        if any(map(is_huge, numbers)):
            raise OverflowError("an integer in this tuple does not fit in 64 bits")
        table = np.array(numbers, _common_dtype(numbers))
        return self._tables.setdefault((table.dtype, table.tobytes()), table)

    def finish(self, results: Sequence[object], gives_tuple: bool) -> Version:
        values = [*map(self.value, results)]
        built, dtypes = self.builder.finish(values), tuple(each.dtype for each in values)
        extras = tuple(array for array, _ in self._extras.values())
        return Version(built, tuple(self._guards.values()), extras, gives_tuple, dtypes)

    def value(self, number: object) -> Value:
        if isinstance(number, Value):
            return number
        if isinstance(number, NUMBERS):
            return self.builder.constant(number)
        if is_number(number):
            scalar: Value = self.operand(number)
            return scalar
        is_array = describe(number) == "an array"
        advice = ": index it, or pass it as an argument that is not `whole`" if is_array else ""
        raise TypeError(f"a kernel computes with numbers, but this is {describe(number)}{advice}")

    def dtype(self, number: object) -> np.dtype[Any]:
        return self.value(number).dtype

    def operate(self, name: str, *operands: Any) -> Any:
        """Python's operator for the op of that name."""
        if (result := computed(_OPERATORS[name], *operands)) is not NotImplemented:
            return result
        if name == "add" and all(isinstance(each, tuple) for each in operands):
            return operands[0] + operands[1]
        if any(map(is_huge, operands)):
            operands = self._without_huge(name, operands)
        try:
            values = [*map(self.value, operands)]
            if name in _WITHIN_UNSIGNED and _may_be_beyond_signed(values):
                result = self.ufunc(name, *(self.cast(each, np.uint64) for each in values))
                return self.between(result, 0, (1 << 64) - 1)
            return settled(self.builder.operate(name, values))
        except OverflowError as error:
            if not any(isinstance(each, int) and each >= 1 << 63 for each in operands):
                raise
            raise OverflowError(
                f"{error}. A kernel computes Python's integers in int64. For arithmetic modulo "
                "2**64, convert with np.uint64(), which wraps without a mask or `% 2**64`"
            ) from None

    def between(self, integer: object, least: int, greatest: int) -> Any:
        """As a Python integer, which is known to be within these bounds."""
        return settled(self.value(integer).between(self.value(least), self.value(greatest)))

    def _without_huge(self, name: str, operands: tuple[Any, ...]) -> tuple[Any, ...]:
        if name == "divide" or any(
            not is_huge(each) and self.dtype(each).kind not in "biu" for each in operands
        ):
            return tuple(float(each) if is_huge(each) else each for each in operands)
        if name in _COMPARISONS:
            return tuple(np.inf * np.sign(each) if is_huge(each) else each for each in operands)
        return operands

    def ufunc(self, name: str, *operands: object) -> Any:
        results = tuple(map(settled, self.builder.call(name, [*map(self.value, operands)])))
        return results if len(results) > 1 else results[0]

    def cast(self, number: object, dtype: Any) -> Any:
        return settled(self.builder.cast(self.value(number), _core.native_dtype(dtype)))

    def weaken(self, number: object, kind: type) -> Any:
        """As `kind(number)`, for Python's bool, int, float or complex."""
        if (result := computed(kind, number)) is not NotImplemented:
            return result
        return settled(self.builder.weaken(self.value(number), np.dtype(kind)))

    def choose(self, condition: object, a: object, b: object) -> Any:
        if not isinstance(test := self.truth(condition), Value):
            return a if test else b
        return settled(self.builder.choose(test, self.value(a), self.value(b)))

    def truth(self, thing: object) -> Any:
        if isinstance(thing, tuple):
            return bool(thing)
        if is_known(thing) or is_number(thing) or isinstance(thing, ARRAYS):
            return self.weaken(thing, bool)
        if isinstance(thing, Symbol):
            raise TypeError(f"a kernel cannot test the truth of {describe(thing)}")
        return self.watch(bool, thing)

    def negation(self, thing: object) -> Any:
        return self.weaken(self.ufunc("logical_not", self.truth(thing)), bool)

    def branch(
        self, condition: object, then: Callable[[], object], otherwise: Callable[[], object] = tuple
    ) -> None:
        test = self.value(self.truth(condition))
        self.builder.branch(test, until_dead_end(then), until_dead_end(otherwise))

    def block(self, body: Callable[[int], object]) -> None:
        """The body gets the number by which it can leave."""
        self.builder.block(until_dead_end(body))

    def fail(self, message: str) -> None:
        self.builder.fail(as_text(message))
        self.failures.add(f"{self._place}: {message}")

    def number_of(self, layout: Any) -> int:
        """The same only for layouts that are equal."""
        number = self._layouts.setdefault(layout, len(self._layouts))
        if number == len(self._layouts_by_number):
            self._layouts_by_number.append(layout)
        return number

    def layout_numbered(self, number: int) -> Any:
        return self._layouts_by_number[number]


def _pairs(mapping: Mapping[str, Any] | None) -> tuple[tuple[str, Any], ...]:
    return tuple((mapping or {}).items())


def _may_be_beyond_signed(values: list[Value]) -> bool:
    """Whether all are Python's integers, and a computed one has had to be kept in a uint64."""
    return all(each.weak and each.dtype.kind in "iu" for each in values) and any(
        each.dtype.kind == "u" and each.known() is None for each in values
    )


def _common_dtype(numbers: tuple[Any, ...]) -> np.dtype[Any]:
    dtype = np.result_type(*{type(each): each for each in numbers}.values())
    is_beyond_signed = dtype.kind == "i" and max(numbers) >= 1 << 63
    return np.dtype(np.uint64) if is_beyond_signed else dtype


def until_dead_end(body: Callable[..., object]) -> Callable[..., None]:
    def run(*arguments: object) -> None:
        with contextlib.suppress(DeadEnd):
            body(*arguments)

    return run


def as_text(text: str) -> str:
    """What the daemon can take, even if it is the name of a file in no encoding."""
    return text.encode(errors="backslashreplace").decode().replace("\0", " ")


class _Fixed:
    """The part of a layout for an object that is no number of the kernel."""

    def __init__(self, thing: object) -> None:
        self.thing = thing
        self._key = (type(thing), thing) if isinstance(thing, int | str) else id(thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Fixed) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class Variable:
    """Holds any object, as variables of the builder: one for each number, and one for the layout.

    A layout is None for a number, a _Fixed, or a tuple's class and the layouts of its items. Its
    number stays a constant only if every way to a place agrees on it.
    """

    def __init__(self, program: Program, name: str) -> None:
        self._program, self._name = program, name
        self._layout = program.builder.variable()
        self.numbers: list[int] = []

    def assign(self, thing: object) -> None:
        builder, numbers = self._program.builder, list[Value]()
        layout = self._program.number_of(self._split(thing, numbers))
        builder.assign(self._layout, builder.constant(layout))
        self.numbers += [builder.variable() for _ in numbers[len(self.numbers) :]]
        for variable, value in zip(self.numbers, numbers, strict=False):
            builder.assign(variable, value)

    def read(self) -> Any:
        if not self._program.builder.is_reachable():
            raise DeadEnd
        layout = self._program.builder.read(self._layout)
        if layout is None:
            raise UnboundLocalError(
                f"{self._name} may be read before it is assigned: give it a value before the `if` "
                "or the loop that assigns it"
            )
        if not isinstance(number := layout.known(), int):
            raise TypeError(
                f"{self._name} must be a number on every path that leads here, or a tuple of the "
                "same length, or the very same object. It cannot be None on only some of them, "
                "nor an integer beyond 64 bits"
            )
        return self._join(self._program.layout_numbered(number), iter(self.numbers))

    def _split(self, thing: object, numbers: list[Value]) -> Hashable:
        if isinstance(thing, tuple) and not is_long_and_known(thing):
            return type(thing), *(self._split(each, numbers) for each in thing)
        if not is_number(thing) or is_huge(thing):
            return _Fixed(thing)
        numbers.append(self._program.value(thing))
        return None

    def _join(self, layout: Any, variables: Iterator[int]) -> Any:
        if isinstance(layout, _Fixed):
            return layout.thing
        if layout is not None:
            return tuple.__new__(layout[0], [self._join(each, variables) for each in layout[1:]])
        try:
            value = self._program.builder.read(next(variables))
        except TypeError:
            raise TypeError(
                f"{self._name} may be a uint64 or a signed integer, and no integer dtype holds "
                "both: convert one of them, with np.int64() or np.uint64()"
            ) from None
        assert value is not None
        return settled(value)
