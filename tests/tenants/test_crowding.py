"""With no quotas, one tenant can neither take all the memory nor make another wait for ever."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually
from resident import MIB
from test_kernel_limits import call, plus
from wire import PATIENCE

LIMIT = 32 * MIB
ENDLESS = f"tenant-kernel-steps = {2**62}\n"


def take_all(session, least=256):
    """Takes memory that cannot be spilled, in ever smaller pieces. Returns it and its size."""
    kept, taken, nbytes = [], 0, LIMIT
    while nbytes >= least:
        try:
            array = session.empty(nbytes, np.uint8)
            kept.append(array.wait() if DEVICE == "cpu" else mapped(array))
            taken += nbytes
        except MemoryError:
            nbytes //= 2
    return kept, taken


def mapped(array):
    return array.__dlpack__()


def test_one_tenant_gets_nearly_all_and_each_later_one_half_of_the_rest(start):
    daemon = start("--device-memory", 8 * LIMIT if DEVICE != "cpu" else LIMIT)
    limit = daemon.connect("alice").stats()["bytes_limit"]
    least = 256 if DEVICE == "cpu" else 2 * MIB

    hoards = [take_all(daemon.connect(name), least) for name in ("alice", "bob")]

    assert [taken for _, taken in hoards] == [limit * 15 // 16, limit // 32]
    assert daemon.connect("carol").asarray(np.ones(50_000)).get().sum() == 50_000


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU spills published arrays")
def test_published_arrays_leave_the_reserve_too_and_the_error_says_why(start):
    daemon = start("--device-memory", LIMIT)
    eve = daemon.connect("alice")

    for number, bits in enumerate(range(25, 7, -1)):
        with contextlib.suppress(MemoryError):
            eve.ones(1 << bits, np.uint8).publish(f"junk{number}")

    with pytest.raises(MemoryError, match=f"without a quota must leave {2 * MIB} for the others"):
        eve.ones(MIB, np.uint8).wait()
    assert daemon.connect("bob").asarray(np.ones(100_000)).get().sum() == 100_000


def test_a_quota_takes_the_place_of_the_reserve(start):
    session = start("--device-memory", LIMIT, "--tenant-memory", "100%").connect("alice")

    assert session.empty(LIMIT, np.uint8).wait().size == LIMIT


def fill(handle, nbytes):
    spec = {"dtype": "DTYPE_INT64", "shape": [nbytes // 8]}
    return {"results": [handle], "operands": [{"int_value": 1}], "fill": {"array": spec}}


@contextlib.contextmanager
def endless_kernel_over(daemon, tenant, operations, operand):
    """Runs `operations`, and then a kernel that reads a little of `operand`, which it releases."""
    watcher, session = daemon.connect(tenant), daemon.wire(tenant).stream()
    view = {"handle": operand, "layout": {"dtype": "DTYPE_INT64", "shape": [64], "strides": [8]}}
    loop = call(plus(0, statements=[{"kind": "LOOP"}, {"kind": "END"}]), [100], [view])
    session.send(batch={"operations": [*operations, {**loop, "release": [operand]}]})
    eventually(lambda: watcher.stats()["device_nanoseconds"] > 1e8, "the loop to run")
    try:
        yield
    finally:
        session.cancel()


def stored(handle, nbytes):
    return [fill(handle, nbytes), {"operands": [{"handle": handle}], "wait": {}, "completion": 1}]


def fails_in_time(start):
    daemon = start("--device-memory", "8MiB", config=ENDLESS)
    bob, host = daemon.connect("bob"), np.ones(6 * MIB, np.uint8)

    with endless_kernel_over(daemon, "alice", stored(1, 6 * MIB), 1):
        with pytest.raises(MemoryError, match="another tenant's kernels have kept that memory"):
            bob.asarray(host).wait()
        assert bob.arange(3).tolist() == [0, 1, 2]

    def fits():
        with contextlib.suppress(MemoryError):
            return bob.asarray(host).get().all()

    eventually(fits, "the kernel to end")


def test_a_readers_kernel_keeps_nothing_of_the_publishers_quota(start):
    daemon = start(config=ENDLESS + "[tenant.bob]\nmemory = 8MiB\n")
    bob = daemon.connect("bob")
    bob.ones(6 * MIB // 8, np.int64).publish("table", readers=["alice"])
    attach = {"results": [1], "attach": {"name": "table", "owner": "bob"}, "completion": 1}

    with endless_kernel_over(daemon, "alice", [attach], 1):
        bob.unpublish("table")
        assert bob.ones(6 * MIB, np.uint8).get().all()


def waits_for_its_own_kernel(start):
    daemon = start("--device-memory", "8MiB", config=ENDLESS)
    with ThreadPoolExecutor(1) as thread:
        with endless_kernel_over(daemon, "alice", stored(1, 6 * MIB), 1):
            later = thread.submit(daemon.connect("alice").empty(6 * MIB, np.uint8).wait)
            time.sleep(6)
            assert not later.done()
        assert later.result(PATIENCE).size == 6 * MIB


def test_only_a_wait_for_another_tenants_kernel_is_cut_short(start):
    # Each takes as long as the daemon's patience, so they run side by side.
    cases = (fails_in_time, waits_for_its_own_kernel)

    with ThreadPoolExecutor(len(cases)) as threads:
        for ended in [threads.submit(case, start) for case in cases]:
            ended.result()
