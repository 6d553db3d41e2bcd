"""What the planner does with reductions, overlapping writes and long functions, bit for bit."""

import numpy as np
import pytest
from backend import DEVICE

import arrayd as xp

ON_CPU = DEVICE == "cpu"


@pytest.fixture(scope="module")
def session(connect):
    return connect("--idle-delay", "60000", "--threads", "3")


def sample(shape, dtype=np.float32, seed=1):
    return np.random.default_rng(seed).uniform(0.5, 9.5, shape).astype(dtype)


def upload(session, *hosts):
    arrays = [session.asarray(host) for host in hosts]
    for array in arrays:
        array.wait()
    return arrays


def fused(value):
    return value


def unfused(value):
    value.wait()
    return value


def cost(session, work):
    """The result, and the kernels launched and bytes allocated for it."""
    before = session.stats()
    result = work()
    result.wait()
    after = session.stats()
    return result, *(after[key] - before[key] for key in ("kernels_launched", "bytes_allocated"))


def assert_same_bits(session, program, *hosts):
    results = [program(step, *upload(session, *hosts)).get() for step in (fused, unfused)]
    assert results[0].tobytes() == results[1].tobytes()
    np.testing.assert_allclose(results[0], program(fused, *map(np.copy, hosts)), 2e-2, 2e-2)


def softmax(step, x, axis=-1):
    e = step(np.exp(step(x - step(x.max(axis=axis, keepdims=True)))))
    return e / step(e.sum(axis=axis, keepdims=True))


def layer_norm(step, x):
    centred = step(x - step(x.mean(axis=-1, keepdims=True)))
    return centred / step(np.sqrt(step(x.var(axis=-1))))[..., None]


def nearest(step, points, centres):
    return step(step(step(points[:, None] - centres) ** 2).sum(axis=2)).min(axis=1)


def normalised_often(step, x):
    for _ in range(20):
        x = step(step(x + 1) / step(x.sum(axis=-1, keepdims=True)))
    return x


def updated_in_place(step, x):
    totals = step(x.sum(axis=1))
    x -= step(x.mean(axis=1, keepdims=True))
    totals += 1
    return x * totals[:, None]


ROW_PROGRAMS = {
    "softmax": softmax,
    "layer_norm": layer_norm,
    "in_place": updated_in_place,
    "columns": lambda step, x: softmax(step, x, 0),
    "transposed": lambda step, x: softmax(step, x.T, 0),
    "reversed_rows": lambda step, x: x - step(x.max(axis=1))[::-1, None],
    "shifted_rows": lambda step, x: x[1:] - step(x.max(axis=1))[:-1, None],
    "rows_as_columns": lambda step, x: x - step(x.max(axis=1)),
    "rows_both_ways": lambda step, x: (top := step(x.max(axis=1)))[:, None] * x + top,
    "one_row": lambda step, x: x - step(x.min(axis=1))[7:8, None],
    "shifted_columns": lambda step, x: (y := step(x * x))[:, 1:] - y[:, -2::-1],
    "positions": lambda step, x: x + step(x.argmax(axis=1))[:, None],
    "many_rounds": normalised_often,
}


@pytest.mark.parametrize("name", ROW_PROGRAMS)
def test_row_programs_give_the_same_bits(session, name):
    assert_same_bits(session, ROW_PROGRAMS[name], sample((389, 389)))


@pytest.mark.skipif(not ON_CPU, reason="it varies the CPU's bands")
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize(
    "shape", [(30_011, 3), (3, 1, 211, 131), (5, 40_001), (2, 300_001), (1, 70_001)], ids=str
)
def test_bands_of_any_shape_give_the_same_bits(session, shape, dtype):
    x = sample(shape, dtype) if shape[-1] < 1000 else sample(shape, dtype) ** -4
    assert_same_bits(session, softmax, x)
    assert_same_bits(session, lambda step, x: softmax(step, x, -2), x)


def test_a_count_beside_a_reduction_runs_on_across_bands(session):
    host = sample((700, 300), np.float64)
    (x,) = upload(session, host)
    result = session.arange(host.size).reshape(host.shape) + x.max(axis=1, keepdims=True)
    expected = np.arange(host.size).reshape(host.shape) + host.max(axis=1, keepdims=True)
    np.testing.assert_array_equal(result.get(), expected)


def test_softmax_is_one_launch_in_bands(session):
    (x,) = upload(session, sample((389, 389)))
    result, kernels, allocated = cost(session, lambda: softmax(fused, x))
    assert kernels == 1
    assert allocated < 1.1 * result.nbytes


def affine_layer_norm(step, x, gain):
    mean = step(x.mean(axis=-1, keepdims=True))
    deviation = step(np.sqrt(step(x.var(axis=-1, keepdims=True)) + 1e-5))
    return (x - mean) / deviation * gain + gain[::-1]


