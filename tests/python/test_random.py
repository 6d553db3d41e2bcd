"""Seeded random numbers: their exact bits, their distributions, and NumPy's forms of call."""

import copy
import hashlib
import math
import pickle
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from oracle import agree, assert_same

import arrayd
from arrayd.random import default_rng

WORD = 2**64
INTEGERS = [np.dtype(code) for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")]


def key_of(*seed):
    key = 0
    for word in seed:
        key = (key + word + 0x9E3779B97F4A7C15) % WORD
        key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % WORD
        key = (key ^ key >> 27) * 0x94D049BB133111EB % WORD
        key ^= key >> 31
    return key


def threefry(counters, key):
    keys = [key % 2**32, key >> 32, (key ^ key >> 32 ^ 0x1BD11BDA) % 2**32]
    counters = np.asarray(counters, np.uint64)
    x, y = counters.astype(np.uint32) + keys[0], (counters >> 32).astype(np.uint32) + keys[1]
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x += y
            y = (y << turn | y >> 32 - turn) ^ x
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
    return y.astype(np.uint64) << 32 | x


def words(seed, count, second=False):
    return threefry(np.arange(count), key_of(seed) ^ (WORD - 1 if second else 0))


def integers(seed, lows, counts):
    """By exact arithmetic, from a fraction of 64 bits or, for a wide range, 128."""
    halves = words(seed, len(lows)).tolist(), words(seed, len(lows), second=True).tolist()
    return [
        low + ((first * WORD + (second if count > 2**32 else 0)) * count >> 128)
        for low, count, first, second in zip(lows, counts, *halves, strict=True)
    ]


def quantiles(bits):
    odd = (bits | 1).astype(np.int64).astype(np.float64)
    return np.copysign([NormalDist().inv_cdf(p) for p in np.abs(odd) / 2.0**64], odd)


def test_the_oracle_gives_threefrys_published_answer():
    assert threefry([0x85A308D3243F6A88], 0x0370734413198A2E) == [0x483DF7A0C4923A9C]


def test_uniform_floats_are_the_top_bits_of_successive_counters():
    rng, bits = default_rng(7), words(7, 1500)
    unit = (bits >> 11) * 2.0**-53

    assert_same(rng.random((20, 25)).get(), unit[:500].reshape(20, 25))
    assert_same(rng.random(499, np.float32).get(), np.float32(bits[500:999] >> 40) * 2.0**-24)
    assert rng.random().item() == unit[999]
    assert_same(rng.uniform(-3, 0.7, 500).get(), unit[1000:] * 3.7 - 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_normals_are_quantiles_and_exponentials_their_squares(dtype):
    x, y = quantiles(words(3, 2000)), quantiles(words(3, 2000, second=True))

    normals = default_rng(3).standard_normal(2000, dtype).get()
    exponentials = default_rng(3).standard_exponential(2000, dtype).get()

    assert_same(normals, x.astype(dtype), roundings=8, scale=0.1)
    assert_same(exponentials, ((x * x + y * y) / 2).astype(dtype), roundings=16, scale=0.1)


@pytest.mark.parametrize(
    ("draw", "digest"),
    [
        (lambda rng: rng.standard_normal(20_000), "ebad361bb9e5ace9"),
        (lambda rng: rng.standard_normal(20_000, np.float32), "0d2eca00dc6efc77"),
        (lambda rng: rng.normal(0.1, 3.3, 2000), "5c7c28b522123e72"),
        (lambda rng: rng.exponential(0.3, 2000), "885ee387052fdc80"),
    ],
)
def test_every_device_and_release_draws_the_same_bits(draw, digest):
    assert hashlib.sha256(draw(default_rng(11)).get().tobytes()).hexdigest()[:16] == digest


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_scale_a_fraction_exactly(dtype):
    lowest, highest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    counts = {1, 7, 2**32, 2**32 + 1, (highest - lowest) // 3 * 2, highest - lowest + 1}
    for count in (count for count in counts if lowest + count - 1 <= highest):
        expected = np.array(integers(1, [lowest] * 200, [count] * 200), dtype)
        for endpoint in (False, True):
            drawn = default_rng(1).integers(lowest, lowest + count - endpoint, 200, dtype, endpoint)
            assert_same(drawn.get(), expected)


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.uint64])
def test_integers_take_arrays_of_bounds(dtype):
    limits = np.iinfo(dtype)
    lows = [int(limits.min), 0, 5] * 40
    highs = [int(limits.max), 9, int(limits.max) // 3] * 40
    counts = [high - low + 1 for low, high in zip(lows, highs, strict=True)]

    drawn = default_rng(2).integers(
        np.array(lows[:3], dtype), np.array(highs[:3], dtype), (40, 3), dtype, endpoint=True
    )

    assert drawn.ravel().tolist() == integers(2, lows, counts)


def test_a_permutation_sorts_the_words():
    order = np.argsort(words(4, 50), kind="stable")
    host = np.arange(100.0).reshape(2, 50)
    shuffled = arrayd.asarray(host)

    default_rng(4).shuffle(shuffled, axis=1)

    assert_same(default_rng(4).permutation(50).get(), order)
    assert_same(default_rng(4).permutation(host.T).get(), host.T[order])
    assert_same(shuffled.get(), host[:, order])
    assert_same(default_rng(4).choice(50, (2, 3), replace=False).get(), order[:6].reshape(2, 3))


def test_a_seed_may_be_long_or_a_sequence_or_absent():
    expected = (threefry([0], key_of(5, 9))[0] >> 11) * 2.0**-53

    for seed in ([5, 9], np.array([5, 9]), 9 * WORD + 5):
        assert default_rng(seed).random().item() == expected
    assert default_rng().random(2).tolist() != default_rng().random(2).tolist()


def test_copies_go_on_from_the_same_place():
    rng = default_rng(6)
    rng.random(10)

    copies = [copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))]

    assert isinstance(rng, arrayd.random.Generator)
    assert default_rng(rng) is rng
    assert [each.random(3).tolist() for each in copies] == [rng.random(3).tolist()] * 2


