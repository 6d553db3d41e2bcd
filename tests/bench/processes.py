"""Starts servers, and reads what a process uses."""

import contextlib
import hashlib
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROUTES = ("same host", "TCP")
# A GPU that nobody has open can take most of a minute to start.
START_SECONDS = 120


@contextlib.contextmanager
def running(command, announcement, environment=None):
    """A server, and the port that it prints. Its log is shown if anything goes wrong meanwhile."""
    with tempfile.NamedTemporaryFile() as file:
        log, environment = Path(file.name), os.environ | (environment or {})
        with subprocess.Popen(command, stdout=file, stderr=file, env=environment) as server:
            try:
                deadline = time.monotonic() + START_SECONDS
                pattern = announcement.encode() + rb" 127\.0\.0\.1:(\d+)\D"
                while not (found := re.search(pattern, log.read_bytes())):
                    if server.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"{command[0]} did not start")
                    time.sleep(0.005)
                yield server.pid, int(found[1])
            except BaseException:
                ending = log.read_text(errors="replace").splitlines()[-30:]
                print(f"The end of the log of {command[0]}:", *ending, sep="\n", file=sys.stderr)
                raise
            finally:
                server.terminate()


@contextlib.contextmanager
def daemon(build, device="cpu", *more_flags, environment=None):
    """Its process id, and its address for each route."""
    with tempfile.TemporaryDirectory() as folder:
        unix = f"unix:{folder}/arrayd.sock"
        flags = ["--device", device, "--state-dir", f"{folder}/state", *more_flags]
        flags += ["--listen", unix, "--listen", "127.0.0.1:0"]
        with running([build / "bin/arrayd", *flags], "listening on", environment) as (pid, port):
            yield pid, dict(zip(ROUTES, (unix, f"127.0.0.1:{port}"), strict=True))


@contextlib.contextmanager
def daemon_of(tenants, build, device="cpu", config="", environment=None):
    """Its address on this host, and each tenant's token."""
    tokens = {tenant: secrets.token_hex(16) for tenant in tenants}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config").write_text(config)
        (folder / "tokens").touch(mode=0o600)
        (folder / "tokens").write_text(
            "".join(
                f"{tenant} sha256:{hashlib.sha256(token.encode()).hexdigest()}\n"
                for tenant, token in tokens.items()
            )
        )
        flags = ["--config", folder / "config", "--token-file", folder / "tokens"]
        with daemon(build, device, *flags, environment=environment) as (_, addresses):
            yield addresses["same host"], tokens


def memory(pid, field):
    """One line of the process's status, such as VmHWM, in bytes."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def forget_peak(pid):
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def cpu_seconds(pid):
    """To the nanosecond: this is the clock that clock_getcpuclockid(3) gives."""
    return time.clock_gettime(~pid << 3 | 2)


def is_busy(pid):
    """Whether any thread but the caller's is running, or waiting for a core."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):  # It has ended.
            state = (thread / "stat").read_text().rpartition(") ")[2][0]
            if state == "R" and int(thread.name) != threading.get_native_id():
                return True
    return False


def wait_until_asleep(pid, patience=2):
    """Thread pools spin after their work, OpenBLAS's for 0.1 s, and would slow the next in turn."""
    deadline = time.monotonic() + patience
    while is_busy(pid):
        if time.monotonic() > deadline:
            print(f"process {pid} stays busy, and may disturb the others", file=sys.stderr)
            return
        time.sleep(0.002)


@contextlib.contextmanager
def unruly_tenant(address, token, expected=("ended", "stopped")):
    """Runs unruly_tenant.py meanwhile, whose kernels must have each of the expected outcomes."""
    command = [sys.executable, Path(__file__).with_name("unruly_tenant.py")]
    env = os.environ | {"ADDRESS": address, "TOKEN": token}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        yield process
        outcomes = set(process.communicate()[0].splitlines())
    if outcomes != set(expected):
        sys.exit(f"the unruly tenant's kernels should have {expected}, not {outcomes}")
