"""Prints the figures of docs/performance.md, and writes JSON and a chart to BUILD/bench."""

import argparse
import contextlib
import io
import os
import re
import sys
import time
from pathlib import Path

import core_figures
import gpu_figures
import gpu_sharing
import gpu_switches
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
GPU_GROUPS = {
    "workloads": gpu_figures.measure_workloads,
    "large": gpu_figures.measure_large,
    "variants": gpu_figures.measure_variants,
    "operations": gpu_figures.measure_operations,
    "transfers": gpu_figures.measure_transfers,
    "clients": gpu_sharing.measure_clients,
    "neighbours": gpu_sharing.measure_neighbours,
    "switches": gpu_switches.measure,
}


def describe_machine(device):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else os.uname().machine
    return f"The {device} device, with {len(os.sched_getaffinity(0))} cores of {processor}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; by default, all")
    parser.add_argument("--device", default="cpu", help=f"cuda:N has {', '.join(GPU_GROUPS)}")
    parser.add_argument("--output", type=Path, help="the folder for the JSON and the chart")
    parser.add_argument("--peers", metavar="PYTHON", help="by default, that of BUILD/peers")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="for the driver stand-in: small inputs, NumPy in every peer's place, and no figures",
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run, by name")
    arguments = parser.parse_intermixed_args()
    if not re.fullmatch(r"cpu|cuda:\d+", arguments.device):
        parser.error(f"--device {arguments.device}: expected cpu or cuda:N")
    try:
        only = re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only {arguments.only}: {error}")
    known = GROUPS if arguments.device == "cpu" else GPU_GROUPS
    if arguments.rehearse and known is GROUPS:
        parser.error("--rehearse needs --device cuda:N")
    if unknown := set(arguments.groups) - set(known):
        parser.error(
            f"{arguments.device} has no group {min(unknown)}: choose from {', '.join(known)}"
        )

    run = Run(
        arguments.build,
        arguments.device,
        only,
        describe_machine(arguments.device),
        folder=arguments.output,
        peers_python=arguments.peers or arguments.build / "peers/bin/python",
        is_rehearsal=arguments.rehearse,
    )
    for group in arguments.groups or known:
        print(f"\n## {group}", flush=True)
        start = time.monotonic()
        if run.is_rehearsal:
            with contextlib.redirect_stdout(io.StringIO()):
                known[group](run)
        else:
            run.groups[group] = known[group](run)
        progress(f"{group} took {time.monotonic() - start:.0f} s")
    # Time on a GPU is too dear for a run with holes to pass.
    if not run.finish() and known is GPU_GROUPS:
        sys.exit("a target could not be measured")


if __name__ == "__main__":
    main()
