"""What a run prints and keeps: a table for each group, a verdict for each target, and JSON."""

import json
import statistics
import sys
import time

ROUNDS = 7
# The least speed, as a multiple of NumPy's, of any workload, primitive or loop.
FLOOR = 0.9
MIB = 1 << 20
MOST_NAMED = 5


def seconds_of(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_call(call):
    """The second of two calls, so that none pays for memory that the system had taken back."""
    call()
    return seconds_of(call)


def time_pair(ours, peer, rounds=ROUNDS):
    """The median seconds of each, taking turns."""
    samples = [(time_call(ours), time_call(peer)) for _ in range(rounds)]
    return tuple(statistics.median(column) for column in zip(*samples, strict=True))


def progress(text):
    print(text, file=sys.stderr, flush=True)


def readable(seconds):
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale * 0.9995:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def as_ratio(share_of_peer):
    if share_of_peer < 0.5:
        return f"{1 / share_of_peer:.1f}x faster"
    return f"{share_of_peer:.2f}x the time"


def as_verdict(met):
    return "met" if met else "MISSED"


def print_table(header, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    print("", lines[0], "|---" * len(header) + "|", *lines[1:], sep="\n", flush=True)


def print_comparisons(figures, seconds):
    """`figures` has each one's peer and the most that arrayd's time may be, as a share of its."""
    rows = []
    for name, (peer, target) in figures.items():
        ours, theirs = seconds[name]
        cells = [f"`{name}`", readable(ours), peer, readable(theirs), as_ratio(ours / theirs)]
        rows.append([*cells, f"{as_ratio(target)}: {as_verdict(ours / theirs <= target)}"])
    print_table(["Figure", "arrayd", "Peer", "Peer's time", "Ratio", "Target"], rows)
    return {
        name: {"arrayd_seconds": ours, "peer": figures[name][0], "peer_seconds": theirs}
        for name, (ours, theirs) in seconds.items()
    }


class Run:
    """One run's settings and findings. A rehearsal does every step, and keeps no figure."""

    def __init__(
        self,
        build,
        device,
        only,
        machine,
        *,
        folder=None,
        peers_python=None,
        is_rehearsal=False,
        options=None,
    ):
        self.build, self.device, self._only, self.machine = build, device, only, machine
        self.peers_python, self.is_rehearsal = peers_python, is_rehearsal
        self.folder = folder or build / "bench"
        self.folder.mkdir(exist_ok=True)
        # What the command line says to single groups.
        self.options = options
        self.groups = {}
        # The cases that arrayd got wrong, in the groups that go on after that.
        self.wrong = []
        self._verdicts = []

    def chosen(self, cases):
        return {name: case for name, case in cases.items() if self._only.search(name)}

    def judge(self, what, target, figure, met):
        """`met` is None for what could not be measured."""
        if self.is_rehearsal and met is not None:
            figure, met = "no figure", "rehearsed"
        self._verdicts.append({"what": what, "target": target, "figure": figure, "met": met})

    def judge_each(self, what, ratios, least=None, most=None):
        """Names the cases that are furthest beyond the bound, or else the one nearest to it."""
        if not ratios:
            return
        worst_first = sorted(ratios, key=ratios.get, reverse=least is None)
        missed = [n for n in worst_first if (ratios[n] < least if least else ratios[n] > most)]
        named = missed[:MOST_NAMED] or worst_first[:1]
        figure = ", ".join(f"`{name}` {ratios[name]:.2f}x" for name in named)
        if len(missed) > len(named):
            figure += f" and {len(missed) - len(named)} more"
        target = f"at least {least:g}x" if least else f"at most {most:g}x"
        self.judge(what, target, figure if missed else f"worst: {figure}", not missed)

    def finish(self):
        """Returns whether every target was measured."""
        if self._verdicts:
            print(f"\n## Targets\n\n{self.machine}.")
            words = {True: as_verdict(True), False: as_verdict(False), None: "not measured"}
            words["rehearsed"] = "rehearsed"
            rows = [[v["what"], v["target"], v["figure"], words[v["met"]]] for v in self._verdicts]
            print_table(["What", "Target", "Measured", "Verdict"], rows)
        path = self.folder / "results.json"
        findings = {"machine": self.machine, "groups": self.groups, "verdicts": self._verdicts}
        path.write_text(json.dumps(findings, indent=1) + "\n")
        progress(f"wrote {path}")
        return all(verdict["met"] is not None for verdict in self._verdicts)
