"""Products and running folds are grouped for parallel work, which must not show in results."""

import numpy as np
import pytest
from backend import DEVICE

import arrayd

WIDE_FLOATS = [np.float32, np.float64, np.complex64, np.complex128]
# Each is folded along its middle axis: short and long rows, and narrow and wide columns.
SHAPES = [(1, 9, 1), (70, 33, 1), (3, 5003, 1), (1, 150_001, 1), (2, 1500, 3), (1, 301, 130)]
if DEVICE == "cpu":
    SHAPES += [(64, 256, 1), (1, 700, 2100)]


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def wandering(shape, dtype):
    """Factors whose running product leaps about the whole range, and stays exact within it."""
    rng = np.random.default_rng(1)
    reach = np.finfo(dtype).maxexp - 4
    heights = np.zeros(shape, int)
    # A rise to one end of the range, a stay, and a fall to the other: no step is out of range.
    phases = np.arange(shape[1])[:, None] + rng.integers(0, 6, (shape[0], 1, shape[2]))
    heights[:, 1:] = np.array([1, 1, 0, -1, -1, 0])[phases[:, 1:] % 6] * reach
    heights += rng.integers(-1, 2, shape)
    units = [1, -1, 1j, -1j] if np.issubdtype(dtype, np.complexfloating) else [1, -1]
    factors = 2.0 ** np.diff(heights, axis=1, prepend=0) * rng.choice(units, shape)
    factors[:, 2] *= 1.25
    return factors.astype(dtype)


def alternating(shape, dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 8)
    return (np.where(np.arange(shape[1]) % 2, 1 / big, big)[:, None] * np.ones(shape)).astype(dtype)


def zero_first(shape, dtype):
    return (np.arange(shape[1])[:, None] * np.full(shape, 1e30)).astype(dtype)


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_products_are_those_from_first_to_last(shape, dtype):
    for make in (wandering, alternating, zero_first):
        factors = make(shape, dtype)
        expected = np.cumprod(factors, axis=1)
        assert np.isfinite(expected).all()

        x = arrayd.asarray(factors)

        np.testing.assert_array_equal(x.prod(axis=1).get(), expected[:, -1], make.__name__)
        np.testing.assert_array_equal(x.cumprod(axis=1).get(), expected, make.__name__)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_every_form_of_product_keeps_an_early_zero(dtype):
    x = arrayd.arange(600, dtype=dtype)
    gaps = arrayd.where(x == 7, np.nan, x)

    wholes = [x.prod(), arrayd.nanprod(gaps), arrayd.multiply.reduce(x), x.reshape(20, 30).prod()]
    running = [x.cumprod(), arrayd.nancumprod(gaps), arrayd.multiply.accumulate(x)]

    assert [float(whole) for whole in wholes] == [0] * 4
    assert [each.tolist() for each in running] == [[0] * 600] * 3


@pytest.mark.parametrize("dtype", [np.float16, *WIDE_FLOATS])
@pytest.mark.parametrize("axis", [None, 0, 1, ()])
def test_initial_is_the_first_factor(axis, dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 4)
    factors = np.array(
        [[big, 1, 1], [big, 2, 0.5]] if axis == 0 else [[big, big, 3], [1, 1, 0.5]], dtype
    )

    for initial in (0, 1 / big):
        product = arrayd.asarray(factors).prod(axis, initial=initial)

        np.testing.assert_array_equal(
            np.asarray(product), factors.prod(axis, initial=initial), strict=True
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_pair_among_the_subnormals_loses_no_digits(dtype):
    limits = np.finfo(dtype)
    small = np.sqrt(limits.smallest_subnormal) * dtype(2.3)
    factors = np.array([limits.max / 3, 1, small, small], dtype)

    product = float(arrayd.asarray(factors).prod())

    assert product == pytest.approx(factors.cumprod()[-1], rel=4 * float(limits.eps), abs=0)


def test_a_product_that_is_out_of_range_stays_so():
    rows = np.full((5, 4000), [[3], [0.3], [-3], [3], [3]])
    rows[2, 0], rows[3, 0], rows[4, :2] = 3, np.nan, (0, np.inf)

    products = arrayd.asarray(rows).prod(axis=1).get()

    np.testing.assert_array_equal(products, [np.inf, 0, -np.inf, np.nan, np.nan])


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_fusion_changes_no_bit_of_a_product_that_leaves_the_range(dtype):
    factors = wandering((3, 5003, 1), dtype) * np.random.default_rng(2).uniform(
        0.999, 1.001, (5003, 1)
    )
    x = arrayd.asarray(factors.astype(dtype))
    # Its steps overflow and underflow, and make tiles shorter.
    fused = arrayd.where(abs(x * x * x.astype(complex)) < 0, 0, x)

    assert fused.prod(axis=1).get().tobytes() == x.prod(axis=1).get().tobytes()


def sparse_weights(shape):
    rng = np.random.default_rng(3)
    return rng.random(shape) ** 8 * (rng.random(shape) < 0.5)


@pytest.mark.parametrize("dtype", [np.float16, *WIDE_FLOATS[:3]])
@pytest.mark.parametrize("shape", [*SHAPES, (600, 200, 1), (1, 40_000, 5)], ids=str)
def test_a_running_sum_moves_only_the_way_that_its_element_points(shape, dtype):
    weights = sparse_weights(shape)
    signs = np.random.default_rng(4).choice([1, 1, -1], shape)
    for terms in (weights.astype(dtype), (weights * signs).astype(dtype)):
        sums = arrayd.asarray(terms).cumsum(axis=1).get().real

        steps = np.sign(np.diff(sums, axis=1))
        assert not ((steps != 0) & (steps != np.sign(terms.real[:, 1:]))).any()
        exact = terms.real.cumsum(axis=1, dtype=np.longdouble)
        np.testing.assert_allclose(sums, exact, 0, 2e-3 * weights.sum(axis=1).max())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_running_product_of_probabilities_falls_only_below_a_one(shape, dtype):
    chances = (1 - sparse_weights(shape) * min(30 / shape[1], 1)).astype(dtype)

    steps = np.diff(arrayd.asarray(chances).cumprod(axis=1).get(), axis=1)

    assert (steps <= 0).all()
    assert (steps[chances[:, 1:] == 1] == 0).all()


def test_a_running_sum_of_huge_terms_that_cancel_in_turn_is_finite():
    terms = np.tile([1e308, -1e308], 20_000)

    np.testing.assert_array_equal(arrayd.asarray(terms).cumsum().get(), terms.cumsum())
