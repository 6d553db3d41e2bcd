"""Fusion and overhead through the C++ client, each beside the least that it could cost."""

import json
import statistics
import subprocess
import sys

import numpy as np
from results import ROUNDS, print_comparisons, progress, time_call
from workloads import WORKLOADS

# What is measured, its peer, and the most that arrayd's time may be as a multiple of the peer's.
FIGURES = {
    "chain": ("hand-fused threaded loop", 1.25),
    "black_scholes": (f"NumPy {np.__version__}", 1 / 8),
    "round_trip": ("bare gRPC stream", 1.5),
    "small_operations": ("bare gRPC batches", 4.0),
}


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
    return print_comparisons(FIGURES, seconds)
