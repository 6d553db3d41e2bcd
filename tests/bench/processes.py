"""Starts servers, and reads what a process uses."""

import contextlib
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROUTES = ("same host", "TCP")


@contextlib.contextmanager
def running(command, announcement):
    """A server, and the port that it prints."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            for line in server.stdout:
                if found := re.search(announcement + r" 127\.0\.0\.1:(\d+)", line):
                    yield server.pid, int(found[1])
                    return
            sys.exit(f"{command[0]} did not start")
        finally:
            server.terminate()


@contextlib.contextmanager
def daemon(build, device="cpu"):
    """Its process id, and its address for each route."""
    with tempfile.TemporaryDirectory() as folder:
        unix = f"unix:{folder}/arrayd.sock"
        flags = ["--device", device, "--state-dir", f"{folder}/state"]
        flags += ["--listen", unix, "--listen", "127.0.0.1:0"]
        with running([build / "bin/arrayd", *flags], "listening on") as (pid, port):
            yield pid, dict(zip(ROUTES, (unix, f"127.0.0.1:{port}"), strict=True))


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
