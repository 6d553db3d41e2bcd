"""Who a caller is taken for, by uid or by token, and whose sessions it may use."""

import contextlib
import os
import stat
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest
import side
from daemons import eventually
from wire import METHODS, Wire, refused, upload

import arrayd

ME = f"uid:{os.geteuid()}"
OTHER_UID = 54321
WRONG_TOKEN = "a-token-that-nobody-was-given"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="a second uid takes root")


@pytest.fixture(scope="module")
def shared(start_for_module):
    daemon = start_for_module("--anonymous", "--socket-mode", "666", "--log-level", "debug")
    daemon.folder.chmod(0o711)
    return daemon


@pytest.fixture(scope="module")
def strict(start_for_module):
    return start_for_module("--anonymous=false")


@contextlib.contextmanager
def as_other_user():
    os.seteuid(OTHER_UID)
    try:
        yield
    finally:
        os.seteuid(0)


def with_ticket(daemon, ticket, address=None):
    """A connection on which the ticket has been presented, and the session that it opened."""
    wire = daemon.wire(address=address, metadata=[("arrayd-ticket", ticket)])
    session = wire.open()
    wire.metadata = []
    return session


def call_about(wire, method, session_id):
    about = {"session_id": session_id}
    if METHODS[method].client_streaming:
        answer = wire.call(method, [{**about, "transfer": 1}])
    else:
        answer = wire.call(method, about)
    return list(answer) if METHODS[method].server_streaming else answer


def test_a_local_client_is_its_uid_and_a_token_overrides_that(shared):
    assert shared.connect().tenant == ME
    assert shared.connect("alice").tenant == "alice"
    assert shared.connect("alice", shared.tcp).tenant == "alice"
    assert shared.connect(address=shared.tcp).tenant == "anonymous"


@pytest.mark.parametrize("tenant", [None, "alice"])
def test_shared_memory_works_where_nobody_is_anonymous(strict, tenant):
    session, data = strict.connect(tenant), np.arange(1 << 19)

    array = session.asarray(data)

    np.testing.assert_array_equal(array.get(), data)
    assert session.stats()["bytes_downloaded_shared"] == data.nbytes


def test_the_token_file_comes_from_the_environment(shared, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(shared.tokens["bob"] + "\n")
    monkeypatch.setenv("ARRAYD_TOKEN_FILE", str(tmp_path / "token"))

    assert shared.connect().tenant == "bob"
    assert shared.connect("alice").tenant == "alice"
    assert arrayd.connect("private", daemon_arguments=["--device", "cpu"]).tenant == ME


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("token", "reason"), [(None, "anonymous"), (WRONG_TOKEN, "unknown")])
def test_every_call_needs_a_known_token(strict, method, token, reason):
    wire = strict.wire(address=strict.tcp, token=token)

    with refused("UNAUTHENTICATED", reason):
        answer = wire.call(method, [] if METHODS[method].client_streaming else {})
        list(answer)


def test_the_library_raises_permission_error(strict, shared):
    with pytest.raises(PermissionError, match="anonymous"):
        strict.connect(address=strict.tcp)
    # Neither the uid nor anonymous stands in for a wrong token.
    with pytest.raises(PermissionError, match="token is unknown"):
        shared.connect(token=WRONG_TOKEN)
    with refused("UNAUTHENTICATED", "Bearer"):
        shared.wire(metadata=[("authorization", "Basic abc")]).open()


def test_a_token_is_not_sent_in_clear_text_beyond_loopback(shared):
    # It leads to the test's own daemon, in a spelling that the client does not know as loopback.
    address = shared.tcp.replace("127.0.0.1", "127.1")

    with pytest.raises(PermissionError, match="clear text"):
        shared.connect("alice", address)


