"""Statements, calls and sequences in a kernel do what they do in Python."""

import collections
import enum
import functools
import math

import numpy as np
import pytest
from by_element import check, defined
from kernel_cases import KERNELS
from oracle import assert_same

import arrayd

X = np.linspace(-3, 3, 13)
N = np.arange(-3, 10)
TABLE = np.arange(12.0).reshape(4, 3) ** 2


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_of_the_benchmark(name):
    case = KERNELS[name]
    inputs = case.inputs(64)

    assert_same(
        case(arrayd, *inputs).get().ravel(), case.by_element(inputs, np.arange(64)), 4096, 1
    )


def test_break_continue_and_else_belong_to_their_own_loop():
    def f(n):
        count = 0
        for i in range(n):
            k = 0
            while k < i:
                k += 1
                if k % 2:
                    continue
                if k == 6:
                    break
                count += k
            else:
                if i == 4:
                    continue
                count += 100
            if count > 700:
                break
        else:
            return -count
        return count

    check(f, N)


def test_a_range_takes_any_step_and_stops_before_its_counter_wraps():
    def f(start, stop, step):
        count, last = 0, 0
        for last in range(start, stop, step):  # noqa: B007
            count += 1
        return count, last

    check(f, N[::3, None, None], N[::2, None], np.array([-4, -1, 1, 3]))
    ends = np.array([-(2**63), -(2**63) + 5, 0, 2**63 - 5, 2**63 - 1])
    check(f, ends[:, None, None], ends[:, None], np.array([-(2**63), -(2**62), 2**62, 2**63 - 1]))
    with pytest.raises(ValueError, match="step of a range must not be zero"):
        arrayd.kernel(f)(0, 5, N)[0].get()


def test_assigning_to_the_counter_or_the_bound_does_not_change_the_turns():
    def f(n):
        total = 0
        for i in range(n):
            i *= 2
            n -= 1
            total += i
        for k in range(3):
            square = k * k
        return total, n, k, square

    check(f, N)


def test_variables_that_rotate_in_a_loop():
    def f(n):
        a, b, c = 0, 1, 2
        for _ in range(n):
            a, b, c = b, c, a
            a, b = b, a + b
        return a, b, c

    check(f, N)


def test_and_or_and_chains_skip_what_python_skips():
    def f(i, table):
        inside = 0 <= i < len(table) and table[i] > 3
        return inside, (i < 0 or i > 11 or table[i] < 9), (-1 < i < 12 > table[i]), i and 5, not i

    check(f, N * 2, table=TABLE.ravel())


def test_a_long_chain_of_elif_is_within_the_limit_on_nesting():
    clauses = "".join(f"    elif n == {k}:\n        y = math.sin(n * {k})\n" for k in range(1, 40))
    source = f"def f(n):\n    y = 2.0\n    if n == 0:\n        y = 1.0\n{clauses}    return y"

    check(defined(source), N * 5, roundings=4)


def test_many_loops_within_each_other():
    loops = "".join(f"{' ' * k}for i{k} in range(n):\n" for k in range(1, 15))

    check(
        defined(f"def f(n):\n total = 0\n{loops}{' ' * 15}total += i1 + 1\n return total"),
        np.arange(2),
    )


def test_tuples_are_packed_unpacked_and_indexed():
    def f(x, n):
        pair = (x, n) if x > 0 else (-x, 2 * n)
        first, (second, *rest), last = 1, (*pair, 3, 4), pair[::-1] + pair
        y: float = (z := first + second) * 2
        return (
            y,
            z,
            sum(rest),
            last[0],
            len(last),
            (x, y, z)[n % 6 - 3],
            n in (1, 5),
            n not in range(4),
        )

    check(f, X, N)


def test_a_tuple_of_one_result_stays_a_tuple():
    (result,) = arrayd.kernel(lambda x: (x + 1,))(X)

    assert_same(result.get(), X + 1)


def test_a_whole_array_has_its_shape_and_takes_negative_indices():
    def f(i, table):
        rows, columns = table.shape
        x, _, z = table[i % rows]
        facts = table.size, table.ndim, len(table[0]), table.dtype.type(columns)
        return table[-1, i % 3], table[i % 4][-2], x + z, *facts

    check(f, N, table=TABLE)
    check(f, N.astype(np.uint8), table=np.arange(40, dtype=np.int8).reshape(5, 8)[::-1, 1::3])


def test_loops_over_arrays_tuples_and_iterators():
    def f(x, table):
        total = 0.0
        for place, row in enumerate(table, 1):
            for weight, entry in zip((1, 0.5, x), reversed(row), strict=True):
                total += place * weight * entry
        for k in reversed(range(1, len(table), 2)):
            total = total / 2 + k
        return total

    check(f, X, table=TABLE)


