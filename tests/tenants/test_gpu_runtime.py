"""What the daemon asks of a GPU's driver, as the stand-in counts and refuses it."""

import collections
import os

import numpy as np
import pytest
from daemons import eventually

import arrayd

MIB = 1 << 20
RECORDING = {"GPUSIM_RECORD": "1", "GPUSIM_ARCH": "200"}

pytestmark = pytest.mark.skipif(
    os.environ.get("ARRAYD_TEST_STAND_IN") != "1", reason="needs the driver stand-in"
)


class Trace:
    def __init__(self, path):
        self.path = path

    def during(self, action):
        """Counts the calls by name."""
        start = self.path.stat().st_size
        action()
        lines = self.path.read_bytes()[start:].decode().splitlines()
        return collections.Counter(line.split()[0] for line in lines)


@pytest.fixture
def trace(tmp_path):
    return Trace(tmp_path / "trace")


@pytest.fixture
def traced(start, trace):
    def traced(*flags, config="", **env):
        env["GPUSIM_TRACE"] = str(trace.path)
        return start("--idle-delay", "60000", *flags, config=config, env=env)

    return traced


@pytest.mark.parametrize(
    "failure", ["cuModuleLoad*#1=2", "cuLaunchKernel#1=2", "cublasCreate#1=3", "cublasGemm*#1=3"]
)
def test_whatever_runs_out_of_memory_is_tried_again_without_the_cache(traced, trace, failure):
    session = traced(GPUSIM_FAILURES=failure).connect("alice")
    values = np.arange(16, dtype=np.float32).reshape(4, 4)
    a = session.asarray(values).wait()
    session.asarray(np.zeros(4 * MIB, np.uint8)).wait()

    def compute():
        a[...] += 1
        np.testing.assert_array_equal((a @ a).get(), (values + 1) @ (values + 1))

    assert trace.during(compute)["cuMemFree"] == 1


def test_a_sum_finds_its_scratch_memory_on_a_gpu_whose_last_pages_are_cached(traced):
    daemon = traced("--device-memory", "1GiB", GPUSIM_MEMORY="16MiB", GPUSIM_PAGES="1")
    session = daemon.connect("alice")
    x = session.asarray(np.ones(MIB - 512, np.uint8)).wait()
    # These fill the page of `x`, but for the sum itself, and all but the two that stay cached.
    held = [session.asarray(np.zeros(size * MIB, np.uint8)).wait() for size in (1, 10)]
    session.asarray(np.zeros(4 * MIB, np.uint8)).wait()

    assert x.sum().item() == x.size
    assert session.stats()["bytes_spilled"] == 0
    del held


def test_the_workspace_of_a_product_counts_against_the_quota(traced):
    session = traced(config="[tenant.bob]\nmemory = 3MiB\n", **RECORDING).connect("bob")
    a = session.zeros((512, 512), np.float32).wait()

    with pytest.raises(MemoryError, match=r"working memory: .* over its quota"):
        (a @ a).wait()

    assert session.stats()["tenant_bytes_in_use"] == a.nbytes


def test_a_scalar_is_read_without_a_copy_and_never_from_an_older_result(traced, trace):
    session = traced().connect("alice")
    x = session.asarray(np.arange(20_000.0)).wait()

    def read():
        assert x.sum().item() == 199_990_000
        assert x.argmax().item() == 19_999
        assert (x.max() * 2).item() == 39_998

    assert trace.during(read)["cuMemcpyDtoHAsync"] == 0
    least, greatest = x.min(keepdims=True).wait(), x.max(keepdims=True).wait()
    greatest += 1
    assert (least.item(), greatest.item()) == (0, 20_000)


@pytest.mark.parametrize("is_refused", [False, True])
def test_transfers_go_straight_through_the_ring_unless_pinning_is_refused(
    traced, trace, is_refused
):
    refusal = {"GPUSIM_FAILURES": "cuMemHostRegister=801"} if is_refused else {}
    session = traced(**refusal).connect("alice")
    values = np.random.default_rng(0).integers(0, 256, 21 * MIB + 5, np.uint8)

    calls = trace.during(
        lambda: np.testing.assert_array_equal(session.asarray(values).get(), values)
    )

    assert calls["cuMemHostRegister"] == 1
    assert (calls["cuMemHostAlloc"] > 0) == is_refused
    assert calls["cuMemcpyDtoHAsync"] == 11


@pytest.mark.parametrize("route", ["unix", "tcp"])
def test_a_download_waits_for_no_piece_that_has_already_come(traced, trace, route):
    daemon = traced(**RECORDING)
    array = daemon.connect("alice", getattr(daemon, route)).zeros(64 * MIB, np.uint8).wait()

    assert trace.during(array.get)["cuEventSynchronize"] == 0


def test_a_client_leaves_without_a_stall_and_an_idle_daemon_gives_its_memory_back(traced, trace):
    daemon = traced(**RECORDING)
    watcher, session = daemon.connect("bob"), daemon.connect("alice")
    held = [session.zeros((16, 16), np.float32).wait() for _ in range(1000)]
    (held[0] @ held[1]).wait()
    arrayd.sort(session.asarray(np.zeros(4 * MIB, np.uint8))).wait()

    def leave():
        nonlocal session
        held.clear()
        session = None
        eventually(lambda: watcher.stats()["sessions"] == 1, "the session to end")

    calls = trace.during(leave)

    assert not [name for name in calls if "Free" in name or "Un" in name or "cublas" in name]
    eventually(lambda: "cuMemHostUnregister" in trace.path.read_text(), "the trim")
    everything = trace.path.read_text().split()
    assert everything.count("cuMemFree") == everything.count("cuMemAlloc") > 0
