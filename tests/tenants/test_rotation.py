"""Tokens and certificates that are replaced under a live session."""

import os
import secrets
import subprocess

import numpy as np
import pytest
from certificates import Authority
from daemons import eventually
from wire import PATIENCE

LARGE = np.arange(1 << 20)


def rotate(daemon, replace_file):
    """Gives alice a new token, in the order that the docs advise."""
    old, new = daemon.token_file.read_text(), secrets.token_hex(16)
    daemon.tokens["alice"] = new
    daemon.write_tokens()
    both = {*old.splitlines(True), *daemon.token_file.read_text().splitlines(True)}
    daemon.token_file.write_text("".join(both))
    daemon.reload("reloaded the tokens")
    replace_file(new)
    daemon.write_tokens()
    daemon.reload("reloaded the tokens")


@pytest.fixture
def token_file(daemon, tmp_path):
    file = tmp_path / "alice.token"
    file.write_text(daemon.tokens["alice"])
    return file


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_a_session_and_its_transfers_outlive_their_token(daemon, token_file, transport):
    session = daemon.connect(address=getattr(daemon, transport), token_file=token_file)
    kept = session.asarray(LARGE)

    for turn in range(1, 4):
        under_way = session.to_gpu_async(LARGE)
        rotate(daemon, token_file.write_text)
        kept += under_way

        np.testing.assert_array_equal(kept.get(), LARGE * (turn + 1))
    assert daemon.wire("admin").call("ListSessions").sessions[0].resumes >= 1


def test_the_side_socket_gets_the_new_token(daemon, token_file):
    session = daemon.connect(token_file=token_file)
    array = session.arange(5).to_device("cpu").wait()

    rotate(daemon, token_file.write_text)

    assert np.from_dlpack(array, copy=False).tolist() == [0, 1, 2, 3, 4]


def test_a_link_is_followed_anew_even_from_another_folder(daemon, token_file, monkeypatch):
    link = token_file.with_name("current")
    link.symlink_to(token_file)
    monkeypatch.chdir(link.parent)
    monkeypatch.setenv("ARRAYD_TOKEN_FILE", link.name)
    array = daemon.connect().ones(3).wait()
    monkeypatch.chdir("/")

    def relink(token):
        link.with_name("next").write_text(token)
        link.unlink()
        link.symlink_to("next")

    rotate(daemon, relink)

    assert array.get().tolist() == [1, 1, 1]


@pytest.mark.parametrize("spoil", [os.unlink, lambda file: file.write_text("")])
def test_a_file_that_is_spoiled_leaves_the_old_token_in_use(daemon, token_file, proxy_to, spoil):
    proxy = proxy_to(daemon.tcp)
    array = daemon.connect(address=proxy.address, token_file=token_file).ones(1).wait()
    spoil(token_file)

    proxy.cut()
    assert array.get().tolist() == [1]

    rotate(daemon, lambda token: None)
    with pytest.raises(PermissionError, match=r"revoked.*could not be read again: token_file"):
        eventually(lambda: array.get() is None)


def test_a_pipe_is_read_only_once(daemon, tmp_path, proxy_to):
    proxy, pipe = proxy_to(daemon.tcp), tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen(["tee", pipe], stdin=subprocess.PIPE, text=True) as writer:
        writer.stdin.write(daemon.tokens["alice"])
        writer.stdin.close()
        array = daemon.connect(address=proxy.address, token_file=pipe).ones(1).wait()
        writer.wait(PATIENCE)

    proxy.cut()

    assert array.get().tolist() == [1]


def test_a_session_outlives_its_authority_and_both_certificates(start, proxy_to, tmp_path):
    daemon = start(tenants=(), client_ca=True)
    proxy, old, new = proxy_to(daemon.tcp), daemon.authority, Authority(tmp_path, "new")
    cert, key = old.issue("alice")
    array = daemon.connect(address=proxy.address, tls_cert=cert, tls_key=key).asarray(LARGE).wait()

    for file in new.cert, *new.issue("daemon"), *new.issue("alice"):
        old.cert.with_name(file.name).write_bytes(file.read_bytes())
    daemon.reload("reloaded the certificates")
    proxy.cut()

    np.testing.assert_array_equal(array.get(), LARGE)


def test_a_session_that_cannot_resume_names_the_certificate_in_its_way(start, proxy_to):
    daemon = start("--session-grace", 1, tenants=(), client_ca=True)
    proxy = proxy_to(daemon.tcp)
    cert, key = daemon.authority.issue("alice")
    array = daemon.connect(address=proxy.address, tls_cert=cert, tls_key=key).ones(1).wait()

    daemon.authority.issue("alice", days=-1)
    proxy.cut()

    with pytest.raises(ConnectionError, match="the client certificate expired on"):
        array.get()


def test_files_from_a_windows_editor_serve_at_both_ends(start):
    daemon = start(client_ca=True)
    cert, key = daemon.authority.issue("carol")
    token_file = daemon.folder / "alice.token"
    token_file.write_text(daemon.tokens["alice"] + "\n")
    for file in token_file, daemon.token_file, *cert.parent.iterdir():
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")

    daemon.reload("reloaded the tokens")

    assert "keeping the old" not in daemon.log()
    assert daemon.connect(address=daemon.tcp, token_file=token_file).tenant == "alice"
    assert daemon.connect(address=daemon.tcp, tls_cert=cert, tls_key=key).tenant == "cert:CN=carol"
