"""What a daemon asks of an H100's driver for work of real sizes. Nothing is computed or timed."""

import functools
import itertools
import re
import subprocess
import sys

import numpy as np
import pytest
from daemons import eventually
from kernel_cases import KERNELS
from large_workloads import SIXTEENFOLD
from recording import MULTIPROCESSORS, Recorder
from workloads import MI, WORKLOADS, uniform

import arrayd

LONGEST_SLICE_SECONDS = 5e-3


def layer_norm(xp, x, gain, bias):
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    variance = xp.mean(centred * centred, axis=-1, keepdims=True)
    return centred / xp.sqrt(variance + 1e-5) * gain + bias


def layer_norm_by_var(xp, x, gain, bias):
    mean, variance = xp.mean(x, axis=-1, keepdims=True), xp.var(x, axis=-1, keepdims=True)
    return (x - mean) / xp.sqrt(variance + 1e-5) * gain + bias


def scatter(xp, target, positions):
    target[positions] = positions
    return target


CASES = {
    **WORKLOADS,
    **{f"{name} x16": (make, WORKLOADS[name][1]) for name, make in SIXTEENFOLD.items()},
    "layer_norm": (uniform(np.float32, (8192, 4096), 4096, 4096), layer_norm),
    "layer_norm_by_var": (uniform(np.float32, (8192, 4096), 4096, 4096), layer_norm_by_var),
    "integer dot": (uniform(np.int64, 64 * MI), lambda xp, v: v @ v),
    "reversed dot": (uniform(np.float32, 64 * MI), lambda xp, f: f[::-1] @ f),
    "sort": (uniform(np.float32, 16 * MI), lambda xp, a: xp.sort(a)),
    "scatter": (uniform(np.int64, 16 * MI, 16 * MI), scatter),
}


@pytest.fixture(scope="module")
def recorder(tmp_path_factory):
    return Recorder(tmp_path_factory.mktemp("recording"))


@pytest.fixture(scope="module")
def daemon(start_for_module, recorder):
    return start_for_module(
        "--idle-delay", "60000", "--session-grace", "0", env=recorder.environment
    )


@pytest.fixture(scope="module")
def warm_turn(daemon, recorder):
    """Gives what one turn of a loop over a case does, once two turns have warmed it up."""

    @functools.cache
    def warm_turn(name):
        inputs, program = CASES[name]
        session = daemon.connect("alice")
        arrays = [session.zeros(shape, inputs.dtype).wait() for shape in inputs.shapes]

        def turn():
            program(arrayd, *arrays).wait()
            session.synchronize()

        turn()
        turn()
        stretch = recorder.during(turn)
        assert stretch.counts["faults"] == 0
        assert stretch.launches or any("Gemm" in call for call in stretch.trace)
        return stretch

    return warm_turn


@pytest.mark.parametrize("name", CASES)
def test_a_warm_loop_neither_stalls_the_device_nor_allocates(warm_turn, name):
    counts = warm_turn(name).counts

    assert (counts["device_waits"], counts["allocations"]) == (0, 0)


@pytest.mark.parametrize("name", CASES)
def test_no_slice_is_estimated_above_5_ms(warm_turn, name):
    turn = warm_turn(name)

    assert [each for each in turn.samples if each.seconds > LONGEST_SLICE_SECONDS] == []
    # A scatter's last kernel cannot run without the table that an earlier one fills.
    assert len(turn.samples) == len(turn.launches) or name == "scatter"


@pytest.mark.parametrize("name", [name for name in CASES if "small_steps" not in name])
def test_no_large_work_is_left_to_a_run_of_one_block_grids(warm_turn, name):
    calls = [call for call in warm_turn(name).trace if "Launch" in call or "Gemm" in call]

    runs = itertools.groupby(calls, lambda call: " blocks=1 " in call)

    assert max((len(list(run)) for is_one_block, run in runs if is_one_block), default=0) <= 3


