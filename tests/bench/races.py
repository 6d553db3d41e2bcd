"""One program on the same inputs in several libraries, which take turns and are all checked."""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import processes
from contenders import PROGRAMS, Contender, ContenderError
from results import progress


@dataclass
class Trial:
    """A program's inputs and NumPy's answer, in files."""

    name: str
    inputs: list[Path]
    expected: Path
    first_input: str
    input_bytes: int
    output_bytes: int


def prepare(name, inputs, folder):
    expected = np.asarray(PROGRAMS[name](np, *inputs))
    paths = [folder / f"{name} {number}.npy" for number in range(len(inputs) + 1)]
    for path, array in zip(paths, [*inputs, expected], strict=True):
        np.save(path, array)
    first = f"`{inputs[0].dtype}` {' x '.join(map(str, inputs[0].shape))}"
    input_bytes = sum(array.nbytes for array in inputs)
    return Trial(name, paths[:-1], paths[-1], first, input_bytes, expected.nbytes)


def side_by_side(function, items, most=None):
    items = list(items)
    with ThreadPoolExecutor(most or len(items) or 1) as threads:
        return list(threads.map(function, items))


def race(trial, contenders, rounds, on_gpu=False):
    """One program's figures. A peer that fails is left out of them; arrayd ends the run."""
    left = dict(contenders)

    def each(step, together=False):
        outcomes = {}

        def attempt(label):
            try:
                outcomes[label] = step(left[label])
            except ContenderError as error:
                if label in ("arrayd", "NumPy"):
                    sys.exit(f"{trial.name}, {label}: {error}")
                progress(f"{label} failed `{trial.name}`: {error}")
                del left[label]

        side_by_side(attempt, left, None if together else 1)
        return outcomes

    if not on_gpu:
        processes.wait_until_asleep("self")
    # Beside a GPU there are cores to spare for all but the timed turns, and resident memory says
    # nothing.
    each(lambda contender: contender.load(trial.name, trial.inputs), together=on_gpu)
    if not on_gpu:
        each(Contender.watch_memory)
    first = each(lambda contender: contender.time(calls=1), together=on_gpu)
    # As in results.time_call, only the last call of a turn counts. A GPU has to change contexts.
    calls = 3 if on_gpu else 2
    turns = [each(lambda contender: contender.time(calls)) for _ in range(rounds)]
    rises = {} if on_gpu else each(Contender.memory_rise)
    each(lambda contender: contender.check(trial.expected), together=on_gpu)

    return {
        "inputs": trial.first_input,
        "input_and_output_bytes": trial.input_bytes + trial.output_bytes,
        "contenders": {
            label: {
                "median_seconds": statistics.median(turn[label] for turn in turns),
                "seconds": [turn[label] for turn in turns],
                "first_call_seconds": first[label],
                "peak_bytes": trial.input_bytes + rises[label] if rises else None,
            }
            for label in left
        },
    }


def speeds(figures, label, over):
    """For each program that both ran, the speed of one contender as a multiple of another's."""
    return {
        name: ran[over]["median_seconds"] / ran[label]["median_seconds"]
        for name, figure in figures.items()
        if {label, over} <= (ran := figure["contenders"]).keys()
    }


def mean_speed(figures, label, over):
    """None unless both ran every program."""
    ratios = speeds(figures, label, over)
    return statistics.geometric_mean(ratios.values()) if len(ratios) == len(figures) else None


def cells(figure, labels, show):
    ran = figure["contenders"]
    return [show(ran[label]) if label in ran else "failed" for label in labels]
