"""Resuming, ending and the limits of a session, as a client in another language meets them."""

import signal

import grpc
import numpy as np
import pytest
from daemons import eventually
from wire import PATIENCE, refused, upload, v1

INCREMENT = {
    "elementwise": "OP_ADD",
    "operands": [{"handle": 1}, {"int_value": 1}],
    "out": {"handle": 1},
}
LIMIT = 65536


@pytest.fixture(scope="module")
def daemon(start_for_module):
    return start_for_module("--session-grace", 3600)


def read(completion, **download):
    return {"completion": completion, "download": download, "operands": [{"handle": 1}]}


def streamed_upload(number, size):
    spec = {"dtype": "DTYPE_UINT8", "shape": [size]}
    return {"results": [number], "upload": {"array": spec, "transfer": number}}


def resume(wire, call, received=0):
    ids = {"session_id": call.id, "daemon_id": call.welcome.daemon_id}
    return wire.stream(resume={**ids, "received": received})


def test_an_operation_of_malformed_bytes_is_rejected_and_its_batch_goes_on(daemon):
    operations = [upload(1, np.uint8(0)), {"stream": 127}, INCREMENT, read(1)]
    sound = v1.SessionRequest(batch={"operations": operations}).SerializeToString()
    # The stream's number now runs past the end of its operation.
    damaged = sound.replace(b"\x28\x7f", b"\x28\xff")

    answers = list(daemon.wire("alice").call("Session", [{"hello": {}}, damaged]))

    # Either may come first.
    (completion,) = [each for answer in answers for each in answer.progress.completions]
    (rejection,) = [each for answer in answers for each in answer.progress.rejections]
    assert completion.data == b"\x01"
    assert rejection.operation == 1
    assert "not a valid message" in rejection.error.message


def test_a_resume_takes_over_a_live_call_and_repeats_only_what_was_missed(daemon):
    old = daemon.wire("alice").stream(resumable=True)
    old.send(batch={"sequence": 1, "operations": [upload(1, np.uint8(0)), read(1)]})
    second = {"sequence": 2, "operations": [INCREMENT, read(2)]}
    old.send(batch=second)
    seen = [old.receive(), old.receive()]

    new = resume(daemon.wire("alice"), old, received=1)
    new.send(batch=second)
    new.send(batch={"sequence": 3, "operations": [read(3)]})

    assert new.receive() == seen[1]
    last = new.receive()
    assert (last.number, last.completions[0].id, last.completions[0].data) == (3, 3, b"\1")
    with refused("CANCELLED"):
        old.receive()


def test_a_refused_resume_leaves_the_session_and_its_call_alone(daemon):
    alice = daemon.wire("alice")
    call = alice.stream(resumable=True)
    call.send(batch={"acknowledge": True})
    call.send(batch={"acknowledge": True, "received": call.receive().number})
    call.receive()

    with refused("NOT_FOUND", "unknown session"):
        resume(daemon.wire("bob"), call, received=2)
    with refused("NOT_FOUND", "unknown session"):
        daemon.wire("bob").call("CloseSession", session_id=call.id)
    with refused("ABORTED", "restarted"):
        alice.stream(resume={"session_id": call.id, "daemon_id": "another"})
    for received in (0, 3):
        with refused("OUT_OF_RANGE", "from 1 to 2"):
            resume(alice, call, received)
    with refused("FAILED_PRECONDITION", "not resumable"):
        resume(alice, alice.open())

    call.send(batch={"acknowledge": True})
    assert call.receive().acknowledged == 3


def test_a_client_that_confirms_nothing_is_served_but_not_all_is_kept(daemon):
    wire = daemon.wire("alice")
    call = wire.stream(resumable=True)
    call.send(batch={"operations": [upload(1, np.zeros(1 << 20, np.uint8))]})
    call.send(batch={"operations": [read(i + 1) for i in range(40)]})
    assert [call.receive().number for _ in range(40)] == list(range(1, 41))

    with refused("OUT_OF_RANGE", "from 9 to 40"):
        resume(wire, call)


def test_a_goodbye_leaves_no_grace_and_only_its_tenant_learns_why(daemon):
    wire = daemon.wire("alice")
    call = wire.stream(resumable=True)

    call.send(goodbye={})

    assert call.receive() is None
    with refused("NOT_FOUND", "its client closed it"):
        resume(wire, call)
    with refused("NOT_FOUND", "unknown session"):
        resume(daemon.wire("bob"), call)


