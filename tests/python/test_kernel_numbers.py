"""Operators, functions and promotion in a kernel are those of Python and NumPy on scalars."""

import cmath
import itertools
import math
import operator
import random

import numpy as np
import pytest
from backend import DEVICE
from by_element import by_element, check, defined, quietly
from oracle import assert_same
from random_kernels import samples

import arrayd

ON_CPU = DEVICE == "cpu"
X = np.array([-7.5, -2.5, -1.0, -0.0, 0.0, 0.3, 0.5, 1.5, 2.5, 8.0, 1e10])
ODD = np.array([np.nan, np.inf, -np.inf, -0.0, 0.0, 1.5, -2.0])
SHARE = np.linspace(0.05, 0.95, 7)
N = np.arange(-6, 7, dtype=np.int32)
Z = np.array([1 + 2j, -0.5 + 0.25j, 3j, -2 - 1j])
KINDS = [np.bool_, np.int8, np.uint8, np.int64, np.uint64, np.float16, np.float32, np.float64]


def sample(kind, seed=0):
    return (
        Z.repeat(3).astype(kind)
        if kind is np.complex64
        else samples(kind, 12, np.random.default_rng(seed))
    )


def outcome(call):
    """None if it refuses the operands' types, or finds that a number does not fit."""
    try:
        results = quietly(call)
    except (TypeError, OverflowError):
        return None
    try:
        return [np.asarray(each) for each in (results if type(results) is tuple else [results])]
    except ValueError as error:
        assert "out of bounds" in str(error)
        return None


UFUNCS = sorted(
    {each for each in vars(arrayd).values() if isinstance(each, arrayd.ufunc)}, key=repr
)
COMPOSED = [arrayd.frexp, arrayd.logaddexp2, arrayd.exp2]


@pytest.mark.parametrize("function", UFUNCS if ON_CPU else COMPOSED, ids=lambda f: f.__name__)
def test_an_elementwise_function_gives_what_it_gives_for_arrays(function):
    kernel = arrayd.kernel(function)
    kinds = [*KINDS, np.complex64] if ON_CPU else [np.float32]
    for pair in itertools.product(kinds, repeat=function.nin):
        hosts = [sample(kind, seed) for seed, kind in enumerate(pair)]
        if function is arrayd.pow and hosts[1].dtype.kind == "i":
            hosts[1] %= 5
        arrays = [*map(arrayd.asarray, hosts)]
        ours, theirs = (outcome(lambda f=f, arrays=arrays: f(*arrays)) for f in (kernel, function))
        assert (ours is None) == (theirs is None), pair
        for one, other in zip(ours or (), theirs or (), strict=True):
            assert_same(one, other)


@pytest.mark.parametrize(
    "symbol", ["+", "*", "/", "//", "%", "&", ">>", "<", "=="] if ON_CPU else ["<"]
)
def test_an_operator_takes_a_python_number_as_weak_whether_it_is_written_or_passed(symbol):
    passed = defined(f"f = lambda x, n: (x {symbol} n, n {symbol} x)")
    for kind, number in itertools.product(
        KINDS if ON_CPU else [np.uint64], [True, 3, -3, 300, 2**63, 0.1]
    ):
        written, x = defined(f"f = lambda x: (x {symbol} n, n {symbol} x)", n=number), sample(kind)
        expected = outcome(lambda x=x, n=number: passed(x, n))
        for function, arguments in (passed, (x, number)), (written, (x,)):
            results = outcome(lambda f=function, given=arguments: arrayd.kernel(f)(*given))
            assert (results is None) == (expected is None), (kind, number)
            for ours, theirs in zip(results or (), expected or (), strict=True):
                assert_same(ours, theirs)


