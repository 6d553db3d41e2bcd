"""Session.cancel() stops what has not ended, and the session goes on."""

import concurrent.futures
import contextlib
import threading

import numpy as np
import pytest
from long_work import (
    KINDS,
    ON_STAND_IN,
    SHORT_SLICES,
    SOON,
    assert_is_free,
    await_work,
    cancelled,
    deferred_reduction,
    reduction,
)
from wire import refused

import arrayd as xp


@pytest.fixture(scope="module")
def daemon(start_for_module):
    return start_for_module(env=SHORT_SLICES)


@pytest.fixture
def session(daemon):
    return daemon.connect("alice")


@pytest.mark.parametrize("kind", KINDS)
def test_results_hold_the_error_and_finished_arrays_stay(session, kind):
    finished, given = (session.arange(9000.0) * 2).wait(), session.zeros(9000)
    result = KINDS[kind](session)
    threading.Timer(0.2, session.cancel).start()

    with cancelled():
        result.wait()

    for use in (lambda: result, lambda: result + 1, result.sum):
        with cancelled():
            use().get()
    np.testing.assert_array_equal((finished + given).get(), np.arange(9000.0) * 2)
    session.synchronize()


@pytest.mark.parametrize("address", ["unix", "tcp"])
def test_every_waiter_wakes(daemon, address):
    session = daemon.connect("alice", getattr(daemon, address))
    rows = deferred_reduction(session)
    waits = [rows.get, rows.wait, rows.sum().item, session.synchronize]
    with concurrent.futures.ThreadPoolExecutor(len(waits)) as threads:
        waiting = [threads.submit(wait) for wait in waits]
        await_work(daemon, "alice")

        session.cancel()

        for each in waiting:
            with cancelled():
                each.result(SOON)
    assert_is_free(session)


def test_it_waits_for_a_broken_connection_to_resume(daemon, proxy_to):
    proxy = proxy_to(daemon.tcp)
    session = daemon.connect("alice", proxy.address)
    result = reduction(session)
    await_work(daemon, "alice")
    proxy.cut()

    session.cancel()

    with cancelled():
        result.wait(timeout=SOON)
    assert_is_free(session)


def test_with_nothing_to_stop_it_changes_nothing(session):
    part = session.arange(9000.0) * 2
    total = (part + 1).sum()
    session.synchronize()

    session.cancel()
    session.cancel()

    assert total.item() == 9000**2
    np.testing.assert_array_equal(part.get(), np.arange(9000.0) * 2)


def test_other_sessions_go_on(daemon, session):
    other = daemon.connect("alice")
    result = reduction(other)

    session.cancel()

    with pytest.raises(TimeoutError):
        result.wait(timeout=0.3)


@pytest.mark.parametrize("shown", ["named", "mapped"])
def test_a_write_that_others_can_see_is_dropped_whole_and_reported(session, shown):
    table = session.ones(9000).wait()
    if shown == "named":
        table.publish("table")
    else:
        table.map()
    table[...] = reduction(session)

    session.cancel()

    with cancelled():
        table.get()
    np.testing.assert_array_equal(table.get(), np.ones(9000))


def test_an_unfinished_write_never_shows(session):
    array = session.ones(9000).wait()
    assert array[5].item() == array[6].item() == 1
    ahead = reduction(session)
    array += 1

    session.cancel()

    with cancelled():
        array.get()
    with contextlib.suppress(RuntimeError):
        np.testing.assert_array_equal(array.get(), np.ones(9000))
    del ahead


def test_at_any_moment_a_read_is_right_or_cancelled(daemon, session):
    size = 4096 if ON_STAND_IN else 400_000
    host = np.arange(size)
    stranger = daemon.connect("bob")
    table = session.zeros(size, "int64")
    table.publish("counter")
    done = threading.Event()

    def cancel_again_and_again():
        pauses = np.random.default_rng(0).exponential(0.02 if ON_STAND_IN else 0.004, 100_000)
        for pause in pauses:
            if done.wait(pause):
                return
            session.cancel()

    outcomes = set()
    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        cancelling = threads.submit(cancel_again_and_again)
        try:
            for _ in range(15 if ON_STAND_IN else 150):
                stranger.full(size, -7).wait()  # What a skipped kernel would leave.
                x = session.asarray(host)
                ordered = xp.sort(x[::-1] * 3)
                ordered += 1
                table += 1
                for array, expected in (
                    (ordered[:9], host[:9] * 3 + 1),
                    (ordered[(ordered - 1) // 3], host * 3 + 1),
                    (table.max() - table.min(), 0),
                ):
                    try:
                        np.testing.assert_array_equal(array.get(), expected)
                        outcomes.add("right")
                    except RuntimeError as error:
                        assert "the work was cancelled" in str(error)
                        outcomes.add("cancelled")
        finally:
            done.set()
        cancelling.result()
    with contextlib.suppress(RuntimeError):
        table.wait()  # The last write may have been dropped.

    assert "cancelled" in outcomes
    assert len(np.unique(daemon.connect("alice").attach("counter").get())) == 1


def test_only_its_own_tenant_can_cancel_a_session(daemon):
    session = daemon.wire("alice").open()

    with refused("NOT_FOUND"):
        daemon.wire("bob").call("CancelWork", session_id=session.id)
