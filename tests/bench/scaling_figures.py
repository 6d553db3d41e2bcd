"""How the daemon's cost follows the work: ten times the size, a long function, and none at all."""

import time

import numpy as np
import processes
from loop_figures import default_session, require
from named_locals import MOST_KERNELS, OPERATIONS, long_function
from results import MIB, print_table, progress, readable, time_pair
from workloads import WORKLOADS, uniform

import arrayd as xp

MOST_SLOWDOWN = 1.3
IDLE_SECONDS = 3
MOST_IDLE_SHARE = 0.001

# These grow along both axes. The others have their rows repeated ten times.
SQUARE_SIDES = {"heat": 6476, "transposed_add": 12_953, "power_iteration": 6476}
# Only the first input of these has rows to repeat.
WITH_PARAMETERS = ("nearest_centre", "dense_layer")


def tenfold(name, small, held, answer):
    """Larger inputs in the daemon, whose result this checks."""
    program = WORKLOADS[name][1]
    if name in SQUARE_SIDES:
        inputs = [np.resize(array, (SQUARE_SIDES[name],) * array.ndim) for array in small]
        large = [xp.asarray(array) for array in inputs]
        require(name, program(xp, *large), program(np, *inputs))
        return large
    count = 1 if name in WITH_PARAMETERS else len(held)
    large = [xp.concatenate([array] * 10) for array in held[:count]] + held[count:]
    # Repeated rows give repeated answers, which spares NumPy a long run.
    result = program(xp, *large)
    for part in result.reshape(10, *answer.shape) if answer.ndim else [result]:
        require(name, part, answer)
    return large


def scale(run, name):
    make_inputs, program = WORKLOADS[name]
    inputs = make_inputs()
    answer = program(np, *inputs)
    with default_session(run):
        small = [xp.asarray(array) for array in inputs]
        require(name, program(xp, *small), answer)
        large = tenfold(name, inputs, small, answer)
        processes.wait_until_asleep("self")
        seconds = time_pair(
            lambda: program(xp, *small).wait(), lambda: program(xp, *large).wait(), rounds=3
        )
    slowdown = seconds[1] / large[0].size / (seconds[0] / small[0].size)
    return {"seconds": seconds[0], "tenfold_seconds": seconds[1], "slowdown": slowdown}


def measure_scaling(run):
    figures = {}
    for name in run.chosen(WORKLOADS):
        progress(name)
        figures[name] = scale(run, name)
    rows = [
        [f"`{name}`", readable(f["tenfold_seconds"]), f"{f['slowdown']:.2f}x"]
        for name, f in figures.items()
    ]
    print_table(["Workload", "At ten times the size", "Time per element"], rows)
    slowdowns = {name: figure["slowdown"] for name, figure in figures.items()}
    run.judge_each(
        "`scaling`: time per element at ten times the size", slowdowns, most=MOST_SLOWDOWN
    )
    return figures


def measure_locals(run):
    inputs = uniform(np.float64, MIB // 4, MIB // 4)()
    with default_session(run):
        held = [xp.asarray(array).wait() for array in inputs]
        before = xp.stats()["kernels_launched"]
        result = long_function(*held).wait()
        kernels = xp.stats()["kernels_launched"] - before
        require("long_function", result, long_function(*inputs))
    what = f"`locals`: kernels for {OPERATIONS} operations whose results are all named"
    run.judge(what, f"at most {MOST_KERNELS}", str(kernels), kernels <= MOST_KERNELS)
    return {"kernels": kernels}


def measure_idle(run):
    with default_session(run) as pid:
        # This wakes every kind of thread that the daemon has.
        square = xp.asarray(np.ones((1024, 1024)))
        require("idle", xp.sum(square @ square + 1), np.float64(1025 << 20))
        time.sleep(1)
        before = processes.cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        share = (processes.cpu_seconds(pid) - before) / IDLE_SECONDS
    what = "`idle`: the daemon's share of a core, with a session open"
    run.judge(what, f"under {MOST_IDLE_SHARE:.1%}", f"{share:.3%}", share < MOST_IDLE_SHARE)
    return {"share_of_a_core": share}
