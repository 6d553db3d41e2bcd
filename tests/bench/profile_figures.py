"""What profiling costs the workloads, and whether its device times are the daemon's own."""

import importlib
import math
import statistics
import time

import processes
from results import print_table, progress, readable
from workloads import WORKLOADS

MOST_SLOWDOWN = 1.05
MOST_DISAGREEMENT = 1.1
ROUNDS = 21
LEAST_SECONDS = 0.02


def measure_one(xp, program, inputs):
    """Plain and profiled runs take turns to go first, so that a drift favours neither."""

    def run(calls):
        start = time.perf_counter()
        for _ in range(calls):
            program(xp, *inputs).wait()
        return (time.perf_counter() - start) / calls

    def plain():
        run(1)
        return run(calls)

    def profiled():
        counter = xp.stats()["device_nanoseconds"]
        start = time.perf_counter()
        with xp.profile() as profile:
            inside = run(1)
            seconds = run(calls)
        ends.append(time.perf_counter() - start - inside - seconds * calls)
        shares.append(profile.device_time * 1e9 / (xp.stats()["device_nanoseconds"] - counter))
        return seconds

    run(2)
    calls = math.ceil(LEAST_SECONDS / run(1))
    ends, shares, pairs = [], [], []
    for number in range(ROUNDS):
        pairs.append((plain(), profiled()) if number % 2 else (profiled(), plain())[::-1])
    return {
        "plain_seconds": statistics.median(off for off, _ in pairs),
        "slowdown": statistics.median(on / off for off, on in pairs),
        "start_and_stop_seconds": statistics.median(ends),
        "share_of_counter": max(shares, key=lambda share: abs(share - 1)),
    }


def measure(run):
    xp = importlib.import_module("arrayd")
    figures = {}
    with processes.daemon(run.build, run.device) as (_, addresses):
        xp.set_default_session(xp.connect(addresses["same host"], timeout=60))
        for name, (make_inputs, program) in run.chosen(WORKLOADS).items():
            progress(name)
            figures[name] = measure_one(xp, program, [xp.asarray(each) for each in make_inputs()])
        xp.set_default_session(None)
    rows = [
        [
            f"`{name}`",
            readable(figure["plain_seconds"]),
            f"{figure['slowdown']:.3f}x",
            readable(figure["start_and_stop_seconds"]),
            f"{figure['share_of_counter']:.3f}",
        ]
        for name, figure in figures.items()
    ]
    header = ["Workload", "Time", "Profiled", "Start and stop", "Device time over the counter"]
    print_table(header, rows)
    slowdowns = {name: figure["slowdown"] for name, figure in figures.items()}
    run.judge_each("`profile`: time of each workload when profiled", slowdowns, most=MOST_SLOWDOWN)
    shares = {name: figure["share_of_counter"] for name, figure in figures.items()}
    apart = {name: max(share, 1 / share) for name, share in shares.items()}
    run.judge_each(
        "`profile`: device time beside the daemon's counter", apart, most=MOST_DISAGREEMENT
    )
    return figures