def test_the_older_spellings_share_one_generator():
    rng, old = default_rng(8), arrayd.random
    old.seed(8)
    shuffled = arrayd.arange(9)

    assert old.rand(2, 3).tolist() == rng.random((2, 3)).tolist()
    assert old.randn(4).tolist() == rng.standard_normal(4).tolist()
    assert old.randint(3, 90, 5).tolist() == rng.integers(3, 90, 5).tolist()
    assert old.random_sample(2).tolist() == rng.random(2).tolist()
    for name in ("random", "standard_normal", "uniform", "normal", "exponential"):
        assert getattr(old, name)(size=3).tolist() == getattr(rng, name)(size=3).tolist()
    assert old.choice(9, 4).tolist() == rng.choice(9, 4).tolist()
    assert old.permutation(9).tolist() == rng.permutation(9).tolist()
    old.shuffle(shuffled)
    assert shuffled.tolist() == rng.permutation(9).tolist()
    assert old.RandomState(8).rand(3).tolist() == default_rng(8).random(3).tolist()


@pytest.mark.parametrize("shape", [(6000,), (20, 30, 10)])
def test_a_draw_fuses_with_its_consumers(session, shape):
    rng = default_rng(0, device=session.device)

    (rng.normal(1, 2, shape) * rng.random(shape) + rng.integers(0, 9, shape)).wait()

    stats = session.stats()
    assert (stats["kernels_launched"], stats["bytes_allocated"]) == (1, 6000 * 8)
    assert stats["bytes_uploaded"] == 0


def test_a_fused_draw_keeps_its_order_in_any_layout():
    expected = ((words(9, 24) >> 11) * 2.0**-53).reshape(2, 3, 4)
    out = arrayd.empty((2, 3, 4), order="F")

    assert default_rng(9).random(out=out) is out
    assert_same(out.get(), expected)
    assert_same(default_rng(9).random((2, 3, 4)).max(axis=1).get(), expected.max(axis=1))


def test_a_draw_goes_to_the_session_of_its_parameters(session):
    assert default_rng(0).normal(session.zeros(3)).device == session.device


