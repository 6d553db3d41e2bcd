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
import fft_figures
import gpu_figures
import gpu_kernels
import gpu_sharing
import gpu_switches
import kernel_figures
import linalg_figures
import loop_figures
import npbench_figures
import npbench_suite
import profile_figures
import scaling_figures
import surface_figures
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
    "linalg": linalg_figures.measure,
    "fft": fft_figures.measure,
    "kernels": kernel_figures.measure,
    "profile": profile_figures.measure,
    "core": core_figures.measure,
    "transfers": transfer_figures.measure,
    "tenants": lambda run: tenant_figures.print_figures(run.build),
    "surface": surface_figures.measure,
    "npbench": npbench_figures.measure,
}
GPU_GROUPS = {
    "workloads": gpu_figures.measure_workloads,
    "large": gpu_figures.measure_large,
    "variants": gpu_figures.measure_variants,
    "operations": gpu_figures.measure_operations,
    "user-kernels": gpu_kernels.measure,
    "transfers": gpu_figures.measure_transfers,
    "clients": gpu_sharing.measure_clients,
    "neighbours": gpu_sharing.measure_neighbours,
    "switches": gpu_switches.measure,
}


def describe_machine(device):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else os.uname().machine
    return f"The {device} device, with {len(os.sched_getaffinity(0))} cores of {processor}"


def add_list(parser, flag, choices, default=None):
    """An option that takes some of `choices`, with commas between them."""

    def parse(text):
        if unknown := set(text.split(",")) - set(choices):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is none of {', '.join(choices)}")
        return [choice for choice in choices if choice in text.split(",")]

    default = default or ",".join(choices)
    parser.add_argument(flag, type=parse, default=default, help=f"by default, {default}")


def add_group_options(parser):
    npbench = parser.add_argument_group("npbench FOLDER")
    add_list(npbench, "--presets", npbench_suite.PRESETS, "S,M")
    npbench.add_argument("--no-peers", action="store_true", help="leave out Numba and JAX")
    npbench.add_argument(
        "--patience",
        type=float,
        default=20,
        metavar="SECONDS",
        help=f"for a peer's call; NumPy and arrayd get {npbench_figures.OWN_PATIENCE} times that",
    )
    surface = parser.add_argument_group("surface")
    add_list(surface, "--sizes", surface_figures.SIDES)
    add_list(surface, "--languages", surface_figures.LANGUAGES)
    add_list(surface, "--routes", surface_figures.ROUTES)


def take_programs(parser, groups):
    """Those of the checkout that follows "npbench", which this removes from `groups`."""
    place = groups.index("npbench") + 1
    if place == len(groups):
        parser.error("npbench needs a FOLDER: a checkout of spcl/npbench")
    try:
        return npbench_suite.read(Path(groups.pop(place)).resolve())
    except npbench_suite.SuiteError as error:
        parser.error(str(error))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument(
        "groups", nargs="*", help=f"of {', '.join(GROUPS)} FOLDER; by default, all but the last"
    )
    parser.add_argument("--device", default="cpu", help=f"cuda:N has {', '.join(GPU_GROUPS)}")
    parser.add_argument("--output", type=Path, help="the folder for the JSON and the chart")
    parser.add_argument("--peers", metavar="PYTHON", help="by default, that of BUILD/peers")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="for the driver stand-in: small inputs, NumPy in every peer's place, and no figures",
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run, by name")
    add_group_options(parser)
    arguments = parser.parse_intermixed_args()
    if "npbench" in arguments.groups:
        arguments.programs = take_programs(parser, arguments.groups)
        if not arguments.patience > 0:
            parser.error(f"--patience {arguments.patience:g}: expected some seconds")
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
        options=arguments,
    )
    for group in arguments.groups or [group for group in known if group != "npbench"]:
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
    if run.wrong:
        sys.exit(f"wrong answers: {', '.join(dict.fromkeys(run.wrong))}")


if __name__ == "__main__":
    main()
