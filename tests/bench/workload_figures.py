"""The workloads through a daemon, beside the libraries that run in the caller's process."""

import contextlib
import statistics
import sys
import tempfile
from pathlib import Path

import chart
import libraries
import numpy as np
import processes
from contenders import Contender, ContenderError
from results import FLOOR, MIB, ROUNDS, print_table, progress, readable
from variant_workloads import VARIANTS
from workloads import WORKLOADS

OPENERS = {
    "PyTorch": libraries.open_torch,
    "jax.jit": libraries.open_jax,
    "CuPy": libraries.open_cupy,
}
# The least geometric mean of arrayd's speed over each peer's.
CPU_MEANS = {"NumPy": 4, "jax.jit": 1.25}
GPU_MEANS = {"CuPy": 2}
SMALL_STEPS_FLOOR = 0.5
# These need no array but their inputs and outputs.
LEAN = ("chain", "black_scholes", "haversine", "rms_error", "nearest_centre")
MOST_MEMORY = 1.1


def open_peers(run, labels, stack):
    peers = {"NumPy": stack.enter_context(Contender(sys.executable, libraries.open_numpy))}
    for label in labels + ([] if run.device == "cpu" else ["CuPy"]):
        try:
            peer = Contender(run.build / "peers/bin/python", OPENERS[label], run.device)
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
        if "gpusim" in it.description:
            sys.exit("the driver stand-in says nothing about speed")
        yield it


def race(name, inputs, contenders, rounds):
    """One workload's figures. A peer that fails is left out of them; arrayd ends the run."""
    expected = np.asarray(WORKLOADS[name][1](np, *inputs))
    left = dict(contenders)

    def each(step):
        outcomes = {}
        for label, contender in list(left.items()):
            try:
                outcomes[label] = step(contender)
            except ContenderError as error:
                if label in ("arrayd", "NumPy"):
                    sys.exit(f"{name}, {label}: {error}")
                print(f"\n{label} failed `{name}`: {error}")
                del left[label]
        return outcomes

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.npy") for number in range(len(inputs) + 1)]
        for path, array in zip(paths, [*inputs, expected], strict=True):
            np.save(path, array)
        processes.wait_until_asleep("self")
        each(lambda contender: contender.load(name, paths[:-1]))
        first = each(lambda contender: contender.time(calls=1))
        # As in results.time_call, the first call of a turn does not count.
        turns = [each(lambda contender: contender.time(calls=2)) for _ in range(rounds)]
        rises = each(Contender.memory_rise)
        each(lambda contender: contender.check(paths[-1]))

    input_bytes = sum(array.nbytes for array in inputs)
    return {
        "inputs": f"`{inputs[0].dtype}` {' x '.join(map(str, inputs[0].shape))}",
        "input_and_output_bytes": input_bytes + expected.nbytes,
        "contenders": {
            label: {
                "median_seconds": statistics.median(turn[label] for turn in turns),
                "seconds": [turn[label] for turn in turns],
                "first_call_seconds": first[label],
                "peak_bytes": input_bytes + rises[label],
            }
            for label in left
        },
    }


def speeds(figures, label, over):
    """For each workload that both ran, the speed of one contender as a multiple of another's."""
    return {
        name: ran[over]["median_seconds"] / ran[label]["median_seconds"]
        for name, figure in figures.items()
        if {label, over} <= (ran := figure["contenders"]).keys()
    }


def mean_speed(figures, label, over):
    """None unless both ran every workload."""
    ratios = speeds(figures, label, over)
    return statistics.geometric_mean(ratios.values()) if len(ratios) == len(figures) else None


def cells(figure, labels, show):
    ran = figure["contenders"]
    return [show(ran[label]) if label in ran else "failed" for label in labels]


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


def print_costs(figures, labels, with_memory):
    def show(own):
        peak = f", {own['peak_bytes'] / MIB:.1f} MiB" if with_memory else ""
        return readable(own["first_call_seconds"]) + peak

    rows = [
        [
            f"`{name}`",
            f"{figure['input_and_output_bytes'] / MIB:.1f} MiB",
            *cells(figure, labels, show),
        ]
        for name, figure in figures.items()
    ]
    title = "First call, peak memory" if with_memory else "First call"
    print_table([title, "Inputs and outputs", *labels], rows)


def judge(run, group, figures):
    for peer, least in (CPU_MEANS if run.device == "cpu" else GPU_MEANS).items():
        what = f"`{group}`: speed over {peer}, geometric mean of {len(figures)}"
        mean = mean_speed(figures, "arrayd", peer)
        found = (f"{mean:.2f}x", mean >= least) if mean else (f"{peer} did not run them all", None)
        run.judge(what, f"at least {least:g}x", *found)
    if run.device != "cpu":
        return
    ratios = speeds(figures, "arrayd", "NumPy")
    small = {name: ratios.pop(name) for name in ["small_steps"] if name in ratios}
    run.judge_each(f"`{group}`: speed of each over NumPy", ratios, least=FLOOR)
    run.judge_each(f"`{group}`: the same, for tiny arrays", small, least=SMALL_STEPS_FLOOR)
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
            with new_daemon(run) as ours:
                figures[name] = race(name, make_inputs(), {"arrayd": ours, **peers}, rounds)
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
        # Resident memory says nothing about a GPU's.
        print_costs(figures, ["arrayd", *found["peers"]], with_memory=run.device == "cpu")
        labels = [label for label in ["arrayd", *found["peers"]] if label != "NumPy"]
        over_numpy = {label: speeds(figures, label, "NumPy") for label in labels}
        means = {label: mean_speed(figures, label, "NumPy") for label in labels}
        chart.draw(over_numpy, means, run.machine, run.folder / "workloads.svg")
    return found


def measure_variants(run):
    return measure(run, "variants", VARIANTS, ["jax.jit"], rounds=5)
