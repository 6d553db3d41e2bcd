"""However a user reaches the socket, it is either that user or told why not."""

import os
import socket
from pathlib import Path

import numpy as np
import pytest

ME = f"uid:{os.getuid()}"


@pytest.fixture
def daemon(start):
    return start("--anonymous=true")


def test_every_kind_of_link_leads_to_the_side_socket(daemon, monkeypatch):
    folder = daemon.folder
    (folder / "other").mkdir()
    (folder / "other/absolute").symlink_to(folder / "socket")
    (folder / "other/relative").symlink_to("../socket")
    (folder / "other/chain").symlink_to("relative")
    (folder / "other/folder").symlink_to(folder)
    (folder / "other/hard").hardlink_to(folder / "socket")
    (folder / "other/stale").symlink_to("../socket")
    (folder / "other/stale.fd").touch()
    monkeypatch.chdir(folder / "other")

    for name in "absolute", "relative", "chain", "folder/socket", "hard", "stale":
        for path in name, folder / "other" / name:
            session = daemon.connect(address=f"unix:{path}")
            session.asarray(np.ones(1 << 19)).wait()

            assert session.tenant == ME, path
            assert session.stats()["bytes_uploaded_shared"] == 4 << 20, path


def test_a_link_may_lead_to_a_path_too_long_for_an_address(daemon):
    deep = daemon.folder / ("d" * 120)
    deep.mkdir()
    for name in "socket", "socket.fd":
        (daemon.folder / name).rename(deep / name)
    (daemon.folder / "socket").symlink_to(deep / "socket")

    assert daemon.connect().tenant == ME


def test_a_path_may_begin_at_home(daemon, monkeypatch):
    monkeypatch.setenv("HOME", str(daemon.folder))

    assert daemon.connect(address="unix:~/socket").tenant == ME


def leave_a_dead_socket(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as dead:
        dead.bind(str(path))


@pytest.mark.parametrize(
    "replace", [leave_a_dead_socket, Path.touch, lambda path: path.symlink_to("nowhere")]
)
def test_a_side_socket_that_fails_is_an_error_unless_a_token_serves(daemon, replace):
    side = daemon.folder / "socket.fd"
    side.unlink()
    assert daemon.connect().tenant == "anonymous"

    replace(side)

    with pytest.raises(ConnectionError, match=r"side socket \S+socket\.fd cannot prove who"):
        daemon.connect()
    assert daemon.connect("alice").tenant == "alice"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_side_socket_of_another_user_is_an_error(daemon):
    os.chown(daemon.folder / "socket.fd", 65534, -1)

    with pytest.raises(PermissionError, match="belongs to another user"):
        daemon.connect()


def test_the_sockets_of_a_killed_daemon_are_not_blamed(daemon):
    daemon.kill()

    with pytest.raises(ConnectionError, match="nothing listens there"):
        daemon.connect()
