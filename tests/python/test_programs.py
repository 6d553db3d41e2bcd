"""Whole programs: faults met in other libraries, the workloads, random ones and very long ones."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
from cases import CASES
from hypothesis import given
from hypothesis import strategies as st
from oracle import Sample, agree
from reduced_workloads import REDUCED
from samples import slices
from workloads import WORKLOADS

import arrayd


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    def program(xp):
        return tuple(CASES[name](xp))

    agree(program, strides=False)


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload(name):
    # small_steps rounds 20,000 times, but in the same order as NumPy.
    roundings = 0 if name in ("chain", "heat", "transposed_add", "small_steps") else 64

    agree(WORKLOADS[name][1], *map(Sample, REDUCED[name]()), roundings=roundings, scale=1)


@pytest.mark.parametrize(
    "number",
    [lambda v: v[1], lambda v: v.min(), lambda v: v @ v, lambda v: v.take(2), lambda v: -v[3]],
)
def test_what_numpy_gives_as_a_scalar_is_rebound_and_never_shared(number):
    def program(xp, v):
        x = number(v)
        history = [x]
        x += 1
        history.append(x)
        x /= 2
        own, row = xp.asarray(x), x.reshape(1)
        own[...] = row[0] = -5
        return *history, x, own, row, round(x), float(round(x, 1)), *reversed(v[:2].copy())

    agree(program, Sample(np.arange(5)))


SIDE = 6
views = st.tuples(st.integers(0, 99), st.booleans(), slices(SIDE), slices(SIDE))
ACTIONS = ["view", "add", "assign", "iadd", "out", "scatter", "mask", "sum", "element", "product"]
steps = st.tuples(st.sampled_from([*ACTIONS, "drop", "wait"]), views, views)


def pick(held, view):
    number, transposed, rows, columns = view
    array = held[number % len(held)]
    chosen = (array.T if transposed else array)[rows, columns]
    return chosen if chosen.size else array


def run_steps(xp, steps, *held):
    held = list(held)
    elements = []
    for action, first, second in steps:
        a, b = pick(held, first), pick(held, second)
        common = tuple(slice(min(pair)) for pair in zip(a.shape, b.shape, strict=True))
        a, b = a[common], b[common]
        match action:
            case "view":
                held.append(a)
            case "add":
                held.append(a * 3 + b)
            case "assign":
                a[...] = b
            case "iadd":
                a += b * 2
            case "out":
                xp.subtract(b, a[::-1], out=a)
            case "scatter":
                a[b[:, 0] % len(a)] = b.copy() if xp is np else b
            case "mask":
                a[b % 2 == 1] = 5
            case "sum":
                held.append(a - b.sum(axis=0))
            case "element":
                elements.append(a[0, -1])
            case "product":
                held.append(a @ b.T)
            case "drop" if len(held) > 1:
                del held[first[0] % len(held)]
            case "wait" if xp is not np:
                a.wait()
    return *held, *elements


@given(st.lists(steps, min_size=4, max_size=30))
def test_random_program_of_views_and_overlapping_writes(steps):
    square = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)

    def program(xp, *held):
        return run_steps(xp, steps, *held)

    agree(program, Sample(square), Sample(np.asfortranarray(square * 7 - 50)), strides=False)


def daemon_usage(session):
    """The CPU ticks and the peak resident KiB of a private daemon."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if session.address.encode() in (process / "cmdline").read_bytes():
                user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
                peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]
                return int(user) + int(system), int(peak)
    raise AssertionError(f"no process listens on {session.address}")


def test_a_long_chain_with_no_read_is_linear(session):
    def chain(length):
        start, _ = daemon_usage(session)
        x = session.zeros(8)
        for _ in range(length):
            x = x + 1
        assert x.tolist() == [length] * 8
        end, peak = daemon_usage(session)
        return end - start, peak

    short_ticks, short_peak = chain(11_000)
    long_ticks, long_peak = chain(110_000)

    assert session.stats()["kernels_launched"] <= 121_000 / 100
    assert session.stats()["session_peak_bytes"] <= 4 * 64
    assert long_peak <= short_peak + 64 * 1024
    # Ten times the work, which would take a hundred times as long if it were quadratic.
    assert long_ticks <= 40 * max(short_ticks, 5)


def test_an_expression_over_600_arrays_is_linear(session):
    terms = [session.asarray(np.full(1000, k, np.float64)) for k in range(600)]
    before = session.stats()

    total = terms[0]
    for term in terms[1:]:
        total = term + total
    assert total.tolist() == [599 * 300] * 1000

    after = session.stats()
    assert after["kernels_launched"] - before["kernels_launched"] <= 600 / 20
    assert after["session_peak_bytes"] <= 606 * total.nbytes


def test_no_operation_fetches_its_operands(session):
    a = arrayd.arange(1000.0, device=session.device).reshape(10, 100)
    before = session.stats()["bytes_downloaded"]

    results = [
        a[a > 3],
        a.repeat(arrayd.arange(10, device=a.device), 0),
        a @ a.T,
        a.take([5]),
        arrayd.roll(a, 3),
    ]
    a.put(arrayd.arange(500, device=a.device), a[0])
    for result in results:
        result.wait()

    # A count for the mask, the least of the repeats, and their total, perhaps with its neighbours.
    assert session.stats()["bytes_downloaded"] - before <= (2 + 10) * 8