@pytest.mark.parametrize(
    ("name", "most"),
    [("softmax", 1), ("layer_norm", 1), ("layer_norm_by_var", 1), ("heat", 13), ("scatter", 6)],
)
def test_launches_are_few(warm_turn, name, most):
    assert len(warm_turn(name).launches) <= most


@pytest.mark.parametrize("size", [256, 4 * MI])
def test_a_lone_tenants_operation_takes_at_most_three_driver_calls(daemon, recorder, size):
    x = daemon.connect("alice").zeros(size, np.float32).wait()

    def operate():
        for _ in range(100):
            (x + 1).wait()

    operate()
    stretch = recorder.during(operate)

    assert len(stretch.launches) == 100
    # How often a wait polls is up to the GPU. Here the first poll always finds the work done.
    assert stretch.counts["driver_calls"] - stretch.counts["polls"] <= 3 * 100, stretch.trace[-20:]
    assert stretch.counts["polls"] <= 1.25 * 100
    assert stretch.counts["host_waits"] == 0


@pytest.mark.parametrize("name", ["small_steps", "heat"])
def test_a_launch_that_nobody_waits_for_takes_at_most_three_driver_calls(warm_turn, name):
    turn = warm_turn(name)

    assert turn.counts["driver_calls"] <= 3 * len(turn.launches), turn.trace[-20:]


def warm_call(recorder, call, *arrays):
    for _ in range(2):
        call(*arrays).wait()
    return recorder.during(lambda: call(*arrays).wait())


@pytest.mark.parametrize("name", KERNELS)
def test_a_users_kernel_that_ends_in_a_slice_is_one_launch_that_fills_the_gpu(
    daemon, recorder, name
):
    session, case = daemon.connect("alice"), KERNELS[name]
    # 16 Mi elements, on a line or a square.
    growths = {1: 4096, 2: 64}
    arrays = [
        session.zeros([n * growths[a.ndim] if n > 1 else 1 for n in a.shape], a.dtype).wait()
        for a in case.inputs(4096)
    ]

    turn = warm_call(recorder, functools.partial(case, arrayd), *arrays)

    [sample] = turn.samples
    assert sample.blocks >= 4 * MULTIPROCESSORS
    assert [turn.counts[key] for key in ("device_waits", "allocations", "faults")] == [0, 0, 0]
    # The times of several earlier launches are asked for together.
    assert len([it for it in turn.trace if not re.search("Elapsed|Query", it)]) <= 5, turn.trace


def test_a_users_kernel_without_loops_is_sliced_by_its_cost(daemon, recorder):
    @functools.partial(arrayd.kernel, whole=("table",))
    def look_up(i, table):
        return table[table[i]]

    indices = daemon.connect("alice").zeros(1024 * MI, np.int64).wait()

    turn = warm_call(recorder, look_up, indices, indices)

    assert 1 < len(turn.samples) == len(turn.launches) < 64
    assert max(sample.seconds for sample in turn.samples) < LONGEST_SLICE_SECONDS
    assert turn.counts["device_waits"] == 0


LEAVING_CLIENT = """
import sys, arrayd
session = arrayd.connect(sys.argv[1], token=sys.argv[2])
held = [session.zeros((16, 16), "float32").wait() for _ in range(1000)]
(held[0] @ held[1]).wait()
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_client_that_leaves_with_1000_small_arrays_stalls_nobody(daemon, recorder, is_killed):
    watcher = daemon.connect("bob")
    kept = daemon.connect("alice").zeros(256, np.float32).wait()
    (kept + 1).wait()
    command = [sys.executable, "-c", LEAVING_CLIENT, daemon.unix, daemon.tokens["bob"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"ready\n"
        assert watcher.stats()["tenant_bytes_in_use"] >= 1000 * 1024

        def leave():
            if is_killed:
                client.kill()
            client.communicate()
            eventually(lambda: watcher.stats()["tenant_bytes_in_use"] == 0, "its arrays to go")
            (kept + 1).wait()

        stretch = recorder.during(leave)

    assert stretch.counts["device_waits"] == 0, stretch.trace[-20:]
