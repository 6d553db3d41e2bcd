"""Device time is measured for each tenant, divided by weight, and not spent on ended sessions."""

import contextlib
import os
import subprocess
import sys

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually

import arrayd as xp

# The stand-in's slices are then as short as they get, and its times the same in every run.
STAND_IN = {"GPUSIM_SM_COUNT": "1", "GPUSIM_COUNTED_TIME": "1", "ARRAYD_CUDA_TUNING": "slice-us=50"}

ENDLESS = """
import os, sys, threading
import arrayd as xp

def work():
    session = xp.connect(os.environ["ADDRESS"], token=os.environ["TOKEN"])
    xp.broadcast_to(session.to_gpu([1.0]), (2**50,)).sum().wait()

for _ in range(int(sys.argv[1])):
    threading.Thread(target=work, daemon=True).start()
sys.stdin.read()
"""


@pytest.fixture
def daemon(start):
    return start(config="[tenant.alice]\nweight = 3\n", env=STAND_IN)


@contextlib.contextmanager
def saturating(daemon, tenant, sessions=1):
    """A client process whose every session is in a sum that never ends."""
    env = os.environ | {"ADDRESS": daemon.unix, "TOKEN": daemon.tokens[tenant]}
    command = [sys.executable, "-c", ENDLESS, str(sessions)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env) as client:
        try:
            yield
        finally:
            client.kill()


def used(session):
    return session.stats()["device_nanoseconds"]


def test_device_time_is_the_tenants_over_all_its_sessions(daemon):
    first, second, other = map(daemon.connect, ("alice", "alice", "bob"))
    assert used(first) == 0

    assert (first.to_gpu(np.ones(4)) + 1).sum().item() == 8

    assert used(second) == used(first) > 0
    assert used(other) == 0


def test_a_light_tenant_is_served_beside_endless_work(daemon):
    heavy, light = daemon.connect("alice"), daemon.connect("bob")
    x = np.arange(100_000)

    with saturating(daemon, "alice", sessions=4):
        eventually(lambda: used(heavy), "the heavy work to start")

        assert light.to_gpu(x).sum().item() == x.sum()


def test_weights_divide_the_time_however_many_sessions_ask(daemon):
    alice, bob = daemon.connect("alice"), daemon.connect("bob")
    stretch = 300_000_000

    with saturating(daemon, "bob", sessions=6), saturating(daemon, "alice"):
        eventually(lambda: min(used(alice), used(bob)) > stretch / 3, "both to start")
        alice_before, bob_before = used(alice), used(bob)
        eventually(lambda: used(bob) > bob_before + stretch, "the lesser share to be served")

        assert 2 < (used(alice) - alice_before) / (used(bob) - bob_before) < 4.5


def test_the_work_of_an_ended_session_stops(daemon):
    watcher = daemon.connect("bob")
    with saturating(daemon, "bob", sessions=3):
        eventually(lambda: used(watcher) and watcher.stats()["sessions"] == 4, "the work to start")

    # A session is counted until its streams have drained.
    eventually(lambda: watcher.stats()["sessions"] == 1, "the sessions to end")


def ties(count):
    """Wide keys, most of them too close together for a first pass to tell apart."""
    keys = np.random.default_rng(1).integers(0, 1000, count)
    keys[::1000] = np.iinfo(np.int64).max
    return keys


def hidden_from_sampling(count):
    """Only the places that the CPU samples to choose its buckets hold small keys."""
    keys = np.random.default_rng(2).integers(2**20, 2**62, count)
    keys[np.arange(4096, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) % np.uint64(count)] = 0
    return keys


ONE_LARGE_BUCKET = {
    "int64": hidden_from_sampling,
    "float32": lambda count: hidden_from_sampling(count).astype(np.float32),
    "ties": lambda count: np.where(hidden_from_sampling(count) == 0, -100, ties(count)),
    "complex128": lambda count: 1j * hidden_from_sampling(count),
    "bool": lambda count: ties(count) > 500,
}


@pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU sorts by buckets")
@pytest.mark.parametrize("kind", ONE_LARGE_BUCKET)
def test_a_bucket_too_large_for_one_turn_is_sorted(daemon, kind):
    host = ONE_LARGE_BUCKET[kind](700_001)
    x = daemon.connect("alice").to_gpu(host)
    order = np.argsort(host, kind="stable")

    assert np.array_equal(xp.argsort(x).get(), order)
    assert np.array_equal(xp.sort(x).get(), host[order])
