"""Arrays on several devices. A claim holds of every pair of places, so also where there is one."""

import itertools
import os
import random
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrayd


@pytest.fixture(scope="module")
def places(connect):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUSIM_DEVICES", "2")
        session = connect("--idle-delay", "60000")
    previous = arrayd.default_session()
    arrayd.set_default_session(session)
    yield arrayd.devices()
    arrayd.set_default_session(previous)


@pytest.fixture
def pairs(places):
    return list(itertools.product(places, repeat=2))


def moves():
    return arrayd.stats()["device_copies"]


def test_devices_are_listed_with_the_default_first(places):
    names = [place.name for place in places]

    assert names[0] == os.environ.get("ARRAYD_TEST_DEVICE", "cpu")
    assert "cpu" in names
    assert len({place.uuid for place in places}) == len(set(places)) == len(places)
    assert all(place.memory_bytes > 0 and place.description for place in places)
    assert arrayd.__array_namespace_info__().devices() == places
    assert len(places) == 3 or "ARRAYD_TEST_STAND_IN" not in os.environ


def test_a_place_must_exist(places):
    a = arrayd.ones(2)

    with pytest.raises(ValueError, match=r"no device 'tpu'.*'cpu'"):
        a.clone("tpu")
    with pytest.raises(ValueError, match="no device 0"):
        arrayd.force(a, 0)
    with pytest.raises(TypeError, match="not None"):
        arrayd.move_to(a, None)
    with pytest.raises(TypeError, match=r"devices\(\)"):
        arrayd.Device("cpu")
    with pytest.raises(TypeError, match="integer"):
        arrayd.resolve_arrow_device("cpu", 0)


