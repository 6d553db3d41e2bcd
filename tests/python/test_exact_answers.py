"""An error of one place is too much where it leaves a function's range or misses a known answer."""

import itertools
import math

import numpy as np
import pytest
from test_accuracy import ELEMENTARY, FLOATS, WIDE, arguments, around, needs_wide

import arrayd

pytestmark = needs_wide

PI = np.arccos(WIDE(-1))
INF = np.inf
COMPLEX = [np.complex64, np.complex128]


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def computed(name, *operands):
    return getattr(arrayd, name)(*map(arrayd.asarray, operands)).get()


def assert_all(holds, actual, *operands):
    wrong = np.flatnonzero(~holds)
    shown = [f"{[x[i].item() for x in operands]} gives {actual[i].item()}" for i in wrong[:4]]
    assert wrong.size == 0, f"{wrong.size} of {holds.size} are wrong: {shown}"


def exponents(dtype):
    limits = np.finfo(dtype)
    return np.arange(limits.minexp - limits.nmant, limits.maxexp)


def held(dtype, rows):
    """The columns of those rows whose numbers `dtype` holds without rounding."""
    table = np.array(rows, WIDE)
    return table[(table.astype(dtype) == table).all(1) & np.isfinite(table).all(1)].T


def decades(dtype):
    """Each k, with the normal float that is written 1ek."""
    limits = np.finfo(dtype)
    k = np.arange(np.ceil(np.log10(limits.tiny)), np.log10(float(limits.max)), dtype=int)
    return k, np.array([f"1e{each}" for each in k]).astype(dtype)


def whole_powers(dtype):
    """Bases, exponents and results, also of roots, of fractions and of negative bases."""
    rows = [(2, k, np.ldexp(WIDE(1), k)) for k in exponents(dtype)]
    rows += [(np.ldexp(WIDE(1), k), -1, np.ldexp(WIDE(1), -k)) for k in exponents(dtype)]
    for base in [*range(2, 1500), *range(1500, 2**26, 65_521)]:
        for k in itertools.takewhile(lambda k, base=base: base**k < 2**63, itertools.count()):
            power = WIDE(base**k)
            rows += [(base, k, power), (-base, k, power * (-1) ** k), (base / 8, k, power / 8**k)]
            rows += [(base**2, k / 2, power), (WIDE(base**4), k / 4, power)][: 1 + (base < 2**15)]
    return held(dtype, rows)


def right_triangles(dtype):
    pairs = itertools.combinations([*range(1, 60), *range(60, 2**26, 2**21 + 1), 2047, 2896], 2)
    sides = np.array([(m * m - n * n, 2 * m * n, m * m + n * n) for n, m in pairs], WIDE)
    limits = np.finfo(dtype)
    scales = [1, 3, 0.25, limits.smallest_subnormal, limits.tiny, 2.0 ** (limits.maxexp - 12)]
    return held(dtype, np.concatenate([sides * WIDE(scale) for scale in scales]))


def cubes(dtype):
    roots = np.concatenate([np.arange(-3000, 3000), np.arange(3000, 208_000, 97)]).astype(WIDE)
    roots = np.concatenate([roots, roots / 16, np.ldexp(WIDE(1), exponents(dtype))])
    return held(dtype, np.column_stack([roots * roots * roots, roots]))


def axes_and_diagonals(dtype):
    """y, x and the angle between them."""
    sizes = np.array([1, 3, 0.1, 1000, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal])
    rays = [(0, 1, 0), (1, 1, 1), (1, 0, 2), (1, -1, 3), (0, -1, 4), (-1, 1, -1), (-1, 0, -2)]
    return zip(*[(y * s, x * s, k * PI / 4) for y, x, k in rays for s in sizes], strict=True)


def with_zero(dtype):
    x = np.random.default_rng(1).uniform(-100, 100, 3000).astype(dtype)
    return x, np.zeros_like(x)


