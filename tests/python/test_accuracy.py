"""Real functions over their whole range, against long double; and complex special values."""

import itertools

import numpy as np
import pytest
from hypothesis import settings

import arrayd

WIDE = np.longdouble
FLOATS = [np.float16, np.float32, np.float64]
# Of each family of arguments.
COUNT = 200 * settings().max_examples

TRIGONOMETRIC = [
    f"{a}{name}{h}" for name in ("sin", "cos", "tan") for a in ("", "a") for h in ("", "h")
]
ELEMENTARY = ["exp", "expm1", "log", "log1p", "log2", "log10", *TRIGONOMETRIC]

# The greatest error of each function, in units of the last place. Half a unit is correct rounding.
ULPS = {
    **dict.fromkeys(["fmod", "floor", "ceil", "trunc", "rint"], 0),
    **dict.fromkeys(["add", "subtract", "multiply", "divide", "sqrt", "square", "reciprocal"], 0.5),
    **dict.fromkeys(["remainder", "ldexp"], 0.5),
    **dict.fromkeys([*ELEMENTARY, "exp2", "cbrt", "deg2rad", "rad2deg"], 4),
    **dict.fromkeys(["pow", "atan2", "hypot", "logaddexp", "logaddexp2"], 4),
}

# The array API standard, like C, leaves open the sign of this part where the other part is NaN.
OPEN_SIGNS = {"sinh": "real", "sin": "imag", "cosh": "imag", "cos": "imag"}

needs_wide = pytest.mark.skipif(np.finfo(WIDE).nmant < 63, reason="long double is only double")


def bits_of(dtype):
    return np.dtype(f"u{np.dtype(dtype).itemsize}")


def any_bits(rng, dtype):
    """Every binade is as likely as any other."""
    return np.frombuffer(rng.bytes(COUNT * np.dtype(dtype).itemsize), dtype)


def around(values, dtype, reach):
    """The floats within `reach` steps of each value, with both signs."""
    steps = np.arange(-reach, reach + 1).astype(bits_of(dtype))
    near = (np.array(values, WIDE).astype(dtype).view(steps.dtype)[:, None] + steps).view(dtype)
    return np.concatenate([near.ravel(), -near.ravel()])


def landmarks(dtype):
    """Where some function ends, overflows, underflows or changes its method."""
    limits = np.finfo(dtype)
    ends = np.array([limits.max, limits.smallest_normal, limits.smallest_subnormal], WIDE)
    derived = [np.log(ends), np.log(2 * ends), np.log(ends / 2), np.log2(ends), np.sqrt(ends)]
    return np.abs(np.concatenate([[0, 0.5, 1, 2, np.inf], ends, ends / 2, 1 / ends, *derived]))


