"""Runs arrayctl, in a script or on a terminal."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
from pathlib import Path

from daemons import PROGRAM, eventually
from wire import PATIENCE

ARRAYCTL = PROGRAM.resolve().with_name("arrayctl")
COLOR = re.compile(r"\x1b\[\d+m")


def patient(*words):
    """A command line that waits for a busy machine, unless it has a timeout of its own."""
    return [ARRAYCTL, *([] if "--timeout" in words else ["--timeout", str(PATIENCE)]), *words]


def has_nvidia_card():
    """The doctor then wants its driver, even in a container that may not use the card."""
    vendors = Path("/sys/bus/pci/devices").glob("*/vendor")
    return Path("/dev/nvidiactl").exists() or any("0x10de" in each.read_text() for each in vendors)


class Terminal:
    """A program on a pseudo-terminal of 80 columns."""

    def __init__(self, command, env, held):
        self._master, self._slave = pty.openpty()
        self.resize(24, 80)
        self.first_modes = self.modes()
        self._shown = b""
        if held:
            termios.tcflow(self._slave, termios.TCOOFF)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "env", "--default-signal", *command],
            env=env,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
        )

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def release_output(self):
        termios.tcflow(self._slave, termios.TCOON)

    def modes(self):
        return termios.tcgetattr(self._master)

    def type(self, keys):
        os.write(self._master, keys)

    def shown(self):
        while select.select([self._master], [], [], 0)[0]:
            self._shown += os.read(self._master, 1 << 16)
        return self._shown.decode(errors="replace")

    def frame(self):
        """The lines of the last whole frame."""
        frames = self.shown().split("\x1b[1H\x1b[K")[1:-1]
        return re.split(r"\x1b\[\d+H\x1b\[K", COLOR.sub("", frames[-1])) if frames else []

    def end(self):
        eventually(lambda: (self.shown(), self.process.poll())[1] is not None, "its end")
        return self.process.returncode


class Ctl:
    """Runs arrayctl against one daemon, as one tenant."""

    def __init__(self, daemon, tenant=None, **env):
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("ARRAYD_")}
        self.env |= {"LC_ALL": "C.UTF-8", "TERM": "xterm", "NO_COLOR": ""}
        self.env |= {"ARRAYD_ADDRESS": daemon.unix, **env}
        if tenant:
            token = daemon.folder / f"{tenant}.token"
            token.write_text(daemon.tokens[tenant])
            self.env["ARRAYD_TOKEN_FILE"] = str(token)

    def __call__(self, *words, status=0, **options):
        options = {"stdout": subprocess.PIPE, "encoding": "utf-8", **options}
        done = subprocess.run(
            patient(*words), env=self.env, stderr=subprocess.PIPE, timeout=PATIENCE, **options
        )
        assert status in (None, done.returncode), (done.stdout, done.stderr)
        return done

    def json(self, *words, status=0):
        return json.loads(self("--json", *words, status=status).stdout)

    def names(self, *words):
        return [array["name"] for array in self.json("ls", *words)]

    def findings(self, *words, status=0):
        done = self("--json", "doctor", *words, status=status)
        report = json.loads(done.stdout)
        assert report["ok"] == (done.returncode == 0)
        assert all(check["cure"] for check in report["checks"] if check["verdict"] == "failed")
        return {check["check"]: check for check in report["checks"]}

    def on_terminal(self, *words, held=False):
        return contextlib.closing(Terminal(patient(*words), self.env, held))
