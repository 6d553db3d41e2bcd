"""NPBench's programs with only the import changed, beside the suite's Numba and JAX versions."""

import contextlib
import os
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import processes
from contenders import Contender, ContenderError
from npbench_runner import ArraydRunner, JaxRunner, Runner
from npbench_suite import VERSIONS
from races import side_by_side
from results import FLOOR, print_table, progress, readable

ROUNDS = 3
TURN_SECONDS = 0.05
# A contender that has been timed for this long takes no more turns.
ENOUGH_SECONDS = 0.4
# NumPy and arrayd get this many times the patience that a peer does.
OWN_PATIENCE = 5
# Rounding errors grow in these until the answers differ, so they are checked at one preset only.
CHAOTIC = {"nbody": "S"}

LEAST_MEANS = {"S": 1.3, "M": 2}
LEAST_OF_EACH = 0.4
MOST_BELOW_FLOOR = {"M": 8}


@dataclass
class Entry:
    """One version of one program at one preset."""

    first_call_seconds: float | None = None
    seconds: list[float] = field(default_factory=list)
    fault: str = ""

    def figure(self):
        median = None if self.fault else statistics.median(self.seconds)
        return vars(self) | {"median_seconds": median}


class Version:
    """A process that runs one version. After its first fault it does nothing more."""

    def __init__(self, stack, patience, python, *opening, holder=None):
        self.fault = ""
        try:
            contender = Contender(python, *opening, holder=holder, patience=patience)
            self._contender = stack.enter_context(contender)
        except ContenderError as error:
            self._fail(error)

    def _fail(self, error):
        self.fault = "failed: " + str(error).strip().partition("\n")[0][:200]

    def ask(self, method, *arguments):
        try:
            return None if self.fault else self._contender.apply(method, *arguments)
        except ContenderError as error:
            return self._fail(error)


def time_turns(versions, entries, folder):
    for _ in range(ROUNDS):
        for label, version in versions.items():
            if sum(entries[label].seconds) < ENOUGH_SECONDS:
                entries[label].seconds += version.ask(Runner.take_turn, folder, TURN_SECONDS) or []


def run_preset(versions, preset, is_checked, folder):
    numpy = versions["numpy"]
    entries = {label: Entry() for label in versions}
    numpy.ask(Runner.make_inputs, preset, folder)
    entries["numpy"].first_call_seconds = numpy.ask(Runner.set_answer, folder)
    if numpy.fault:
        return {label: Entry(fault=f"NumPy {numpy.fault}") for label in versions}

    def check(label):
        seconds, fault = versions[label].ask(Runner.check, folder) or (None, "")
        entries[label].first_call_seconds = seconds
        if fault and is_checked:
            versions[label].fault = f"wrong at {preset}: {fault}"

    check("arrayd")
    # The peers' first calls are mostly compilation, on one core each.
    peers = [label for label in versions if label not in ("numpy", "arrayd")]
    side_by_side(check, peers, len(os.sched_getaffinity(0)))
    time_turns(versions, entries, folder)
    for label, version in versions.items():
        entries[label].fault = version.fault
    return entries


def run_program(run, program, peers):
    """For each preset, each version's figures."""
    options = run.options
    checked_at = CHAOTIC.get(program.name)
    with contextlib.ExitStack() as stack:
        pid, addresses = stack.enter_context(processes.daemon(run.build))
        own = stack, options.patience * OWN_PATIENCE, sys.executable
        theirs = stack, options.patience, run.peers_python
        starts = {
            "numpy": lambda: Version(*own, Runner, program, "numpy"),
            "arrayd": lambda: Version(
                *own, ArraydRunner, program, addresses["same host"], holder=pid
            ),
        }
        for peer in peers:
            runner = JaxRunner if peer == "JAX" else Runner
            for name in program.versions(peer):
                starts[name] = lambda r=runner, n=name: Version(*theirs, r, program, n)
        versions = dict(zip(starts, side_by_side(lambda s: s(), starts.values()), strict=True))
        found = {}
        for preset in dict.fromkeys(filter(None, [checked_at, *options.presets])):
            with tempfile.TemporaryDirectory() as folder:
                found[preset] = run_preset(
                    versions, preset, checked_at in (None, preset), Path(folder)
                )
    return {
        preset: {label: entry.figure() for label, entry in found[preset].items()}
        for preset in options.presets
    }


