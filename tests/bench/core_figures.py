"""Fusion and overhead, each beside the least that it could cost."""

import json
import statistics
import subprocess
import sys
import timeit

import numpy as np
from loop_figures import default_session, require
from results import ROUNDS, print_comparisons, progress, time_call, time_pair
from workloads import WORKLOADS

import arrayd as xp

# What is measured, its peer, and the most that arrayd's time may be as a multiple of the peer's.
FIGURES = {
    "chain": ("hand-fused threaded loop", 1.25),
    "black_scholes": (f"NumPy {np.__version__}", 1 / 8),
    "round_trip": ("bare gRPC stream", 1.5),
    "small_operations": ("bare gRPC batches", 4.0),
}
# From Python, an operation on 64 elements and a read of its scalar result.
READS = ("float(v @ w)", "float((v + w)[3])", "float(v.sum())")
MOST_FOR_A_READ = 4
READS_IN_A_LOOP = 2000


def time_native(build):
    """Seconds for each benchmark of the C++ program, which checks its own answers."""
    command = [
        build / "bin/arrayd_bench",
        "--benchmark_format=json",
        "--benchmark_min_time=0.3",
        "--benchmark_enable_random_interleaving",
    ]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    seconds = {}
    for run in json.loads(output)["benchmarks"]:
        if run.get("error_occurred"):
            sys.exit(f"{run['name']}: {run['error_message']}")
        seconds[run["name"].removesuffix("/real_time")] = run["real_time"] * 1e-9
    return seconds


def time_read(expression):
    """The median seconds of arrayd and of NumPy."""
    hosts = {"v": np.linspace(1, 2, 64), "w": np.linspace(3, 5, 64)}
    both = {name: xp.asarray(host) for name, host in hosts.items()}, hosts
    require(expression, *(eval(expression, dict(names)) for names in both))
    timers = [timeit.Timer(expression, globals=names) for names in both]
    loops = [lambda timer=timer: timer.timeit(READS_IN_A_LOOP) for timer in timers]
    return [seconds / READS_IN_A_LOOP for seconds in time_pair(*loops)]


def measure_reads(run):
    with default_session(run):
        seconds = {expression: time_read(expression) for expression in READS}
    shares = {expression: ours / theirs for expression, (ours, theirs) in seconds.items()}
    what = "`core`: from Python, an operation and a read of its scalar result, over NumPy's time"
    run.judge_each(what, shares, most=MOST_FOR_A_READ)
    peer = f"NumPy {np.__version__}", MOST_FOR_A_READ
    return print_comparisons(dict.fromkeys(READS, peer), seconds)


def measure(run):
    make_inputs, black_scholes = WORKLOADS["black_scholes"]
    inputs = make_inputs()
    rounds = []
    for number in range(ROUNDS):
        progress(f"round {number + 1} of {ROUNDS}")
        rounds.append(time_native(run.build))
        rounds[-1]["black_scholes/peer"] = time_call(lambda: black_scholes(np, *inputs))
    seconds = {
        name: [statistics.median(r[f"{name}/{who}"] for r in rounds) for who in ("arrayd", "peer")]
        for name in FIGURES
    }
    ours, bare = seconds["round_trip"]
    what = "`core`: an operation and a read of its result, over a bare gRPC round trip"
    most = FIGURES["round_trip"][1]
    run.judge(what, f"at most {most:g}x", f"{ours / bare:.2f}x", ours / bare <= most)
    return print_comparisons(FIGURES, seconds) | measure_reads(run)
