"""The default session, when its daemon restarts: what comes back, and what raises."""

import runpy
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually

import arrayd as xp

NOT_THAT_VERSION = r'"table".*not that very version'


@pytest.fixture
def session(daemon):
    with daemon.connect("alice") as session:
        xp.set_default_session(session)
        yield session


@pytest.fixture
def table(session):
    xp.arange(4).publish("table", persist=True)
    return xp.attach("table")


def restart(daemon, *, orderly=True):
    if orderly:
        assert daemon.stop() == 0
    else:
        daemon.kill()
    daemon.start()


def overwrite(array, value):
    array.fill(value)
    array.wait()


def await_saved(session):
    eventually(lambda: not any(entry.unsaved for entry in session.published()), "the saving")


def go_back(daemon, change):
    """Restarts the daemon with its state from before `change`, as a crash or a backup may."""
    copy = daemon.folder / "copy"
    shutil.copytree(daemon.state / "arrays", copy)
    change()
    daemon.kill()
    shutil.rmtree(daemon.state / "arrays")
    copy.rename(daemon.state / "arrays")
    daemon.start()


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_persisted_arrays_and_their_views_come_back_at_the_first_use(daemon, transport):
    with daemon.connect("alice", getattr(daemon, transport)) as session:
        xp.set_default_session(session)
        published = xp.arange(6)
        published.reshape(2, 3).T.publish("table", persist=True)
        view, stream = xp.attach("table", read_only=True)[1:], xp.Stream()

        for orderly in True, False:
            restart(daemon, orderly=orderly)

            with stream:
                assert (view + xp.ones(2, int)).tolist() == [[2, 5], [3, 6]]
            assert published.tolist() == list(range(6))
        assert xp.default_session() == session
        with pytest.raises(PermissionError, match="read-only"):
            view.fill(0)


