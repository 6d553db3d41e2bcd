"""Python's built-in functions in a kernel."""

import functools
import operator
from typing import Any

from ._kernel_library import (
    TRANSLATIONS,
    Translation,
    as_python_number,
    is_integer,
    is_weak,
    translates,
)
from ._kernel_numpy import rounded_to
from ._kernel_program import Program, Value, Variable
from ._kernel_sequences import Range, Series, as_series, for_each, items_of, length_of


def _convert(kind: type) -> Translation:
    return lambda program, x, /: program.weaken(x, kind)


TRANSLATIONS |= {int: _convert(int), float: _convert(float), bool: Program.truth, len: length_of}
TRANSLATIONS[abs] = lambda program, x, /: program.operate("abs", x)
TRANSLATIONS[pow] = lambda program, base, exp: program.operate("pow", base, exp)
TRANSLATIONS[tuple] = lambda program, items=(), /: items_of(program, items)


@translates(complex)
def _complex(program: Program, real: Any, imag: Any = None) -> Any:
    if imag is None:
        return program.weaken(real, complex)
    parts = (program.value(program.weaken(each, float)) for each in (real, imag))
    return program.weaken(program.builder.complex(*parts), complex)


@translates(divmod)
def _divmod(program: Program, a: Any, b: Any, /) -> Any:
    return program.operate("floor_divide", a, b), program.operate("remainder", a, b)


def to_integer(name: str, program: Program, number: Any, /) -> Any:
    whole = number if is_integer(program, number) else program.ufunc(name, number)
    return program.weaken(whole, int)


@translates(round)
def _round(program: Program, number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return to_integer("rint", program, number)
    if is_weak(program, number) and not is_integer(program, number):
        raise TypeError(
            "a kernel cannot round a Python float in decimal, as `round` does: use numpy.round, "
            "which may take a tie the other way"
        )
    rounded = rounded_to(program, number, ndigits)
    return as_python_number(program, rounded) if is_weak(program, number) else rounded


def _extreme(is_better: str, program: Program, /, *candidates: Any) -> Any:
    """As in Python, the first stays unless another is better, even if it is NaN."""
    best, is_empty = Variable(program, "the best"), Variable(program, "the lack of items")
    best.assign(False)  # It takes any dtype that it meets.
    is_empty.assign(True)

    def consider(item: object) -> None:
        so_far = best.read()
        wins = program.choose(is_empty.read(), True, program.operate(is_better, item, so_far))
        best.assign(program.choose(wins, item, so_far))
        is_empty.assign(False)

    for_each(program, candidates[0] if len(candidates) == 1 else candidates, consider)
    program.branch(is_empty.read(), lambda: program.fail("min() or max() of no items"))
    return best.read()


TRANSLATIONS[min] = functools.partial(_extreme, "less")
TRANSLATIONS[max] = functools.partial(_extreme, "greater")


def accumulate(op: str, program: Program, items: Any, start: Any) -> Any:
    total = Variable(program, "the total")
    total.assign(start)
    for_each(program, items, lambda item: total.assign(program.operate(op, total.read(), item)))
    return total.read()


TRANSLATIONS[sum] = lambda program, items, /, start=0: accumulate("add", program, items, start)


def _has_truth(wanted: bool, program: Program, items: Any, /) -> Any:
    """`wanted` as soon as an item has that truth, and otherwise the opposite."""
    answer = Variable(program, "the answer")

    def search(scope: int) -> None:
        def found() -> None:
            answer.assign(wanted)
            program.builder.leave(scope)

        def test(item: object) -> None:
            program.branch(item if wanted else program.negation(item), found)

        for_each(program, items, test)
        answer.assign(not wanted)

    program.block(search)
    return answer.read()


TRANSLATIONS[any] = functools.partial(_has_truth, True)
TRANSLATIONS[all] = functools.partial(_has_truth, False)


@translates(range)
def _range(program: Program, /, *bounds: Any) -> Range:
    if not 1 <= len(bounds) <= 3:
        raise TypeError("range takes 1 to 3 arguments")
    given = [as_index(program, each) for each in bounds]
    return Range(*(given if len(given) > 1 else [0, *given]), *([1] if len(given) < 3 else []))


@translates(operator.index)
def as_index(program: Program, number: Any, /) -> Any:
    dtype = program.dtype(number)
    if dtype.kind not in "iu" and not (dtype.kind == "b" and is_weak(program, number)):
        raise TypeError(f"this must be an integer, not {dtype}: convert it with int()")
    return program.weaken(number, int)


@translates(enumerate)
def _enumerate(program: Program, iterable: Any, start: Any = 0) -> Series:
    series, first = as_series(program, iterable), as_index(program, start)
    return Series(
        series.length,
        lambda i: (program.operate("add", first, i), series.item(i)),
        series.is_unrolled,
    )


@translates(reversed)
def _reversed(program: Program, sequence: Any, /) -> Series:
    series = as_series(program, sequence)
    last = program.operate("subtract", series.length, 1)
    return Series(
        series.length,
        lambda i: series.item(program.operate("subtract", last, i)),
        series.is_unrolled,
    )


@translates(zip)
def _zip(program: Program, /, *iterables: Any, strict: bool = False) -> Series:
    each = [as_series(program, iterable) for iterable in iterables]
    lengths = tuple(series.length for series in each) or (0,)
    for other in lengths[1:] if strict else ():
        differs = program.operate("not_equal", other, lengths[0])
        program.branch(differs, lambda: program.fail("zip() got sequences of different lengths"))
    length = _extreme("less", program, lengths)
    is_unrolled = any(series.is_unrolled for series in each) and not isinstance(length, Value)
    return Series(length, lambda i: tuple(series.item(i) for series in each), is_unrolled)
