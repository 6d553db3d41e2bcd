"""What Prometheus scrapes, and the alerts over it."""

import math
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from backend import DEVICE
from daemons import PROGRAM, eventually
from scrape import METRICS, Scrape, address_of
from wire import PATIENCE, refused, upload

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/prometheus/alerts.yml"
NEVER_IDLE = ("--idle-delay", "600000")
KIB = 1024

on_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="the CPU neither spills nor compiles")


@pytest.fixture
def start(start):
    """Kills its daemons, since the HTTP server takes seconds to stop."""
    started = []

    def start_and_note(*flags, **options):
        started.append(start(*flags, **options))
        return started[-1]

    yield start_and_note
    for daemon in started:
        daemon.kill()


def promtool(*arguments, text=None):
    program = shutil.which("promtool") or Path(sys.executable).with_name("promtool")
    done = subprocess.run([program, *arguments], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_alerts_are_valid_and_each_fires_when_it_should():
    cases = Path(__file__).with_name("alerts_test.yml")
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", cases)
    tested = re.findall(r"alertname: (\w+)", cases.read_text())
    assert tested == re.findall(r"alert: (\w+)", ALERTS.read_text())


def test_a_scrape_is_well_formed_and_has_just_the_metrics_that_are_documented(start):
    limits = ("--tenant-memory", "1MiB", "--tenant-host-memory", "2MiB", "--tenant-persisted", "3M")
    daemon = start(*METRICS, *limits, tls=True)
    session = daemon.connect("alice")
    session.asarray([1, 2]).get()

    scrape = Scrape(daemon)

    promtool("check", "metrics", text=scrape.text)
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"`(arrayd_\w+)`", manual)) == scrape.types.keys()
    assert set(re.findall(r"arrayd_\w+", ALERTS.read_text())) <= {n for n, _ in scrape.samples}
    assert scrape("build_info", version=session.daemon_version) == 1
    assert scrape("device_info", device=DEVICE) == 1
    assert scrape("tenant_memory_limit_bytes", device=DEVICE) == 1 << 20
    assert scrape("tenant_host_memory_limit_bytes") == 2 << 20
    assert scrape("tenant_persisted_limit_bytes") == 3 << 20
    assert scrape("tenant_sessions_limit") == 1024


def test_work_counts_for_the_tenant_and_the_device_that_did_it(start):
    daemon = start(*METRICS, *NEVER_IDLE)
    alice, _bob = daemon.connect("alice"), daemon.connect("bob")
    x = alice.asarray(np.ones(1024, np.float32))

    ((x + 1) * 2 - 3).get()

    here = {"tenant": "alice", "device": DEVICE}
    eventually(lambda: Scrape(daemon)("device_time_seconds_total", **here), "device time")
    scrape = Scrape(daemon)
    assert scrape("kernels_total", **here) == scrape("kernels_total") == 1
    assert scrape("fused_operations_total", **here) == 2
    assert scrape("operations_total", tenant="alice") >= 5
    for direction in ("upload", "download"):
        assert scrape("transfers_total", **here, direction=direction) == 1
        assert scrape("transfer_bytes_total", **here, direction=direction) == 4 * KIB
    for name in ("operations_total", "device_time_seconds_total", "transfers_total"):
        assert scrape(name, tenant="bob") == 0


def test_gauges_follow_what_is_held_and_counters_outlive_their_session(start):
    daemon = start(*METRICS, "--device-memory", "8MiB")
    session = daemon.wire("alice").open()
    session.execute(upload(1, np.ones(16 * KIB, np.uint8)))
    session.download(1, np.uint8)

    held = Scrape(daemon)
    session.close()
    sizes = "device_memory_used_bytes", "tenant_memory_used_bytes"
    for name in *sizes, "tenant_sessions", "tenant_handles":
        eventually(lambda name=name: Scrape(daemon)(name) == 0, f"{name} to be 0")
    ended = Scrape(daemon)

    assert held("device_memory_limit_bytes", device=DEVICE) == 8 << 20
    assert [held(name, device=DEVICE) for name in sizes] == [16 * KIB] * 2
    assert held("tenant_host_memory_bytes") == (16 * KIB if DEVICE == "cpu" else 0)
    assert (held("tenant_sessions"), held("tenant_handles")) == (1, 1)
    assert ended("operations_total") == 2
    for key, value in held.samples.items():
        if held.types.get(key[0]) != "gauge":
            assert ended.samples[key] >= value, key