def test_transfers_carry_on_at_an_offset_until_they_are_finished(daemon):
    wire = daemon.wire("alice")
    call = wire.stream(resumable=True)
    ids = {"session_id": call.id, "transfer": 1}
    call.send(batch={"operations": [streamed_upload(1, 6), read(1, transfer=2)]})

    with refused("DATA_LOSS", "after 4 of 6"):
        wire.call("Upload", [{**ids, "data": b"abcd"}])
    assert wire.call("Upload", [{**ids, "ask_offset": True}]).offset == 4
    wire.call("Upload", [{**ids, "offset": 2, "data": b"??ef"}])
    assert wire.call("Upload", [{**ids, "ask_offset": True}]).offset == 6
    call.receive()

    def fetch(offset):
        chunks = wire.call("Download", session_id=call.id, transfer=2, offset=offset)
        return [(chunk.offset, chunk.data) for chunk in chunks]

    assert [fetch(0), fetch(4), fetch(6)] == [[(0, b"abcdef")], [(4, b"ef")], []]
    for offset in (-1, 7):
        with refused("INVALID_ARGUMENT", "outside its 6 bytes"):
            fetch(offset)
    call.send(batch={"finished_transfers": [1, 2], "acknowledge": True})
    call.receive()
    with refused("NOT_FOUND", "unknown transfer 2"):
        fetch(0)


def test_a_batch_has_only_so_many_operations(daemon):
    session = daemon.wire("alice").open()

    with refused("INVALID_ARGUMENT", f"{LIMIT + 1} operations, and may have {LIMIT}"):
        session.execute(*[{}] * (LIMIT + 1))

    assert session.execute(*[{}] * LIMIT).acknowledged == 1


@pytest.mark.parametrize(
    ("make", "what"),
    [
        (lambda number: {"results": [number], "open_pool": {}}, "pools"),
        (lambda number: streamed_upload(number, 0), "unfinished transfers"),
    ],
)
def test_a_session_has_only_so_many(daemon, make, what):
    session = daemon.wire("alice").open()
    assert not session.execute(*map(make, range(1, LIMIT + 1))).rejections

    [rejection] = session.execute(make(LIMIT + 1)).rejections

    assert f"{LIMIT} {what}" in rejection.error.message
    session.close()


def endless_sum(device=0):
    """Operations that leave hours of work in handle 2."""
    layout = {"dtype": "DTYPE_UINT8", "shape": [1 << 30, 1 << 20], "strides": [0, 1]}
    operands = [{"handle": 1, "layout": layout}]
    total = {"results": [2], "reduce": {"op": "REDUCE_OP_SUM"}, "operands": operands}
    return [{**upload(1, np.ones(1 << 20, np.uint8)), "device": device}, total]


def test_a_session_waits_for_only_so_many_completions(daemon):
    wire = daemon.wire("alice")
    call = wire.stream(resumable=True)
    wait = {"completion": 1, "wait": {}, "operands": [{"handle": 2}]}
    # On a GPU, so long a kernel would hold up the session's next operation.
    cpu = [device.name for device in call.welcome.devices].index("cpu")

    for operations in (endless_sum(cpu), [wait] * LIMIT, [wait]):
        call.send(batch={"operations": operations})

    assert f"{LIMIT} completions" in call.receive().completions[0].error.message
    wire.call("CloseSession", session_id=call.id)


def test_sigterm_waits_for_a_transfer_but_takes_no_new_session(start):
    daemon = start("--drain-timeout", 3600)
    wire = daemon.wire("alice")
    call = wire.stream()
    call.send(batch={"operations": [streamed_upload(1, 2)], "acknowledge": True})
    call.receive()
    call.send(batch={"operations": [read(1)]})

    daemon.process.send_signal(signal.SIGTERM)

    def turned_away():
        try:
            wire.open()
        except grpc.RpcError as error:
            return "stopping" in error.details()
        return False

    eventually(turned_away, "new sessions to be refused")
    wire.call("Upload", [{"session_id": call.id, "transfer": 1, "data": b"ok"}])
    assert call.receive().completions[0].data == b"ok"
    assert daemon.process.wait(PATIENCE) == 0


def test_sigterm_gives_up_on_endless_work_and_on_absent_clients(start):
    daemon = start("--drain-timeout", 1, "--session-grace", 3600)
    calls = [daemon.wire("alice").stream(resumable=True) for _ in range(2)]
    for call in calls:
        call.send(batch={"operations": [*endless_sum(), {"completion": 1, "wait": {}}]})
    admin = daemon.wire("admin")
    eventually(lambda: all(row.operations for row in admin.call("ListSessions").sessions))
    calls[1].cancel()

    assert daemon.stop() == 0
