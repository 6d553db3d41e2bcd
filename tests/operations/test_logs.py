"""The log, as text and as JSON."""

import datetime
import json
import os
import re
import subprocess

import grpc
import numpy as np
import pytest
from backend import DEVICE
from daemons import PROGRAM
from wire import PATIENCE, v1

DEBUG = ("--log-level", "debug", "--idle-delay", "600000")
JSON = ("--log-format", "json")


def entries_of(log):
    entries = [json.loads(line) for line in log.splitlines()]
    assert all(entry.keys() == {"time", "level", "message"} for entry in entries)
    return entries


@pytest.mark.parametrize("form", ["text", "json"])
def test_debug_shows_each_plan_whose_it_is_and_why_it_ended(start, form):
    daemon = start(*DEBUG, "--log-format", form)
    _first, session = daemon.connect("bob"), daemon.connect("alice")
    x = session.asarray(np.arange(4000.0))

    (x * x).sum().get()
    (x + x).get()
    x.cumsum().get()
    (x[:4] * 2 + 1).get()

    listed = daemon.wire("admin").call("ListSessions").sessions
    number = next(each.number for each in listed if each.tenant == "alice")
    log = daemon.log()
    if form == "json":
        log = "\n".join(entry["message"] for entry in entries_of(log))
    assert re.findall(f'session {number} of tenant "alice" on {DEVICE}: (.*)', log) == [
        "kernel over [4000]: load multiply sum store (ends: it is reduced)",
        "kernel over [4000]: load add store (ends: the client wants it)",
        "routine for accumulate (ends: it does not fuse)",
        "small steps: 2 (ends: each runs at once)"
        if DEVICE == "cpu"
        else "kernel over [4]: load scalar multiply scalar add store (ends: the client wants it)",
    ]


def test_plans_are_not_logged_by_default(daemon):
    (daemon.connect("alice").asarray([1]) + 1).get()

    assert "ends:" not in daemon.log()


def test_every_line_is_json_whatever_clients_and_libraries_say(start):
    daemon = start(*DEBUG, *JSON, env={"GRPC_VERBOSITY": "debug", "TZ": "XXX-9"})
    wire = daemon.wire("alice")

    wire.open(client_name='"}\n{\\\x00\x1b\u2028é')
    not_utf8 = v1.Hello(client_name="?").SerializeToString().replace(b"?", b"\xff")
    with pytest.raises(grpc.RpcError):
        wire.call("OpenSession", not_utf8)
    assert daemon.stop() == 0

    entries = entries_of(daemon.log())
    for source in ("grpc: ", "protobuf: ", r'session opened for "\"}\n{'):
        assert any(entry["message"].startswith(source) for entry in entries), source
    assert {entry["level"] for entry in entries} >= {"debug", "info", "warning"}
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(entries[-1]["time"])
    assert abs(age) < datetime.timedelta(hours=1)


def test_a_failure_to_start_is_json_even_if_its_cause_is_not_text(tmp_path):
    missing = bytes(tmp_path) + b'/"\n\xff\xc3\xa9'
    command = [
        PROGRAM,
        *JSON,
        "--device",
        "cpu",
        "--listen",
        "127.0.0.1:0",
        "--token-file",
        missing,
    ]

    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    last = entries_of(done.stderr)[-1]
    assert (done.returncode, last["level"]) == (1, "error")
    assert '/"\n\ufffdé' in last["message"]


def test_an_unknown_format_is_refused():
    command = [PROGRAM, "--listen", "127.0.0.1:0", "--log-format", "xml"]

    done = subprocess.run(command, capture_output=True, timeout=PATIENCE)

    assert done.returncode == 2
    assert b"--log-format: xml" in done.stderr


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("is_journal", [True, False])
def test_the_journal_gets_each_lines_priority(tmp_path, form, is_journal):
    def log_of(*flags):
        with (tmp_path / "log").open("w+") as log:
            stream = os.fstat(log.fileno()) if is_journal else tmp_path.stat()
            subprocess.run(
                [PROGRAM, "--exit-with-fd=0", "--device=cpu", "--log-format", form, *flags],
                env=os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"},
                input=b"",
                stderr=log,
                timeout=PATIENCE,
            )
            log.seek(0)
            return log.readlines()

    lines = log_of("--listen=127.1:0", "--insecure")
    lines += log_of(f"--listen=unix:{tmp_path}/socket", "--token-file=absent") + log_of("--bad")

    priorities = {"listening": "<6>", "clear text": "<4>", "cannot read": "<3>", "--bad": "<3>"}
    for words, priority in priorities.items():
        (line,) = [line for line in lines if words in line]
        assert line.startswith(priority) == is_journal