def test_released_memory_shows_as_cached(start):
    daemon = start(*METRICS)
    session = daemon.connect("alice")
    assert Scrape(daemon)("device_memory_cached_bytes") == 0

    session.ones(64 * KIB, np.uint8).wait()
    session.synchronize()

    eventually(lambda: Scrape(daemon)("device_memory_cached_bytes", device=DEVICE) == 64 * KIB)


def test_queue_depth_rises_with_pending_work_and_falls_when_it_is_done(start):
    daemon = start(*METRICS, *NEVER_IDLE, "--tenant-queued", "200")
    session = daemon.connect("alice")
    x = session.asarray([1.0] * 4000)

    pending = [x + i for i in range(20)]
    session.stats()
    assert Scrape(daemon)("tenant_queued_operations") == len(pending)
    session.synchronize()

    eventually(lambda: Scrape(daemon)("tenant_queued_operations") == 0, "an empty queue")


def test_named_arrays_are_counted_after_a_restart_too(start):
    daemon = start(*METRICS)
    x = daemon.connect("alice").asarray(np.ones(KIB, np.uint8))
    x.publish("kept", persist=True)
    (x + 1).publish("passing")

    before = Scrape(daemon)
    assert daemon.stop() == 0
    daemon.start()
    after = Scrape(daemon)

    assert (before("tenant_named_arrays"), after("tenant_named_arrays")) == (2, 1)
    for scrape in (before, after):
        assert scrape("tenant_persisted_arrays", tenant="alice") == 1
        assert scrape("tenant_persisted_bytes", tenant="alice") == KIB
    assert before("start_time_seconds") < after("start_time_seconds")


def test_each_error_counts_once_by_its_kind(start):
    daemon = start(*METRICS, "--tenant-memory", "1MiB")
    alice, bob = daemon.connect("alice"), daemon.wire("bob").open()
    unknown = {"operands": [{"handle": 9}]}

    with pytest.raises(MemoryError):
        alice.ones(2 << 20, np.uint8).get()
    assert bob.execute({**unknown, "results": [1], "copy": {}}).rejections
    assert bob.complete(**unknown, download={}).HasField("error")
    with refused("UNAUTHENTICATED"):
        daemon.wire(token="not-a-token-of-this-daemon").open()

    scrape = Scrape(daemon)
    assert scrape("errors_total", tenant="alice", kind="memory") == 1
    assert scrape("errors_total", tenant="bob") == 2
    assert scrape("errors_total") == 3
    assert scrape("authentication_failures_total") == 1


def test_each_answer_falls_in_the_bucket_of_its_latency(start):
    daemon = start(*METRICS)
    session = daemon.wire("alice").open()

    session.execute(upload(1, [1]))
    session.download(1, np.int64)

    scrape = Scrape(daemon)
    seconds = scrape("request_duration_seconds_sum")
    assert 0 < seconds < PATIENCE
    assert scrape("request_duration_seconds_count", tenant="alice") == 1
    assert math.inf in map(float, scrape.values_of("le"))
    for bound in scrape.values_of("le"):
        assert scrape("request_duration_seconds_bucket", le=bound) == (seconds <= float(bound))