def test_a_ticket_works_once_and_for_one_connection(shared):
    ticket = side.ticket(shared)

    session = with_ticket(shared, ticket)

    assert (session.welcome.tenant, session.welcome.admin) == (ME, True)
    assert session.wire.open().welcome.tenant == ME
    assert shared.wire().open().welcome.tenant == "anonymous"
    for bad in (ticket, "0" * 64):
        with refused("UNAUTHENTICATED", "ticket"):
            with_ticket(shared, bad)
    with refused("UNAUTHENTICATED", "only on a Unix socket"):
        with_ticket(shared, side.ticket(shared), shared.tcp)


def test_hoarded_tickets_push_out_the_oldest(shared):
    tickets = [side.ticket(shared) for _ in range(513)]

    with refused("UNAUTHENTICATED", "ticket"):
        with_ticket(shared, tickets[0])
    assert with_ticket(shared, tickets[-1]).welcome.tenant == ME


ABOUT_A_SESSION = [
    name for name, method in METHODS.items() if "session_id" in method.input_type.fields_by_name
]


@pytest.mark.parametrize("method", ABOUT_A_SESSION)
@pytest.mark.parametrize("other", ["bob", "admin", None])
def test_another_tenants_session_is_unknown(shared, method, other):
    session = shared.wire("alice").open()
    session.execute(upload(1, [7]))

    with refused("NOT_FOUND", "unknown session"):
        call_about(shared.wire(other), method, session.id)

    assert session.download(1, np.int64) == [7]


def test_another_tenant_cannot_resume_a_session(shared):
    call = shared.wire("alice").stream(resumable=True)
    resume = {"session_id": call.id, "daemon_id": call.welcome.daemon_id}

    with refused("NOT_FOUND", "unknown session"):
        shared.wire("bob").stream(resume=resume)

    assert shared.wire("alice").stream(resume=resume).welcome.tenant == "alice"


def test_the_side_socket_serves_a_tokens_session_only_with_that_token(shared):
    session = shared.wire("alice").open()

    for claim, reason in [
        (session.id, "unknown session"),
        (f"{session.id} {shared.tokens['bob']}", "unknown session"),
        (f"{session.id} {WRONG_TOKEN}", "token is unknown"),
    ]:
        with pytest.raises(side.RefusedError, match=reason):
            side.attach_ring(shared, claim)
        with pytest.raises(side.RefusedError, match=reason):
            side.ask(shared, side.FETCH_DESCRIPTOR, 1, claim)

    side.attach_ring(shared, f"{session.id} {shared.tokens['alice']}")


@needs_root
def test_a_second_uid_is_another_tenant(shared):
    mine = with_ticket(shared, side.ticket(shared))

    with as_other_user():
        library = shared.connect()
        tickets = [side.ticket(shared), side.ticket(shared)]
        with pytest.raises(side.RefusedError, match="unknown session"):
            side.attach_ring(shared, mine.id)
        with pytest.raises(side.RefusedError, match="unknown session"):
            side.ask(shared, side.FETCH_DESCRIPTOR, 1, mine.id)
    theirs = with_ticket(shared, tickets[0])

    assert library.tenant == theirs.welcome.tenant == f"uid:{OTHER_UID}"
    assert not theirs.welcome.admin
    for method in ABOUT_A_SESSION:
        with refused("NOT_FOUND", "unknown session"):
            call_about(theirs.wire, method, mine.id)
    side.attach_ring(shared, mine.id)
    mine.wire.metadata = [("arrayd-ticket", tickets[1])]
    with refused("UNAUTHENTICATED", "another user's"):
        mine.wire.open()