def test_generators_within_sum_any_and_all():
    def f(x, table):
        i = 7
        total = sum(entry * x for row in table for entry in row if entry > 4 if entry != 49)
        finds = any(table[i, 0] > 5 + x for i in range(100))
        return total, finds, all(x < each for each in (1, 2)), math.prod(i for i in range(1, 5)), i

    check(f, X, table=TABLE)


def test_min_and_max_of_arrays_and_generators():
    def f(n, table):
        return max(table), min(abs(entry - n) for entry in table if entry > n)

    table = np.array([4, -2, 11, 7], np.int8)
    check(f, N.astype(np.int8), table=table)
    with pytest.raises(ValueError, match="of no items"):
        arrayd.kernel(f, whole="table")(N + 2, table)[0].get()


def scaled(x, factor=2, /, *more, offset=0.5, **named):
    return x * factor + offset + sum(more), later(**named)


def later(bonus=1):
    return bonus


@arrayd.kernel(whole="table")
def row_total(i, table):
    total = 0.0
    for entry in table[i]:
        total += entry
    return total


def test_calls_of_python_functions_bind_their_arguments_as_python_does():
    def f(x):
        return *scaled(x), *scaled(x, 3, x, 1, offset=x), *scaled(*(x, 4), bonus=x), later()

    check(f, X)


def test_a_kernel_calls_another_and_passes_on_a_whole_array():
    outer = arrayd.kernel(
        lambda i, table: row_total(i, table) - row_total(table=table, i=0), ["table"]
    )

    assert_same(outer(np.arange(4), TABLE).get(), TABLE.sum(1) - TABLE[0].sum())


def test_functions_defined_within_a_kernel_see_its_variables():
    def f(x):
        def shifted(y, by=x):
            return y + by + level

        def apply(function, times):
            y = 0.0
            for _ in range(times):
                y = function(y)
            return y

        level = 1
        x = x * 10
        first = apply(shifted, 2)
        level = x
        return first, apply(lambda y: shifted(y, 0) / 2, 3)

    check(f, X)


Point = collections.namedtuple("Point", "x y")


class Shape(enum.Enum):
    ROUND = 1
    SQUARE = 2


class Model:
    def __init__(self):
        self.__centre, self.shape = Point(0.5, 2), Shape.ROUND
        self.settings = {"mode": "fast", "weights": [1, 2.5], "limit": None}

    def distance(self, x):
        centre = self.__centre
        return abs(x - centre.x) if self.shape == Shape.ROUND else centre.y

    def __call__(self, x, y):
        if self.settings["mode"] in ("fast", "faster") and self.settings["limit"] is None:
            return self.distance(x) * self.settings["weights"][1] + y
        return 0


def test_methods_partials_and_callable_objects():
    check(Model(), X, 1)
    check(Model().distance, X)
    check(functools.partial(scaled, offset=3), X)
    check(math.sin, X, roundings=4)


def test_constant_tables_take_computed_indices():
    days, pairs, host = (31, 28, 31, 30), ((1, 0.5), (2, 0.25)), TABLE.astype(np.float32)

    def f(n):
        a, b = pairs[n % 2]
        return days[n % 4] * np.int16(2), a, b, host[n % 4, 1], host[1, -1], len(host)

    check(f, N)
    check(lambda x, terms=LONG: sum(k * x for k in terms), X)


LONG = tuple(range(5000))


def test_raise_and_assert_fail_the_call_only_if_an_element_gets_there():
    def f(x):
        assert x != 100
        if x > 50:
            raise ValueError(f"{x} is too large")
        if x < -50:
            raise OverflowError
        return x + 1

    check(f, X)
    line = f.__code__.co_firstlineno
    messages = {
        100: f":{line + 1} in f: assertion failed: x != 100",
        60: f":{line + 3} in f: {{x}} is too large",
        -60: f":{line + 5} in f: OverflowError",
    }
    for x, message in messages.items():
        with pytest.raises(ValueError) as caught:
            arrayd.kernel(f)(np.r_[X, x]).get()
        assert str(caught.value).endswith(__file__ + message)


def test_a_helper_that_always_raises_ends_only_its_own_path():
    def refuse():
        raise ValueError("not this one")

    def f(x):
        return (refuse() + 1 if x > 50 else x), 1

    check(f, X)
    with pytest.raises(ValueError, match="not this one"):
        arrayd.kernel(f)(X + 50)[0].get()
    with pytest.raises(ValueError, match="not this one"):
        arrayd.kernel(lambda x: (x, refuse()))(X)