def log_softmax(step, x, gain):
    shifted = x * gain - step((x * gain).max(axis=-1, keepdims=True))
    return shifted - step(np.log(step(np.exp(shifted).sum(axis=-1, keepdims=True))))


def group_norm(step, x, gain):
    squares = step((x * x).mean(axis=(1, 2), keepdims=True))
    return x / step(np.sqrt(squares)) * gain[: x.shape[1], None]


def below_the_peak(step, x, gain):
    peak = step(x.argmax(axis=-1, keepdims=True))
    some = step((x > 9).any(axis=-1, keepdims=True))
    return np.where(some & (gain < peak), x, 0).sum(axis=-1, dtype=np.float64)


NORMS = {
    "softmax": (lambda step, x, gain: softmax(step, x), np.float16, (7, 31, 333)),
    "softmax_of_ten": (lambda step, x, gain: softmax(step, x), np.float32, (7001, 10)),
    "layer_norm": (affine_layer_norm, np.float32, (5, 19, 768)),
    "long_layer_norm": (affine_layer_norm, np.float64, (9, 8200)),
    "log_softmax": (log_softmax, np.float32, (70, 1030)),
    "group_norm": (group_norm, np.float32, (41, 12, 140)),
    "complex": (lambda step, x, gain: x / step(x.sum(axis=1))[:, None], np.complex64, (300, 260)),
    "searches": (below_the_peak, np.float32, (700, 100)),
}


@pytest.mark.parametrize("name", NORMS)
def test_what_reduces_rows_and_then_uses_them_is_one_launch(session, name):
    program, dtype, shape = NORMS[name]
    hosts = sample(shape, dtype), sample(shape[-1], dtype, seed=2)
    assert_same_bits(session, program, *hosts)
    arrays = upload(session, *hosts)
    result, kernels, allocated = cost(session, lambda: program(fused, *arrays))
    assert kernels == 1
    assert allocated < 1.1 * result.nbytes + 1024


@pytest.mark.parametrize(("shape", "axis"), [((5, 16_385), 1), ((389, 389), 0)], ids=str)
def test_rows_that_fit_no_band_cost_no_more_than_their_separate_kernels(session, shape, axis):
    (x,) = upload(session, sample(shape))
    result, kernels, allocated = cost(session, lambda: softmax(fused, x, axis))
    assert kernels <= 3
    assert allocated < 1.1 * result.nbytes


def test_a_reduction_over_other_rows_does_not_keep_the_rest_apart(session):
    def program(step, x):
        return softmax(step, step(x.sum(axis=2)))

    host = sample((300, 250, 3))
    assert_same_bits(session, program, host)
    (x,) = upload(session, host)
    assert cost(session, lambda: program(fused, x))[1] == (1 if ON_CPU else 2)


def test_what_passes_between_two_reductions_is_never_whole(session):
    hosts = sample((3001, 5)), sample((33, 5), seed=2)
    assert_same_bits(session, nearest, *hosts)
    arrays = upload(session, *hosts)
    result, kernels, allocated = cost(session, lambda: nearest(fused, *arrays))
    assert kernels == (1 if ON_CPU else 2)
    assert not ON_CPU or allocated < 1.1 * result.nbytes


def test_a_reduction_that_is_held_runs_once(session):
    host = sample((389, 389))
    (x,) = upload(session, host)
    top = x.max(axis=1, keepdims=True)
    (x - top).wait()
    assert cost(session, lambda: top)[1] == 0
    np.testing.assert_array_equal(top.get(), host.max(axis=1, keepdims=True))


def test_a_pending_reduction_does_not_see_a_later_write(session):
    host = sample((389, 389))
    (x,) = upload(session, host)
    top = x.max(axis=1)
    x[:, 0] = 100
    np.testing.assert_array_equal(top.get(), host.max(axis=1))


def test_an_error_passes_through_bands(session):
    (x,) = upload(session, sample((389, 389)))
    broken = x[session.arange(1, 390)]
    result = softmax(fused, broken)
    with pytest.raises(IndexError):
        result.wait()


def transposed_temporary(step, a, b):
    return step(step(step(a - a[:, :1]) ** 2) / 3).transpose(2, 0, 1) + b


def test_a_transposed_temporary_fuses(session):
    hosts = sample((5, 7, 7)), sample((7, 5, 7), seed=2)
    assert_same_bits(session, transposed_temporary, *hosts)
    arrays = upload(session, *hosts)
    assert cost(session, lambda: transposed_temporary(fused, *arrays))[1] == 1


def test_a_transposed_temporary_may_be_written_over_its_operand(session):
    host = sample((9, 9))
    (x,) = upload(session, host)
    x[...] = (x * 2 + session.arange(9, dtype=np.float32)).T
    np.testing.assert_array_equal(x.get(), (host * 2 + np.arange(9, dtype=np.float32)).T)


def standardize(step, x):
    return step(x - step(x.mean(axis=0))) / step(x.std(axis=0))


