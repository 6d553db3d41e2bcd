"""Bounds on connections and calls, and descriptors that are slow to close."""

import contextlib
import os
import queue
import signal
import socket
import struct

import grpc
import pytest
import side
from daemons import eventually
from wire import PATIENCE

WATCH = "/grpc.health.v1.Health/Watch"
REFLECT = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


@pytest.fixture
def silent_calls():
    """Starts calls that send nothing, and end with the test."""
    end = queue.SimpleQueue()
    started = []

    def start(wire, method, count):
        stub = wire.channel.stream_stream(method)
        calls = [stub(iter(end.get, None), metadata=wire.metadata) for _ in range(count)]
        started.extend((wire, call) for call in calls)
        return calls

    yield start
    for _, call in started:
        call.cancel()
        end.put(None)


@contextlib.contextmanager
def stopped(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def ended(calls):
    return [call for call in calls if call.done()]


def test_connections_beyond_the_limit_are_closed_until_one_ends(start):
    daemon = start("--max-connections", 2, tenants=())
    host, port = daemon.tcp.split(":")
    held = [daemon.connect(address=daemon.tcp) for _ in range(2)]

    with socket.create_connection((host, port), PATIENCE) as extra:
        assert extra.recv(1) == b""
    assert "--max-connections" in daemon.log()
    assert daemon.connect().stats()["sessions"] == 3, "each address has its own count"

    def connects():
        with contextlib.suppress(ConnectionError):
            return daemon.connect(address=daemon.tcp)

    held.pop()
    eventually(connects)


def test_health_watchers_are_bounded(daemon):
    wire = daemon.wire()
    watchers = [wire.channel.unary_stream(WATCH)(b"") for _ in range(64)]
    for watcher in watchers:
        next(watcher)

    with pytest.raises(grpc.RpcError, match="64 watchers"):
        next(wire.channel.unary_stream(WATCH)(b""))
    assert daemon.connect().arange(3).sum().item() == 3


def test_strangers_calls_push_out_each_other_and_no_tenants(daemon, silent_calls):
    session = daemon.connect("alice", reconnect=False)

    calls = [call for _ in range(2) for call in silent_calls(daemon.wire(), REFLECT, 140)]

    eventually(lambda: len(ended(calls)) == len(calls) - 256)
    assert session.arange(3).sum().item() == 3
    assert daemon.connect("bob").arange(3).sum().item() == 3


def test_a_tenants_calls_are_bounded_by_its_sessions(start, silent_calls):
    daemon = start("--tenant-sessions", 1)

    calls = silent_calls(daemon.wire("alice"), "/arrayd.v1.ArrayService/Upload", 70)

    eventually(lambda: len(ended(calls)) == 3)
    assert all("67 calls in progress" in call.details() for call in ended(calls))
    assert daemon.connect("bob").arange(3).sum().item() == 3


@pytest.mark.parametrize("where", ["request", "extra", "unread", "nested"])
def test_a_descriptor_that_is_slow_to_close_does_not_stall_the_side_socket(daemon, where):
    with socket.create_server(("127.0.0.1", 0)) as deaf, side.connect(daemon) as peer:
        # Its last close waits until the bytes have been read, which they never are.
        slow = socket.create_connection(deaf.getsockname())
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 10 * PATIENCE))
        slow.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                slow.send(bytes(1 << 20))
        inner, carrier = socket.socketpair()

        # The daemon's copy has to be the last.
        with stopped(daemon):
            if where == "unread":
                side.send(peer, side.FETCH_TICKET)
            if where == "nested":
                socket.send_fds(inner, [b"x"], [slow.fileno()])
            others = [inner.fileno()] * 9 if where == "extra" else []
            last = carrier if where == "nested" else slow
            side.send(peer, side.ATTACH_RING, 1, "none", [*others, last.fileno()])
            for mine in (slow, inner, carrier):
                mine.close()

        # Hanging up on an unread packet resets the connection.
        with contextlib.suppress(ConnectionResetError):
            peer.recv(512)
        assert side.ticket(daemon)