def test_memory_is_counted_on_its_own_device_once_it_is_needed(places):
    def in_use():
        return np.array([place.stats()["bytes_in_use"] for place in places])

    arrayd.synchronize()
    before = in_use()
    a = arrayd.ones(1 << 17, device=places[-1])
    assert_array_equal(in_use(), before)

    a.wait()
    assert ((in_use() - before) // a.nbytes).tolist() == [0] * (len(places) - 1) + [1]
    assert arrayd.stats(places[-1].name)["bytes_in_use"] == in_use()[-1]


def test_a_named_device_outranks_the_guard(pairs):
    for named, guarded in pairs:
        a = arrayd.arange(3, device=guarded)
        with guarded:
            made = [
                arrayd.zeros(2, device=named),
                arrayd.eye(2, device=named.name),
                arrayd.linspace(0, 1, 3, device=named),
                arrayd.fromfunction(lambda i: i, (2,), device=named),
                arrayd.ones_like(a, device=named),
                arrayd.asarray(a, np.int8, device=named),
                arrayd.astype(a, np.int8, device=named),
                arrayd.random.default_rng(0, device=named).normal(a),
                named.session.asarray(a),
                a.to_device(named),
            ]
        assert [each.device for each in made] == [named] * len(made)


def test_the_guard_outranks_the_operands(pairs):
    for home, guarded in pairs:
        a = arrayd.arange(3, device=home)
        with guarded:
            made = [a + 1, a.sum(), arrayd.zeros_like(a), arrayd.ones(1), arrayd.array(a), a[[0]]]
            assert arrayd.asarray(a) is a
            assert a[1:].device == home
        assert [each.device for each in made] == [guarded] * len(made)
        assert (a + 1).device == arrayd.zeros_like(a).device == home


def test_a_shared_array_lies_on_the_host_under_any_guard(places):
    for place in places:
        with place:
            shared = arrayd.shared_array(2, np.int8)
        assert (shared.device.name, shared.dtype, shared.tolist()) == ("cpu", np.int8, [0, 0])


def test_a_guard_of_another_session_takes_new_arrays_there(places, session):
    with session.device:
        assert arrayd.zeros(1).session == arrayd.sin([1.0]).session == session


def test_host_operands_go_straight_to_the_operations_device(pairs):
    host = np.arange(3)
    for home, guarded in pairs:
        a = arrayd.asarray(host, device=home)
        before = moves()

        assert_array_equal(arrayd.concat([host, a + host])[host + 3].get(), 2 * host)
        with guarded:
            a += host
            a[host] = host + 1
            arrayd.add(host, host, out=a)

        assert_array_equal(a.get(), 2 * host)
        assert moves() == before


def test_an_operand_moves_once_until_it_is_written(pairs):
    for source, target in pairs:
        operand, before = arrayd.asarray(np.ones(1000, int), device=source), moves()
        for round_ in (1, 2):
            with target:
                results = [(operand + i).wait() for i in range(100)]
            assert moves() - before == round_ * (source != target)
            assert_array_equal(arrayd.to_numpy(results[-1]), 99 + round_)
            operand += 1


def test_force_shares_only_at_home_and_moves_once(pairs):
    for source, target in pairs:
        a, before = arrayd.asarray([1, 2], device=source), moves()

        forced, again = arrayd.force(a, target), arrayd.force(a, target.name)

        assert (forced is a) == (source == target)
        assert (forced.device, again.tolist()) == (target, [1, 2])
        assert moves() - before == (source != target)


def test_a_clone_keeps_dtype_and_order_and_shares_nothing(pairs):
    host = np.arange(6).reshape(2, 3).T
    for source, target in pairs:
        a = arrayd.asarray(host, device=source)

        clones = [a.clone(target), arrayd.clone(target, a), arrayd.clone(target.name, host)]
        a.fill(0)

        for clone in clones:
            assert (clone.device, clone.strides) == (target, host.strides)
            assert_array_equal(arrayd.to_numpy(clone), host, strict=True)
        assert a.clone().device == source


def test_a_clone_to_another_session_keeps_the_order_of_the_axes(places, session):
    numbers = np.arange(24).reshape(2, 3, 4)
    vectors = numbers.view(arrayd.vec.long2)
    for host in (numbers.transpose(1, 2, 0), vectors.T, numbers[0, 0, 0, ...], numbers[:0]):
        a = arrayd.asarray(host)

        clone = a.clone(session.device)

        assert (clone.device, clone.strides) == (session.device, a.strides)
        assert_array_equal(clone.get(), host, strict=True)


def test_from_dlpack_copies_where_the_array_lies_under_any_guard(pairs):
    for home, guarded in pairs:
        a = arrayd.ones(2, device=home)
        with guarded:
            assert arrayd.from_dlpack(a, copy=True).device == home


def test_vectors_move_as_vectors(places):
    host = np.array([(1, 2), (3, 4)], arrayd.vec.int2)
    wider = arrayd.zeros(2, arrayd.vec.float2)

    moved = arrayd.force(arrayd.asarray(host).clone(places[-1]), places[0])
    wider.copy_from(moved)

    assert_array_equal(moved.get(), host, strict=True)
    assert wider.tolist() == host.tolist()


def test_copy_from_keeps_the_buffer_and_converts(pairs):
    host = np.arange(6).reshape(2, 3)
    for source, target in pairs:
        b = arrayd.zeros((2, 3), np.float32, "F", device=target)
        place = b.ptr, b.strides

        b.copy_from(arrayd.asarray(host, device=source))

        assert_array_equal(b.get(), host.astype(np.float32), strict=True)
        assert (b.ptr, b.strides) == place


def test_move_to_works_only_where_memory_is_accessible(pairs, session):
    for source, target in [*pairs, (pairs[0][0], session.device)]:
        a = arrayd.ones(2, device=source)

        assert arrayd.memory_accessible(source, target) == (source == target)
        assert arrayd.memory_accessible(a, arrayd.ones(1, device=target)) == (source == target)
        assert arrayd.memory_accessible(target, target.name)
        if source == target:
            assert arrayd.move_to(a, target) is a
            continue
        with pytest.raises(NotImplementedError, match="not supported"):
            arrayd.move_to(a, target)
        with pytest.raises(ValueError, match="copy=False"):
            arrayd.asarray(a, device=target, copy=False)


COMPOSED = {
    "stack": lambda xp, a, b: xp.stack([a, b]),
    "list": lambda xp, a, b: xp.asarray([a, b]),
    "matmul": lambda xp, a, b: a.astype(float) @ b.astype(float),
    "take": lambda xp, a, b: a.take(b),
    "mask": lambda xp, a, b: a[b > 1],
    "repeat": lambda xp, a, b: a.repeat(b),
    "along": lambda xp, a, b: xp.take_along_axis(a, xp.argsort(b), 0),
    "search": lambda xp, a, b: xp.searchsorted(xp.sort(a), b),
    "isin": lambda xp, a, b: xp.isin(a, b),
    "bincount": lambda xp, a, b: xp.bincount(a, b),
    "unique": lambda xp, a, b: xp.unique(a + b, return_counts=True)[1],
    "tril": lambda xp, a, b: xp.tril(xp.outer(a, b)).cumsum(0),
    "histogram": lambda xp, a, b: xp.histogram(a, 2, weights=b)[0],
}


@pytest.mark.parametrize("name", COMPOSED)
def test_a_composed_function_takes_mixed_operands(name, pairs):
    a, b = np.array([5, 2, 2, 7]), np.array([3, 0, 2, 1])
    for first, second in pairs:
        operands = arrayd.asarray(a, device=first), arrayd.asarray(b, device=second)

        result = COMPOSED[name](arrayd, *operands)

        assert result.device == (second if first.name == "cpu" else first)
        assert_allclose(result.get(), COMPOSED[name](np, a, b))


VIEWS = (np.s_[:8], np.s_[8:], np.s_[::2], np.s_[11:3:-1])
POSITIONS = np.array([7, 0, 3, 3, 15, 9, 1, 12])


def statement(draw, places):
    """A step that NumPy and arrayd can both run on their lists of arrays."""
    i, j, k = (draw.randrange(4) for _ in range(3))
    here, there, place = draw.choice(VIEWS), draw.choice(VIEWS), draw.choice(places)
    number, kind = draw.randrange(100), draw.randrange(9)

    def run(xp, arrays):
        match kind:
            case 0:
                arrays[i] = arrays[j] + arrays[k]
            case 1:
                # Along one axis, NumPy misses some overlaps of unequal strides.
                arrays[i][here] = arrays[j][there].copy() if xp is np else arrays[j][there]
            case 2:
                arrays[i][here] ^= arrays[j][there] + number
            case 3:
                arrays[i] = arrays[j][::-1]
            case 4:
                arrays[i] = arrays[j].copy() if xp is np else arrays[j].clone(place)
            case 5:
                arrays[i][POSITIONS] = arrays[j][POSITIONS[::-1]]
            case 6:
                arrays[i] = arrays[j] - arrays[k].sum()
            case 7:
                arrays[i][here] = number
            case 8:
                return arrays[i].tolist()

    return run


@pytest.mark.parametrize("seed", range(6))
def test_a_random_program_over_scattered_arrays_gives_numpys_answer(seed, places):
    draw = random.Random(seed)
    streams = [arrayd.Stream(), arrayd.Stream()]
    expected = [np.arange(16) * (i + 1) for i in range(4)]
    arrays = [arrayd.asarray(each, device=draw.choice(places)) for each in expected]

    for step in range(150):
        run = statement(draw, places)
        with ExitStack() as guards:
            for choices in (streams, places):
                if draw.random() < 0.5:
                    guards.enter_context(draw.choice(choices))
            assert run(arrayd, arrays) == run(np, expected), step

    assert [each.tolist() for each in arrays] == [each.tolist() for each in expected]