def test_a_mean_and_a_deviation_share_their_sum(session):
    host = sample((1001, 37))
    assert_same_bits(session, standardize, host)
    (x,) = upload(session, host)
    # Two sums, the mean twice, the root, and the result.
    assert cost(session, lambda: standardize(fused, x))[1] == 6


@pytest.mark.parametrize("index", [slice(0, 500), [3, 4]], ids=["slice", "scatter"])
def test_a_sum_is_not_shared_across_a_write(session, index):
    host = sample((1001, 37), np.float64)
    (x,) = upload(session, host)
    before = x.mean(axis=0)
    x[index] = 1000
    after = x.mean(axis=0)
    np.testing.assert_allclose(before.get(), host.mean(axis=0))
    host[index] = 1000
    np.testing.assert_allclose(after.get(), host.mean(axis=0))


def test_a_sum_is_shared_only_by_the_same_elements_axes_and_dtype(session):
    host = sample((200, 200))

    def means(x):
        first = [x.mean(axis=0), x.mean(axis=0, keepdims=True), x.mean(axis=1), x.T.mean(axis=1)]
        return [*first, x.T.mean(axis=1, dtype=np.float64)]

    results = means(*upload(session, host))
    results[0] += 1
    expected = means(host)
    expected[0] += 1
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result.get(), wanted, 1e-5 if wanted.itemsize == 4 else 1e-12)


S = np.s_
OVERLAPS = {
    "interior": ((601, 499), np.float32, S[1:-1, 1:-1], S[2:, :-2]),
    "uneven": ((1201, 999), np.uint8, S[3:-1, :-5], S[:-4, 5:]),
    "reversed": ((41, 43, 47), np.complex128, S[-2:0:-1, 1:, -2::-1], S[2:, :-1, 1:]),
    "shift": ((300_001,), np.int32, S[1:], S[:-1]),
    "whole": ((601, 499), np.float32, S[:], S[::-1]),
}


@pytest.mark.parametrize("name", OVERLAPS)
def test_a_write_over_its_own_operand_keeps_the_border(session, name):
    shape, dtype, target, source = OVERLAPS[name]
    host = sample(shape, dtype)
    (x,) = upload(session, host)
    view, earlier, original = x[::2], x + 0, host.copy()
    for array in (x, host):
        for _ in range(2):
            array[target] = array[target] + array[source]
    np.testing.assert_array_equal(x.get(), host)
    np.testing.assert_array_equal(view.get(), host[::2])
    np.testing.assert_array_equal(earlier.get(), original)


def test_a_stencil_takes_a_new_block_and_disjoint_slices_take_nothing(session):
    (x,) = upload(session, sample((600, 499)))

    def assign(target, source):
        x[target] = x[source] * 2
        return x

    _, kernels, allocated = cost(session, lambda: assign(S[1:-1, 1:-1], S[2:, 2:]))
    # The interior, the first and last rows, and the sides.
    assert kernels == 3 and allocated >= x.nbytes
    assert cost(session, lambda: assign(S[::2], S[1::2]))[1:] == (1, 0)


def test_a_stencil_over_a_named_array_is_seen_by_others(session):
    host = sample((601, 499))
    (x,) = upload(session, host)
    x.publish("grid")
    x[1:] = x[:-1]
    x.wait()
    host[1:] = host[:-1].copy()
    np.testing.assert_array_equal(session.attach("grid").get(), host)
    session.unpublish("grid")


def long_chain(step, a, b):
    held = [a - b, a, b]
    for number in range(400):
        held.append(step(held[-1] - held[-3] if number % 4 == 0 else held[-1] * 0.75))
    return unfused(held[-1]) if isinstance(a, xp.ndarray) else held[-1]


def wide_function(step, a, b):
    held = [a, b] * 4
    for number in range(200):
        held += [step(step(held[-8] + held[-7 + number % 3]) * 0.5)]
    return sum(held[-8:])


@pytest.mark.parametrize("program", [long_chain, wide_function])
def test_a_long_function_with_named_locals_is_a_few_kernels(session, program):
    hosts = sample(1001), sample(1001, seed=2)
    assert_same_bits(session, program, *hosts)
    arrays = upload(session, *hosts)
    assert cost(session, lambda: program(fused, *arrays))[1] <= 4


def test_pending_reductions_give_up_released_operands_when_memory_is_short(connect):
    session = connect("--idle-delay", "60000", "--tenant-memory", "8MiB")
    host = sample((512, 512))
    # Storing this would free less than it takes, even together with the operands.
    (column,) = upload(session, sample((4096, 1)))
    outer = column * column.T
    del column
    tops = [session.asarray(host + k).max(axis=1) for k in range(20)]
    for k, top in enumerate(tops):
        np.testing.assert_array_equal(top.get(), (host + k).max(axis=1))
    assert outer.shape == (4096, 4096)
