"""Setting, reading and persisting a large array take little memory beside the array."""

import signal

import numpy as np
import pytest
from daemons import eventually
from resident import MIB

import arrayd as xp

SHAPE = (3, 700, 1001)  # 16 MiB, which no piece divides.
QUOTA = ("--tenant-memory", "21MiB")
VIEWS = {
    "whole": lambda a: a,
    "every other": lambda a: a[..., ::2],
    "backwards": lambda a: a[::-1, ::-1, 1:],
    "permuted": lambda a: a.transpose(1, 2, 0),
    "transposed": lambda a: a[:, 1:].T,
    "one long row": lambda a: a.reshape(-1)[::-1],
}


@pytest.fixture(scope="module")
def host():
    return np.random.default_rng(0).random(SHAPE)


@pytest.fixture(scope="module")
def daemon(start_for_module):
    return start_for_module(*QUOTA)


@pytest.fixture(params=["unix", "tcp"])
def session(daemon, request):
    session = daemon.connect("alice", getattr(daemon, request.param))
    eventually(lambda: session.stats()["tenant_bytes_in_use"] == 0, "the last test's arrays to go")
    return session


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_is_read_and_set(session, host, view):
    array, expected = session.asarray(host), host.copy()
    values = view(host) + 1

    np.testing.assert_array_equal(view(array).get(), view(host))
    view(array).set(values)

    view(expected)[...] = values
    np.testing.assert_array_equal(array.get(), expected)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("key", [..., np.s_[1:], np.s_[None, ::-1, :, 1:]], ids=str)
def test_a_large_assignment_goes_in_pieces(session, host, key, order):
    array, expected = session.asarray(host), host.copy()
    values = np.asarray(host[key] + 1, order=order)

    array[key] = expected[key] = values

    np.testing.assert_array_equal(array.get(), expected)


def test_a_large_assignment_still_casts_broadcasts_and_picks(start, host):
    array, expected = start().connect("alice").asarray(host), host.copy()

    for key, values in [
        (..., (host * 9).astype(np.int64)),
        (..., host[None] + 1),
        (np.s_[[2, 0, 1]], host),
        (True, host[None] + 2),
    ]:
        array[key] = expected[key] = values
        np.testing.assert_array_equal(array.get(), expected)


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.complex128])
def test_a_broadcast_far_beyond_the_quota_is_read(session, dtype):
    row = (np.arange(1001) % 7).astype(dtype)
    shape = (24 * MIB // row.nbytes, 1001)

    read = xp.broadcast_to(session.asarray(row), shape).get()

    np.testing.assert_array_equal(read, np.broadcast_to(row, shape))


def test_a_strided_read_shows_the_array_as_it_was(start, host):
    array = start().connect("alice").asarray(host)

    earlier = array[..., ::2].get_async()
    array += 1
    array.session.synchronize()

    np.testing.assert_array_equal(earlier, host[..., ::2])


def test_a_strided_read_carries_on_after_a_cut(start, proxy_to, host):
    daemon = start(*QUOTA)
    proxy = proxy_to(daemon.tcp)
    array = daemon.connect("alice", proxy.address).asarray(host).wait()

    proxy.cut_after(3 * MIB + 5, "down")

    np.testing.assert_array_equal(array[::-1].get(), host[::-1])
    assert proxy.cuts == 1


def test_values_that_were_pending_do_not_see_a_set(start, host):
    array = start("--idle-delay", 60000).connect("alice").asarray(host)
    earlier = array + 1

    array.set(-host)

    np.testing.assert_array_equal(earlier.get(), host + 1)
    np.testing.assert_array_equal(array.get(), -host)


def test_a_set_without_room_for_a_piece_raises_and_changes_nothing(start, host):
    array = start("--tenant-memory", host.nbytes + MIB).connect("alice").asarray(host)

    with pytest.raises(MemoryError):
        array.set(-host)

    np.testing.assert_array_equal(array.get(), host)


def test_an_interrupted_set_leaves_no_mixture(start, proxy_to):
    daemon = start()
    # Through the proxy it takes long enough for the timer.
    array = daemon.connect("alice", proxy_to(daemon.tcp).address).zeros((4, *SHAPE)).wait()
    ones = np.ones(array.shape)

    def interrupt(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            array.set(ones)
            signal.pause()
    finally:
        signal.signal(signal.SIGALRM, previous)

    assert array.min().item() == array.max().item()


def test_a_set_that_fails_half_way_leaves_an_error_and_no_mixture(start):
    session = start("--idle-delay", 60000, env={"ARRAYD_INJECT_FAULTS": "1"}).connect("alice")
    array = session.zeros(2 * MIB).wait()

    session.pool("fail allocation", 2)
    with pytest.raises(MemoryError):
        array.set(np.ones(array.shape))

    for _ in range(2):
        with pytest.raises(MemoryError):
            array.get()


@pytest.mark.parametrize("mapped", [False, True])
def test_a_strided_view_is_persisted_with_its_later_writes(start, host, mapped):
    daemon = start("--tenant-memory", "23MiB")
    array = daemon.connect("alice").zeros(SHAPE)
    mapping = array.__dlpack__() if mapped else None
    for part, values in zip(array, host, strict=True):
        for rows in np.array_split(np.arange(700), 2):
            part[rows[0] : rows[-1] + 1].set(values[rows])

    array[:, ::-1, 1:].publish("view", persist=True)
    array[0, 0, 1] = 7
    array.session.synchronize()
    del mapping
    assert daemon.stop() == 0
    daemon.start()

    expected = host.copy()
    expected[0, 0, 1] = 7
    read = daemon.connect("alice").attach("view").get()
    np.testing.assert_array_equal(read, expected[:, ::-1, 1:])
