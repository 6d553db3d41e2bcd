"""The daemon's resident memory follows its limits, however a tenant uses it.

ARRAYD_FOOTPRINT_SCALE=10 makes the limits and the demands ten times as large, and tries each way
under both kinds of limit.
"""

import contextlib
import os

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually
from memory_users import WAYS, fill_with
from resident import KIB, MIB, Resident

import arrayd as xp

SCALE = int(os.environ.get("ARRAYD_FOOTPRINT_SCALE", 1))
LIMIT = SCALE * 64 * MIB
# What docs/tenants.md states.
FACTOR, CONSTANT = 1.15, 64 * MIB
FLAGS = ("--tenant-memory", "--device-memory")
CASES = [
    (name, flag)
    for number, name in enumerate(WAYS)
    for flag in (FLAGS if SCALE > 1 else [FLAGS[number % 2]])
]

on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="the stand-in's GPU is in the daemon's memory")


@on_cpu
@pytest.mark.parametrize(("name", "flag"), CASES)
def test_resident_memory_stays_near_the_limit(start, name, flag):
    daemon = start(flag, LIMIT, "--threads", 2)
    resident = Resident(daemon)

    with contextlib.suppress(MemoryError):
        WAYS[name](lambda: daemon.connect("alice"), LIMIT)

    print(f"{name} {flag}: peak {resident.peak() / MIB:.0f} MiB, limit {LIMIT // MIB}")
    assert resident.peak() <= FACTOR * LIMIT + CONSTANT
    assert daemon.connect("bob").arange(3).tolist() == [0, 1, 2]


@on_cpu
def test_counting_on_many_streams_fits_a_small_quota(start):
    daemon = start("--device-memory", "256MiB", "--tenant-memory", "64MiB", "--threads", 2)
    resident, session = Resident(daemon), daemon.connect("alice")
    host = np.random.default_rng(0).integers(0, 1 << 18, 1 << 21)
    keys = session.asarray(host)

    for stream in [session.stream() for _ in range(60)]:
        with stream:
            counts = xp.bincount(keys).wait()

    np.testing.assert_array_equal(counts.get(), np.bincount(host))
    assert resident.peak() < 128 * MIB


def test_bookkeeping_is_free_at_first_then_charged_and_at_last_refused(start):
    session = start("--tenant-host-memory", "4MiB").connect("alice")

    kept = [session.zeros(0) for _ in range(4000)]
    assert session.stats()["tenant_overhead_bytes"] == 0
    kept += [session.zeros(0) for _ in range(1000)]
    assert 900 * 2 * KIB <= session.stats()["tenant_overhead_bytes"] <= 2 * MIB
    kept += [session.zeros(0) for _ in range(2000)]

    with pytest.raises(
        MemoryError, match=r"overhead of \d+ handles.*quota of bytes of host memory"
    ):
        kept[-1].wait()
    assert session.stats()["tenant_host_bytes_in_use"] == 0
    kept.clear()
    assert session.stats()["tenant_overhead_bytes"] == 0
    assert session.arange(3).tolist() == [0, 1, 2]


def test_a_session_that_gets_no_ring_streams_its_transfers(start):
    daemon = start("--tenant-host-memory", "16MiB")
    sessions, host = [daemon.connect("alice") for _ in range(2)], np.arange(MIB // 4)

    for session in sessions:
        np.testing.assert_array_equal(session.asarray(host).get(), host)

    assert [session.stats()["bytes_uploaded_shared"] for session in sessions] == [host.nbytes, 0]


@on_cpu
def test_an_idle_daemon_gives_memory_back_while_sessions_are_open(start):
    daemon = start("--device-memory", "1GiB")
    resident, session = Resident(daemon), daemon.connect("alice", daemon.tcp)
    kept = session.arange(1000).wait()
    for nbytes in (MIB, 8 * MIB, 8 * KIB):
        fill_with(session, 8 * MIB, nbytes)
    xp.bincount(session.arange(1 << 21) % (1 << 18)).wait()
    assert session.stats()["bytes_cached"] > 16 * MIB
    assert resident.now() > 32 * MIB

    eventually(lambda: resident.now() < 16 * MIB, "the memory to go back")

    assert session.stats()["bytes_cached"] == 0
    assert kept.sum().item() == 499_500
