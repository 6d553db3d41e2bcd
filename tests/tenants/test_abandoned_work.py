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
    [methodcaller("get"), methodcaller("wait"), np.asarray, repr],
    ids=["get", "wait", "asarray", "repr"],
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
