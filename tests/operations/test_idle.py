"""An idle daemon sleeps, and wakes for whatever is due."""

import concurrent.futures
import re
import threading
import time
from pathlib import Path

import numpy as np
from daemons import eventually
from wire import upload

# Several times the period at which a busy daemon sweeps.
QUIET_SECONDS = 2
# These two of gRPC's threads look at their timers once a second, even if they have none.
GRPC_TIMERS = re.compile(r"Name:\s*(grpc_global_tim|timer_manager)")


def switches(daemon):
    """How often each of its threads has been on a processor."""
    counts = {}
    for status in Path(f"/proc/{daemon.process.pid}/task").glob("*/status"):
        try:
            text = status.read_text()
        except (FileNotFoundError, ProcessLookupError):
            continue
        if not GRPC_TIMERS.match(text):
            counts[status] = re.findall(r"ctxt_switches:\s*(\d+)", text)
    return counts


def wait_until_asleep(daemon):
    def sleeps():
        before = switches(daemon)
        time.sleep(QUIET_SECONDS)
        return before and switches(daemon) == before

    eventually(sleeps, "no thread of the daemon to run")


def test_it_sleeps_without_sessions_or_beside_idle_ones(daemon):
    wait_until_asleep(daemon)

    session = daemon.connect("alice")
    host = np.arange(1 << 19, dtype=np.float64)
    x = session.asarray(host)
    for _ in range(200):
        assert float(x[3] + 1) == 4
    np.testing.assert_array_equal((x + x).get(), host + host)
    unary = daemon.wire("bob").open()
    unary.execute(upload(1, np.uint8(7)))
    wait_until_asleep(daemon)

    assert float(x[5]) == 5
    assert unary.download(1, np.uint8) == 7


def test_a_sleeping_daemon_wakes_to_end_a_session_that_expires(start):
    daemon = start("--session-timeout", 2)

    daemon.wire("alice").open()

    eventually(lambda: "it expired after 2 s" in daemon.log(), "the session to expire")


def test_new_calls_are_served_while_one_session_keeps_the_daemon_busy(daemon):
    x = daemon.connect("alice").asarray(np.ones(4))
    done = threading.Event()

    def keep_busy():
        while not done.is_set():
            assert float(x.sum()) == 4

    with concurrent.futures.ThreadPoolExecutor() as pool:
        busy = pool.submit(keep_busy)
        try:
            for number in range(20):
                unary = daemon.wire("bob").open()
                unary.execute(upload(1, np.uint8(number)))
                assert unary.download(1, np.uint8) == number
                unary.close()
        finally:
            done.set()
        busy.result()
