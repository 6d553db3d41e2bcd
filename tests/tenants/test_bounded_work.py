"""The planner repeats no unbounded work, and one live value keeps no other memory from going."""

import re

import numpy as np
import pytest

import arrayd as xp

MIB = 1 << 20


def accumulate(x, v, total):
    x = x + np.sin(x)
    total += x
    return x, v


def store_row(x, v, total):
    x = x + np.sin(x)
    total[...] = x
    return x, v


def leapfrog(x, v, total):
    v = v - np.sin(x)
    x = x + v
    total += x
    return x, v


def reduce_each_turn(x, v, total):
    x = x + np.sin(x)
    total[0] += x.sum()
    return x, v


def read_each_turn(x, v, total):
    x = x + np.sin(x)
    total[...] = np.asarray(x * 2)
    return x, v


@pytest.mark.parametrize(
    "turn", [accumulate, store_row, leapfrog, reduce_each_turn, read_each_turn]
)
def test_a_loop_does_not_recompute_its_history(start, turn):
    turns = 60
    daemon = start(
        "--idle-delay", "60000", "--log-level", "debug", env={"ARRAYD_PLAN_EVERYTHING": "1"}
    )
    session = daemon.connect("alice")
    host = np.linspace(0, 0.5, 64), np.zeros(64), np.zeros(64)

    def run(x, v, total):
        for _ in range(turns):
            x, v = turn(x, v, total)
        return np.asarray(total)

    np.testing.assert_allclose(run(*map(session.asarray, host)), run(*host), atol=1e-9)

    programs = re.findall(r"kernel over [^:]*: (.*) \(ends", daemon.log())
    sines = sum(program.split().count("sin") for program in programs)
    assert turns <= sines <= (turns + 4 if turn in (accumulate, store_row) else 2 * turns)
    assert len(set(programs)) <= 8


def test_a_large_live_value_keeps_no_other_memory_alive(start):
    session = start("--device-memory", "128MiB").connect("alice")
    row = session.asarray(np.arange(1e5))
    table = row[:, None] - row
    del row
    chunk = np.ones((512, 256))

    firsts = xp.stack([session.asarray(chunk)[0].copy() for _ in range(100)])

    assert float(firsts.sum()) == 100 * 256
    assert session.stats()["session_peak_bytes"] < 24 * MIB
    assert table.shape == (100_000, 100_000)


def test_a_stencil_carries_its_border_over_once(start):
    session = start("--idle-delay", "60000").connect("alice")

    def sweep(grid):
        for _ in range(6):
            grid[1:-1, 1:-1] = grid[:-2, 1:-1] + grid[1:-1, 2:]
        return grid

    host = np.arange(384 * 384).reshape(384, 384)
    grid = session.asarray(host)

    sweep(grid).wait()

    stats = session.stats()
    assert (stats["kernels_launched"], stats["session_bytes_in_use"]) == (6 + 2, host.nbytes)
    sweep(grid)[0] = 5
    sweep(sweep(host))[0] = 5
    np.testing.assert_array_equal(sweep(grid).get(), sweep(host))