@pytest.mark.parametrize(
    ("draw", "cdf"),
    [
        (lambda rng, n: rng.uniform(-3, 0.7, n), lambda x: (x + 3) / 3.7),
        (lambda rng, n: rng.normal(0.1, 3.3, n), NormalDist(0.1, 3.3).cdf),
        (lambda rng, n: rng.exponential(0.3, n), lambda x: -math.expm1(-x / 0.3)),
        (lambda rng, n: rng.integers(0, 3 * 2**61, n), lambda x: x / (3 * 2**61)),
    ],
)
def test_draws_have_their_distribution_and_are_uncorrelated(draw, cdf):
    count = 20_000
    first, second = (
        np.array([cdf(x) for x in draw(default_rng(seed), count).tolist()]) for seed in (0, 1)
    )

    # Kolmogorov's statistic, and correlations, each at a significance of 0.001.
    assert np.abs(np.sort(first) - (np.arange(count) + 0.5) / count).max() < 1.95 / count**0.5
    for other in (second, np.roll(first, 1)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 3.3 / count**0.5


def test_choice_follows_its_probabilities():
    p = np.array([0, 0.1, 0, 0.6, 0.3, 0])
    rng = default_rng(12)

    counts = np.bincount(rng.choice(6, 10_000, p=p).get(), minlength=6)
    orders = [rng.choice(np.arange(6) * 10, 3, False, p).tolist() for _ in range(40)]

    assert (np.abs(counts - 10_000 * p) <= 4 * np.sqrt(10_000 * p)).all()
    assert {tuple(sorted(order)) for order in orders} == {(10, 30, 40)}
    assert 16 <= sum(order[0] == 30 for order in orders) <= 32


def test_a_negative_element_of_a_scale_on_the_device_gives_nan():
    drawn = default_rng(0).normal([1, 2, 3], arrayd.asarray([0, -1, 0]))

    assert_same(drawn.get(), np.array([1, np.nan, 3]))


sizes = st.none() | st.integers(-1, 3) | st.sampled_from([(), (2, 3), (3, 1), (0, 3), (2, 1, 3)])
parameters = st.sampled_from([0, 2, 2.5, np.float32(3), [1, 2, 3], [[4], [5]], np.ones(3, "f4")])
bounds = st.sampled_from([-129, -1, 0, 1, 2, 128, 256, 2**63, [0, 1, 2], [[3], [200]]])


def same_form(method, *arguments, **keywords):
    """Only the values differ from NumPy's."""

    def program(xp):
        drawn = xp.asarray(getattr(xp.random.default_rng(0), method)(*arguments, **keywords))
        # NumPy's lone float32 is a Python float.
        return drawn.shape, drawn.dtype if drawn.ndim else drawn.dtype.kind

    agree(program)


@given(
    st.sampled_from(["random", "standard_normal", "standard_exponential"]),
    sizes,
    st.sampled_from(["f2", "f4", "f8", "i4"]),
)
def test_standard_draws_have_numpys_form(method, size, dtype):
    same_form(method, size, dtype)


@given(parameters, parameters | st.just(-1), sizes)
def test_parameters_broadcast_as_in_numpy(first, second, size):
    same_form("normal", first, second, size)
    same_form("exponential", second, size)
    same_form("uniform", -1, first, size)


@given(bounds, bounds | st.none(), sizes, st.sampled_from([*INTEGERS, bool, float]), st.booleans())
def test_integers_have_numpys_form(low, high, size, dtype, endpoint):
    # Here alone, NumPy lets bounds that are larger than the size pass.
    assume(size in (None, (2, 3)) or list not in (type(low), type(high)))
    same_form("integers", low, high, size, dtype, endpoint)


@given(
    st.sampled_from([0, 3, [7, 8, 9], np.ones((3, 2), "f4"), [], 2.5]),
    sizes.filter(lambda size: size != -1),
    st.booleans(),
)
def test_choice_has_numpys_form(a, size, replace):
    same_form("choice", a, size, replace)


@pytest.mark.parametrize(
    "call",
    [
        lambda random: random.default_rng(-1),
        lambda random: random.default_rng(1.5),
        lambda random: random.default_rng(0).uniform(0, np.inf),
        lambda random: random.default_rng(0).normal(1j),
        lambda random: random.default_rng(0).integers(WORD + 1, dtype=np.uint64),
        lambda random: random.default_rng(0).permutation([1, 2], axis=1),
        lambda random: random.default_rng(0).permutation([1, 2], axis=WORD),
        lambda random: random.default_rng(0).permutation(WORD),
        lambda random: random.default_rng(0).choice(WORD),
        lambda random: random.default_rng(0).choice(2, 0, p=[1, 1]),
        lambda random: random.default_rng(0).choice(3, p=[0.5, 0.5]),
        lambda random: random.default_rng(0).choice(2, p=[0.5, 0.6]),
        lambda random: random.default_rng(0).choice(2, p=[1.5, -0.5]),
        lambda random: random.default_rng(0).choice(2, 2, False, [1, 0]),
    ],
)
def test_bad_arguments_raise_numpys_errors(call):
    agree(lambda xp: call(xp.random))
