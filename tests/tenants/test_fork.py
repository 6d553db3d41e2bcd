"""What a forked child has of its parent's sessions."""

import multiprocessing
import os
import signal
import threading

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually
from long_work import ON_STAND_IN
from wire import PATIENCE

import arrayd as xp

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
forking = multiprocessing.get_context("fork")


class Child:
    """Runs `body` in a forked child, but only once it is asked for the result."""

    def __init__(self, body):
        self._pipe, other = forking.Pipe()

        def run():
            other.recv()
            try:
                other.send((body(), None))
            except Exception as error:
                other.send((None, error))

        self._process = forking.Process(target=run)
        self._process.start()

    def result(self):
        self._pipe.send(None)
        try:
            assert self._pipe.poll(PATIENCE), "the child hangs"
            value, error = self._pipe.recv()
            self._process.join(PATIENCE)
            assert self._process.exitcode == 0
        finally:
            self._process.kill()
        if error:
            raise error
        return value


def in_child(body):
    return Child(body).result()


@pytest.fixture(scope="module")
def daemon(start_for_module):
    return start_for_module(tls=True)


@pytest.fixture
def session(daemon):
    with daemon.connect("alice") as session:
        yield session


@pytest.fixture(params=["unix", "tcp", "private"])
def any_session(request, daemon):
    if request.param == "private":
        session = xp.connect("private", daemon_arguments=["--device", DEVICE])
    else:
        session = daemon.connect("alice", getattr(daemon, request.param))
    with session:
        yield session


def test_a_child_and_a_grandchild_use_attached_and_published_arrays_and_views(any_session):
    published = any_session.arange(12)
    published.reshape(3, 4).T.publish("table")
    table = any_session.attach("table")
    column = table[::-1, 1]
    large = np.arange(1 << 19)

    def use():
        column[0] += 100
        assert np.array_equal((any_session.asarray(large) + table[0, 1]).get(), large + 4)
        return table.shape, column.tolist(), int(published[7]), published.get().shape

    first, second = in_child(lambda: (use(), in_child(use)))

    assert first == ((4, 3), [107, 6, 5, 4], 107, (12,))
    assert second == ((4, 3), [207, 6, 5, 4], 207, (12,))
    assert int(table.sum()) == 266


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_a_child_gets_the_very_array_whatever_has_become_of_its_name(session, change):
    session.arange(3).publish("table")
    table = session.attach("table")
    child = Child(table.tolist)

    session.ones(3, int).publish("table") if change == "replaced" else session.unpublish("table")

    assert child.result() == [0, 1, 2]


def test_an_array_that_nobody_holds_any_more_raises_and_is_not_taken_for_its_successor(session):
    session.arange(3).publish("table")
    held = [session.attach("table")]
    child = Child(lambda: held[0].tolist())

    held.clear()
    session.ones(3, int).publish("table")

    with pytest.raises(ConnectionError, match=r'"table".*replaced'):
        child.result()


def test_a_child_has_its_parents_rights_for_as_long_as_the_tenant_holds_the_array(daemon, session):
    owned = session.arange(3)
    owned.publish("table", writers=["bob"])
    bob = daemon.connect("bob")
    held = [bob.attach("table", "alice", read_only) for read_only in (False, True)]
    write = [Child(lambda: held[0].fill(7) or held[0].tolist()) for _ in range(2)]
    owned.publish("table", writers=[])

    with pytest.raises(PermissionError, match="read-only"):
        in_child(lambda: held[1].fill(1))
    assert write[0].result() == [7, 7, 7]
    held.clear()
    bob.synchronize()
    admin = daemon.wire("admin")
    eventually(
        lambda: [each.tenant for each in admin.call("ListSessions").sessions].count("bob") == 1,
        "the children's sessions to end",
    )
    with pytest.raises(ConnectionError, match="no array named"):
        write[1].result()


def test_a_child_sees_the_writes_that_came_before_the_fork(session):
    table = session.zeros(4, int)
    table.publish("table")
    for expected in range(1, 4):
        table += 1

        assert in_child(table.tolist) == [expected] * 4


def test_an_inherited_array_shares_memory_with_a_new_attachment_of_it(session):
    session.arange(6).publish("table")
    table = session.attach("table")

    def shift():
        again = session.attach("table")
        again[1:] = table[:-1]
        return xp.shares_memory(again, table), table.tolist()

    assert in_child(shift) == (True, [0, 0, 1, 2, 3, 4])


def test_a_childs_mapping_of_a_read_only_array_is_up_to_date(session):
    host = next(device for device in session.devices() if device.name == "cpu").session
    owned = host.arange(3)
    owned.publish("table")
    table = session.attach("table", read_only=True)
    assert np.from_dlpack(table).tolist() == [0, 1, 2]
    owned.fill(5)
    owned.wait()

    assert in_child(lambda: np.from_dlpack(table).tolist()) == [5, 5, 5]


def test_streams_and_pools_work_in_a_child_and_events_that_had_happened_stay_so(session):
    stream, pool = session.stream(), session.pool("small", 1 << 20)
    event = stream.record()
    event.wait()

    def use():
        event.wait()
        with stream:
            assert session.ones(4, allocator=pool).sum() == 4
        stream.synchronize()
        session.ones(1 << 20, allocator=pool).wait()

    with pytest.raises(MemoryError, match="small"):
        in_child(use)


