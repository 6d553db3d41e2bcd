"""Users' kernels through a daemon, beside the same functions in Numba's parallel loops."""

import statistics
import tempfile
from pathlib import Path

import libraries
import numpy as np
from contenders import Contender, ContenderError
from kernel_cases import KERNELS
from results import ROUNDS, print_table, progress, readable
from workload_figures import new_daemon

LEAST_MEAN, LEAST = 1.5, 0.7
# The targets are for the full size. The other shows what a call costs.
SHRINKING = {"": 1, ", small": 256}
CHECKED_ELEMENTS = 500


def race(name, count, contenders, rounds=ROUNDS):
    """Each one's first and median seconds, and the labels of those that Python disagrees with."""
    case = KERNELS[name]
    inputs = case.inputs(count)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.npy") for number in range(len(inputs))]
        for path, array in zip(paths, inputs, strict=True):
            np.save(path, array)
        for contender in contenders.values():
            contender.load(name, paths)
    first = {label: contender.time(calls=1) for label, contender in contenders.items()}
    turns = [{label: it.time(calls=2) for label, it in contenders.items()} for _ in range(rounds)]

    size = np.broadcast(*inputs[: len(inputs) - len(case.whole)]).size
    places = np.random.default_rng(0).integers(size, size=CHECKED_ELEMENTS)
    expected = case.by_element(inputs, places)
    wrong = [
        label for label, it in contenders.items() if libraries.difference(it.pick(places), expected)
    ]
    figure = {
        label: {
            "first_call_seconds": first[label],
            "median_seconds": statistics.median(turn[label] for turn in turns),
        }
        for label in contenders
    }
    return figure | {"elements": size}, wrong


def speed(figure, of):
    return figure["Numba"][of] / figure["arrayd"][of]


def judge(run, figures):
    speeds = {name: speed(figure, "median_seconds") for name, figure in figures.items()}
    mean, what = statistics.geometric_mean(speeds.values()), "`kernels`: speed over Numba"
    run.judge(
        f"{what}, geometric mean", f"at least {LEAST_MEAN}x", f"{mean:.2f}x", mean >= LEAST_MEAN
    )
    run.judge_each(f"{what}, each case", speeds, least=LEAST)
    firsts = {name: speed(figure, "first_call_seconds") for name, figure in figures.items()}
    run.judge_each(f"{what}, first call", firsts, least=1)


def measure(run):
    try:
        numba = Contender(run.peers_python, libraries.open_numba)
    except ContenderError as error:
        run.judge("`kernels`", f"at least {LEAST_MEAN}x Numba", f"Numba is missing: {error}", None)
        return {}
    figures = {}
    with numba, new_daemon(run) as ours:
        for suffix, shrinking in SHRINKING.items():
            for name, case in run.chosen(KERNELS).items():
                progress(name + suffix)
                contenders = {"arrayd": ours, "Numba": numba}
                figures[name + suffix], wrong = race(name, case.count // shrinking, contenders)
                run.wrong += [f"kernels: {name + suffix} in {label}" for label in wrong]

    rows = []
    for name, figure in figures.items():
        both = figure["arrayd"], figure["Numba"]
        firsts = [readable(own["first_call_seconds"]) if name in KERNELS else "" for own in both]
        medians = [readable(own["median_seconds"]) for own in both]
        ratio = f"{speed(figure, 'median_seconds'):.2f}x"
        rows.append([f"`{name}`", f"{figure['elements']:,}", *medians, ratio, *firsts])
    peer = f"Numba {numba.description}"
    print_table(["Kernel", "Elements", "arrayd", peer, "Speed", "First call", "Numba's"], rows)
    if full := {name: figure for name, figure in figures.items() if name in KERNELS}:
        judge(run, full)
    return figures
