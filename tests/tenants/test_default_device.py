"""Which device a session gets when it names none."""

import concurrent.futures
import os
import re

import backend
import pytest
from wire import refused, upload

several_gpus = pytest.mark.skipif(
    os.environ.get("ARRAYD_TEST_STAND_IN") != "1", reason="needs the driver stand-in"
)


@pytest.fixture
def start_on(start, monkeypatch):
    def start_on(device, gpus=2, config="", **env):
        monkeypatch.setattr(backend, "DEVICE", device)
        env |= {"GPUSIM_DEVICES": str(gpus), "GPUSIM_MEMORY": "64MiB"}
        return start(config=config, env=env)

    return start_on


def default_of(session):
    return session.welcome.devices[session.welcome.default_device].name


def open_for(daemon, tenant, device=""):
    return daemon.wire(tenant).open(device=device)


def test_the_client_chooses_before_the_tenants_key(start):
    daemon = start(config="[tenant.alice]\ndevice = cpu\n")

    assert default_of(open_for(daemon, "alice")) == "cpu"
    assert default_of(open_for(daemon, "alice", backend.DEVICE)) == backend.DEVICE
    assert default_of(open_for(daemon, "bob")) == backend.DEVICE


def test_an_unknown_device_is_refused_with_those_that_there_are(daemon):
    with refused("INVALID_ARGUMENT", 'unknown device "gpu": this daemon has '):
        open_for(daemon, "alice", "gpu")


@several_gpus
def test_tenants_that_connect_at_once_spread_and_each_stays_together(start_on):
    daemon = start_on("auto", gpus=4, GPUSIM_DELAYS="cuDevicePrimaryCtxRetain=100")
    tenants = [*daemon.tokens] * 3

    with concurrent.futures.ThreadPoolExecutor(len(tenants)) as threads:
        sessions = list(threads.map(lambda tenant: open_for(daemon, tenant), tenants))

    homes = set(zip(tenants, map(default_of, sessions), strict=True))
    assert sorted(gpu for _, gpu in homes) == ["cuda:0", "cuda:1", "cuda:2", "cuda:3"]


@several_gpus
def test_a_new_tenant_gets_the_emptier_gpu_and_its_arrays_go_there(start_on):
    daemon = start_on("auto")
    alice, bob = open_for(daemon, "alice"), open_for(daemon, "bob")
    fill = {"results": [1], "fill": {"array": {"dtype": "DTYPE_UINT64", "shape": [1 << 17]}}}
    alice.execute(fill)
    alice.complete(wait={})

    carol = open_for(daemon, "carol")
    carol.execute(upload(1, [1, 2]))

    assert default_of(carol) == default_of(bob) != default_of(alice)
    in_use = [
        carol.complete(stats={}, device=place).stats["tenant_bytes_in_use"]
        for place in (carol.welcome.default_device, alice.welcome.default_device)
    ]
    assert in_use[0] > 0 == in_use[1]


@several_gpus
def test_a_tenant_comes_back_to_its_named_arrays(start_on):
    daemon = start_on("auto")
    alice, bob = open_for(daemon, "alice"), open_for(daemon, "bob")
    bob.execute(upload(1, [1, 2]))
    bob.complete(operands=[{"handle": 1}], publish={"name": "table", "persist": True})
    assert (default_of(alice), default_of(bob)) == ("cuda:0", "cuda:1")

    daemon.stop()
    daemon.start()

    assert default_of(open_for(daemon, "bob")) == "cuda:1"


@several_gpus
def test_persisted_arrays_count_before_they_are_loaded(start_on):
    daemon = start_on("auto")
    daemon.connect("alice").ones(1000).publish("table", persist=True)
    daemon.stop()
    daemon.start()

    assert default_of(open_for(daemon, "bob")) == "cuda:1"


@several_gpus
def test_a_gpu_that_cannot_be_opened_is_passed_over(start_on):
    daemon = start_on("auto", gpus=3, GPUSIM_FAILURES="cuDevicePrimaryCtxRetain#2=46")

    sessions = [open_for(daemon, tenant) for tenant in ("alice", "bob")]

    assert [*map(default_of, sessions)] == ["cuda:0", "cuda:2"]
    assert re.search(r"\d warning .*cannot use cuda:1", daemon.log())
    assert "cannot use cuda:1" in daemon.wire("bob").call("GetUpkeep").gpu_failure


@several_gpus
@pytest.mark.parametrize("device", ["cpu", "cuda:1"])
def test_a_device_that_the_operator_names_is_everyones(start_on, device):
    daemon = start_on(device, config="[tenant.carol]\ndevice = cuda:0\n")

    sessions = [open_for(daemon, tenant) for tenant in ("alice", "bob", "carol")]

    assert [*map(default_of, sessions)] == [device, device, "cuda:0"]