def arguments(rng, dtype):
    limits = np.finfo(dtype)
    signs = rng.choice([-1, 1], COUNT)
    small = signs * np.exp2(rng.uniform(-limits.nmant - 1, 0, COUNT))
    quarter_turns = np.round(np.exp2(rng.uniform(0, 30, COUNT // 10))) * np.arccos(WIDE(0))
    families = [
        any_bits(rng, dtype),
        small * limits.smallest_normal,
        signs * np.exp2(rng.uniform(-12, 12, COUNT)),
        rng.uniform(-4, 4, COUNT),
        (1 + small) * rng.permutation(signs),
        around(landmarks(dtype), dtype, 16),
        # The last is the double nearest to a multiple of pi / 2.
        around([*quarter_turns, 6381956970095103 * 2.0**797], dtype, 2),
    ]
    return np.concatenate([family.astype(dtype) for family in families])


def operands(name, dtype):
    rng = np.random.default_rng(5)
    if getattr(np, name).nin == 1:
        if dtype is np.float16:
            return [np.arange(2**16, dtype=np.uint16).view(dtype)]
        return [arguments(rng, dtype)]

    x = arguments(rng, dtype)
    limits = np.finfo(dtype)
    reach = limits.maxexp - limits.minexp + limits.nmant + 2
    if name == "ldexp":
        # The second half lands among the subnormals, where rounding twice would show.
        lowest = limits.minexp - np.frexp(x)[1] - rng.integers(0, limits.nmant + 2, x.size)
        return [np.tile(x, 2), np.concatenate([rng.integers(-reach, reach, x.size), lowest])]
    if name == "pow":
        # Results of every size, and half of the exponents whole.
        powers = rng.uniform(limits.minexp - limits.nmant - 2, limits.maxexp + 2, x.size)
        related = powers / np.log2(np.abs(x.astype(WIDE)))
        related[::2] = np.round(related[::2])
    else:
        related = x * rng.uniform(-3, 3, x.size)
    special = np.array([0, limits.smallest_subnormal, 0.5, 1, 2, 3, limits.max, np.inf, np.nan])
    first, second = np.meshgrid(*[np.concatenate([special, -special])] * 2)
    pairs = [x, x, first.ravel()], [rng.permutation(x), related, second.ravel()]
    return [np.concatenate([part.astype(dtype) for part in parts]) for parts in pairs]


def errors(actual, truth, least_scale):
    """In ulps. Infinity stands for all that overflows, and a zero must have the right sign."""
    limits = np.finfo(actual.dtype)
    beyond = np.ldexp(WIDE(1), limits.maxexp)
    scale = np.clip(np.abs(truth), max(least_scale, limits.smallest_normal), limits.max)
    ulp = np.ldexp(WIDE(1), np.frexp(scale)[1] - 1 - limits.nmant)
    target = np.where(np.isinf(actual), np.clip(truth, -beyond, beyond), truth)
    distance = np.abs(np.clip(actual.astype(WIDE), -beyond, beyond) - target) / ulp
    distance[(truth == 0) & (actual == 0) & (np.signbit(truth) != np.signbit(actual))] = np.inf
    distance[np.isnan(distance)] = np.inf
    return np.where(np.isnan(actual) & np.isnan(truth), 0, distance)


@needs_wide
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ULPS)
def test_a_real_function_meets_its_bound(name, dtype, record_property):
    with np.errstate(all="ignore"):
        given = operands(name, dtype)
        truth = getattr(np, name)(*(x.astype(WIDE) if x.dtype == dtype else x for x in given))

        actual = getattr(arrayd, name)(*map(arrayd.asarray, given)).get()

        # A sum of two logarithms cancels near 0, so there the unit is that of 1.
        error = errors(actual, truth, 1 if name.startswith("logaddexp") else 0)
    worst = error.argmax()
    record_property("ulps", float(error[worst]))
    assert actual.dtype == dtype
    assert error[worst] <= ULPS[name], (
        f"{name}{tuple(x[worst] for x in given)} is {actual[worst]!r}, not {truth[worst]!r}"
    )


def test_nextafter_steps_from_every_float16():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    for toward in (np.float16(np.inf), np.float16(-np.inf)):
        with np.errstate(all="ignore"):
            expected = np.nextafter(x, toward)

        np.testing.assert_array_equal(arrayd.nextafter(arrayd.asarray(x), toward).get(), expected)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", [*ELEMENTARY, "sqrt", "abs", "sign"])
def test_complex_special_values_are_numpys(name, dtype):
    parts = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, np.inf, -np.inf, np.nan]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    halves = z.view(z.real.dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(z)
        with_other_nans = getattr(np, name)(np.where(np.isnan(halves), -halves, halves).view(dtype))
    if name in ("tanh", "tan"):
        # At infinity NumPy signs the zero by a sine; the standard, by the argument.
        along, across = (z.real, z.imag) if name == "tanh" else (z.imag, z.real)
        limit = np.isinf(along) & np.isfinite(across)
        for each in (expected, with_other_nans):
            (each.imag if name == "tanh" else each.real)[limit] = np.copysign(0, across[limit])

    actual = getattr(arrayd, name)(arrayd.asarray(z)).get()

    tolerance = 8 * np.finfo(dtype).eps
    for part in ("real", "imag"):
        ours, theirs = getattr(actual, part), getattr(expected, part)
        close = np.isclose(np.abs(ours), np.abs(theirs), tolerance, tolerance, equal_nan=True)
        any_sign = np.isnan(expected if OPEN_SIGNS.get(name) == part else theirs)
        any_sign |= np.signbit(theirs) != np.signbit(getattr(with_other_nans, part))
        wrong = ~(close & (any_sign | (np.signbit(ours) == np.signbit(theirs))))
        assert not wrong.any(), list(zip(z[wrong], actual[wrong], expected[wrong], strict=True))
