"""What the daemon tells systemd, and whether it stays within what the unit allows."""

import contextlib
import functools
import mmap
import os
import re
import signal
import socket
import subprocess
import time
import urllib.request

import numpy as np
import pytest
from backend import DEVICE, daemon_flags
from daemons import PROGRAM, eventually
from shipped import unit_values
from wire import PATIENCE, Wire

import arrayd

WATCHED = {"WATCHDOG_USEC": "40000"}


class Manager:
    """Stands where systemd would."""

    def __init__(self, name):
        self.env = {"NOTIFY_SOCKET": name}
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(re.sub("^@", "\0", name))

    def receive(self, patience=PATIENCE):
        """The next message's fields, or None."""
        self.socket.settimeout(patience)
        with contextlib.suppress(TimeoutError):
            return dict(line.split("=", 1) for line in self.socket.recv(4096).decode().splitlines())
        return None


@pytest.fixture
def manager(tmp_path):
    made = Manager(f"{tmp_path}/n")
    with made.socket:
        yield made


@pytest.fixture
def launch(tmp_path):
    """Starts a daemon on `tmp_path`/s, and does not wait for it. Closing its input stops it."""
    with contextlib.ExitStack() as stack:

        def run(*flags, env, under=(), log=None):
            command = [*under, PROGRAM, "--exit-with-fd=0", f"--listen=unix:{tmp_path}/s"]
            command += [*daemon_flags(tmp_path), *flags]
            return stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log, env=os.environ | env)
            )

        yield run


def test_it_is_ready_only_once_it_listens(launch, manager, tmp_path):
    launch(env=manager.env)

    assert manager.receive() == {"READY": "1", "STATUS": f"Lending {DEVICE}"}
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(f"{tmp_path}/s")


def test_one_that_cannot_start_is_never_ready(launch, manager, tmp_path):
    assert launch(f"--token-file={tmp_path}/missing", env=manager.env).wait(PATIENCE) == 1
    assert manager.receive(0.01) is None


def test_it_reports_a_reload_even_a_failed_one_and_its_stop(start, manager):
    daemon = start(env=manager.env)
    assert "READY" in manager.receive()
    daemon.token_file.write_text("nonsense")
    before = time.monotonic_ns() // 1000

    daemon.process.send_signal(signal.SIGHUP)

    reloading = manager.receive()
    assert reloading["RELOADING"] == "1"
    assert before <= int(reloading["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
    assert manager.receive() == {"READY": "1"}
    assert "keeping the old tokens" in daemon.log()
    assert daemon.stop() == 0
    assert manager.receive() == {"STOPPING": "1"}


def test_the_socket_may_be_abstract(launch, tmp_path):
    manager = Manager(f"@{tmp_path}")
    with manager.socket:
        launch(env=manager.env)

        assert "READY" in manager.receive()


@pytest.mark.parametrize("name", ["{}/missing", "relative", "{}/" + "long" * 50])
def test_a_manager_out_of_reach_costs_one_warning(start, name, tmp_path):
    daemon = start(env={"NOTIFY_SOCKET": name.format(tmp_path), **WATCHED})

    assert daemon.connect().ones(3).sum().item() == 3
    assert daemon.stop() == 0
    assert daemon.log().count("NOTIFY_SOCKET") == 1


def test_another_processs_watchdog_is_not_fed(start, manager):
    start(env=manager.env | WATCHED | {"WATCHDOG_PID": str(os.getpid())})

    assert "READY" in manager.receive()
    assert manager.receive(0.3) is None


def test_a_private_daemon_does_not_speak_for_its_client(manager, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", manager.env["NOTIFY_SOCKET"])

    session = arrayd.connect("private", daemon_arguments=["--device=cpu"])

    assert session.ones(3).sum().item() == 3
    assert manager.receive(0.3) is None


def test_the_watchdog_starves_while_the_daemon_is_stuck(launch, manager, tmp_path):
    fifo = tmp_path / "log"
    os.mkfifo(fifo)
    with fifo.open("r+b", buffering=0) as pipe, fifo.open("wb") as log:
        os.set_blocking(pipe.fileno(), False)
        launch("--session-timeout=1", env=manager.env | WATCHED, log=log)
        assert "READY" in manager.receive()
        assert [manager.receive() for _ in range(3)] == [{"WATCHDOG": "1"}] * 3

        def starves():
            """Not if the session has ended before the log's pipe is full."""
            # The end of this idle session is logged while the list of sessions is locked.
            Wire(f"unix:{tmp_path}/s").open()
            try:
                while pipe.write(bytes(mmap.PAGESIZE)):
                    pass
                return any(manager.receive(1) is None for _ in range(500))
            finally:
                pipe.read()

        eventually(starves, "the heartbeats to stop")

        assert manager.receive() == {"WATCHDOG": "1"}
        manager.socket.close()


@functools.cache
def system_calls(name):
    """Those of a group such as @chown, or just the one."""
    if not name.startswith("@"):
        return {name}
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter", name], text=True)
    return set().union(*map(system_calls, re.findall(r"^ +([@\w-]+)$", listing, re.M)))


def allowed_system_calls():
    allowed = set()
    for value in unit_values("SystemCallFilter"):
        named = set().union(*map(system_calls, value.removeprefix("~").split()))
        allowed = allowed - named if value.startswith("~") else allowed | named
    return allowed


def use_most_features(address):
    session = arrayd.connect(address, timeout=PATIENCE)
    assert session.tenant == f"uid:{os.getuid()}"
    large = session.asarray(np.ones(1 << 20, np.float32))
    assert large.get().sum() == 1 << 20
    small = session.ones((64, 64))
    assert (small @ small).sum().item() == 64**3
    small.map()
    small.publish("kept", persist=True)
    session.unpublish("kept")


def test_the_unit_allows_every_system_call_and_address_family_in_use(launch, manager, tmp_path):
    (tmp_path / "tokens").touch()
    flags = [
        f"--socket-group={os.getgid()}",
        "--socket-mode=660",
        f"--token-file={tmp_path}/tokens",
        "--anonymous=compute",
    ]
    flags += ["--listen=localhost:0", "--metrics-listen=127.0.0.1:0"]
    strace = ["strace", "--follow-forks", f"--output={tmp_path}/trace", "--"]
    with (tmp_path / "log").open("w") as log:
        traced = launch(
            *flags, env=manager.env | {"WATCHDOG_USEC": "4000000"}, under=strace, log=log
        )
    assert "READY" in manager.receive()
    said = (tmp_path / "log").read_text()

    use_most_features(f"unix:{tmp_path}/s")
    assert arrayd.connect(re.search(r"localhost:\d+", said)[0]).ones(2).sum().item() == 2
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(re.search(r"http://\S+/metrics", said)[0], timeout=PATIENCE).close()
    os.kill(int((tmp_path / "trace").read_text().split(maxsplit=1)[0]), signal.SIGHUP)
    eventually(lambda: "RELOADING" in manager.receive(), "the reload")
    manager.socket.close()
    traced.stdin.close()
    assert traced.wait(PATIENCE) == 0

    trace = (tmp_path / "trace").read_text()
    used = set(re.findall(r"^\d+ +(\w+)\(", trace, re.M))
    assert {"pidfd_open", "memfd_create", "fsync"} <= used
    assert used - allowed_system_calls() == set()
    families = set(re.findall(r" socket(?:pair)?\((AF_\w+)", trace))
    assert {"AF_UNIX"} < families <= set(unit_values("RestrictAddressFamilies")[0].split())
