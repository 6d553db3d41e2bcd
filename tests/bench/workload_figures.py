"""The workloads through a daemon, beside the libraries that run in the caller's process."""

import contextlib
import sys
import tempfile
from pathlib import Path

import chart
import libraries
import processes
from contenders import Contender, ContenderError
from races import cells, mean_speed, prepare, race, speeds
from results import FLOOR, MIB, ROUNDS, print_table, progress, readable
from variant_workloads import VARIANTS
from workloads import WORKLOADS

OPENERS = {"PyTorch": libraries.open_torch, "jax.jit": libraries.open_jax}
# The least geometric mean of arrayd's speed over each peer's.
MEANS = {"NumPy": 4, "jax.jit": 1.25}
# The least speed over NumPy of the workloads that are held to more than FLOOR.
OWN_FLOORS = {"small_steps": 2, "power_iteration": 1}
# These need no array but their inputs and outputs.
LEAN = ("chain", "black_scholes", "haversine", "rms_error", "nearest_centre")
MOST_MEMORY = 1.1


def open_peers(run, labels, stack):
    peers = {"NumPy": stack.enter_context(Contender(sys.executable, libraries.open_numpy))}
    for label in labels:
        try:
            peer = Contender(run.peers_python, OPENERS[label], run.device)
            peers[label] = stack.enter_context(peer)
        except ContenderError as error:
            print(f"\n{label} is missing: {error}")
    return peers


@contextlib.contextmanager
def new_daemon(run):
    """One for each workload, so that its pool holds nothing from the last."""
    with (
        processes.daemon(run.build, run.device) as (pid, addresses),
        Contender(sys.executable, libraries.open_arrayd, addresses["same host"], holder=pid) as it,
    ):
        yield it


def print_medians(figures, labels):
    rows = []
    for name, figure in figures.items():
        times = cells(figure, labels, lambda own: readable(own["median_seconds"]))
        rows.append([f"`{name}`", figure["inputs"], *times])
        rows[-1].append(f"{speeds(figures, 'arrayd', 'NumPy')[name]:.2f}x")
    means = [mean_speed(figures, label, "NumPy") for label in labels]
    shown = [f"{mean:.2f}x" if mean else "" for mean in means]
    rows.append(["Geometric mean", "speed over NumPy", *shown, ""])
    print_table(["Workload", "First input", *labels, "arrayd over NumPy"], rows)


def print_costs(figures, labels):
    def show(own):
        return f"{readable(own['first_call_seconds'])}, {own['peak_bytes'] / MIB:.1f} MiB"

    rows = [
        [
            f"`{name}`",
            f"{figure['input_and_output_bytes'] / MIB:.1f} MiB",
            *cells(figure, labels, show),
        ]
        for name, figure in figures.items()
    ]
    print_table(["First call, peak memory", "Inputs and outputs", *labels], rows)


def judge(run, group, figures):
    for peer, least in MEANS.items():
        what = f"`{group}`: speed over {peer}, geometric mean of {len(figures)}"
        mean = mean_speed(figures, "arrayd", peer)
        found = (f"{mean:.2f}x", mean >= least) if mean else (f"{peer} did not run them all", None)
        run.judge(what, f"at least {least:g}x", *found)
    ratios = speeds(figures, "arrayd", "NumPy")
    run.judge_each(f"`{group}`: speed of each over NumPy", ratios, least=FLOOR)
    for name, least in OWN_FLOORS.items():
        if group == "workloads" and name in ratios:
            what, ratio = f"`{group}`: speed of `{name}` over NumPy", ratios[name]
            run.judge(what, f"at least {least:g}x", f"{ratio:.2f}x", ratio >= least)
    peaks = {
        name: figure["contenders"]["arrayd"]["peak_bytes"] / figure["input_and_output_bytes"]
        for name, figure in figures.items()
        if name in LEAN
    }
    what = f"`{group}`: peak memory over inputs and outputs, of {len(peaks)} that need no more"
    run.judge_each(what, peaks, most=MOST_MEMORY)


def measure(run, group, makers, peer_labels, rounds):
    figures = {}
    with contextlib.ExitStack() as stack:
        peers = open_peers(run, peer_labels, stack)
        for name, make_inputs in run.chosen(makers).items():
            progress(name)
            with new_daemon(run) as ours, tempfile.TemporaryDirectory() as folder:
                trial = prepare(name, make_inputs(), Path(folder))
                figures[name] = race(trial, {"arrayd": ours, **peers}, rounds)
    versions = {label: peer.description for label, peer in peers.items()}
    if figures:
        print(f"\nBeside {', '.join(f'{label} {number}' for label, number in versions.items())}.")
        print_medians(figures, ["arrayd", *peers])
        judge(run, group, figures)
    return {"peers": versions, "workloads": figures}


def measure_workloads(run):
    makers = {name: make_inputs for name, (make_inputs, _) in WORKLOADS.items()}
    found = measure(run, "workloads", makers, ["PyTorch", "jax.jit"], ROUNDS)
    if figures := found["workloads"]:
        print_costs(figures, ["arrayd", *found["peers"]])
        labels = [label for label in ["arrayd", *found["peers"]] if label != "NumPy"]
        over_numpy = {label: speeds(figures, label, "NumPy") for label in labels}
        means = {label: mean_speed(figures, label, "NumPy") for label in labels}
        chart.draw(over_numpy, means, run.machine, run.folder / "workloads.svg")
    return found


def measure_variants(run):
    return measure(run, "variants", VARIANTS, ["jax.jit"], rounds=5)
