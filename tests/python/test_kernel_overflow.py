"""Where a kernel's fixed dtypes cannot hold what Python computes, it widens them or says so."""

import math
import os

import numpy as np
import pytest
from backend import DEVICE
from by_element import check, defined

import arrayd as xp

FUNCTIONS = int(os.environ.get("ARRAYD_TEST_EXAMPLES", 100 if DEVICE == "cpu" else 4))
BYTES = np.array([0, 1, 127, 200, 255], np.uint8)
SINGLES = np.array([0, -1, 0.5, 100], np.float32)


def exp_series(x):
    total, factorial = 1.0, 1
    for k in range(1, int(x)):
        factorial *= k
        total += x**k / factorial
    return total


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


@pytest.mark.parametrize(
    "function, fits, beyond",
    [
        (exp_series, 21.0, 22.0),
        (fibonacci, 91, 93),
        (lambda k: 1 / 2 ** int(k), 62, 63),
        (lambda k: (-3) ** int(k), 39, 40),
        (lambda k: 1 << int(k), 62, 63),
        (lambda k: -1 << int(k), 63, 64),
        (lambda k: int(k) ** 3 % 7, 2**21 - 1, 2**21),
        (lambda k: int(k) * int(k) > 5, 3037000499, 3037000500),
        (lambda k: -int(k) - int(k), 2**62, 2**62 + 1),
        (lambda k: math.lcm(k, -3, k % 2) + math.lcm(k % 3, 0), 2**61 + 1, 2**62 + 1),
    ],
)
def test_a_python_integer_is_exact_up_to_64_bits_and_then_an_error(function, fits, beyond):
    check(function, np.array([3, fits]), roundings=8)

    with pytest.raises(ValueError, match=r"overflow.py:\d+.*needs more than 64 bits"):
        xp.kernel(function)([3, beyond]).get()


def scramble(seed):
    state = int(seed)
    for _ in range(5):
        state = state * 6364136223846793005 + 1442695040888963407
        state ^= state << 17
        state &= 2**62 - 1
    return state, state * 0xCC9E2D51 % 2**32


def test_bits_that_are_masked_away_may_overflow():
    check(scramble, np.arange(9))


def test_a_mask_does_not_excuse_another_use():
    def both(x):
        square = int(x) * int(x)
        return square & 255, square >> 60

    with pytest.raises(ValueError, match="64 bits"):
        xp.kernel(both)([2**40])[0].get()


def hundreds(p):
    total = 0
    for _ in range(4):
        total = total + p if p > 150 else total + 100
    return total


@pytest.mark.parametrize(
    "function",
    [hundreds, lambda p: max(p, 128) * 2, lambda p: max(p, 3) - 5 < 0, lambda p: ~max(p, 1) < 0],
)
def test_an_integer_that_may_be_pythons_does_not_wrap_as_a_narrow_one(function):
    with pytest.raises(ValueError, match=r"uint8"):
        xp.kernel(function)(BYTES).get()


def test_a_narrow_integer_wraps_where_only_numpys_gets_so_far():
    def digest(byte):
        h = 0
        for _ in range(9):
            h = h * 31 + byte
        return h, max(byte, 1) * 2

    check(digest, BYTES)
    assert "fail" not in xp.kernel(lambda p: max(p, 0) * 2 + 1).code(BYTES).lower()


def test_a_sum_of_bools_that_may_be_pythons_is_refused():
    def positive(x):
        return True if x > 3 else x > 0

    with pytest.raises(TypeError, match=r"convert it with int\(\)"):
        xp.kernel(lambda x: positive(x) + positive(x))(SINGLES)
    check(lambda x: int(positive(x)) + positive(x), SINGLES)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, tiny: math.log(x if x > 0 else 1e-300),
        lambda x, tiny: math.log(x if x > 0 else tiny),
        lambda x, tiny: math.log(2 + (math.exp(x) if x > 0 else float(x) if x < 0 else x)),
    ],
)
def test_a_python_float_that_a_narrow_one_may_not_hold_widens_it(function):
    check(function, SINGLES, 1e-200, roundings=4)


def test_a_python_float_that_grows_in_a_loop_widens_what_it_meets():
    def last(x):
        weight, kept = 1.0, 0.0
        for _ in range(3):
            kept = float(x if x > 1 else weight)
            weight *= 1e30
        return kept

    check(last, SINGLES)


def test_an_ordinary_python_float_leaves_a_narrow_one_narrow():
    check(lambda x, limit: max(min(x, limit), -limit, -1e30), SINGLES, 0.75, dtypes=[np.float32])


def mixing(random):
    """The source of a function whose variables are Python's integers on some ways only."""

    def term():
        return random.choice(["a", "b", "p", "k", "1", "3", "100"])

    lines = ["def f(p):", "    a, b = 0, 7", "    for k in range(3):"]
    for _ in range(4):
        value = f"{term()} {random.choice(['+', '-', '*', '^', '&'])} {term()}"
        lines.append(f"        if {term()} > {term()}: {random.choice(['a', 'b'])} = {value}")
    return "\n".join([*lines, "    return float(a), b < 0, b > 127\n"])


def test_mixed_integers_give_pythons_result_or_an_error():
    random = np.random.default_rng(0)
    answers = 0
    for _ in range(FUNCTIONS):
        function = defined(source := mixing(random))
        kernel = xp.kernel(function)
        for p in np.array([[0], [2], [50], [127]], random.choice([np.int8, np.uint8])):
            try:
                got = [each.item() for each in kernel(p)]
                # Where NumPy overflows, a kernel may have widened.
                with np.errstate(over="raise"):
                    expected = [*function(p[0])]
            except (ValueError, ArithmeticError):
                continue
            assert got == expected, f"{p!r} in {source}"
            answers += 1
    assert answers > 2 * FUNCTIONS
