"""Quotas on memory, handles and queued work: each is a tenant's own, over all its sessions."""

import contextlib
import threading

import grpc
import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually
from wire import upload, v1

KIB = 1024
PATIENT = ("--idle-delay", "60000")


def zeros(session, nbytes):
    return session.asarray(np.zeros(nbytes, np.uint8)).wait()


def test_memory_is_limited_over_a_tenants_sessions_and_the_error_gives_the_figures(start):
    daemon = start("--tenant-memory", "100KiB", config="[tenant.bob]\nmemory = 1MiB\n")
    first, second = daemon.connect("alice"), daemon.connect("alice")
    held = zeros(first, 60000)

    with pytest.raises(MemoryError) as caught:
        zeros(second, 50000)

    assert (
        f'tenant "alice" is over its quota of bytes of memory on {DEVICE}: '
        f"50000 asked for, with 60000 in use of {100 * KIB}"
    ) in str(caught.value)
    assert zeros(daemon.connect("bob"), 500 * KIB).size == 500 * KIB
    assert zeros(daemon.connect("carol"), 100 * KIB).size == 100 * KIB
    del held
    first.synchronize()
    assert zeros(second, 100 * KIB).size == 100 * KIB


def test_a_loop_at_the_limit_goes_on(start):
    session = start("--tenant-memory", "512KiB").connect("alice")
    a = zeros(session, 256 * KIB)

    for _ in range(20):
        a = (a + 1).wait()

    assert set(a.tolist()) == {20}


def test_arrays_on_the_cpu_count_against_the_host_quota(start):
    session = start(config="tenant-host-memory = 100KiB\n").connect("alice")
    held = zeros(session, 60000).to_device("cpu").wait()

    with pytest.raises(MemoryError, match="host memory: 60000 asked for, with 60000 in use of"):
        held.copy().wait()


def test_a_published_array_is_charged_to_its_tenant_and_no_longer_to_its_session(start):
    daemon = start()
    publisher, alice, bob = daemon.wire("alice").open(), *map(daemon.connect, ("alice", "bob"))
    publisher.execute(
        {"results": [1], "open_pool": {"name": "own"}}, {"pool": 1, **upload(2, np.arange(100))}
    )

    publisher.complete(operands=[{"handle": 2}], publish={"name": "kept"})

    assert publisher.complete(stats={}).stats["session_bytes_in_use"] == 0
    assert publisher.complete(pool=1, stats={}).stats["bytes_in_use"] == 0
    publisher.close()
    eventually(lambda: alice.stats()["sessions"] == 2)
    assert [s.stats()["tenant_bytes_in_use"] for s in (alice, bob)] == [800, 0]
    alice.unpublish("kept")
    assert alice.stats()["tenant_bytes_in_use"] == 0


def test_handles_are_limited_and_come_back(start):
    daemon = start(config="tenant-handles = 10\n")
    first, second = daemon.connect("alice"), daemon.connect("alice")
    held = [first.arange(3) for _ in range(10)]
    first.synchronize()

    with pytest.raises(MemoryError, match="handles: 1 asked for, with 10 in use of 10"):
        second.arange(3).wait()

    assert daemon.connect("bob").arange(3).tolist() == [0, 1, 2]
    held.pop()
    first.synchronize()
    assert second.arange(3).tolist() == [0, 1, 2]


def test_refused_handles_take_no_room_and_can_be_released(start):
    daemon = start(config="tenant-handles = 2\n")
    session = daemon.wire("alice").open()

    progress = session.execute(*(upload(handle, [handle]) for handle in range(1, 61)))

    assert not progress.rejections
    assert session.complete(stats={}).stats["handles"] == 2
    answer = session.complete(operands=[{"handle": 50}], download={})
    assert answer.error.kind == v1.ERROR_KIND_MEMORY
    assert not session.execute({"release": [1, 50]}, upload(61, [7])).rejections
    assert session.download(61, np.int64).tolist() == [7]
    session.close()
    later = daemon.wire("alice").open()
    eventually(lambda: later.complete(stats={}).stats["sessions"] == 1)
    later.execute(upload(1, [1]), upload(2, [2]))
    assert later.download(2, np.int64).tolist() == [2]


def test_beyond_the_queued_quota_values_are_computed_at_once(start):
    daemon = start(
        *PATIENT, config="[tenant.alice]\nqueued = 8\n", env={"ARRAYD_PLAN_EVERYTHING": "1"}
    )
    launched = {}

    for tenant in ("alice", "bob"):
        session = daemon.connect(tenant)
        base = zeros(session, 4)
        values = [base + 1 for _ in range(30)]
        launched[tenant] = session.stats()["kernels_launched"]
        assert all(value.tolist() == [1] * 4 for value in values)

    assert launched == {"alice": 22, "bob": 0}


def test_a_value_that_can_neither_wait_nor_be_computed_is_refused(start):
    session = start(*PATIENT, "--tenant-memory", "1MiB", config="tenant-queued = 2\n").connect(
        "bob"
    )
    base = zeros(session, 600 * KIB)
    values = [base + 1 for _ in range(3)]

    with pytest.raises(MemoryError, match="queued operations: 1 asked for, with 2 in use of 2"):
        values[2].wait()


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU holds up the session during a long kernel")
@pytest.mark.parametrize(
    ("config", "operation"),
    [
        ("tenant-queued = 8\n", lambda _: {"copy": {}, "out": {"handle": 1}}),
        (
            "tenant-memory = 512KiB\n",
            lambda i: {"results": [i], "release": [i], "accumulate": {"op": "REDUCE_OP_SUM"}},
        ),
    ],
    ids=["kernels", "released memory"],
)
def test_what_piles_up_behind_a_long_kernel_pushes_back(start, config, operation):
    daemon = start(config=config)
    wire, bob = daemon.wire("alice"), daemon.connect("bob")
    alice = wire.open()
    alice.execute(upload(1, np.zeros(8 * KIB)), upload(2, np.zeros(8 * KIB)))
    endless = {"dtype": "DTYPE_UINT8", "shape": [1 << 32, 65536], "strides": [0, 1]}
    alice.execute(
        {
            "results": [3],
            "reduce": {"op": "REDUCE_OP_SUM"},
            "operands": [{"handle": 1, "layout": endless}],
        }
    )
    pile = [{**operation(i), "operands": [{"handle": 2}]} for i in range(4, 40)]
    taken_in = threading.Event()

    def send():
        with contextlib.suppress(grpc.RpcError):
            alice.execute(*pile)
        taken_in.set()

    sender = threading.Thread(target=send)
    sender.start()

    assert not taken_in.wait(0.5)
    assert bob.arange(3).tolist() == [0, 1, 2]
    alice.close()
    sender.join()
