"""Prints the figures of docs/performance.md, each beside its peer."""

import argparse
import functools
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import tenant_figures
import transfer_figures
from sorting_cases import CASES
from workloads import WORKLOADS

import arrayd as xp

ROUNDS = 7

# What is measured, its peer, and the most that arrayd's time may be as a multiple of the peer's.
FIGURES = {
    "chain": ("hand-fused threaded loop", 1.25),
    "black_scholes": (f"NumPy {np.__version__}", 1 / 8),
    "round_trip": ("bare gRPC stream", 2.0),
    "small_operations": ("bare gRPC batches", 4.0),
}
NUMPY_SORTING = (f"NumPy {np.__version__}", 1 / 0.9)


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


def time_call(call):
    """The second of two calls, so that none pays for memory that the system had taken back."""
    call()
    return transfer_figures.seconds_of(call)


def time_pair(samples, name, ours, peer):
    for _ in range(ROUNDS):
        samples[f"{name}/arrayd"].append(time_call(ours))
        samples[f"{name}/peer"].append(time_call(peer))


def time_case(name, samples):
    """Checks one of sorting_cases.py through the Python client, and times it beside NumPy."""
    make_inputs, program = CASES[name]
    inputs = make_inputs()
    held = [xp.asarray(array) for array in inputs]
    if not np.array_equal(np.asarray(program(xp, *held)), program(np, *inputs, stable=True)):
        sys.exit(f"{name}: wrong answer")
    time_pair(samples, name, lambda: program(xp, *held).wait(), lambda: program(np, *inputs))


def time_sorting(build, samples):
    xp.set_default_session(xp.connect("private", daemon_arguments=["--device", "cpu"]))
    for name in CASES:
        print(name, file=sys.stderr)
        time_case(name, samples)
    return dict.fromkeys(CASES, NUMPY_SORTING)


def time_core(build, samples):
    make_inputs, black_scholes = WORKLOADS["black_scholes"]
    inputs = make_inputs()
    for number in range(ROUNDS):
        print(f"round {number + 1} of {ROUNDS}", file=sys.stderr)
        for name, seconds in time_native(build).items():
            samples[name].append(seconds)
        samples["black_scholes/peer"].append(time_call(lambda: black_scholes(np, *inputs)))
    return FIGURES


def time_transfers(build, samples):
    print("transfers", file=sys.stderr)
    transfer_figures.time_transfers(build, functools.partial(time_pair, samples))
    return transfer_figures.FIGURES


# Each adds its samples, and gives its figures.
GROUPS = {"core": time_core, "sorting": time_sorting, "transfers": time_transfers}
# These have no peer, and print tables of their own.
TABLES = {"transfers": transfer_figures.print_side_effects, "tenants": tenant_figures.print_figures}


def readable(seconds):
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def as_ratio(share_of_peer):
    if share_of_peer < 0.5:
        return f"{1 / share_of_peer:.1f}x faster"
    return f"{share_of_peer:.2f}x the time"


def print_comparisons(figures, samples):
    print("| Figure | arrayd | Peer | Peer's time | Ratio | Target |\n|---|---|---|---|---|---|")
    for name, (peer, target) in figures.items():
        ours, theirs = (statistics.median(samples[f"{name}/{who}"]) for who in ("arrayd", "peer"))
        verdict = "met" if ours / theirs <= target else "MISSED"
        cells = [f"`{name}`", readable(ours), peer, readable(theirs), as_ratio(ours / theirs)]
        print(f"| {' | '.join(cells)} | {as_ratio(target)}: {verdict} |")


def main():
    known = list(GROUPS | TABLES)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(known)}; by default, all")
    arguments = parser.parse_args()
    groups = arguments.groups or known
    if unknown := set(groups) - set(known):
        parser.error(f"no group is called {min(unknown)}: choose from {', '.join(known)}")
    samples = defaultdict(list)
    figures = {}
    for group in groups:
        if group in GROUPS:
            figures |= GROUPS[group](arguments.build, samples)

    if figures:
        print_comparisons(figures, samples)
    for group in groups:
        if group in TABLES:
            TABLES[group](arguments.build)


if __name__ == "__main__":
    main()