def test_pythons_own_numbers_follow_pythons_rules():
    def f(n, x):
        i, yes = int(n), bool(n > 0)
        small = np.float32(x)
        return yes + yes, ~int(yes), yes & True, -yes, i / 2, i**2, small * i, small * float(x)

    check(f, N, N / 3)
    check(lambda n, k: (n**k, 2**k, +k, abs(k), k // 2, divmod(k, -3)[1]), N + 0.5, -3, roundings=4)


def test_integers_of_both_signs_compare_exactly():
    big = np.array([0, 1, 2**63 - 1, 2**63, 2**64 - 1], np.uint64)
    signed = np.array([-(2**63), -1, 0, 1, 2**63 - 1])[:, None]

    check(lambda a, b: (a < b, b < a, a == b, a >= int(b), a < 2**64, b > -(2**70)), big, signed)


def test_an_integer_beyond_64_bits_works_beside_floats():
    check(lambda x, n: (x * 2**70, n / 2**64, np.uint64(n) & (2**64 - 1)), X[:3], np.arange(3))


def test_a_table_of_python_integers_may_go_beyond_int64():
    table, rows = (0xCBF29CE484222325, 1, 2), [[2**64 - 1, 1], [2, 3]]

    def f(h, i):
        for k in range(3):
            h = table[(i + k) % 3] ^ (h >> 8)
        item = table[i]
        return h, h ^ rows[i % 2][i // 2], h + (item >> 4 ^ item), np.uint8(item & 255), item > i

    check(f, np.uint64([[5], [2**62]]), np.arange(3))
    check(lambda x, i: x * table[i], np.float32([[1], [2]]), np.arange(3))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u8"] if ON_CPU else ["u1"])
def test_clip_ignores_a_python_integer_beyond_the_dtype(dtype):
    def f(p, n):
        written = np.clip(p, 0, 256), np.clip(p, -500, 100), np.clip(p, -(2**70), 2**70)
        return *written, np.clip(p, -int(n), int(n)), np.clip(p, 0.5, np.float32(n))

    check(f, np.array([0, 7, 127], dtype), np.array([[0], [100], [300]]))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1"] if ON_CPU else ["f4"])
def test_the_elementwise_functions_that_are_no_ufuncs(dtype):
    def f(x, y):
        replaced = np.nan_to_num(x), np.nan_to_num(x, nan=y, posinf=7)
        close = np.isclose(x, y), np.isclose(x, y, 0.5, equal_nan=True)
        return *replaced, *close, np.fix(x), np.isposinf(x), np.isneginf(x)

    x = np.array([-128, 0, 2, 3], dtype) if dtype == "i1" else np.append(ODD, 1.7).astype(dtype)
    check(f, x, x[:, None])
    check(lambda x: np.sinc(x / 7), x[(x > -4) & (x < 4)], roundings=8)


def test_a_generator_of_known_length_makes_a_tuple():
    def f(x, h):
        y = x, 1.0
        for _ in range(3):
            y = tuple(a + h * b for a, b in zip(y, (y[1], -y[0]), strict=True))
        first, second = (x * k for k in range(3) if k != 1)
        return *y, first, second

    check(f, X, 0.5)


def test_rounding_functions_give_python_integers():
    def f(x):
        return round(x), int(x), math.floor(x), math.ceil(x), math.trunc(float(x)), round(x, 1)

    check(f, X)
    check(lambda x: (np.round(x, 2), np.round(x, -1), np.round(x)), X.astype(np.float32))


def test_min_and_max_treat_nan_as_python_does():
    check(lambda a, b: (min(a, b), max(a, b), max([b, a, 1.0]), min(a, b, 0.0)), ODD, ODD[:, None])


UNARY = "acos asin asinh atan atanh cbrt cos cosh degrees erf erfc exp exp2 expm1 fabs log log10"
UNARY += " log1p log2 radians sin sinh sqrt tan tanh isnan isinf isfinite frexp modf hypot"


@pytest.mark.parametrize("name", UNARY.split() if ON_CPU else ["erf"])
def test_a_function_of_math_computes_in_double_precision(name):
    check(defined(f"f = lambda x: math.{name}(x)"), SHARE.astype(np.float32), roundings=8)


def test_functions_of_math_with_several_arguments():
    def real(x, y):
        first = math.atan2(x, y), math.copysign(x, -y), math.fmod(x, y), math.pow(x, y)
        return *first, math.log(x, 3), math.hypot(x, y, 2), math.nextafter(x, 0), math.prod((x, y))

    check(real, SHARE, SHARE[:, None], roundings=8)
    check(lambda n: (math.gcd(n, 12), math.lcm(n, 4, 6), math.ldexp(0.3, int(n))), N)
    check(lambda a, b: math.isclose(a, b, rel_tol=0.1), np.r_[ODD, 1.6], np.r_[ODD, 1.6][:, None])


def test_any_function_of_math_takes_constants():
    check(lambda x: x * math.gamma(4.5) + math.comb(5, 2) + np.finfo(x.dtype).eps + float("2.5"), X)


def test_complex_numbers():
    def f(z, x):
        w = complex(x, 1) * z.conjugate() + 2j
        return w, abs(w), w.real, np.imag(w), cmath.exp(w), cmath.phase(z), np.angle(z), z**2

    check(f, Z, SHARE[:, None], roundings=16)


def test_complex_keeps_both_parts_exactly():
    parts = arrayd.kernel(lambda a, b: complex(a, b))(ODD, ODD[:, None]).get()

    assert_same(parts.real, np.broadcast_to(ODD, parts.shape))
    assert_same(parts.imag, np.broadcast_to(ODD[:, None], parts.shape))


def test_numpys_other_elementwise_functions_and_its_scalar_types():
    def f(x, n):
        typed = np.int8(n * 50), np.float16(x), x.astype(np.float32), x.dtype.type(2), n.item()
        return np.where(x > 0, n, 2), np.clip(x, -1, 2), np.clip(n, None, 3), *typed

    check(f, X[:-1], N[:, None])
    ours = arrayd.kernel(lambda x: arrayd.where(x > 0, arrayd.clip(x, 1, 2), arrayd.round(x)))
    assert_same(ours(X).get(), np.where(X > 0, np.clip(X, 1, 2), np.round(X)))


def test_bfloat16_is_rounded_after_each_operation():
    x = SHARE.astype(arrayd.bfloat16)

    result = arrayd.kernel(lambda x: (x * x + x) * arrayd.bfloat16(3))(x)

    assert_same(result.get().view(np.uint16), ((x * x + x) * arrayd.bfloat16(3)).view(np.uint16))


def test_a_variable_widens_until_it_holds_every_turns_value():
    def f(x, n):
        a = b = c = 0
        total, narrow = 0.0, n
        for _ in range(4):
            a, b, c = b, c, x
            total += x
            narrow = narrow / 2
        return a, total, narrow

    check(f, SHARE.astype(np.float32), np.int8(5), dtypes="ffd")


def test_where_paths_meet_a_python_number_takes_the_other_dtype_unless_it_cannot_fit():
    def f(x):
        return (x if x > 4 else 1), (x if x > 4 else -1), (x if x > 4 else 0.5)

    check(f, np.arange(9, dtype=np.uint8), dtypes="Bld")


def test_the_size_of_an_argument_does_not_change_a_results_dtype():
    kernel = arrayd.kernel(lambda x, n: x if n > 1000 else 0.0)

    assert {kernel(X.astype(np.float32), n).dtype for n in (-1, 1, 500, 5000)} == {np.dtype("f")}


def last_counter(x, n):
    for i in range(n):
        if i % 100 == 0:
            x = i
    return x


@pytest.mark.parametrize(
    "function", [last_counter, lambda x, n: x + int(n), lambda x, n: x if x < 0 else int(n)]
)
def test_a_computed_python_integer_that_does_not_fit_is_an_error_and_does_not_wrap(function):
    x = np.ones(3, np.int8)
    check(function, x, np.array([1, 50, 120]), dtypes="b")

    with pytest.raises(ValueError, match=r"numbers.py:\d+ in .*out of bounds for int8"):
        arrayd.kernel(function)(x, np.array([1, 500, 3])).get()


def integer_expression(choose, depth):
    """Of Python's integers, and too small to leave 64 bits."""
    if depth == 0:
        return choose(["int(a)", "int(b)", "k", "(-3)", "1", "8", "100"])
    x, y = (integer_expression(choose, depth - 1) for _ in range(2))
    forms = [f"{x} {symbol} {y}" for symbol in "+-*&|^"]
    forms += [f"{x} {symbol} ({y} * 2 + 1)" for symbol in ("//", "%")]
    forms += [f"{x} {symbol} ({y} & 3)" for symbol in ("<<", ">>")]
    return f"({choose([*forms, f'-{x}', f'abs({x})', f'max({x}, {y})', f'{x} // 4', x])})"


def test_the_bounds_by_which_comparisons_are_decided_early_hold_at_their_edges():
    choose = random.Random(1).choice
    a, b = np.array([-128, -127, -1, 0, 1, 127], np.int8), np.array([[0], [1], [255]], np.uint8)
    for _ in range(150 if ON_CPU else 2):
        text, k = integer_expression(choose, choose([1, 2])), choose([-128, -1, 0, 127])
        (values,) = by_element(defined(f"f = lambda a, b, k: {text}"), a, b, k)[1]
        tests = f"{text} <= {min(values)}, {text} >= {max(values)}"

        check(defined(f"f = lambda a, b, k: ({text}, {tests})"), a, b, k)


def test_an_integer_that_is_not_chosen_need_not_fit():
    check(lambda x, n: x if n > 100 else int(n), np.int8(1), np.array([1, 500]), dtypes="b")


def test_uint64_and_a_signed_integer_may_meet_only_if_nothing_reads_the_result():
    def f(a, b, reads):
        t = a
        if b > 0:
            t = b
        return t if reads else b

    big = np.arange(13, dtype=np.uint64)
    check(lambda a, b: f(a, b, False), big, N)
    with pytest.raises(TypeError, match="no integer dtype holds both"):
        arrayd.kernel(lambda a, b: f(a, b, True))(big, N)


def test_a_negative_integer_power_fails_only_where_it_is_reached():
    check(lambda n: 2**n if n >= 0 else n**3, N)

    with pytest.raises(ValueError, match="no negative integer powers"):
        arrayd.kernel(lambda n: 2**n)(N).get()


def test_where_python_raises_for_arithmetic_a_kernel_gives_what_an_array_would():
    def f(x):
        return math.sqrt(x - 1), 1 / float(x), 7 // int(x), math.log(x), operator.index(int(x))

    results = [each.item() for each in arrayd.kernel(f)(0.0)]

    np.testing.assert_equal(results, [np.nan, np.inf, 0, -np.inf, 0])
