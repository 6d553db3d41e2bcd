"""client/examples/search_service.py under gunicorn, while an operator works on its daemon."""

import contextlib
import http.client
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from daemons import eventually
from wire import PATIENCE

EXAMPLES = Path(__file__).parents[2] / "client" / "examples"
WORKERS, CALLERS, MOST_REQUESTS = 2, 3, 20_000


class Answer(NamedTuple):
    asked_at: float
    row: int
    status: int
    body: dict


@contextlib.contextmanager
def gunicorn(environment):
    """Gives its port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "gunicorn", "--preload", "--workers", str(WORKERS)]
        command += ["--bind", f"fd://{listener.fileno()}", "search_service:application"]
        with subprocess.Popen(
            command, cwd=EXAMPLES, env=environment, pass_fds=[listener.fileno()]
        ) as process:
            try:
                yield listener.getsockname()[1]
            finally:
                process.terminate()
    assert process.returncode == 0


@contextlib.contextmanager
def load_on(port):
    """Gives the list to which a few callers add their answers."""
    answers, enough = [], threading.Event()

    def call(seed):
        for row in np.random.default_rng(seed).integers(0, 5000, MOST_REQUESTS // CALLERS):
            asked_at = time.monotonic()
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            with contextlib.closing(connection):
                connection.request("GET", f"/?row={row}")
                response = connection.getresponse()
                answers.append(Answer(asked_at, row, response.status, json.load(response)))
            if enough.wait(0.01):
                return

    with ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(call, seed) for seed in range(CALLERS)]
        try:
            yield answers
        finally:
            enough.set()
    for caller in callers:
        caller.result()


def test_searches_go_on_through_a_quota_change_a_new_token_and_a_restart(start, tmp_path):
    daemon = start(config="[tenant.alice]\nmemory = 32MiB\n")
    token = tmp_path / "token"
    token.touch(mode=0o600)
    token.write_text(daemon.tokens["alice"])
    environment = os.environ | {
        "ARRAYD_ADDRESS": daemon.unix,
        "ARRAYD_TOKEN_FILE": str(token),
        "HOME": str(tmp_path),  # Where gunicorn puts its control socket.
        "XDG_RUNTIME_DIR": str(tmp_path),
    }
    subprocess.run([sys.executable, EXAMPLES / "search_service.py"], env=environment, check=True)
    table = daemon.connect("alice").attach("examples/service").get()

    def served_by_all(answers):
        since = time.monotonic()

        def workers():
            served = [a for a in answers if a.asked_at > since and a.status == 200]
            return len(served) >= 20 and len({a.body["worker"] for a in served}) == WORKERS

        eventually(workers, "every worker to answer")

    with gunicorn(environment) as port, load_on(port) as answers:
        served_by_all(answers)

        daemon.config_file.write_text(daemon.config_file.read_text().replace("32MiB", "64MiB"))
        daemon.reload("reloaded the settings")
        assert daemon.connect("alice").ones(48 << 20, "uint8").wait().size
        served_by_all(answers)

        daemon.tokens["alice"] = secrets.token_hex(16)
        daemon.write_tokens()
        rotated_at = time.monotonic()
        (tmp_path / "next").touch(mode=0o600)
        (tmp_path / "next").write_text(daemon.tokens["alice"])
        (tmp_path / "next").replace(token)
        daemon.reload("reloaded the settings")
        served_by_all(answers)

        stopped_at = time.monotonic()
        assert daemon.stop() == 0
        eventually(lambda: answers[-1].status == 503, "a request to fail")
        daemon.start()
        back_at = time.monotonic()
        served_by_all(answers)

    failed = [answer for answer in answers if answer.status != 200]
    assert {answer.status for answer in failed} == {503}
    assert [answer for answer in failed if not rotated_at - 1 < answer.asked_at < back_at] == []
    assert len([answer for answer in failed if answer.asked_at < stopped_at - 1]) <= WORKERS
    assert (
        min(a.asked_at for a in answers if a.asked_at > back_at and a.status == 200) < back_at + 2
    )
    assert len({answer.body["worker"] for answer in answers if answer.status == 200}) == WORKERS
    for answer in answers:
        if answer.status == 200:
            assert answer.body["nearest"] == np.argsort(-(table @ table[answer.row]))[:5].tolist()
