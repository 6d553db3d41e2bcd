"""Work that nobody holds stops, and work that anybody needs does not."""

import time
from operator import methodcaller

import numpy as np
import pytest
from long_work import (
    KINDS,
    ON_STAND_IN,
    SHORT_SLICES,
    SOON,
    assert_is_free,
    await_work,
    deferred_reduction,
    interrupted,
    reduction,
)

import arrayd as xp


@pytest.fixture(scope="module")
def daemon(start_for_module):
    return start_for_module(env=SHORT_SLICES)


@pytest.fixture
def session(daemon):
    return daemon.connect("alice")


@pytest.mark.parametrize("kind", KINDS)
def test_ctrl_c_frees_the_session(session, kind):
    with interrupted() as caught:
        float(KINDS[kind](session).sum())
    caught.tb.tb_next = None  # A chain's own variables would hold it.

    assert_is_free(session)
    session.synchronize()


@pytest.mark.parametrize(
    "wait",
    [methodcaller("get"), methodcaller("wait"), np.asarray, repr, methodcaller("map")],
    ids=["get", "wait", "asarray", "repr", "map"],
)
def test_a_kept_traceback_holds_nothing_through_the_packages_frames(session, wait):
    with interrupted() as caught:
        wait(deferred_reduction(session))

    assert_is_free(session)
    assert caught.tb is not None


@pytest.mark.parametrize("work", [reduction, deferred_reduction])
@pytest.mark.parametrize("address", ["unix", "tcp"])
def test_releasing_a_result_stops_its_work(daemon, work, address):
    session = daemon.connect("alice", getattr(daemon, address))
    result = work(session)
    await_work(daemon, "alice")

    del result

    assert_is_free(session)


def test_ctrl_c_frees_a_map_that_waits_for_earlier_work(session):
    with interrupted():
        (reduction(session).reshape(1) + 1).map()

    assert_is_free(session)


@pytest.mark.parametrize("work", [reduction, deferred_reduction])
def test_an_interrupted_publish_frees_the_session_and_leaves_the_name(session, work):
    session.arange(3).publish("kept")
    with interrupted():
        work(session).publish("kept")

    assert_is_free(session)
    assert session.attach("kept").tolist() == [0, 1, 2]


def test_an_interrupted_publish_of_an_array_that_is_still_computed_leaves_the_name(session):
    session.arange(3).publish("kept")
    earlier = reduction(session)
    held = session.arange(1e5) * 2
    with interrupted():
        held.publish("kept")

    del earlier

    assert held[-1].wait(timeout=SOON).item() == 199_998
    assert session.attach("kept").tolist() == [0, 1, 2]


def test_a_named_write_does_not_wait_for_work_that_is_dropped_after_it(session):
    table = session.zeros(4)
    table.publish("behind")
    dropped = reduction(session)
    table[0] = 1
    session.flush()

    del dropped

    assert table.wait(timeout=SOON).tolist() == [1, 0, 0, 0]
    session.synchronize()


def test_closing_waits_for_a_write_but_not_for_held_work_ahead_of_it(daemon, session, capfd):
    table = session.zeros(4)
    table.publish("closed")
    held = reduction(session)
    table[0] = 1
    with interrupted():
        float(held)

    start = time.monotonic()
    session.close()

    assert time.monotonic() - start < SOON
    assert daemon.connect("alice").attach("closed").tolist() == [1, 0, 0, 0]
    assert "arrayd:" not in capfd.readouterr().err


def test_ctrl_c_ends_a_close_that_waits_for_a_long_write(daemon, session, capfd):
    table = session.zeros(4)
    table.publish("closed")
    table[0] = reduction(session)

    with interrupted():
        session.close()

    assert "did not confirm" in capfd.readouterr().err
    with pytest.raises(ConnectionError, match="closed"):
        table.get()
    other = daemon.connect("alice")
    assert other.attach("closed").tolist() == [0] * 4
    assert_is_free(other)


def test_a_wait_that_timed_out_keeps_nothing(session):
    result = reduction(session)
    with pytest.raises(TimeoutError):
        result.wait(timeout=0.1)

    del result

    assert_is_free(session)


def test_an_interrupted_synchronize_keeps_nothing(session):
    result = deferred_reduction(session)
    with interrupted():
        session.synchronize()

    del result

    assert_is_free(session)


def test_work_that_is_needed_survives_beside_work_that_is_dropped(session):
    count = 100 if ON_STAND_IN else 1000
    host = np.arange(float(count))
    expected = abs(host[:, None] - host).sum(axis=1)

    x, identity = session.asarray(host).wait(), session.asarray(np.eye(count)).wait()

    def needed():
        return identity @ abs(x[:, None] - x).sum(axis=1)

    written = session.zeros(count).wait()
    dropped = reduction(session)
    held = needed()
    source = needed()
    dependent = source + 1
    written[...] = needed()
    with session.stream():  # Its event would keep all earlier work on the default one.
        download = needed().get_async()
    del source
    with interrupted():
        held.get()

    del dropped

    np.testing.assert_array_equal(held.get(), expected)
    np.testing.assert_array_equal(dependent.get(), expected + 1)
    np.testing.assert_array_equal(written.get(), expected)
    session.synchronize()
    np.testing.assert_array_equal(download, expected)


def test_a_failed_write_is_reported_though_its_array_is_gone(session):
    dropped = reduction(session)
    target = session.zeros(5000)
    target[session.arange(5000) * 2] = 1
    del target, dropped

    with pytest.raises(IndexError):
        session.synchronize()


def test_a_held_event_keeps_the_work_before_it(session):
    with xp.Stream(session=session) as stream:
        reduction(session)
        session.flush()  # The event comes in a later batch than the result's release.
        event = stream.record()

    time.sleep(1.2)  # Unwanted work would be gone by now.
    assert not event.query()

    del event
    with stream:
        assert_is_free(session)


def test_readers_do_not_wait_for_the_work_that_leads_up_to_a_write(daemon):
    writer, reader = daemon.connect("alice"), daemon.connect("bob")
    table = writer.ones(5000)
    table.publish("led-up-to", readers=["bob"])
    table[...] = reduction(writer)
    await_work(daemon, "alice")

    assert reader.attach("led-up-to", owner="alice").sum().wait(timeout=SOON).item() == 5000

    writer.cancel()


def test_a_writer_does_not_wait_for_the_work_ahead_of_a_read_of_its_mapped_array(daemon):
    writer, reader = daemon.connect("alice"), daemon.connect("bob")
    table = writer.ones(5000)
    table.publish("mapped", readers=["bob"])
    table.map()
    total = reader.attach("mapped", owner="alice") + reduction(reader)
    await_work(daemon, "bob")

    table += 1

    assert table.wait(timeout=SOON).sum().item() == 10_000
    reader.cancel()
    del total
