"""--drain-timeout is a deadline, and a stop saves whole versions of persisted arrays."""

import contextlib
import time

import numpy as np
import pytest
from long_work import ON_STAND_IN, SHORT_SLICES, SOON, await_work, reduction

import arrayd as xp

SIZE = 50_000 if ON_STAND_IN else 10**7


def stop_in_time(daemon):
    start = time.monotonic()
    status = daemon.stop()
    assert time.monotonic() - start < SOON
    return status


def slow_value(session):
    x = session.arange(float(SIZE)) + 1j
    for _ in range(40):
        x = xp.tanh(x) ** (1.5 + 1j)
    return abs(x)


@pytest.mark.parametrize("value", [slow_value, reduction])
@pytest.mark.parametrize("mapped", [False, True])
def test_a_long_write_is_dropped_and_the_one_before_it_saved(start, value, mapped):
    daemon = start("--drain-timeout", "0", env=SHORT_SLICES)
    session = daemon.connect("alice")
    table = session.zeros(SIZE)
    table.publish("table", persist=True)
    if mapped:
        table.map()
    table += 1
    table.wait()
    table[...] = value(session)
    await_work(daemon, "alice")

    assert stop_in_time(daemon) == 0

    daemon.start()
    assert (daemon.connect("alice").attach("table").get() == 1).all()


def test_a_stalled_upload_holds_nothing_up(start):
    daemon = start("--drain-timeout", "1")
    call = daemon.wire("alice").stream()
    spec = {"dtype": "DTYPE_UINT8", "shape": [8 << 20]}
    upload = {"results": [1], "upload": {"array": spec, "transfer": 1}}
    call.send(batch={"operations": [upload], "acknowledge": True})
    call.receive()
    call.send(batch={"operations": [{"completion": 1, "wait": {}, "operands": [{"handle": 1}]}]})

    assert stop_in_time(daemon) == 0


@pytest.mark.skipif(not ON_STAND_IN, reason="needs the driver stand-in")
@pytest.mark.parametrize("call", ["cuModuleLoad*", "cuLaunchKernel"])
def test_a_driver_that_hangs_holds_nothing_up(start, call):
    daemon = start("--drain-timeout", "0", env={"GPUSIM_DELAYS": f"{call}=600000"})
    session = daemon.connect("alice")
    on_host = daemon.connect("alice", device="cpu").asarray(np.zeros(9000))
    on_gpu = session.asarray(np.zeros(9000))
    on_host.publish("on the host", persist=True)
    on_gpu.publish("on the GPU", persist=True)
    on_host += 1
    on_host.wait()
    on_gpu += 1
    with contextlib.suppress(TimeoutError):
        on_gpu.wait(timeout=0.5)

    assert stop_in_time(daemon) == 0

    assert "work that cannot be stopped" in daemon.log()
    daemon.env = {}
    daemon.start()
    session = daemon.connect("alice")
    assert (session.attach("on the host").get() == 1).all()
    assert (session.attach("on the GPU").get() == 0).all()
