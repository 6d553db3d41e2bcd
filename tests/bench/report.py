"""Prints the figures of docs/performance.md, and writes JSON and a chart to BUILD/bench."""

import argparse
import os
import re
import time
from pathlib import Path

import core_figures
import loop_figures
import scaling_figures
import tenant_figures
import transfer_figures
import workload_figures
from results import Run, progress

# Each prints its tables, and gives its figures for the JSON.
GROUPS = {
    "workloads": workload_figures.measure_workloads,
    "variants": workload_figures.measure_variants,
    "scaling": scaling_figures.measure_scaling,
    "locals": scaling_figures.measure_locals,
    "idle": scaling_figures.measure_idle,
    "primitives": loop_figures.measure_primitives,
    "loops": loop_figures.measure_loops,
    "sorting": loop_figures.measure_sorting,
    "core": core_figures.measure,
    "transfers": transfer_figures.measure,
    "tenants": lambda run: tenant_figures.print_figures(run.build),
}
ON_A_GPU = ["workloads", "variants"]


def describe_machine(device):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else os.uname().machine
    return f"The {device} device, with {len(os.sched_getaffinity(0))} cores of {processor}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; by default, all")
    parser.add_argument("--device", default="cpu", help=f"cuda:N runs {' and '.join(ON_A_GPU)}")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run, by name")
    arguments = parser.parse_intermixed_args()
    if not re.fullmatch(r"cpu|cuda:\d+", arguments.device):
        parser.error(f"--device {arguments.device}: expected cpu or cuda:N")
    try:
        only = re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only {arguments.only}: {error}")
    known = list(GROUPS) if arguments.device == "cpu" else ON_A_GPU
    if unknown := set(arguments.groups) - set(known):
        parser.error(
            f"{arguments.device} has no group {min(unknown)}: choose from {', '.join(known)}"
        )

    run = Run(arguments.build, arguments.device, only, describe_machine(arguments.device))
    for group in arguments.groups or known:
        print(f"\n## {group}", flush=True)
        start = time.monotonic()
        run.groups[group] = GROUPS[group](run)
        progress(f"{group} took {time.monotonic() - start:.0f} s")
    run.finish()


if __name__ == "__main__":
    main()