# Each gives the operands and then the answers, which are rounded to the dtype.
ANSWERS = {
    "exp": lambda _: ([0, -INF, 1], [1, 0, np.exp(WIDE(1))]),
    "exp2": lambda t: (exponents(t), np.ldexp(WIDE(1), exponents(t))),
    "expm1": lambda _: ([0, -INF, -800, -50, 2**-80], [0, -1, -1, -1, 2**-80]),
    "log": lambda _: ([1, 2, 0.5], np.log(np.array([1, 2, 0.5], WIDE))),
    "log1p": lambda _: ([0, -1, 1, 2**-80], [0, -INF, np.log(WIDE(2)), 2**-80]),
    "log2": lambda t: (np.ldexp(WIDE(1), exponents(t)), exponents(t)),
    "log10": lambda t: decades(t)[::-1],
    "sqrt": lambda t: held(t, [(k * k, k) for k in range(5000)]),
    "cbrt": cubes,
    "pow": whole_powers,
    "pow to one": lambda t: (with_zero(t)[0], with_zero(t)[1] + 1, with_zero(t)[0]),
    "pow of one": lambda t: (with_zero(t)[1] + 1, with_zero(t)[0], with_zero(t)[1] + 1),
    "hypot": right_triangles,
    "hypot with zero": lambda t: (*with_zero(t), abs(with_zero(t)[0])),
    "sin": lambda _: ([0, 2**-80, PI / 2, -PI / 2, 3 * PI / 2], [0, 2**-80, 1, -1, -1]),
    "cos": lambda _: ([0, 2**-30, -(2**-30), PI, -PI, 2 * PI, 3 * PI], [1, 1, 1, -1, -1, 1, -1]),
    "tan": lambda _: ([0, 2**-80], [0, 2**-80]),
    "asin": lambda _: ([0, 2**-80, 1, -1], [0, 2**-80, PI / 2, -PI / 2]),
    "acos": lambda _: ([1, 0, -1], [0, PI / 2, PI]),
    "atan": lambda _: ([0, 2**-80, 1, -1, INF, -INF], [0, 2**-80, *PI / np.array([4, -4, 2, -2])]),
    "atan2": axes_and_diagonals,
    "sinh": lambda _: ([0, 2**-80], [0, 2**-80]),
    "cosh": lambda _: ([0, 2**-30, -(2**-30)], [1, 1, 1]),
    "tanh": lambda _: ([0, 2**-80, 20, -20, 800, INF], [0, 2**-80, 1, -1, 1, 1]),
    "asinh": lambda _: ([0, 2**-80], [0, 2**-80]),
    "acosh": lambda _: ([1], [0]),
    "atanh": lambda _: ([0, 2**-80, 1, -1], [0, 2**-80, INF, -INF]),
    "sinc": lambda _: ([0, 2**-30], [1, 1]),
    "deg2rad": lambda _: ([0, 45, 90, 180, 360], PI * np.array([0, 0.25, 0.5, 1, 2])),
    "rad2deg": lambda _: (PI * np.array([0, 0.25, 0.5, 1, 2]), [0, 45, 90, 180, 360]),
    "logaddexp": lambda _: ([0, 3, -INF, 900], [0, -INF, -INF, 0], [np.log(WIDE(2)), 3, -INF, 900]),
    "logaddexp2": lambda _: ([0, 5, 3, -INF], [0, 5, -INF, -INF], [1, 6, 3, -INF]),
}  # fmt: skip


def table_of(subject, dtype):
    return [np.array(column, WIDE).astype(dtype) for column in ANSWERS[subject](dtype)]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("subject", ANSWERS)
def test_a_real_function_gives_its_known_answers(subject, dtype):
    *operands, answers = table_of(subject, dtype)

    actual = computed(subject.split()[0], *operands)

    assert_all(actual == answers, actual, *operands)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("subject", [*ELEMENTARY, "exp2", "sqrt", "pow", "sinc"])
def test_a_complex_function_gives_the_real_answers_that_numpy_does(subject, dtype):
    *operands, answers = (x.astype(dtype) for x in table_of(subject, np.finfo(dtype).dtype.type))

    actual = computed(subject, *operands)

    assert_all(
        (actual == answers) | (getattr(np, subject)(*operands) != answers), actual, *operands
    )


@pytest.mark.parametrize("dtype", COMPLEX)
def test_whole_complex_numbers_have_whole_lengths_and_roots(dtype):
    a, b, length = table_of("hypot", np.finfo(dtype).dtype.type)
    z = (a - 1j * b).astype(dtype)
    roots = np.array([complex(*p) for p in itertools.product(range(1, 50), range(-50, 50))], dtype)

    lengths, found = computed("abs", z), computed("sqrt", roots * roots)

    assert_all(lengths == length, lengths, z)
    assert_all(found == roots, found, roots * roots)


# What holds of every result y that is a number. `t` rounds a bound as a result would be rounded.
RANGES = {
    "sin": lambda t, y, x: abs(y) <= np.minimum(1, abs(x)),
    "cos": lambda t, y, x: abs(y) <= 1,
    "sinc": lambda t, y, x: abs(y) <= 1,
    "tanh": lambda t, y, x: abs(y) <= 1,
    "cosh": lambda t, y, x: y >= 1,
    "exp": lambda t, y, x: (y >= 0) & np.where(x > 0, y >= 1, y <= 1),
    "exp2": lambda t, y, x: (np.exp2(np.floor(x)) <= y) & (y <= np.exp2(np.ceil(x))),
    "expm1": lambda t, y, x: (y >= -1) & (np.sign(y) == np.sign(x)),
    "asin": lambda t, y, x: abs(y) <= t(PI / 2),
    "acos": lambda t, y, x: (y >= 0) & (y <= t(PI)),
    "atan": lambda t, y, x: abs(y) <= t(PI / 2),
    "acosh": lambda t, y, x: y >= 0,
    **dict.fromkeys(["log", "log10"], lambda t, y, x: np.sign(y) == np.sign(x - 1)),
    "log2": lambda t, y, x: (np.frexp(x)[1] - 1 <= y) & (y <= np.frexp(x)[1]) | np.isinf(y),
    **dict.fromkeys(
        ["log1p", "sinh", "asinh", "atanh", "cbrt"], lambda t, y, x: np.sign(y) == np.sign(x)
    ),
    "atan2": lambda t, y, a, b: abs(y) <= np.where(b > 0, t(PI / 2), t(PI)),
    "hypot": lambda t, y, a, b: (y >= np.fmax(abs(a), abs(b))),
    "pow": lambda t, y, a, b: np.where((abs(a) > 1) == (b > 0), abs(y) >= 1, abs(y) <= 1),
    **dict.fromkeys(["logaddexp", "logaddexp2"], lambda t, y, a, b: y >= np.maximum(a, b)),
    "remainder": lambda t, y, a, b: (abs(y) <= abs(b)) & (np.signbit(y) == np.signbit(b)),
}  # fmt: skip


