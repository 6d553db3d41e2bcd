"""What a kernel can index or loop over: tuples, arrays, ranges and the iterators made of them."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._kernel_program import (
    ARRAYS,
    NUMBERS,
    Program,
    Symbol,
    Value,
    describe,
    is_known,
    is_long_and_known,
    is_number,
    until_dead_end,
)


@dataclass(frozen=True, eq=False)
class Table(Symbol):
    """An array to index: a `whole` argument, or one that the function closes over."""

    description = "an array"

    source: Any  # A KernelWhole, or the array.
    dtype: np.dtype[Any]
    rank: int
    indices: tuple[Any, ...] = ()  # Those that it has been given, as in `table[i]` of a matrix.


@dataclass(frozen=True, eq=False)
class Range(Symbol):
    description = "a range"

    start: Any
    stop: Any
    step: Any


@dataclass(frozen=True, eq=False)
class Series(Symbol):
    """Items by their positions. Those of a tuple may differ in kind, so its loops are unrolled."""

    description = "an iterator"

    length: Any
    item: Callable[[Any], Any]
    is_unrolled: bool = False


@dataclass(frozen=True, eq=False)
class Generator(Symbol):
    """`run` calls a function with each item. If told to unroll, it adds no loop or branch."""

    description = "a generator"

    run: Callable[[Callable[[Any], object], bool], None]


def normalized(program: Program, thing: Any) -> Any:
    """A sequence from outside the function, in the form that the translation works with."""
    if isinstance(thing, list):
        return program.watch(tuple, thing)
    if isinstance(thing, range):
        return Range(thing.start, thing.stop, thing.step)
    if isinstance(thing, ARRAYS) and (rank := program.watch(getattr, thing, "ndim")):
        return Table(thing, program.watch(getattr, thing, "dtype"), rank)
    return thing


def shape_of(program: Program, table: Table) -> tuple[Any, ...]:
    if isinstance(table.source, _core.KernelWhole):
        shape = tuple(program.builder.extent(table.source, axis) for axis in range(table.rank))
    else:
        shape = program.watch(getattr, table.source, "shape")
    return shape[len(table.indices) :]


def length_of(program: Program, thing: Any) -> Any:
    sequence = normalized(program, thing)
    if isinstance(sequence, tuple | str):
        return len(sequence)
    if isinstance(sequence, Table | Range):
        return as_series(program, sequence).length
    raise TypeError(f"a kernel cannot take the length of {describe(thing)}")


def index(program: Program, thing: Any, key: Any) -> Any:
    if isinstance(thing, Mapping) and is_known(key):
        if key not in thing:
            raise IndexError(f"the {type(thing).__name__} has no key {key!r}")
        return program.watch(operator.getitem, thing, key)
    sequence = normalized(program, thing)
    if isinstance(sequence, Table):
        return _index_table(program, sequence, key if isinstance(key, tuple) else (key,))
    if not isinstance(sequence, tuple):
        advice = ": to index an argument, name it in `whole`" if is_number(thing) else ""
        raise TypeError(f"a kernel cannot index {describe(thing)}{advice}")
    if isinstance(key, slice) and is_known((key.start, key.stop, key.step)):
        return sequence[key]
    return sequence[key] if is_known(key) else _pick(program, sequence, key)


def _index_table(program: Program, table: Table, keys: tuple[Any, ...]) -> Any:
    if not all(map(is_number, keys)):
        raise TypeError("a kernel indexes an array with integers only: loop over the positions")
    indices = table.indices + keys
    if len(indices) < table.rank:
        return Table(table.source, table.dtype, table.rank, indices)
    source = table.source
    # An element that is known need not keep the kernel from being fused.
    if isinstance(source, np.ndarray) and all(type(each) is int for each in indices):
        shape = program.watch(getattr, source, "shape")
        if len(indices) == table.rank and all(
            -size <= each < size for each, size in zip(indices, shape, strict=True)
        ):
            return program.watch(operator.getitem, source, indices)
    whole = source if isinstance(source, _core.KernelWhole) else program.operand(source)
    return program.builder.gather(whole, [*map(program.value, indices)])


def _pick(program: Program, items: tuple[Any, ...], key: Any) -> Any:
    """An item of a tuple, at a position that is not known."""
    if not items or not is_number(key) or program.dtype(key).kind not in "biu":
        raise TypeError("a kernel indexes a tuple with an integer, or with a slice of constants")
    position = program.weaken(key, int) if program.dtype(key).kind == "b" else key
    items = tuple(normalized(program, each) if isinstance(each, list) else each for each in items)
    if all(isinstance(each, tuple) and len(each) == len(items[0]) for each in items):
        return tuple(_pick(program, column, key) for column in zip(*items, strict=True))
    if all(isinstance(each, NUMBERS) for each in items):
        table = program.table_of(items)
        element = program.builder.gather(program.operand(table), [program.value(position)])
        if any(isinstance(each, np.generic) for each in items):
            return element
        if table.dtype.kind in "iu":
            return program.between(element, int(table.min()), int(table.max()))
        return program.weaken(element, type(table.item(0)))
    if not all(map(is_number, items)):
        raise TypeError(
            "for a computed index, the items must all be numbers, or all be tuples or lists of "
            "one length: pad them, or make one array of them"
        )
    position = program.weaken(position, int)
    for test in (("less", position, -len(items)), ("greater_equal", position, len(items))):
        program.branch(program.operate(*test), lambda: program.fail("tuple index out of range"))
    is_negative = program.operate("less", position, 0)
    position = program.choose(is_negative, program.operate("add", position, len(items)), position)
    chosen = items[0]
    for place, item in enumerate(items[1:], start=1):
        chosen = program.choose(program.operate("equal", position, place), item, chosen)
    return chosen


def as_series(program: Program, thing: Any) -> Series:
    sequence = normalized(program, thing)
    item = functools.partial(index, program, sequence)
    if isinstance(sequence, Series):
        return sequence
    if isinstance(sequence, tuple):
        return Series(len(sequence), item, is_unrolled=not is_long_and_known(sequence))
    if isinstance(sequence, Table):
        return Series(shape_of(program, sequence)[0], item)
    if not isinstance(sequence, Range):
        advice = ": to loop over an argument, name it in `whole`" if is_number(thing) else ""
        raise TypeError(f"a kernel cannot take items from {describe(thing)}{advice}")
    start, step, operate = sequence.start, sequence.step, program.operate
    program.branch(
        operate("equal", step, 0), lambda: program.fail("the step of a range must not be zero")
    )
    turns = operate(
        "negative", operate("floor_divide", operate("subtract", start, sequence.stop), step)
    )
    length = program.choose(operate("less", turns, 0), 0, turns)
    return Series(length, lambda i: operate("add", start, operate("multiply", i, step)))


def items_of(program: Program, thing: Any) -> tuple[Any, ...]:
    """All the items of something whose length is known."""
    if isinstance(thing, Generator):
        items: list[Any] = []
        thing.run(items.append, True)
        return tuple(items)
    series = as_series(program, thing)
    if isinstance(series.length, Value):
        raise TypeError(f"the length of {describe(thing)} is not known here: loop over it")
    return tuple(map(series.item, range(series.length)))


def for_each(
    program: Program, thing: Any, body: Callable[[Any], object], changing: Sequence[int] = ()
) -> None:
    """`changing` has variables of the builder that the body is likely to assign."""
    sequence = normalized(program, thing)
    if isinstance(sequence, Generator):
        return sequence.run(body, False)
    if isinstance(sequence, Range):
        start, stop, step = map(program.value, (sequence.start, sequence.stop, sequence.step))
        return program.builder.count(start, stop, step, until_dead_end(body), changing)
    series = as_series(program, sequence)
    if not series.is_unrolled:
        return for_each(
            program, Range(0, series.length, 1), lambda i: body(series.item(i)), changing
        )
    for position in range(series.length):
        if program.builder.is_reachable():
            body(series.item(position))
