"""No write is lost: not when a client ends, nor when a persisted array's daemon does."""

import subprocess
import sys

import numpy as np
import pytest
from daemons import eventually
from naming import WRITES, on_host

WORKER = """
import multiprocessing, sys
import arrayd as xp

def work(address):
    xp.set_default_session(xp.connect(address))
    table = xp.attach("table")
    for _ in range(500):
        table += 1
    table[xp.arange(2) * 1000] = -1

if __name__ == "__main__":
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=sys.argv[2:])
    worker.start()
    worker.join()
"""


def on_disk(daemon):
    """The elements in the one file, or None while that is being replaced."""
    try:
        (file,) = (daemon.state / "arrays").glob("*.npy")
        return np.load(file).tolist()
    except (ValueError, OSError, EOFError):
        return None


def restored(daemon):
    daemon.start()
    return daemon.connect("alice").attach("table").tolist()


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_worker_that_ends_normally_keeps_its_writes_and_reports_a_failed_one(
    daemon, tmp_path, method
):
    table = daemon.connect().zeros(1000)
    table.publish("table")
    (tmp_path / "job.py").write_text(WORKER)

    job = subprocess.run(
        [sys.executable, tmp_path / "job.py", method, daemon.unix],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )

    assert table.tolist() == [500] * 1000
    assert job.stderr.count("index 1000 is out of bounds") == 1


def test_an_orderly_stop_saves_every_kind_of_write(daemon):
    alice, expected = daemon.connect("alice"), {}
    for name, write in WRITES.items():
        array, expected[name] = alice.arange(6), np.arange(6)
        array.publish(name, persist=True)
        write(array)
        write(expected[name])
    alice.synchronize()

    assert daemon.stop() == 0

    daemon.start()
    alice = daemon.connect("alice")
    for name, elements in expected.items():
        assert alice.attach(name).tolist() == elements.tolist(), name


def test_another_tenants_write_to_a_view_reaches_the_disk_unasked(daemon):
    alice = daemon.connect("alice")
    alice.arange(6)[::-1].publish("table", persist=True, writers=["bob"])
    assert not alice.published()[0].unsaved
    table = daemon.connect("bob").attach("table", "alice")

    def shows_unsaved():
        table[0] = 42
        return table.session.published()[0].unsaved

    eventually(shows_unsaved)
    eventually(lambda: not alice.published()[0].unsaved, "the write to be saved")

    daemon.kill()
    assert restored(daemon) == [42, 4, 3, 2, 1, 0]


def test_a_write_through_a_mapping_reaches_the_disk(daemon):
    table = on_host(daemon.connect("alice"), [1, 2, 3])
    table.publish("table", persist=True)
    mapped = table.map()

    mapped[0] = 7
    eventually(lambda: on_disk(daemon) == [7, 2, 3], "the write to be saved")
    mapped[1] = 8

    assert table.session.published()[0].unsaved
    assert daemon.stop() == 0
    assert restored(daemon) == [7, 8, 3]


def test_writes_that_cannot_be_saved_are_logged_and_fail_the_stop(daemon):
    table = daemon.connect("alice").zeros(3)
    table.publish("table", persist=True)
    folder = daemon.state / "arrays"
    folder.rename(daemon.state / "elsewhere")

    table += 1
    table.wait()

    eventually(lambda: "cannot save the writes" in daemon.log())
    assert table.session.published()[0].unsaved
    assert daemon.stop() == 1
    (daemon.state / "elsewhere").rename(folder)
    assert restored(daemon) == [0, 0, 0]


@pytest.mark.parametrize(
    ("told", "expected"),
    [
        ({}, (True, ["bob"], ["carol"])),
        ({"persist": False}, (False, ["bob"], ["carol"])),
        ({"readers": []}, (True, [], ["carol"])),
        ({"writers": ["bob"]}, (True, ["bob"], ["bob"])),
    ],
)
def test_publishing_over_a_name_keeps_what_it_is_not_told_to_change(daemon, told, expected):
    alice = daemon.connect("alice")
    alice.zeros(3).publish("table", persist=True, readers=["bob"], writers=["carol"])

    alice.ones(3).publish("table", **told)

    (entry,) = alice.published()
    assert (entry.persisted, list(entry.readers), list(entry.writers)) == expected
    assert on_disk(daemon) == ([1, 1, 1] if entry.persisted else None)


def test_readers_that_are_kept_see_no_more_of_a_buffer_than_was_published(daemon):
    alice = daemon.connect("alice")
    alice.zeros(3).publish("table", readers=["bob"])

    alice.arange(100)[:2].publish("table")

    session = daemon.wire("bob").open()
    completion = session.complete(results=[1], attach={"name": "table", "owner": "alice"})
    assert completion.named[0].buffer_bytes == 16
