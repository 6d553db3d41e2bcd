"""What SIGHUP does with the config file."""

import os
import signal
import subprocess

import numpy as np
import pytest
from daemons import PROGRAM
from wire import PATIENCE, refused

MIB = 1 << 20


def reload(daemon, config, outcome="reloaded the tokens"):
    daemon.config_file.write_text(config + "\n[tenant.admin]\nadmin = true\n")
    daemon.reload(outcome)


def hold(session, mebibytes):
    return session.asarray(np.ones(mebibytes * MIB, "uint8")).wait()


def status_of(daemon, tenant):
    tenants = daemon.wire("admin").call("GetStatus").tenants
    return next(each for each in tenants if each.name == tenant)


def test_a_raised_quota_holds_for_open_sessions_and_for_new_tenants(start):
    daemon = start(config="tenant-memory = 16MiB")
    alice = daemon.connect("alice")
    with pytest.raises(MemoryError):
        hold(alice, 32)

    reload(daemon, "tenant-memory = 64MiB")

    for session in alice, daemon.connect("bob"):
        assert hold(session, 32).size == 32 * MIB
        with pytest.raises(MemoryError, match=str(64 * MIB)):
            hold(session, 65)


def test_a_lowered_quota_takes_nothing_away_and_gives_no_more(daemon):
    alice = daemon.connect("alice")
    held = hold(alice, 32)

    reload(daemon, "[tenant.alice]\nmemory = 16MiB")

    with pytest.raises(MemoryError, match="over its quota"):
        hold(alice, 2)
    assert held.get().all()
    assert hold(daemon.connect("bob"), 32).size == 32 * MIB
    del held
    assert hold(alice, 8).size == 8 * MIB


def test_every_key_of_a_tenant_follows_the_file_both_ways(daemon):
    daemon.connect("alice")
    before = status_of(daemon, "alice")
    limits = {"host-memory": MIB, "persisted": 7, "sessions": 5, "handles": 9, "queued": 8}
    keys = {**limits, "names": 3, "memory": MIB, "weight": 2.5, "admin": "true"}

    reload(daemon, "[tenant.alice]\n" + "".join(f"{key} = {n}\n" for key, n in keys.items()))

    now = status_of(daemon, "alice")
    assert {key: quota.limit for key, quota in now.quotas.items()} == {**limits, "names": 3}
    assert (now.weight, now.admin, now.devices[0].bytes_limit) == (2.5, True, MIB)

    reload(daemon, "")

    now = status_of(daemon, "alice")
    assert {key: quota.limit for key, quota in now.quotas.items()} == {
        key: quota.limit for key, quota in before.quotas.items()
    }
    assert now.weight == 1
    with refused("PERMISSION_DENIED"):
        daemon.wire("alice").call("GetStatus")


def test_the_log_level_changes(daemon):
    alice = daemon.connect("alice")
    (alice.arange(5000.0) + 1).get()
    assert "kernel over" not in daemon.log()

    reload(daemon, "log-level = debug")

    (alice.arange(5000.0) + 1).get()
    assert "kernel over [5000]" in daemon.log()


def test_the_command_line_still_wins(start):
    daemon = start("--tenant-weight=3")

    reload(daemon, "tenant-weight = 5\ntenant-names = 4")

    admin = status_of(daemon, "admin")
    assert (admin.weight, admin.quotas["names"].limit) == (3, 4)


def test_what_needs_a_restart_is_named_until_it_is_undone(start):
    daemon = start(config="session-grace = 5")
    warning = "need a restart: anonymous, session-grace\n"

    for times in 1, 2:
        reload(daemon, "anonymous = true\nmax-connections = 4096\ntenant-weight = 2")
        assert daemon.log().count(warning) == times
    assert status_of(daemon, "admin").weight == 2
    with refused("UNAUTHENTICATED"):
        daemon.wire().open()

    reload(daemon, "session-grace = 5")
    assert daemon.log().count("need a restart") == 2


@pytest.mark.parametrize(
    "bad", ["tenant-memroy = 1G", "tenant-names = x", "tenant-device = cuda:9"]
)
def test_a_bad_file_changes_nothing_and_tokens_are_still_read(start, bad):
    daemon = start(config="tenant-weight = 2")
    revoked = daemon.tokens.pop("bob")
    daemon.write_tokens()

    reload(daemon, f"tenant-weight = 3\n{bad}")

    assert bad.split()[0] in daemon.log().partition("keeping the old settings")[2]
    assert status_of(daemon, "admin").weight == 2
    with refused("UNAUTHENTICATED"):
        daemon.wire(token=revoked).open()


def test_settings_from_a_pipe_are_not_lost():
    read_end, write_end = os.pipe()
    os.write(write_end, b"tenant-memory = 1G\nlisten = 127.0.0.1:0\ndevice = cpu")
    os.close(write_end)
    command = [PROGRAM, "--exit-with-fd=0", f"--config=/dev/fd/{read_end}"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "pass_fds": [read_end]}

    with subprocess.Popen(command, text=True, **pipes) as daemon:
        os.close(read_end)
        next(line for line in daemon.stderr if "listening on" in line)
        daemon.send_signal(signal.SIGHUP)
        said = daemon.stderr.readline()
        daemon.communicate(timeout=PATIENCE)

    assert "keeping the old settings" in said
