"""Refusals at the limits of docs/security.md that a single request or session can reach."""

import os
import socket
import struct
import subprocess
import sys

import grpc
import numpy as np
import pytest
import side
from daemons import eventually
from wire import PATIENCE, refused, upload

MIB = 1 << 20
# The preface, and a frame with no settings.
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"
MAX_CONCURRENT_STREAMS = 3


@pytest.fixture(scope="module")
def daemon(start_for_module):
    # So that no keepalive is what closes a silent connection.
    return start_for_module("--session-timeout", 3600)


@pytest.fixture(scope="module", autouse=True)
def silent_peer(daemon):
    """It connects first, so that its time runs out during the other tests."""
    host, port = daemon.tcp.split(":")
    with socket.create_connection((host, port), PATIENCE) as peer:
        yield peer


@pytest.fixture
def session(daemon):
    session = daemon.wire("alice").open()
    yield session
    session.close()


def zeros(handle, *shape):
    spec = {"dtype": "DTYPE_UINT8", "shape": shape}
    return {"results": [handle], "fill": {"array": spec}, "operands": [{"int_value": 0}]}


def open_pool(handle, name):
    return {"results": [handle], "open_pool": {"name": name}}


def test_a_message_has_only_so_many_bytes(session):
    mebibytes = [upload(handle, np.zeros(MIB, np.uint8)) for handle in range(1, 5)]

    with refused("RESOURCE_EXHAUSTED", str(4 * MIB)):
        session.execute(*mebibytes)

    assert not session.execute(*mebibytes[:3]).rejections


def test_metadata_has_only_so_many_bytes(daemon):
    daemon.wire("alice", metadata=[("padding", "x" * 4096)]).open().close()

    with refused("RESOURCE_EXHAUSTED", "metadata"):
        daemon.wire("alice", metadata=[("padding", "x" * 8192)]).open()


@pytest.mark.parametrize(
    ("make", "limit", "reason"),
    [
        (lambda handle, rank: zeros(handle, *[1] * rank), 32, "rank 33"),
        (lambda handle, size: upload(handle, np.zeros(size, np.uint8)), MIB, "use a transfer"),
        (lambda handle, size: open_pool(handle, "x" * size), 256, "may have 256"),
    ],
    ids=["rank", "inline upload", "pool name"],
)
def test_an_operation_is_taken_up_to_its_limit(session, make, limit, reason):
    [rejection] = session.execute(make(1, limit), make(2, limit + 1)).rejections

    assert rejection.operation == 1
    assert reason in rejection.error.message


def test_inline_downloads_are_bounded_each_and_together(session):
    session.execute(zeros(1, MIB), zeros(2, MIB + 1))

    assert "do not fit" in session.complete(operands=[{"handle": 2}], download={}).error.message
    reads = [{"completion": i, "operands": [{"handle": 1}], "download": {}} for i in range(2, 6)]
    *sent, last = session.execute(*reads).completions

    assert [len(completion.data) for completion in sent] == [MIB] * 3
    assert f"at most {3 * MIB} bytes" in last.error.message


def test_a_session_has_only_so_many_streams(session):
    streams = [{"results": [handle], "open_stream": {}} for handle in range(1, 66)]

    [rejection] = session.execute(*streams).rejections

    assert rejection.operation == 64
    assert "64 streams" in rejection.error.message


def test_only_the_first_rejections_are_reported(session):
    rejections = session.execute(*[zeros(1, -1)] * 100).rejections

    assert [rejection.operation for rejection in rejections] == list(range(64))


def test_a_clients_name_is_cut_between_characters(daemon):
    session = daemon.wire("alice").open(client_name="x" + "é" * 40)

    assert daemon.wire("admin").call("ListSessions").sessions[-1].client_name == "x" + "é" * 31
    session.close()


def test_a_ring_has_only_so_many_bytes(daemon, session):
    claim = f"{session.id} {daemon.tokens['alice']}"

    with pytest.raises(side.RefusedError, match=f"1 to {32 * MIB} bytes"):
        side.attach_ring(daemon, claim, 32 * MIB + os.sysconf("SC_PAGE_SIZE"))

    side.attach_ring(daemon, claim, 32 * MIB)


def test_the_oldest_unfetched_descriptor_is_dropped(daemon, session):
    claim = f"{session.id} {daemon.tokens['alice']}"
    session.execute(zeros(1, 8))
    for transfer in range(1, 66):
        session.complete(operands=[{"handle": 1}], map={"transfer": transfer})

    with pytest.raises(side.RefusedError, match="unknown transfer 1"):
        side.ask(daemon, side.FETCH_DESCRIPTOR, 1, claim)
    side.ask(daemon, side.FETCH_DESCRIPTOR, 2, claim)


def test_mapped_buffers_take_only_a_quarter_of_the_descriptors():
    script = """
import resource, arrayd
resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400))
session = arrayd.connect("private", daemon_arguments=["--device", "cpu"])
print(len(session.devices()))
mapped = [session.shared_array(1) for _ in range(101)]
"""
    command = [sys.executable, "-c", script]

    ended = subprocess.run(command, capture_output=True, text=True, check=False, timeout=PATIENCE)

    share = 100 // int(ended.stdout)
    assert f"have {share} mapped buffers at once, over all sessions" in ended.stderr


def test_a_session_has_only_so_many_calls(daemon, session):
    # Each waits for its operation, which never comes.
    early = {"session_id": session.id, "transfer": 1, "size": 1}
    wires = [daemon.wire("alice") for _ in range(2)]
    calls = [wire.call("UploadShared", [early]) for wire in wires for _ in range(130)]

    eventually(lambda: sum(call.done() for call in calls) == 4)

    assert all("256 calls at once" in call.details() for call in calls if call.done())
    for call in calls:
        call.cancel()
    eventually(lambda: has_room(session))


def has_room(session):
    try:
        return session.execute() is not None
    except grpc.RpcError:
        return False


def test_a_connection_is_told_how_many_calls_it_may_have(daemon):
    host, port = daemon.tcp.split(":")
    with socket.create_connection((host, port), PATIENCE) as peer, peer.makefile("rb") as frames:
        peer.sendall(HTTP2_GREETING)
        size = int.from_bytes(frames.read(9)[:3], "big")
        settings = dict(struct.iter_unpack(">HI", frames.read(size)))

    assert settings[MAX_CONCURRENT_STREAMS] == 256


def test_a_connection_that_never_speaks_is_closed(silent_peer):
    with silent_peer.makefile("rb") as frames:
        frames.read()  # To the end, or else it times out.
