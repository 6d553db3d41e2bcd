"""The benchmark's own guards: it must not report a wrong answer's time, or pass a missed target."""

import json
import re
import sys

import libraries
import numpy as np
import pytest
from contenders import Contender, ContenderError
from races import prepare, race
from reduced_workloads import REDUCED
from results import Run
from workload_figures import judge


@pytest.fixture
def numpy():
    with Contender(sys.executable, libraries.open_numpy) as contender:
        yield contender


def test_a_contender_is_timed_in_every_round(numpy, tmp_path):
    figure = race(prepare("chain", REDUCED["chain"](), tmp_path), {"NumPy": numpy}, rounds=3)

    assert len(figure["contenders"]["NumPy"]["seconds"]) == 3
    assert figure["input_and_output_bytes"] == 5 * 70_001 * 4


@pytest.mark.parametrize("wrong", [np.full((2, 2), 2.001), np.full((2, 2), np.nan), np.ones(4)])
def test_a_wrong_answer_is_refused(numpy, tmp_path, wrong):
    np.save(tmp_path / "ones.npy", np.ones((2, 2)))
    np.save(tmp_path / "expected.npy", wrong)
    numpy.load("transposed_add", [tmp_path / "ones.npy"] * 2)
    numpy.time(calls=1)

    with pytest.raises(ContenderError, match="wrong answer"):
        numpy.check(tmp_path / "expected.npy")


def test_a_miss_is_named_and_a_missing_peer_is_not_a_pass(tmp_path):
    def figure(seconds, peak):
        ours = {"median_seconds": seconds, "peak_bytes": peak}
        contenders = {"arrayd": ours, "NumPy": {"median_seconds": 1}}
        return {"contenders": contenders, "input_and_output_bytes": 100}

    run = Run(tmp_path, "cpu", re.compile(""), "A machine")
    figures = {"chain": figure(0.001, 120), "heat": figure(2, 300), "small_steps": figure(0.8, 100)}

    judge(run, "workloads", figures)
    run.finish()

    verdicts = json.loads((run.folder / "results.json").read_text())["verdicts"]
    assert [(verdict["figure"], verdict["met"]) for verdict in verdicts] == [
        ("8.55x", True),
        ("jax.jit did not run them all", None),
        ("`heat` 0.50x", False),
        ("1.25x", False),
        ("`chain` 1.20x", False),
    ]