def near_peaks(dtype):
    """Arguments of every size, and crowds of them where a function comes close to a bound."""
    if dtype is np.float16:
        return np.arange(2**16, dtype=np.uint16).view(dtype)
    rng = np.random.default_rng(7)
    x = arguments(rng, dtype)
    offsets = rng.uniform(-4, 4, x.size // 4) * np.sqrt(np.finfo(dtype).eps)
    peaks = rng.integers(-4, 5, offsets.size) * (np.pi / 2)
    saturating = rng.uniform(-40, 40, offsets.size)
    binades = around(2.0 ** np.arange(-60, 60), dtype, 3)
    return np.concatenate([x, offsets, peaks + offsets, saturating, binades]).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", RANGES)
def test_a_real_function_stays_in_its_range(name, dtype):
    x = near_peaks(dtype)
    binary = getattr(getattr(np, name), "nin", 1) == 2
    operands = [x, np.random.default_rng(8).permutation(x)] if binary else [x]

    y = computed(name, *operands)

    undefined = np.isnan(getattr(np, name)(*operands))
    assert_all(undefined | RANGES[name](dtype, y, *operands), y, *operands)


COMPLEX_RANGES = {
    "sqrt": lambda t, w, z: w.real >= 0,
    "abs": lambda t, w, z: w >= np.maximum(abs(z.real), abs(z.imag)),
    "sign": lambda t, w, z: np.maximum(abs(w.real), abs(w.imag)) <= 1,
    "angle": lambda t, w, z: abs(w) <= t(PI),
    "log": lambda t, w, z: abs(w.imag) <= t(PI),
    "exp": lambda t, w, z: (z.real > 0) | (np.maximum(abs(w.real), abs(w.imag)) <= 1),
    **dict.fromkeys(["sin", "cos", "tanh"], lambda t, w, z: (z.imag != 0) | (abs(w.real) <= 1)),
    **dict.fromkeys(["asin", "atan"], lambda t, w, z: abs(w.real) <= t(PI / 2)),
    **dict.fromkeys(["asinh", "atanh"], lambda t, w, z: abs(w.imag) <= t(PI / 2)),
    "acos": lambda t, w, z: (w.real >= 0) & (w.real <= t(PI)),
    "acosh": lambda t, w, z: (w.real >= 0) & (abs(w.imag) <= t(PI)),
}


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", COMPLEX_RANGES)
def test_a_complex_function_stays_in_its_range(name, dtype):
    part = np.finfo(dtype).dtype.type
    x = near_peaks(part)[::4]
    x = x[np.isfinite(x)]
    z = np.concatenate([x, 1j * x, x + 1j * np.random.default_rng(9).permutation(x)]).astype(dtype)

    w = computed(name, z)

    assert_all(COMPLEX_RANGES[name](part, w, z), w, z)


@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_logspace_meets_the_decades(dtype):
    expected = np.array([f"1e{k}" for k in range(-4, 11)]).astype(dtype)

    np.testing.assert_array_equal(arrayd.logspace(dtype(-4), dtype(10), 15).get(), expected)
    assert arrayd.logspace(0, 62, 63, base=2, dtype=int).tolist() == [2**k for k in range(63)]


def test_the_logarithm_of_a_power_of_e_is_whole():
    k = np.arange(-40, 41)
    powers = arrayd.asarray([math.exp(each) for each in k])
    if "baseline" in powers.device.description:
        pytest.skip("without AVX2, the logarithm is SLEEF's and may be a place off")

    assert arrayd.log(powers).tolist() == k.tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ldexp_is_exact_on_both_sides_of_the_normal_powers(dtype):
    """Rising exponents make blocks that are all moderate, all extreme, and mixed."""
    reach = 3 * np.finfo(dtype).maxexp
    exponents = np.arange(-reach, reach, dtype=np.int32)
    limits = np.finfo(dtype)
    values = np.array([[0.7], [-limits.max], [limits.smallest_subnormal * 3]], dtype)

    with np.errstate(all="ignore"):
        expected = np.ldexp(values, exponents)

    assert np.array_equal(arrayd.ldexp(arrayd.asarray(values), exponents).get(), expected)
