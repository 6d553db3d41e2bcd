"""Slices of large pending values, which fuse into their readers, and writes that spare a pass."""

import numpy as np
import pytest

import arrayd as xp

SHAPE = (420, 400)


@pytest.fixture(scope="module")
def session(connect):
    return connect("--idle-delay", "60000")


def grid(session, shape=SHAPE, order="C"):
    host = np.asarray(np.random.default_rng(3).uniform(-1, 1, shape), order=order)
    array = session.asarray(host)
    array.wait()
    return host, array


def launches(session, work):
    before = session.stats()["kernels_launched"]
    result = work()
    result.wait()
    return result, session.stats()["kernels_launched"] - before


def limited_flow(xp, x):
    curve = x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2] - 4 * x[1:-1, 1:-1]
    slope = curve[1:] - curve[:-1]
    flow = xp.where(slope > 0, slope, 0)
    return x[2:-2, 1:-1] - 0.1 * (flow[1:] - flow[:-1])


@pytest.mark.parametrize("order", ["C", "F"])
def test_stencils_of_stencils_are_one_kernel(session, order):
    host, x = grid(session, order=order)

    result, kernels = launches(session, lambda: limited_flow(xp, x))

    assert kernels == 1
    np.testing.assert_array_equal(result.get(), limited_flow(np, host))


def test_a_costly_value_is_stored_rather_than_repeated(session):
    _, x = grid(session)

    def differences():
        waves = xp.sin(x)
        return waves[1:] - waves[:-1]

    assert launches(session, differences)[1] == 2
    assert launches(session, lambda: xp.sin(x)[1:] * 2)[1] == 1


def test_a_value_whose_slices_are_needed_again_is_stored(session):
    _, x = grid(session)
    shifted = x + 1

    counts = [launches(session, lambda: shifted[1:] - shifted[:-1])[1] for _ in range(3)]

    assert counts == [1, 2, 1]


def test_a_loop_of_shrinking_stencils_takes_no_more_kernels_than_turns(session):
    def smooth(x):
        for _ in range(12):
            x = (x[1:, 1:] + x[:-1, 1:] + x[1:, :-1] + x[:-1, :-1]) * 0.25
        return x

    host, x = grid(session)

    result, kernels = launches(session, lambda: smooth(x))

    assert kernels <= 12
    np.testing.assert_array_equal(result.get(), smooth(host))


@pytest.mark.parametrize("seed", range(12))
def test_any_views_of_pending_values_give_numpys_bits(session, seed):
    def program(x):
        random = np.random.default_rng(seed)
        values = [x * 3 + x[0] - x[:, :1]]

        def window(size):
            value = values[random.integers(len(values))]
            kind = random.integers(8)
            if kind < 3:
                value = [value.T, value[::-1], value.reshape(-1)[5 : 5 + size**2]][kind]
            if value.ndim == 1:
                return value.reshape(size, size)
            row, column = (random.integers(extent - size + 1) for extent in value.shape)
            return value[row : row + size, column : column + size]

        for size in range(398, 388, -3):
            values.append(window(size) - window(size).astype(np.float32))
        if seed % 3 == 0:
            x[...] = 0
        return values[-1] if seed % 2 else values[-1][1:].max(axis=0) + values[-2][0, 3:]

    host, x = grid(session)

    np.testing.assert_array_equal(program(x).get(), program(host))


def test_a_write_over_all_of_its_operand_is_one_kernel(session):
    host, x = grid(session, (150, 150))

    def relax(xp, paths):
        for k in range(5):
            paths[:] = xp.minimum(paths, paths[:, k, None] + paths[k])
        return paths

    result, kernels = launches(session, lambda: relax(xp, x))

    assert kernels == 5
    np.testing.assert_array_equal(result.get(), relax(np, host))


@pytest.mark.parametrize(
    ("index", "expected"),
    [(np.s_[:300], 2), (np.s_[50:300], 3), (np.s_[1:-1, 2:-1], 4), (np.s_[:, ::2], 2)],
    ids=["start", "middle", "interior", "interleaved"],
)
def test_a_large_first_write_fills_only_what_it_leaves(session, index, expected):
    host, x = grid(session)

    def padded(xp, x):
        result = xp.full(SHAPE, 7.0)
        result[index] = x[index] + result[index]
        return result

    result, kernels = launches(session, lambda: padded(session, x))

    assert kernels == expected
    np.testing.assert_array_equal(result.get(), padded(np, host))
