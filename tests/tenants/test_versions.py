"""A reader sees the version that it was issued against, and holds up nobody."""

import os
import threading

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually

MIB = 1 << 20
ON_STAND_IN = bool(os.environ.get("ARRAYD_TEST_STAND_IN"))


def in_use(session):
    return session.stats()["tenant_bytes_in_use"]


def share(daemon, elements, **sharing):
    """Alice's table, and Bob's view of it."""
    table = daemon.connect("alice").arange(elements)
    table.publish("table", **(sharing or {"readers": ["bob"]}))
    return table, daemon.connect("bob").attach("table", "alice")


def test_an_attached_array_fuses_like_a_private_one(start):
    table, attached = share(start("--idle-delay", 60000), 4096)

    def cost(array):
        before = array.session.stats()
        assert int(((array[None] - array[:64, None]) ** 2).sum()) == 1_432_013_635_584
        after = array.session.stats()
        return [after[key] - before[key] for key in ("kernels_launched", "bytes_allocated")]

    assert cost(attached) == cost(table.copy().wait()) == [1, 8]


def test_whoever_keeps_an_old_version_pays_for_it(start):
    table, attached = share(start("--idle-delay", 60000), MIB // 8)
    earlier = attached + 0
    assert in_use(attached.session) == 0

    table[0] = -1
    table.wait()

    assert (in_use(table.session), in_use(attached.session)) == (MIB, MIB)
    assert (int(earlier[0]), int(attached[0])) == (0, -1)
    del earlier
    assert in_use(attached.session) == 0


def test_a_writer_pays_for_the_version_that_its_own_results_keep(start):
    table, attached = share(start("--idle-delay", 60000), MIB // 8, writers=["bob"])
    earlier = attached[:, None] + attached[:64]

    attached += 1
    attached.wait()

    assert (in_use(table.session), in_use(attached.session)) == (MIB, MIB)
    assert int(earlier.min()) == 0


def test_a_write_that_nobody_reads_behind_goes_in_place(daemon):
    table, attached = share(daemon, 1000)
    attached.sum().wait()
    address = table.ptr

    table += 1

    assert table.ptr == address


def test_a_reader_with_a_small_quota_still_gets_its_small_results(start):
    daemon = start("--idle-delay", 60000, config="[tenant.bob]\nmemory = 64KiB\n")
    table, attached = share(daemon, MIB // 8)
    results = []
    for _ in range(5):
        results.append(attached[:4] * 2)
        attached.session.stats()
        table += 1
        table.wait()

    assert [int(result[0]) for result in results] == [0, 2, 4, 6, 8]


def test_a_reader_cannot_keep_versions_beyond_its_quota(start):
    daemon = start("--idle-delay", 60000, config="[tenant.bob]\nmemory = 2MiB\n")
    table, attached = share(daemon, MIB // 8)
    results = []
    for _ in range(8):
        results.append(attached[:, None] + attached[:64])
        assert in_use(attached.session) <= 3 * MIB
        table += 1
        table.wait()

    with pytest.raises(MemoryError, match="keep old versions"):
        results[-1][0, 0].get()


def test_those_who_keep_an_array_pay_once_its_publisher_has_let_go(start):
    daemon = start("--idle-delay", 60000)
    table, attached = share(daemon, MIB // 8, readers=["bob", "carol"])
    alice, bob, carol = table.session, attached.session, daemon.connect("carol")
    later = carol.attach("table", "alice")

    def charges():
        for session in (alice, bob, carol):
            session.stats()  # Its releases arrive.
        return [in_use(session) for session in (alice, bob, carol)]

    alice.unpublish("table")
    assert charges() == [MIB, 0, 0]
    del table
    assert charges() == [0, MIB, 0]
    del attached
    assert charges() == [0, 0, MIB]
    pending = later + 1
    del later
    assert charges()[:2] == [0, 0]
    np.testing.assert_array_equal(pending.get(), np.arange(MIB // 8) + 1)
    del pending
    assert charges() == [0, 0, 0]


def test_a_pending_result_alone_leaves_the_publisher_nothing_to_pay(start):
    table, attached = share(start("--idle-delay", 60000), MIB // 8)
    alice, bob = table.session, attached.session
    pending = attached[:, None] + attached[:64]
    del table, attached
    assert in_use(bob) == 0

    alice.unpublish("table")

    assert (in_use(alice), in_use(bob)) == (0, MIB)
    assert int(pending[5, 7]) == 12


def test_a_new_version_of_an_unpublished_array_is_not_its_publishers(start):
    table, attached = share(start("--idle-delay", 60000), MIB // 8, writers=["bob"])
    alice = table.session
    del table
    alice.unpublish("table")
    earlier = attached[:, None] + attached[:64]

    attached += 1
    attached.wait()

    assert (in_use(alice), in_use(attached.session)) == (0, 2 * MIB)
    assert (int(earlier[5, 7]), int(attached[5])) == (12, 6)


@pytest.mark.parametrize(
    ("flags", "config", "most"),
    [
        ((), "tenant-memory = 4MiB\n[tenant.bob]\nmemory = 2560KiB\n", 3),
        pytest.param(
            ("--device-memory", "32MiB"),
            "[tenant.alice]\nmemory = 4MiB\n",
            31,
            marks=pytest.mark.skipif(DEVICE != "cpu", reason="a GPU makes room by spilling"),
        ),
    ],
    ids=["quota", "reserve"],
)
def test_a_reader_that_keeps_every_table_does_not_stop_the_publisher(start, flags, config, most):
    daemon = start(*flags, config=config)
    alice, bob = daemon.connect("alice"), daemon.connect("bob")
    kept = []

    def publish(value):
        alice.full(MIB // 8, value).publish("table", readers=["bob"])
        assert in_use(alice) == MIB

    with pytest.raises(MemoryError, match="replaced or unpublished"):
        for value in range(most + 1):
            publish(value)
            kept.append(bob.attach("table", "alice"))
    for _ in range(5):
        publish(-1)

    assert len(kept) >= most - 1
    assert [table.get()[-1] for table in kept] == list(range(len(kept)))
    kept.clear()
    assert int(bob.attach("table", "alice")[0]) == -1


def test_an_endless_reader_holds_up_no_writer(daemon):
    table, attached = share(daemon, 100_000)
    endless = np.broadcast_to(attached, (10**8, 100_000)).sum()
    with pytest.raises(TimeoutError):
        endless.wait(0.2)

    for value in range(3):
        table[1] = value
        assert int(table[1].wait(20)) == value


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU makes room by spilling")
def test_without_room_for_a_new_version_a_write_fails_whole(start):
    table, attached = share(start("--device-memory", "12MiB", "--idle-delay", 60000), MIB)
    earlier = attached + 0
    attached.session.stats()

    table += 1

    with pytest.raises(MemoryError, match="still being read"):
        table.wait()
    assert (int(table[-1]), int(earlier.max())) == (MIB - 1, MIB - 1)
    del earlier
    table += 1
    assert int(table[-1]) == MIB


def test_a_write_leaves_a_large_pending_reader_pending(start):
    session = start("--idle-delay", 60000).connect("alice")
    x = session.arange(2000).wait()
    table = x[:, None] - x

    x[3] = 0

    assert (int(x[3]), int(table.sum()), int(table.max())) == (0, 0, 1999)
    assert session.stats()["session_peak_bytes"] < MIB


def test_increments_from_several_sessions_all_land_and_no_read_is_torn(daemon):
    turns, writers = (10 if ON_STAND_IN else 100), 3
    table = daemon.connect("alice").zeros(160_000)
    table.publish("table")

    def add():
        array = daemon.connect("alice").attach("table")
        for _ in range(turns):
            array += 1
        array.wait()

    threads = [threading.Thread(target=add) for _ in range(writers)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        assert np.ptp(table.get()) == 0
        assert float(table.var()) == float(np.ptp(table)) == float(np.nanvar(table)) == 0
        assert np.ptp(np.roll(table, 5).get()) == 0
        assert int(np.histogram(table, 3)[0].sum()) == table.size

    assert float(table.min()) == turns * writers
    eventually(lambda: in_use(table.session) == table.nbytes, "the old versions to go")