@needs_root
def test_the_sockets_mode_and_group_decide_who_connects(start):
    daemon = start("--socket-mode", "660", "--socket-group", 54322)
    daemon.folder.chmod(0o711)
    for name in ("socket", "socket.fd"):
        status = (daemon.folder / name).stat()
        assert (stat.S_IMODE(status.st_mode), status.st_gid) == (0o660, 54322)
    # It connects once as root, as its imports may lie where others cannot read.
    script = (
        "import os, sys, arrayd; arrayd.connect(sys.argv[1]);"
        f"os.setgroups([]); os.setgid(int(sys.argv[2])); os.setuid({OTHER_UID});"
        "print(arrayd.connect(sys.argv[1]).tenant)"
    )

    def connect_in(group):
        command = [sys.executable, "-c", script, daemon.unix, group]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)

    member = connect_in("54322")
    assert member.stdout == f"uid:{OTHER_UID}\n", member.stderr
    assert "PermissionError" in connect_in("54323").stderr


def test_sighup_adds_tokens_and_ends_the_sessions_of_revoked_ones(daemon):
    alice, bob = daemon.connect("alice"), daemon.connect("bob")
    unary = daemon.wire("alice").open()
    kept = bob.arange(4)
    revoked = daemon.tokens.pop("alice")
    daemon.tokens["dave"] = "a-new-token-for-dave"
    daemon.write_tokens()

    daemon.reload("reloaded the tokens")

    with pytest.raises((PermissionError, ConnectionError), match="revoked"):
        alice.arange(4).get()
    with refused("UNAUTHENTICATED", "revoked"):
        unary.execute()
    with pytest.raises(PermissionError):
        daemon.connect(token=revoked)
    eventually(lambda: bob.stats()["sessions"] == 1)
    assert kept.get().tolist() == [0, 1, 2, 3]
    assert daemon.connect("dave").tenant == "dave"


def test_revoking_one_of_a_tenants_tokens_spares_the_others_sessions(daemon):
    first = daemon.wire("alice").stream()
    daemon.tokens["alice"], old_lines = "alices-second-token", daemon.token_file.read_text()
    daemon.write_tokens()
    new_lines = daemon.token_file.read_text()
    daemon.token_file.write_text(old_lines + new_lines.splitlines()[0])
    daemon.reload("reloaded the tokens")
    second = daemon.connect("alice", reconnect=False)

    daemon.token_file.write_text(new_lines)
    daemon.reload("reloaded the tokens")

    with pytest.raises(grpc.RpcError, match="CANCELLED"):
        first.receive()
    eventually(lambda: second.stats()["sessions"] == 1)


def test_a_bad_token_file_keeps_the_old_tokens(daemon):
    session = daemon.connect("alice")
    daemon.token_file.write_text(f"# Pasted without hashing.\nalice {daemon.tokens['alice']}\n")

    daemon.reload("keeping the old tokens")
    assert "line 2" in daemon.log()
    daemon.token_file.unlink()
    daemon.reload("keeping the old tokens")

    assert session.arange(3).sum().item() == 3
    assert daemon.connect("bob").tenant == "bob"
    assert daemon.tokens["alice"] not in daemon.log()


def test_no_secret_reaches_the_log_an_error_or_the_command_line(shared):
    ticket, token = side.ticket(shared), shared.tokens["alice"]
    session = with_ticket(shared, ticket)
    errors = []
    for attempt in [
        lambda: with_ticket(shared, ticket),
        lambda: shared.connect(token=WRONG_TOKEN),
        lambda: shared.connect(token=token + " "),
        lambda: shared.connect(token_file=token),
        lambda: Wire(shared.tcp, metadata=[("authorization", token)]).open(),
        lambda: call_about(shared.wire("alice"), "Execute", session.id),
        lambda: side.attach_ring(shared, f"{session.id} {token}"),
        lambda: (session.close(), session.execute()),
    ]:
        with pytest.raises((grpc.RpcError, OSError, ValueError, side.RefusedError)) as caught:
            attempt()
        errors.append(str(caught.value))

    command_line = Path(f"/proc/{shared.process.pid}/cmdline").read_text()
    shown = "\n".join([shared.log(), command_line, repr(shared.connect("alice")), *errors])
    assert "session opened" in shown
    for secret in (ticket, session.id, WRONG_TOKEN, *shared.tokens.values()):
        assert secret not in shown