def speeds_of(figures, labels):
    """Over NumPy, of the best of those versions, for each program that one of them got right."""
    speeds = {}
    for name, ran in figures.items():
        times = [ran[label]["median_seconds"] for label in labels if label in ran]
        if any(times) and ran["numpy"]["median_seconds"]:
            speeds[name] = ran["numpy"]["median_seconds"] / min(filter(None, times))
    return speeds


def mean_of(speeds):
    return f"{statistics.geometric_mean(speeds):.2f}x of {len(speeds)}" if speeds else "none ran"


def print_preset(preset, figures, peers):
    columns = {"arrayd": ["arrayd"]} | {peer: VERSIONS[peer] for peer in peers}
    speeds = {title: speeds_of(figures, labels) for title, labels in columns.items()}

    def cell(name, title):
        if name in speeds[title]:
            return f"{speeds[title][name]:.2f}x"
        faults = [figures[name][v]["fault"] for v in columns[title] if v in figures[name]]
        if not faults:
            return "no version"
        return "wrong" if faults[0].startswith("wrong") else "failed"

    rows = []
    for name in sorted(figures, key=lambda name: speeds["arrayd"].get(name, 0)):
        times = [figures[name][label]["median_seconds"] for label in ("numpy", "arrayd")]
        shown = [readable(seconds) if seconds else "" for seconds in times]
        rows.append([f"`{name}`", *shown, *(cell(name, title) for title in columns)])
    rows.append(["Geometric mean", "", "", *(mean_of(each.values()) for each in speeds.values())])
    if peers:
        ours = speeds["arrayd"]
        shared = [[ours[n] / speeds[p][n] for n in speeds[p] if n in ours] for p in peers]
        rows.append(["arrayd over the peer", "", "", "", *map(mean_of, shared)])
    titles = [f"{title} over NumPy" for title in columns]
    print_table([f"Preset {preset}", "NumPy", "arrayd", *titles], rows)
    faults = [
        [f"`{name}`", label, figure["fault"].replace("|", "/")]
        for name, ran in figures.items()
        for label, figure in ran.items()
        if figure["fault"]
    ]
    if faults:
        print_table([f"Without a figure at {preset}", "Version", "Why"], faults)


def judge(run, preset, figures):
    what = f"`npbench` at {preset}"
    speeds = speeds_of(figures, ["arrayd"])
    lacking = ", ".join(f"`{name}`" for name in figures if name not in speeds)
    run.judge(f"{what}: programs that fail or are wrong", "none", lacking or "none", not lacking)
    run.wrong += [n for n, ran in figures.items() if ran["arrayd"]["fault"].startswith("wrong")]
    if not speeds:
        return
    if least := LEAST_MEANS.get(preset):
        mean = statistics.geometric_mean(speeds.values())
        title = f"{what}: speed over NumPy, geometric mean of {len(speeds)}"
        run.judge(title, f"at least {least:g}x", f"{mean:.2f}x", mean >= least)
    if most := MOST_BELOW_FLOOR.get(preset):
        run.judge_each(f"{what}: speed of each over NumPy", speeds, least=LEAST_OF_EACH)
        count = sum(speed < FLOOR for speed in speeds.values())
        title = f"{what}: programs below {FLOOR:g}x NumPy"
        run.judge(title, f"at most {most}", str(count), count <= most)


def measure(run):
    peers = [] if run.options.no_peers else list(VERSIONS)
    found = {preset: {} for preset in run.options.presets}
    for name, program in run.chosen(run.options.programs).items():
        progress(name)
        for preset, figures in run_program(run, program, peers).items():
            found[preset][name] = figures
    for preset, figures in found.items():
        if figures:
            print_preset(preset, figures, peers)
            judge(run, preset, figures)
    return found
