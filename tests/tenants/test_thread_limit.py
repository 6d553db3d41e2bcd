"""A daemon that can start no thread says so, and carries on."""

import contextlib
import functools
import os
import resource
import subprocess

import numpy as np
import pytest
from daemons import Daemon
from long_work import SHORT_SLICES, SOON, assert_is_free, reduction

NOBODY = 65534
# The limit does not bind root.
AS_USER = {"user": NOBODY} if os.getuid() == 0 else {}


@pytest.fixture
def daemon(start, monkeypatch):
    start_as_we_are = Daemon.start

    def start_as_a_user(self):
        if AS_USER:
            for path in (self.folder, *self.folder.iterdir()):
                os.chown(path, NOBODY, -1)
        with monkeypatch.context() as patch:
            patch.delenv("ARRAYD_TEST_KERNEL_CACHE", raising=False)
            patch.setattr(subprocess, "Popen", functools.partial(subprocess.Popen, **AS_USER))
            start_as_we_are(self)

    monkeypatch.setattr(Daemon, "start", start_as_a_user)
    return start(env=SHORT_SLICES)


@contextlib.contextmanager
def no_more_threads(daemon):
    def limit(soft):
        if daemon.process.poll() is None:
            command = ["prlimit", "--pid", str(daemon.process.pid), f"--nproc={soft}:"]
            subprocess.run(command, check=True, **AS_USER)

    limit(1)
    try:
        yield
    finally:
        limit(resource.getrlimit(resource.RLIMIT_NPROC)[0])


def refusal_of(call):
    """What the error says, or None if the call works."""
    try:
        call()
    except (MemoryError, RuntimeError, ConnectionError) as error:
        return str(error)
    return None


def test_work_is_done_or_refused_and_later_work_is_done(daemon):
    session = daemon.connect("alice")
    assert_is_free(daemon.connect("carol"))  # A driver may start threads of its own.
    host = np.arange(1 << 19, dtype="float64")
    uses = {
        "a transfer": lambda: np.testing.assert_array_equal(session.asarray(host).get(), host),
        "persisting": lambda: session.asarray(host[:9000]).publish("table", persist=True),
        "cancelling": session.cancel,
        # More than gRPC has threads to spare for.
        "connecting": lambda: [daemon.connect("bob", timeout=SOON) for _ in range(4)],
        "a long kernel": lambda: reduction(session).wait(timeout=0.3),
    }

    refusals = {}
    with no_more_threads(daemon):
        for name, use in uses.items():
            with contextlib.suppress(TimeoutError):
                refusals[name] = refusal_of(use)

    assert any(refusals.values())
    assert all("thread" in refusal.lower() for refusal in refusals.values() if refusal), refusals
    session.cancel()
    assert_is_free(session)
    del uses["a long kernel"]
    for name, use in uses.items():
        assert refusal_of(use) is None, name


def test_a_stop_saves_without_new_threads(daemon):
    table = daemon.connect("alice").asarray(np.zeros(9000))
    table.publish("table", persist=True)
    table += 1
    table.wait()

    with no_more_threads(daemon):
        assert daemon.stop() == 0

    daemon.start()
    assert (daemon.connect("alice").attach("table").get() == 1).all()