def test_a_private_array_raises_with_advice_and_spoils_nothing_else(session):
    private = session.arange(4).wait()
    selection = private[private > 1]

    def use():
        for lost in private.get, selection.get, lambda: private + 1, lambda: private.fill(0):
            with pytest.raises(ConnectionError, match=r"private.*publish\(\)"):
                lost()
        session.synchronize()
        return session.ones(2).tolist()

    assert in_child(use) == [1, 1]
    assert selection.tolist() == [2, 3]


def test_a_child_reads_the_token_file_again_or_else_keeps_its_parents_token(daemon, tmp_path):
    token = tmp_path / "token"
    token.touch(mode=0o600)
    token.write_text(daemon.tokens["alice"])
    session = daemon.connect(token_file=token)

    def tenant():
        session.synchronize()
        return session.tenant

    token.write_text(daemon.tokens["bob"])
    assert in_child(tenant) == "bob"
    token.unlink()
    assert in_child(tenant) == tenant() == "alice"


def test_a_closed_session_stays_closed_and_a_childs_close_spares_the_parent(daemon, session):
    closed = daemon.connect("alice")
    closed.close()
    a = session.arange(3)

    with pytest.raises(ConnectionError, match="closed"):
        in_child(closed.synchronize)
    in_child(lambda: (session.ones(1).wait(), session.close())[1])

    assert a.tolist() == [0, 1, 2]


inherited = {}


def look(index):
    return inherited["table"][index] + xp.ones(2).sum()


def give(name):
    return inherited[name]


def spoil(count):
    return [xp.arange(2)[xp.arange(count)], xp.arange(2)[xp.arange(count)].sum()]


def overwrite(name):
    inherited[name][0] = 1


def test_a_pool_returns_arrays_and_errors_and_never_hangs(session):
    session.arange(8).publish("table")
    inherited.update(table=session.attach("table", read_only=True), private=session.arange(2))
    xp.set_default_session(session)

    with forking.Pool(2) as pool:

        def outcome(function, argument):
            return pool.apply_async(function, (argument,)).get(PATIENCE)

        assert [int(x) for x in pool.map_async(look, range(3)).get(PATIENCE)] == [2, 3, 4]
        assert outcome(give, "table").tolist() == list(range(8))
        assert outcome(xp.negative, inherited["private"]).tolist() == [0, -1]
        with pytest.raises(multiprocessing.pool.MaybeEncodingError, match="publish"):
            outcome(give, "private")
        with pytest.raises(multiprocessing.pool.MaybeEncodingError, match="IndexError"):
            outcome(spoil, 3)
        with pytest.raises(ConnectionError, match="publish"):
            outcome(overwrite, "private")
        with pytest.raises(PermissionError, match="read-only"):
            outcome(overwrite, "table")
    inherited.clear()


def fill_row(row):
    out = inherited["out"]
    values = xp.sort(xp.arange(out.shape[1], 0, -1))
    if row % 2:
        out[row] = values
    else:
        out[row].put(values - 1, values)


def test_a_pool_that_kills_its_workers_loses_none_of_their_writes(session):
    width = 2000 if ON_STAND_IN else 1_000_000
    inherited["out"] = out = session.zeros((4, width), int)
    out.publish("out")
    xp.set_default_session(session)

    with forking.Pool(2) as pool:
        pool.map_async(fill_row, range(4)).get(PATIENCE)

    assert (out == xp.arange(1, width + 1)).all()
    inherited.clear()


def test_a_childs_write_to_a_named_array_raises_its_own_failure_once(session):
    session.zeros(5000).publish("table")
    table = session.attach("table")

    def write():
        with pytest.raises(IndexError):
            table[session.arange(5000) * 2] = 1
        session.synchronize()
        return float(table.sum())

    assert in_child(write) == 0


def test_a_pool_whose_workers_are_refused_a_session_says_so(start):
    with start(config="[tenant.alice]\nsessions = 1\n").connect("alice") as session:
        xp.set_default_session(session)

        with forking.Pool(1) as pool, pytest.raises(ConnectionError, match="sessions"):
            pool.apply_async(xp.negative, (xp.ones(2),)).get(PATIENCE)


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_forks_amid_busy_threads_harm_neither_side(daemon, transport):
    address = getattr(daemon, transport)
    session = daemon.connect("alice", address)
    session.arange(8).publish("table")
    table = session.attach("table")
    host, enough, wrong = np.arange(1 << 18), threading.Event(), []

    def steps():
        x = session.arange(8)
        return int(x[x > 3].sum() + table[1]) == 23

    def transfers():
        return np.array_equal(session.to_gpu_async(host).get(), host)

    def connections():
        with daemon.connect("bob", address) as other:
            return other.ones(1).item() == 1

    def repeat(work):
        try:
            while not enough.is_set():
                assert work()
        except Exception as error:
            wrong.append(error)

    works = steps, transfers, connections
    threads = [threading.Thread(target=repeat, args=(work,)) for work in works]
    for thread in threads:
        thread.start()
    try:
        for _ in range(12):
            assert in_child(lambda: [work() for work in works]) == [True] * 3
    finally:
        enough.set()
        for thread in threads:
            thread.join()

    assert wrong == []


def test_a_killed_childs_session_ends_and_its_parents_does_not(start):
    daemon = start("--session-grace", 3600)
    session, admin = daemon.connect("alice"), daemon.wire("admin")
    a = session.arange(3)

    child = forking.Process(
        target=lambda: (session.ones(1).wait(), os.kill(os.getpid(), signal.SIGKILL))
    )
    child.start()
    child.join()

    eventually(lambda: len(admin.call("ListSessions").sessions) == 1, "its session to end")
    assert a.tolist() == [0, 1, 2]
