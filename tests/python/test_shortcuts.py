"""Loops that have a quick way for ordinary operands agree with their general way."""

import numpy as np
import pytest

import arrayd

COUNT = 20_011
FLOATS = [np.float32, np.float64]
INTEGERS = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]
DIVISIONS = ["floor_divide", "remainder", "fmod"]
FUNCTIONS = ["exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "pow"]
FUNCTIONS += ["asinh", "acosh", "atanh", "cbrt"]


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def computed(name, *operands):
    return getattr(arrayd, name)(*map(arrayd.asarray, operands)).get()


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.view(np.uint8), expected.view(np.uint8))


def by_size(rng, dtype):
    """Neighbours have like magnitudes, which rise over the dtype's whole range."""
    bits = 8 * np.dtype(dtype).itemsize
    shifts = np.linspace(bits - 1, 0, COUNT).astype(dtype)
    return np.frombuffer(rng.bytes(COUNT * bits // 8), dtype) >> shifts


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", DIVISIONS)
def test_integer_division_is_exact_at_every_magnitude(name, dtype, rng):
    a = by_size(rng, dtype)
    small = rng.choice([-7, -2, -1, 1, 3, 10], COUNT).astype(dtype)
    near_multiples = a // 10 * 10 - 1
    for dividend, divisor in [(a, small), (near_multiples, small), (a, a[::-1] | 1), (a, a >> 3)]:
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(dividend, divisor)

        assert_same_bits(computed(name, dividend, divisor), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", DIVISIONS)
def test_float_division_is_exact_beside_whole_quotients(name, dtype, rng):
    b = rng.uniform(-9, 9, COUNT).astype(dtype)
    times = np.floor(np.logspace(-1, np.finfo(dtype).nmant, COUNT, base=2) / 2)
    whole = (b * times * rng.choice([-1, 1], COUNT)).astype(dtype)
    for a in (whole, np.nextafter(whole, 0), np.nextafter(whole, np.inf), rng.permutation(b)):
        assert_same_bits(computed(name, a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_powers_wrap_around(dtype, rng):
    base = rng.permutation(by_size(rng, dtype))
    exponent = by_size(rng, dtype) & np.iinfo(dtype).max

    assert_same_bits(computed("pow", base, exponent), base**exponent)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="long double is only double")
@pytest.mark.parametrize("dtype", FLOATS)
def test_moderate_powers_are_within_four_ulps(dtype, rng):
    base = np.exp2(rng.uniform(-2, 2, COUNT)).astype(dtype)
    exponent = rng.uniform(-34, 34, COUNT).astype(dtype)
    base[::2] *= -1
    exponent[::2] = np.round(exponent[::2])
    truth = base.astype(np.longdouble) ** exponent

    actual = computed("pow", base, exponent)

    assert np.max(np.abs(actual - truth) / np.spacing(np.abs(actual))) <= 4


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, dtype) for name in FUNCTIONS for dtype in FLOATS),
        ("divide", np.complex64),
        ("divide", np.complex128),
    ],
)
def test_an_unusual_neighbour_changes_no_bit(name, dtype, rng):
    operands = rng.uniform(0.1, 9, (getattr(np, name).nin, COUNT)).astype(dtype)
    if operands.dtype.kind == "c":
        operands.imag = rng.uniform(-9, 9, operands.shape)
    mixed = np.repeat(operands, 2, axis=1)
    mixed[:, 1::2] = np.nan

    assert_same_bits(computed(name, *mixed)[::2].copy(), computed(name, *operands))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [1, 64, 193, 321, COUNT])
def test_a_chain_of_arithmetic_has_the_bits_of_its_steps(count, dtype, rng):
    def formula(xp, step, a, b, row):
        shared = step(a - b)
        t = step(b / step(step(shared * shared) + a))
        t = step(step(b + step(a * step(step(2 - t) * shared))) / step(step(row * 3) - 1))
        return step(xp.sqrt(step(abs(step(-step(t + t)))))) - shared

    operands = [rng.uniform(-4, 4, shape).astype(dtype) for shape in [(2, count)] * 2 + [(2, 1)]]
    expected = formula(np, lambda x: x, *operands)
    assert_same_bits(formula(arrayd, lambda x: x, *map(arrayd.asarray, operands)).get(), expected)

    operands[0][:, ::3], operands[1][:, ::2] = np.nan, -np.nan
    fused = formula(arrayd, lambda x: x, *map(arrayd.asarray, operands))
    apart = formula(arrayd, lambda x: arrayd.asarray(x.get()), *map(arrayd.asarray, operands))
    assert_same_bits(fused.get(), apart.get())


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
@pytest.mark.parametrize("shape", [(70_001,), (37, 257), (9001, 3), (1001, 15)])
@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_extremes_are_found_wherever_they_lie(name, shape, dtype, rng):
    x = rng.uniform(0, 250, shape).astype(dtype)
    if dtype is np.float32:
        x.flat[-2] = np.nan
    for axis in range(x.ndim):
        actual = getattr(arrayd, name)(arrayd.asarray(x), axis=axis).get()

        np.testing.assert_array_equal(actual, getattr(np, name)(x, axis=axis))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("width", [2, 3, 4])