@on_gpu
def test_spills_and_moves_between_devices_are_counted(start):
    daemon = start(*METRICS, *NEVER_IDLE, "--device-memory", "1MiB")
    session = daemon.connect("alice")

    held = [session.asarray(np.ones(512 * KIB, np.uint8)).wait() for _ in range(3)]
    spilled = Scrape(daemon)
    held[2][:KIB].to_device("cpu").wait()

    assert spilled("device_memory_spilled_bytes", device=DEVICE) == 512 * KIB
    assert spilled("tenant_memory_spilled_bytes", device=DEVICE, tenant="alice") == 512 * KIB
    assert spilled("device_spill_traffic_bytes_total", device=DEVICE) == 512 * KIB
    assert spilled("tenant_host_memory_bytes") == 512 * KIB
    assert Scrape(daemon)("transfer_bytes_total", device="cpu", direction="from_device") == KIB


@on_gpu
def test_a_kernel_is_compiled_once_and_then_found_in_memory_or_on_disk(start, monkeypatch):
    monkeypatch.delenv("ARRAYD_TEST_KERNEL_CACHE", raising=False)
    daemon = start(*METRICS, *NEVER_IDLE)

    def compiles_and_hits(tenant):
        (daemon.connect(tenant).asarray([1.0, 2.0]) + 1).get()
        scrape, here = Scrape(daemon), {"tenant": tenant, "device": DEVICE}
        compiles = scrape("compiles_total", **here)
        assert (scrape("compile_seconds_total", **here) > 0) == (compiles > 0)
        hits = [scrape("kernel_cache_hits_total", **here, cache=c) for c in ("memory", "disk")]
        return compiles, *hits

    assert compiles_and_hits("alice") == (1, 0, 0)
    assert compiles_and_hits("bob") == (0, 1, 0)
    daemon.kill()
    daemon.start()
    assert compiles_and_hits("alice") == (0, 0, 1)


def test_any_subject_of_a_certificate_makes_a_sound_label(start):
    daemon = start(*METRICS, client_ca=True)
    identity = daemon.authority.issue("odd", subject='/CN=a"} 1\n\\\\é')

    daemon.wire(address=daemon.tcp, identity=identity).open()

    scrape = Scrape(daemon)
    promtool("check", "metrics", text=scrape.text)
    (label,) = scrape.values_of("tenant")
    assert label.startswith("cert:CN=a")
    assert scrape("tenant_sessions", tenant=label) == 1


def test_tenants_beyond_the_first_256_share_one_label(start):
    early, late = [f"z{i}" for i in range(256)], ["a", "b"]
    daemon = start(*METRICS, tenants=early + late)
    wire = daemon.wire()

    def open_as(tenant):
        wire.metadata = [("authorization", f"Bearer {daemon.tokens[tenant]}")]
        return wire.open()

    for tenant in early:
        open_as(tenant).close()
    Scrape(daemon)
    for tenant in late:
        open_as(tenant).execute(upload(1, [1]))

    scrape = Scrape(daemon)
    assert scrape.values_of("tenant") == {*early, "(other)"}
    assert scrape("tenant_sessions", tenant="(other)") == 2
    assert scrape("operations_total", tenant="(other)") == 2


def test_nothing_is_served_unless_asked_for_and_then_only_metrics(start):
    assert "metrics" not in start().log()
    with pytest.raises(urllib.error.HTTPError, match="404"):
        Scrape(start(*METRICS), "/")


def run_with_metrics_on(address):
    command = [PROGRAM, "--device", "cpu", "--listen", "127.0.0.1:0", "--metrics-listen", address]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def test_a_second_daemon_on_the_port_says_why_it_cannot_start(start):
    first = start(*METRICS)

    second = run_with_metrics_on(address_of(first))

    assert second.returncode == 1
    assert re.search(f"--metrics-listen {address_of(first)}: .*already in use", second.stderr)
    assert Scrape(first)("build_info") == 1


@pytest.mark.parametrize("address", ["9742", "unix:metrics", "127.0.0.1:70000"])
def test_an_address_needs_a_host_and_a_port(address):
    refusal = run_with_metrics_on(address)

    assert refusal.returncode == 2
    assert f"--metrics-listen: {address} is not HOST:PORT" in refusal.stderr
