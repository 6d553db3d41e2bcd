"""Single operations beside NumPy, which shows up a loop that is not vectorised."""

import contextlib
import sys

import numpy as np
import processes
from libraries import difference
from loop_cases import DTYPES, LAYOUT_DTYPES, LAYOUTS, OPERATIONS, PRIMITIVES, on
from results import FLOOR, ROUNDS, print_comparisons, print_table, progress, time_pair
from sorting_cases import CASES as SORTING

import arrayd as xp

BESIDE_NUMPY = (f"NumPy {np.__version__}", 1 / FLOOR)


@contextlib.contextmanager
def default_session(run):
    """With a new daemon, whose process id this gives."""
    with processes.daemon(run.build) as (pid, addresses):
        xp.set_default_session(xp.connect(addresses["same host"]))
        try:
            yield pid
        finally:
            xp.set_default_session(None)


def require(name, result, expected):
    if fault := difference(np.asarray(result), np.asarray(expected)):
        sys.exit(f"{name}: wrong answer: {fault}")


def time_case(name, case, rounds=ROUNDS, **for_the_answer):
    """The median seconds of arrayd and of NumPy, which uses no threads for any of these."""
    make_inputs, program = case
    inputs = make_inputs()
    held = [xp.asarray(array) for array in inputs]
    require(name, program(xp, *held), program(np, *inputs, **for_the_answer))
    return time_pair(lambda: program(xp, *held).wait(), lambda: program(np, *inputs), rounds)


def compare(run, group, cases, **for_the_answer):
    with default_session(run):
        seconds = {n: time_case(n, case, **for_the_answer) for n, case in run.chosen(cases).items()}
    speeds = {name: theirs / ours for name, (ours, theirs) in seconds.items()}
    run.judge_each(f"`{group}`: speed of each over NumPy", speeds, least=FLOOR)
    return print_comparisons(dict.fromkeys(seconds, BESIDE_NUMPY), seconds)


def measure_sorting(run):
    return compare(run, "sorting", SORTING, stable=True)


def measure_primitives(run):
    return compare(run, "primitives", PRIMITIVES)


def sweep(run, title, dtypes, programs, takes):
    cases = {
        f"{expression}, {dtype}": on(dtype, program)
        for dtype in dtypes
        for expression, program in programs.items()
        if takes(expression, dtype)
    }
    progress(title)
    seconds = {name: time_case(name, case, rounds=3) for name, case in run.chosen(cases).items()}

    def cell(name):
        if name not in seconds:
            return ""
        speed = seconds[name][1] / seconds[name][0]
        return f"{speed:.1f}" if speed >= FLOOR else f"**{speed:.2f}**"

    rows = [[f"`{text}`", *(cell(f"{text}, {dtype}") for dtype in dtypes)] for text in programs]
    print_table([title, *(f"`{dtype}`" for dtype in dtypes)], rows)
    return seconds


def measure_loops(run):
    def takes(expression, dtype):
        return np.dtype(dtype).kind in OPERATIONS[expression][0]

    programs = {expression: program for expression, (_, program) in OPERATIONS.items()}
    with default_session(run):
        seconds = sweep(run, "Operation", DTYPES, programs, takes)
        seconds |= sweep(run, "Layout", LAYOUT_DTYPES, LAYOUTS, lambda *_: True)
    speeds = {name: theirs / ours for name, (ours, theirs) in seconds.items()}
    run.judge_each(f"`loops`: speed of each of {len(speeds)} over NumPy", speeds, least=FLOOR)
    return {n: {"arrayd_seconds": a, "peer_seconds": b} for n, (a, b) in seconds.items()}
