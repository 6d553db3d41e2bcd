"""Work that takes minutes on either back end, and ways to stop waiting for it."""

import contextlib
import os
import signal
import time

import numpy as np
import pytest
from daemons import eventually

import arrayd as xp

ON_STAND_IN = os.environ.get("ARRAYD_TEST_STAND_IN") == "1"
# The stand-in takes seconds for a millisecond of a GPU's work.
SHORT_SLICES = {"ARRAYD_CUDA_TUNING": "slice-us=1"} if ON_STAND_IN else {}
# Far less than any of this work takes, and far more than stopping it does.
SOON = 15
SIDE = 128 if ON_STAND_IN else 1024


def distances(session):
    x = session.arange(2e6 if ON_STAND_IN else 2e7)
    return abs(x[:, None] - x)


def reduction(session):
    return distances(session).sum()


def deferred_reduction(session):
    return distances(session).sum(axis=1)


def chain_of(step):
    def chain(session):
        a = session.asarray(np.eye(SIDE))
        for _ in range(3000):
            a = step(a)
        return a

    return chain


@xp.kernel
def _spin(x):
    for _ in range(2_000_000):
        x = x * 0.999 + 0.5
    return x


def users_kernel(session):
    return _spin(session.arange(1e7 if not ON_STAND_IN else 1e5))


def checked_indices(session):
    return session.arange(10.0)[(deferred_reduction(session) > 0).astype("int64")]


def joined(session):
    return xp.concatenate([deferred_reduction(session), session.ones(3)])


KINDS = {
    "reduction": reduction,
    "deferred reduction": deferred_reduction,
    "products": chain_of(lambda a: a @ a),
    "sorts": chain_of(lambda a: xp.sort(-a, axis=None).reshape(a.shape)),
    "factorisations": chain_of(xp.linalg.inv),
    "transforms": chain_of(lambda a: xp.fft.fft2(a, norm="ortho")),
    "user's kernel": users_kernel,
    "checked indices": checked_indices,
    "joined": joined,
}


def cancelled():
    return pytest.raises(RuntimeError, match="the work was cancelled")


@contextlib.contextmanager
def interrupted(after=0.3):
    """Presses Ctrl-C, and expects that to end the block."""
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, after)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            yield caught
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def assert_is_free(session):
    """New work ends soon, and it takes the stream on which the long work was."""
    start = time.monotonic()
    result = session.arange(5000.0) + 1
    result.wait(timeout=SOON)
    assert result.get().sum() == 5000 * 5001 / 2
    assert time.monotonic() - start < SOON


def await_work(daemon, tenant):
    """Until the tenant's kernels have had some of the device's time."""
    watcher = daemon.connect(tenant)
    before = watcher.stats()["device_nanoseconds"]
    eventually(lambda: watcher.stats()["device_nanoseconds"] > before + 20e6, "the work to begin")