def test_short_inner_axes_are_woven_and_unwoven(width, dtype, rng):
    x = rng.uniform(0, 99, (5003, width)).astype(dtype)
    columns = np.ascontiguousarray(x.T)
    ours, our_columns = arrayd.asarray(x), arrayd.asarray(columns)

    assert_same_bits((ours[:, -1] + 1).get(), x[:, -1] + 1)
    np.testing.assert_array_equal((ours + our_columns.T).get(), x + x)
    np.testing.assert_array_equal((ours + our_columns[0, :, None]).get(), x + x[:, :1])


@pytest.mark.parametrize(("shape", "count"), [((9001, 5), 3), ((301, 70), 99), ((37, 50), 40_000)])
def test_take_along_the_last_axis(shape, count, rng):
    x = rng.uniform(0, 1, shape).astype(np.float32)
    indices = rng.integers(0, shape[1], count)

    actual = arrayd.take(arrayd.asarray(x), arrayd.asarray(indices), axis=1).get()

    np.testing.assert_array_equal(actual, x[:, indices])


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
def test_long_rows_sort_by_counting_or_dealing(dtype, rng):
    x = rng.uniform(-120, 120, 300_007).astype(dtype)
    if x.dtype.kind == "f":
        x[::101], x[::103], x[::107] = -0.0, 0.0, np.nan

    assert_same_bits(computed("sort", x), np.sort(x, kind="stable"))


@pytest.mark.parametrize("length", [256, 257, 271, 319, 321])
@pytest.mark.parametrize("odd", [9.0, np.nan, np.inf])
@pytest.mark.parametrize("dtype", FLOATS)
def test_no_place_in_a_long_row_is_overlooked(dtype, odd, length, rng):
    x = rng.uniform(1, 2, (length, length)).astype(dtype)
    np.fill_diagonal(x, odd)

    np.testing.assert_array_equal(arrayd.asarray(x).argmax(axis=1).get(), np.arange(length))
    np.testing.assert_array_equal(arrayd.asarray(-x).min(axis=1).get(), np.full(length, -odd))


@pytest.mark.parametrize("share", [0.2, 0.3, 0.99, 1])
def test_dense_masks_list_each_position_once(share, rng):
    mask = rng.random(400_003) < share

    np.testing.assert_array_equal(computed("flatnonzero", mask), np.flatnonzero(mask))


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.99, 1])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, ::-1], np.s_[:, ::2], np.s_[:, 1:]])
def test_a_mask_of_every_axis_picks_from_any_view(view, share, rng):
    values = rng.random((101, 202), np.float32)
    mask = rng.random(values.shape) < share

    picked = arrayd.asarray(values)[view][arrayd.asarray(mask)[view]]

    assert_same_bits(picked.get(), values[view][mask[view]])


@pytest.mark.parametrize("last", [0, 999, -1, -1000])
def test_a_long_list_of_indices_reads_and_writes(last, rng):
    values = rng.random(2000)
    indices = rng.integers(0, 1000, (601, 500)).T
    indices[-1, -1] = last
    held, held_indices = arrayd.asarray(values), arrayd.asarray(indices.T).T

    np.testing.assert_array_equal(held[::-2][held_indices].get(), values[::-2][indices])
    held[::-2][held_indices] = 7
    values[::-2][indices] = 7
    np.testing.assert_array_equal(held.get(), values)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_long_list_of_indices_takes_rows_and_columns(axis, rng):
    values, indices = rng.random((3, 3), np.float32), rng.integers(0, 3, 270_000)

    np.testing.assert_array_equal(
        arrayd.take(arrayd.asarray(values), arrayd.asarray(indices), axis=axis).get(),
        np.take(values, indices, axis=axis),
    )


def test_a_take_is_done_with_its_long_list_of_indices_before_that_is_written(rng):
    values, indices = rng.integers(0, 100, 1000, np.int8), rng.integers(0, 1000, 270_000)
    held, held_indices = arrayd.asarray(values), arrayd.asarray(indices)

    taken = held[held_indices[3:]]
    held[held_indices[3:]] = -1
    held_indices[...] = 1 << 40

    np.testing.assert_array_equal(taken.get(), values[indices[3:]])
    values[indices[3:]] = -1
    np.testing.assert_array_equal(held.get(), values)


@pytest.mark.parametrize(("source", "target"), [("int64", "float64"), ("float64", "int64")])
def test_casts_of_64_bits_are_exact_at_every_magnitude(source, target, rng):
    # Each row is several blocks, up to a power of two on either side of zero.
    tops = 1 << np.arange(63)[:, None]
    inside = (rng.uniform(-1, 1, (63, 256)) * tops).astype(source)
    values = np.hstack([inside, *(np.repeat(end, 128, 1) for end in (tops - 1, tops, -tops))])
    values = values.astype(source)

    cast = arrayd.asarray(values).astype(target).get()

    assert cast.tobytes() == values.astype(target).tobytes()


def test_a_write_over_its_own_long_list_of_indices_goes_where_they_first_pointed():
    indices = np.arange(270_000) * 8 + 15
    indices[-1] = 0
    held = arrayd.asarray(indices)

    held.view("int8")[held] = 0x7F
    indices.view("int8")[indices.copy()] = 0x7F
    np.testing.assert_array_equal(held.get(), indices)


@pytest.mark.parametrize("bad", [1000, -1001, 1 << 61, -(1 << 63)])
def test_a_long_list_of_indices_is_checked(bad):
    indices = np.zeros(300_000, np.int64)
    indices[-1] = bad

    with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
        computed("take", np.arange(1000), indices)
