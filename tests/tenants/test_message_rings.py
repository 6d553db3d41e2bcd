"""Batches and answers in shared memory: the library's, and those of clients that misuse it."""

import contextlib
import random
import signal
import struct
import subprocess
import sys
import threading
from pathlib import Path

import grpc
import numpy as np
import pytest
import side
from daemons import eventually
from wire import PATIENCE, refused, upload, v1

RING = 1 << 20
RECORDS = 4096
SIZE = RECORDS + 2 * RING
HEADER = struct.Struct("=II")


class RawClient:
    """A Session call with rings, after docs/protocol.md. It wakes the daemon after each record."""

    def __init__(self, daemon, tenant="alice"):
        self.session = daemon.wire(tenant).stream()
        self.claim = f"{self.session.id} {daemon.tokens[tenant]}"
        self.memory = side.attach_ring(daemon, self.claim, SIZE, side.ATTACH_MESSAGE_RINGS)
        self.sent_by_call = 1
        self.written = self.taken = 0

    def send_by_call(self, **request):
        self.sent_by_call += 1
        self.session.send(**request)

    def write(self, *operations):
        message = v1.SessionRequest(batch={"operations": operations}).SerializeToString()
        start = RECORDS + self.written
        self.memory[start + 8 : start + 8 + len(message)] = message
        header = self.sent_by_call << 32 | len(message)
        memoryview(self.memory).cast("Q")[start // 8] = header
        self.written += -(-(8 + len(message)) // 64) * 64
        self.send_by_call()

    def take(self):
        start = RECORDS + RING + self.taken
        size = eventually(lambda: HEADER.unpack_from(self.memory, start)[0], "an answer")
        self.taken += -(-(8 + size) // 64) * 64
        return v1.SessionResponse.FromString(self.memory[start + 8 : start + 8 + size]).progress


def download(handle, completion=1):
    return {"operands": [{"handle": handle}], "download": {}, "completion": completion}


def rings_mapped(daemon):
    """How many pairs of message rings the daemon has mapped."""
    lines = Path(f"/proc/{daemon.process.pid}/maps").read_text().splitlines()
    ranges = [line.split()[0].split("-") for line in lines if "/memfd:" in line]
    return sum(0 <= int(end, 16) - int(start, 16) - SIZE < 1 << 16 for start, end in ranges)


def uses_ring(session):
    before = session.stats()["batches_shared"]
    return session.stats()["batches_shared"] > before


@pytest.fixture
def witness(daemon):
    """Another tenant, who must still be served afterwards."""
    x = daemon.connect("bob").arange(4)
    yield x.session
    assert (x + 1).get().tolist() == [1, 2, 3, 4]


def test_only_a_local_session_uses_the_ring(daemon):
    assert uses_ring(daemon.connect("alice"))
    assert uses_ring(daemon.connect("alice", reconnect=False))
    assert not uses_ring(daemon.connect("alice", daemon.tcp))


def test_messages_keep_their_order_between_the_ring_and_the_call(daemon):
    client = RawClient(daemon)
    client.write(upload(1, np.int8(0)))
    for digit in range(1, 9):
        put = {"copy": {}, "operands": [{"int_value": digit}], "out": {"handle": 1}}
        client.send_by_call(batch={"operations": [put]})
        client.write(download(1, digit))

    answers = [client.take().completions[0] for _ in range(8)]

    assert sorted((answer.id, answer.data[0]) for answer in answers) == [
        (digit, digit) for digit in range(1, 9)
    ]


@pytest.mark.parametrize("reconnect", [True, False])
def test_short_and_long_messages_stay_in_order(daemon, reconnect):
    session = daemon.connect("alice", reconnect=reconnect)
    rng = random.Random(3)
    host = np.zeros(RING, np.uint8)
    x = session.to_gpu(host)
    reads = []
    for step in range(120):
        size = rng.choice([1, 1000, RING // 3, RING - 64, RING])
        patch = np.full(size, step, np.uint8)
        host[:size] += patch
        x[:size] += session.to_gpu(patch)
        size = rng.choice([1, 1000, RING // 3, RING])
        reads.append((x[:size].get_async(), host[:size].copy()))
    session.synchronize()

    assert all(np.array_equal(ours, expected) for ours, expected in reads)


@pytest.mark.parametrize("reconnect", [True, False])
def test_a_client_that_fills_the_ring_waits_and_then_goes_on(daemon, reconnect):
    session = daemon.connect("alice", reconnect=reconnect)
    x, step = session.zeros(1000, np.int64), np.ones(1000, np.int64)
    queued = []

    def queue():
        nonlocal x
        for count in range(1000):
            x += session.to_gpu(step)
            queued.append(count)

    daemon.process.send_signal(signal.SIGSTOP)
    thread = threading.Thread(target=queue)
    thread.start()
    thread.join(0.5)
    while_stopped = len(queued)
    daemon.process.send_signal(signal.SIGCONT)
    thread.join()

    assert while_stopped * step.nbytes < 2 * RING
    assert np.unique(x.get()).tolist() == [1000]


def test_cuts_lose_nothing_and_each_new_call_has_rings(daemon, proxy_to):
    proxy = proxy_to(daemon.unix)
    session = daemon.connect("alice", proxy.address)
    enough = threading.Event()
    wrong = []

    def count(reads_every):
        x, done = session.zeros(2, np.int64), 0
        while not enough.is_set():
            for _ in range(reads_every):
                x += 1
            done += reads_every
            if x.get().tolist() != [done] * 2:
                wrong.append(done)

    threads = [threading.Thread(target=count, args=(every,)) for every in (1, 300)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(8):
            assert proxy.cut() == 1
            eventually(lambda: proxy.accepted > proxy.cuts and uses_ring(session), "new rings")
    finally:
        enough.set()
        for thread in threads:
            thread.join()

    assert not wrong
    eventually(lambda: rings_mapped(daemon) == 1, "the old rings to be unmapped")


def test_a_session_that_uses_only_the_ring_answers_pings(start):
    daemon = start("--session-timeout", 1)
    x = daemon.connect("alice", reconnect=False).ones(2)
    timer = threading.Timer(2.5, lambda: None)
    timer.start()

    while timer.is_alive():
        assert x.get().tolist() == [1, 1]


def test_a_revoked_token_stops_a_busy_ring(daemon):
    x = daemon.connect("alice", reconnect=False).ones(2)
    # With another token left, nothing but the call's cancellation ends the session.
    daemon.tokens["alice"] = "alices-second-token"
    daemon.write_tokens()
    daemon.process.send_signal(signal.SIGHUP)
    timer = threading.Timer(PATIENCE, lambda: None)
    timer.start()

    with contextlib.ExitStack() as stack, pytest.raises(ConnectionError):
        stack.callback(timer.cancel)
        while timer.is_alive():
            x.get()


def test_rings_of_the_wrong_size_or_a_second_pair_or_anothers_are_refused(daemon):
    client = RawClient(daemon)
    unary = daemon.wire("alice").open()
    for claim, size, reason in [
        (client.claim, SIZE, "has message rings already"),
        (client.claim, SIZE - 1, f"have {SIZE} bytes"),
        (f"{client.session.id} {daemon.tokens['bob']}", SIZE, "unknown session"),
        (f"{unary.id} {daemon.tokens['alice']}", SIZE, "only a Session call"),
    ]:
        with pytest.raises(side.RefusedError, match=reason):
            side.attach_ring(daemon, claim, size, side.ATTACH_MESSAGE_RINGS)

    assert rings_mapped(daemon) == 1


def test_a_record_of_an_impossible_size_ends_only_its_call(daemon, witness):
    client = RawClient(daemon)

    HEADER.pack_into(client.memory, RECORDS, RING, 1)
    client.send_by_call()

    with refused("INVALID_ARGUMENT", "the message ring is damaged"):
        client.session.receive()
    eventually(lambda: witness.stats()["sessions"] == 1 and rings_mapped(daemon) == 1)


@pytest.mark.parametrize("span", [RECORDS, SIZE], ids=["control", "everything"])
def test_a_client_that_scribbles_harms_only_itself(daemon, witness, span):
    rng = np.random.default_rng(5)
    for _ in range(10):
        client = RawClient(daemon)
        client.write(upload(1, np.zeros(1 << 16, np.uint8)))
        for completion in range(1, 21):
            client.write(download(1, completion))
            if completion % 5 == 0:
                client.memory[:span] = rng.bytes(span)
        client.session.close()
        with contextlib.suppress(grpc.RpcError):
            list(client.session.call)

    eventually(lambda: witness.stats()["sessions"] == 1 and rings_mapped(daemon) == 1)


def test_a_client_that_takes_no_answers_holds_up_only_itself(daemon, witness):
    client = RawClient(daemon)
    client.write(upload(1, np.zeros(1 << 18, np.uint8)))
    for completion in range(1, 401):
        client.write(download(1, completion))
    assert client.take().completions[0].data == bytes(1 << 18)

    assert witness.ones(3).sum().item() == 3
    assert daemon.wire("admin").call("ListSessions").sessions[-1].operations < 401

    client.session.cancel()
    eventually(lambda: witness.stats()["sessions"] == 1 and rings_mapped(daemon) == 1)


def test_a_client_killed_in_mid_stream_leaves_nothing(daemon, witness):
    script = f"""
import arrayd
x = arrayd.connect({daemon.unix!r}).ones(64)
for step in range(1 << 60):
    x += 1
    if step == 10000: print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert rings_mapped(daemon) == 2
        process.kill()

    eventually(lambda: witness.stats()["sessions"] == 1 and rings_mapped(daemon) == 1)
