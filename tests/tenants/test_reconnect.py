"""The client library's sessions, when connections break and processes end."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from daemons import eventually
from wire import PATIENCE

import arrayd as xp

MIB = 1 << 20


def sessions(daemon):
    return daemon.wire("admin").call("ListSessions").sessions


@pytest.fixture
def daemon(start):
    return start("--anonymous=true")


@pytest.fixture
def proxy(daemon, proxy_to):
    return proxy_to(daemon.tcp)


@pytest.fixture
def session(daemon, proxy):
    return daemon.connect("alice", proxy.address)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_every_increment_counts_once_wherever_the_cut_falls(daemon, proxy, session, direction):
    x = session.zeros(4, np.int64)
    done = 0
    for fuse in range(0, 240, 17):
        cuts = proxy.cuts
        proxy.cut_after(fuse * (9 if direction == "up" else 1), direction)
        while proxy.cuts == cuts:
            for _ in range(20):
                x += 1
            done += 20
            assert x.get().tolist() == [done] * 4

    assert x.get().tolist() == [done] * 4
    assert sessions(daemon)[0].resumes >= 10


def test_threads_that_never_wait_lose_nothing(proxy, session):
    counters = [session.zeros((), np.int64) for _ in range(3)]
    counts = [0] * len(counters)
    enough = threading.Event()

    def count(i):
        while not enough.is_set():
            counters[i] += 1
            counts[i] += 1

    threads = [threading.Thread(target=count, args=(i,)) for i in range(len(counters))]
    for thread in threads:
        thread.start()
    try:
        for cuts in range(1, 6):
            proxy.cut_after(60_000, "up")
            eventually(lambda cuts=cuts: proxy.cuts == cuts, "a cut")
    finally:
        enough.set()
        for thread in threads:
            thread.join()

    assert [int(counter) for counter in counters] == counts


def test_answers_lost_in_flight_come_again(proxy, session):
    x = session.zeros(MIB // 8, np.int64)
    proxy.dropping = {"down"}
    reads = []
    for _ in range(40):  # More than the daemon would keep.
        x += 1
        reads.append(x.get_async())
    session.flush()

    proxy.dropping = set()
    proxy.cut()

    session.synchronize()
    assert [np.unique(read).tolist() for read in reads] == [[i + 1] for i in range(40)]


def cutting_every(proxy, count, direction, action):
    """Returns what `action` does, while no connection carries more than about `count` bytes."""
    over = threading.Event()

    def rearm():
        cuts = None
        while not over.wait(0.0005):
            if cuts != proxy.cuts:
                cuts = proxy.cuts
                proxy.cut_after(count, direction)

    proxy.cut_after(count, direction)
    thread = threading.Thread(target=rearm)
    thread.start()
    try:
        return action()
    finally:
        over.set()
        thread.join()


def test_large_transfers_carry_on_where_they_were_cut(proxy, session):
    host = np.arange(3 * MIB + 5, dtype=np.int64)

    a = cutting_every(proxy, 5 * MIB, "up", lambda: session.to_gpu(host))
    cuts_going_up = proxy.cuts
    a += 1
    back = cutting_every(proxy, 5 * MIB, "down", a.get)

    assert 0 < cuts_going_up < proxy.cuts
    np.testing.assert_array_equal(back, host + 1)
    assert session.stats()["bytes_uploaded_streamed"] == host.nbytes


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_transfer_that_is_cut_in_the_ring_carries_on_in_messages(daemon, proxy_to, direction):
    proxy = proxy_to(daemon.unix)
    host = np.arange(16 * MIB + 5, dtype=np.int64)
    counter = "bytes_uploaded" if direction == "up" else "bytes_downloaded"
    cut_midway = 0
    # The transfer may end before the cut is noticed.
    for _ in range(50):
        session = daemon.connect("alice", proxy.address)
        moving = (
            session.to_gpu_async(host) if direction == "up" else session.to_gpu(host).get_async()
        )
        transfer = xp.transfer_to(moving)
        while transfer.progress()[0] == 0:
            pass
        proxy.cut()
        transfer.wait()
        back = moving.get() if direction == "up" else moving

        np.testing.assert_array_equal(back, host)
        stats = session.stats()
        shared, streamed = stats[f"{counter}_shared"], stats[f"{counter}_streamed"]
        assert direction == "down" or shared + streamed == host.nbytes
        cut_midway += shared > 0 and streamed > 0
        if cut_midway == 2:
            break
    assert cut_midway


def test_an_interrupted_download_keeps_its_moment_and_then_lets_go(proxy, session):
    a = session.arange(MIB, dtype=np.int64)
    proxy.cut_after(3 * MIB, "down")

    read = a.get_async()
    a += 1
    session.synchronize()

    assert proxy.cuts == 1
    np.testing.assert_array_equal(read, np.arange(MIB))
    del a
    assert session.stats()["session_bytes_in_use"] == 0


def test_an_upload_cancelled_during_an_outage_holds_nothing_up(proxy, session):
    proxy.dropping = {"up"}
    a = session.to_gpu_async(np.ones(8 * MIB))
    total = a.sum()
    assert xp.transfer_to(a).cancel()

    proxy.dropping = set()
    proxy.cut()

    with pytest.raises(RuntimeError, match="cancelled"):
        total.get()


def test_a_link_that_goes_silent_is_replaced(daemon, proxy):
    session = daemon.connect("alice", proxy.address, keepalive_interval=0.1, keepalive_timeout=0.3)
    x = session.ones(1)
    x.get()
    proxy.dropping = {"up", "down"}
    x += 1
    read = x.get_async()

    eventually(lambda: proxy.accepted > 1, "a new connection")
    proxy.dropping = set()
    proxy.cut()

    session.synchronize()
    assert read.tolist() == [2]


def test_a_local_session_resumes_as_its_user_after_its_process_was_stopped(start):
    daemon = start("--session-timeout", 1)
    script = "print(flush=True); input(); print(int((a + 1).get().sum()), s.tenant)"
    with client(daemon.unix, script) as process:
        process.send_signal(signal.SIGSTOP)
        eventually(lambda: not sessions(daemon)[0].connected, "the daemon to drop it")
        process.send_signal(signal.SIGCONT)

        output, _ = process.communicate("\n", PATIENCE)

    assert output.split() == [str(2 * MIB), f"uid:{os.getuid()}"]


@pytest.mark.parametrize("client_notices", [True, False])
def test_an_expired_session_says_so(start, proxy_to, client_notices):
    daemon = start("--session-grace", 1, "--anonymous=true")
    proxy = proxy_to(daemon.tcp)
    script = "print(flush=True); input()\ntry: a.get()\nexcept ConnectionError as e: print(e)"
    with client(proxy.address, script) as process:
        if not client_notices:
            process.send_signal(signal.SIGSTOP)
        proxy.refusing = True
        proxy.cut()
        eventually(lambda: not sessions(daemon), "the session to expire")
        proxy.refusing = client_notices
        process.send_signal(signal.SIGCONT)

        output, _ = process.communicate("\n", PATIENCE)

    assert "expired" in output
    assert "restart" not in output


def test_a_restarted_daemon_says_so(daemon, proxy, session):
    a = session.ones(1)

    daemon.kill()
    daemon.start()

    with pytest.raises(ConnectionError, match="the daemon has restarted") as caught:
        a.get()
    assert "expired" not in str(caught.value)


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_a_dead_daemon_is_not_waited_for(start, transport):
    daemon = start("--session-grace", 3600)
    a = daemon.connect("alice", getattr(daemon, transport)).ones(1)

    daemon.kill()

    with pytest.raises(ConnectionError, match="nothing listens there"):
        a.get()


def test_a_killed_session_says_who_ended_it(daemon, session):
    a = session.ones(1)

    daemon.wire("admin").call("KillSession", number=sessions(daemon)[0].number)

    with pytest.raises(ConnectionError, match=r"administrator.* ended it"):
        a.get()


def test_without_reconnect_a_cut_ends_the_session_at_both_ends(start, proxy_to):
    daemon = start("--session-grace", 3600)
    proxy = proxy_to(daemon.tcp)
    a = daemon.connect("alice", proxy.address, reconnect=False).ones(1)

    proxy.cut()

    with pytest.raises(ConnectionError, match="lost the daemon"):
        a.get()
    eventually(lambda: not sessions(daemon), "the session to end")


def client(address, script):
    """A process with a session `s` and a large array `a`, once `script` has printed a line."""
    start = f"import arrayd; s = arrayd.connect({address!r}); a = s.ones({MIB}); a.get()\n"
    process = subprocess.Popen(
        [sys.executable, "-c", start + script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    assert process.stdout.readline()
    return process


# Hours of work, and a reference that keeps Python from closing the session.
BUSY = """
import ctypes
ctypes.pythonapi.Py_IncRef(ctypes.py_object(a))
total = arrayd.broadcast_to(a, (1 << 30, a.size)).sum()
s.flush()
print(flush=True)
input()
"""


@pytest.mark.parametrize(
    ("transport", "ending"), [("unix", "killed"), ("tcp", "exits"), ("tcp", "closes")]
)
def test_a_client_that_is_known_to_be_gone_gets_no_grace(start, transport, ending):
    daemon = start("--session-grace", 3600, "--anonymous=true")
    script = BUSY if ending != "closes" else "print(flush=True); input(); del a, s; input()"
    witness = daemon.connect("bob")
    with client(getattr(daemon, transport), script) as process:
        assert witness.stats()["bytes_in_use"] >= 8 * MIB
        if ending == "killed":
            process.kill()
        else:
            print(file=process.stdin, flush=True)

        eventually(lambda: witness.stats()["bytes_in_use"] == 0, "its memory to be freed")
        process.kill()


def test_a_forked_childs_exit_leaves_the_grace_period_alone(daemon, proxy):
    script = """
import os, sys
if os.fork() == 0: sys.exit()
os.wait(); print(flush=True); input(); print(int(a.sum()))
"""
    with client(proxy.address, script) as process:
        proxy.cut()

        assert process.communicate("\n", PATIENCE)[0].split() == [str(MIB)]


def test_a_tenant_has_only_so_many_sessions_and_a_close_frees_one_at_once(start):
    daemon = start(config="[tenant.alice]\nsessions = 1\n")
    for _ in range(5):
        session = daemon.connect("alice")
        with pytest.raises(MemoryError, match="sessions: 1 asked for, with 1 in use of 1"):
            daemon.connect("alice")
        daemon.connect("bob")
        del session