def test_calls_raise_while_the_daemon_is_away_and_threads_all_recover(daemon, table):
    assert daemon.stop() == 0
    for use in table.get, lambda: xp.ones(1).get(), xp.synchronize:
        with pytest.raises(ConnectionError):
            use()
    daemon.start()
    sums = []

    threads = [threading.Thread(target=lambda: sums.append(int(table.sum()))) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sums == [6] * 8
    assert len(daemon.wire("admin").call("ListSessions").sessions) == 1


def test_private_arrays_and_unpersisted_names_raise_each_time(daemon, session):
    private = xp.arange(4).wait()
    xp.arange(4).publish("table")
    named = xp.attach("table")
    assert [int(private[i % 4]) for i in range(200)] == [0, 1, 2, 3] * 50  # Fetches its page.

    restart(daemon)
    xp.ones(4, int).publish("table")

    for _ in range(2):
        for use in private.get, lambda: int(private[1]), lambda: private + 1:
            with pytest.raises(ConnectionError, match="gone with the session"):
                use()
        with pytest.raises(ConnectionError, match=NOT_THAT_VERSION):
            named.get()
    assert xp.attach("table").tolist() == [1] * 4


@pytest.mark.parametrize("writer", ["itself", "another"])
@pytest.mark.parametrize("ending", ["stop", "saved", "published again"])
def test_writes_that_reached_the_disk_come_back(daemon, session, table, writer, ending):
    written = table if writer == "itself" else daemon.connect("alice").attach("table")
    written += 10
    assert int(written.sum()) == int(table.sum()) == 46
    if ending == "saved":
        await_saved(session)
    elif ending == "published again":
        for _ in range(2):
            written.publish("table")

    restart(daemon, orderly=ending == "stop")

    assert table.tolist() == [10, 11, 12, 13]
    overwrite(table, 1)
    restart(daemon)
    assert table.tolist() == [1] * 4


@pytest.mark.parametrize("knowledge", ["waited", "never waited", "read", "read a sum"])
def test_an_array_that_has_lost_a_write_which_the_client_knows_of_raises(daemon, table, knowledge):
    other = daemon.connect("alice").attach("table")
    changes = {
        "waited": lambda: overwrite(table, 9),
        "never waited": lambda: table.fill(9),
        "read": lambda: (overwrite(other, 9), table.get()),
        "read a sum": lambda: (overwrite(other, 9), int(table.sum())),
    }

    go_back(daemon, changes[knowledge])

    with pytest.raises(ConnectionError, match=r'"table".*(earlier version|nobody had waited)'):
        table.get()
    assert xp.attach("table").tolist() == [0, 1, 2, 3]


def test_a_lost_write_that_the_client_cannot_have_seen_is_no_rollback(daemon, table):
    other = daemon.connect("alice").attach("table")

    go_back(daemon, lambda: overwrite(other, 9))

    assert table.tolist() == [0, 1, 2, 3]


def test_later_writes_do_not_hide_a_rollback(daemon, table):
    go_back(daemon, lambda: overwrite(table, 9))
    other = daemon.connect("alice").attach("table")
    for value in range(5):
        overwrite(other, value)

    for _ in range(2):
        with pytest.raises(ConnectionError, match=NOT_THAT_VERSION):
            table.get()
        restart(daemon)


def write_between_restarts(daemon, name):
    restart(daemon)
    with daemon.connect("alice") as other:
        overwrite(other.attach(name)[:1], -1)
    restart(daemon)


def test_an_array_that_was_written_between_two_restarts_says_so(daemon, table):
    write_between_restarts(daemon, "table")

    with pytest.raises(ConnectionError, match=NOT_THAT_VERSION + ".*between two restarts"):
        table.get()
    assert xp.attach("table").tolist() == [-1, 1, 2, 3]


def test_the_search_service_attaches_anew_a_table_that_cannot_be_had_again(daemon, session):
    example = Path(__file__).parents[2] / "client/examples/search_service.py"
    xp.eye(8, 32).publish("examples/service", persist=True)
    search = runpy.run_path(str(example))["search"]
    write_between_restarts(daemon, "examples/service")

    status, answer = search("row=3")

    assert (status, answer["nearest"][0]) == ("200 OK", 3)
    xp.unpublish("examples/service")
    restart(daemon)
    assert search("row=3")[0].startswith("503")


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_array_that_was_replaced_raises_even_if_its_elements_are_equal(daemon, table, when):
    if when == "after":
        restart(daemon)
    daemon.connect("alice").arange(4).publish("table")
    if when == "before":
        restart(daemon)

    with pytest.raises(ConnectionError, match=NOT_THAT_VERSION):
        table.get()


@pytest.mark.parametrize("kind", ["strided", "reversed", "mapped"])
def test_an_array_whose_file_cannot_stand_for_its_memory_raises(daemon, session, kind):
    a = next(device for device in xp.devices() if device.name == "cpu").session.arange(8)
    {"strided": a[::2], "reversed": a[::-1], "mapped": a}[kind].publish("table", persist=True)
    table = xp.attach("table")
    if kind == "mapped":
        np.from_dlpack(table)[0] = 5

    restart(daemon, orderly=False)

    with pytest.raises(ConnectionError, match=NOT_THAT_VERSION):
        table.get()


def test_rights_that_were_taken_away_do_not_come_back(daemon):
    owned = daemon.connect("bob").arange(4)
    owned.publish("table", persist=True, writers=["alice"])
    with daemon.connect("alice") as session:
        xp.set_default_session(session)
        writable, read_only = xp.attach("table", "bob"), xp.attach("table", "bob", read_only=True)
        owned.publish("table", writers=[], readers=["alice"])

        restart(daemon)

        assert read_only.tolist() == [0, 1, 2, 3]
        with pytest.raises(PermissionError, match="no longer be written"):
            writable.get()


def test_only_a_default_session_that_may_reconnect_comes_back(daemon):
    plain = daemon.connect("alice")
    with daemon.connect("alice", reconnect=False) as unwilling:
        xp.set_default_session(unwilling)

        restart(daemon)

        for session in 2 * [plain, unwilling]:
            with pytest.raises(ConnectionError, match="lost the"):
                session.ones(1).get()


def test_closing_waits_for_writes_and_frees_the_sessions_place(start):
    daemon = start(config="[tenant.alice]\nsessions = 1\n")
    with daemon.connect("alice") as session:
        table = session.zeros(3)
        table.publish("table")
        table += 1

    assert daemon.connect("alice").attach("table").tolist() == [1] * 3


def test_a_session_may_choose_its_default_device(daemon):
    session = daemon.connect("alice", device="cpu")
    known = session.arange(3).sum()
    known.item()

    assert session.devices()[0] == session.device == session.ones(1).device
    assert session.device.name == "cpu"
    assert {device.name for device in session.devices()} >= {"cpu", DEVICE}
    assert xp.stack([known, known]).device.name == "cpu"


@pytest.mark.skipif(DEVICE != "cpu", reason="on a GPU no read overtakes a write")
def test_a_read_that_overtakes_a_write_does_not_vouch_for_it(daemon, session):
    xp.zeros(1 << 22).publish("table", persist=True)
    table, small = xp.attach("table"), xp.arange(3).wait()
    for _ in range(200):
        table += 1
    assert small.get().tolist() == [0, 1, 2]

    restart(daemon)

    with pytest.raises(ConnectionError, match="nobody had waited for"):
        table.get()
