"""Every public function beside NumPy's, from each language and over each route."""

import contextlib
import gc
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import processes
from libraries import difference
from results import FLOOR, print_table, progress, readable
from surface_cases import CASES, host_inputs, make_inputs

import arrayd

# The side of a square matrix, whose elements are as many as a vector's.
SIDES = {"tiny": 8, "cache": 256, "large": 1448}
LANGUAGES = {"python": "Python", "c++": "C++"}
ROUTES = dict(zip(("socket", "tcp"), processes.ROUTES, strict=True))
LEAST = {"tiny": 0.3, "large": FLOOR}

ROUNDS = {"tiny": 5, "cache": 3, "large": 3}
# A sample has as many calls as fit these seconds.
SAMPLE_SECONDS = 0.001
MOST_CALLS = 500
# A contender that has been timed for this long takes no more turns.
ENOUGH_SECONDS = 0.05

# Results are kept until the wait, because arrayd never computes one that has been dropped.
LOOP = """
def loop(waits, calls, wait):
    kept = []
    for _ in range(waits):
        for _ in range(calls):
            {step}
        wait()
        kept.clear()
"""


def flattened(result):
    if isinstance(result, tuple | list) and result and hasattr(result[0], "ndim"):
        return [np.asarray(part) for part in result]
    return [np.asarray(result)]


class InPython:
    """NumPy, or with a session arrayd."""

    def __init__(self, session=None):
        self._session, self._xp = session, arrayd if session else np

    def load(self, side, arrays, _folder):
        self._names = vars(self._xp) | host_inputs(side, arrays)
        self._names |= {"random": self._xp.random, "rng": self._xp.random.default_rng(7)}
        self._names |= {name: (self._session or np).asarray(a.copy()) for name, a in arrays.items()}

    def answer(self, case):
        """Chooses the case to time, too."""
        self._make_default()
        text, names = case.text if self._session else case.peer, self._names
        names["x"], names["X"] = names["v"].copy(), names["A"].copy()
        step = f"kept.append({text})" if case.is_expression else f"global x; {text}"
        exec(LOOP.format(step=step), names)
        result = eval(text, names) if case.is_expression else exec(text, names)
        return flattened((names["x"], names["X"]) if result is None else result)

    def _make_default(self):
        if self._session:
            arrayd.set_default_session(self._session)

    def time(self, waits, calls):
        self._make_default()
        wait = self._session.synchronize if self._session else int
        start = time.perf_counter()
        self._names["loop"](waits, calls, wait)
        return time.perf_counter() - start


class InCpp(contextlib.AbstractContextManager):
    """The program of surface_bench.cc."""

    def __init__(self, build, address):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        command = [build / "bin/surface_bench", address]
        self._process = subprocess.Popen(command, text=True, bufsize=1, **pipes)

    def __exit__(self, *_):
        self._process.communicate()

    def _ask(self, *words):
        print(*words, file=self._process.stdin)
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"surface_bench has ended with {self._process.wait()}")
        return float(answer)

    def load(self, _side, _arrays, folder):
        self._folder = folder
        self._ask("load", folder)

    def answer(self, case):
        """None if the case is only Python's."""
        count = int(self._ask("answer", case.text))
        return [np.load(self._folder / f"answers/{n}.npy", "r") for n in range(count)] or None

    def time(self, waits, calls):
        return self._ask("time", waits, calls)


def fault_of(case, answer, expected):
    if len(answer) != len(expected):
        return f"{len(answer)} results instead of {len(expected)}"
    if not case.has_one_answer:
        answer, expected = ([np.zeros(a.shape, a.dtype) for a in it] for it in (answer, expected))
    return next(filter(None, map(difference, answer, expected)), "")


def time_turns(contenders, size):
    """The median seconds of a call. Tiny ones share a wait, and each other has its own."""
    is_tiny = size == "tiny"

    def sample(contender, count):
        return contender.time(*((1, count) if is_tiny else (count, 1))) / count

    def turn(contender):
        """Early calls wake threads, and bring back the memory and caches that others have used."""
        seconds = sample(contender, MOST_CALLS // 10 if is_tiny else 1)
        repeats = 0 if seconds > ENOUGH_SECONDS else 1 if seconds > 2 * SAMPLE_SECONDS else 3
        for _ in range(repeats):
            seconds = sample(contender, min(max(int(SAMPLE_SECONDS / seconds), 1), MOST_CALLS))
        return seconds

    samples = {label: [] for label in contenders}
    for _ in range(ROUNDS[size]):
        for label, contender in contenders.items():
            if sum(samples[label]) < ENOUGH_SECONDS:
                samples[label].append(turn(contender))
                if label == "NumPy":
                    processes.wait_until_asleep("self")
    return {label: statistics.median(seconds) for label, seconds in samples.items()}


def time_case(run, case, size, contenders):
    """The seconds of each contender that has the case and gets it right."""
    right = {"NumPy": contenders["NumPy"]}
    expected = right["NumPy"].answer(case)
    for label, contender in contenders.items():
        if label != "NumPy" and (answer := contender.answer(case)) is not None:
            if fault := fault_of(case, answer, expected):
                progress(f"`{case.text}`, {size}, {label}: wrong answer: {fault}")
                run.wrong.append(f"`{case.text}`")
            else:
                right[label] = contender
    return time_turns(right, size)


def measure_size(run, size, contenders):
    cases = [case for case in run.chosen(CASES).values() if case.grows or size == "tiny"]
    progress(f"{len(cases)} cases on {size} inputs")
    arrays = make_inputs(SIDES[size])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "answers").mkdir()
        for key, array in arrays.items():
            np.save(folder / key, array)
        for contender in contenders.values():
            contender.load(SIDES[size], arrays, folder)
        return {case.text: time_case(run, case, size, contenders) for case in cases}


def report(run, size, seconds, labels):
    speeds = {
        label: {text: ran["NumPy"] / ran[label] for text, ran in seconds.items() if label in ran}
        for label in labels
    }
    local = [label for label in labels if label.endswith(ROUTES["socket"])]

    def worst(text):
        return min((speeds[each].get(text, np.inf) for each in local or labels), default=0)

    def row(text):
        cells = [f"{speeds[each][text]:.2f}x" if text in speeds[each] else "" for each in labels]
        return [f"`{text}`", readable(seconds[text]["NumPy"]), *cells]

    rows = [row(text) for text in sorted(seconds, key=worst)]
    means = [f"{statistics.geometric_mean(s.values()):.2f}x" if s else "" for s in speeds.values()]
    title = f"Speed over NumPy, {size} ({SIDES[size] ** 2} elements)"
    print_table([title, "NumPy", *labels], [*rows, ["Geometric mean", "", *means]])
    for label in local if size in LEAST else ():
        what = f"`surface`: speed of each of {len(speeds[label])} over NumPy, {size}, {label}"
        run.judge_each(what, speeds[label], least=LEAST[size])


def measure(run):
    options, found = run.options, {}
    with contextlib.ExitStack() as stack:
        _, addresses = stack.enter_context(processes.daemon(run.build))
        stack.callback(arrayd.set_default_session, None)
        stack.callback(gc.enable)
        gc.disable()  # As timeit does.
        ours = {}
        for route in map(ROUTES.get, options.routes):
            for language in options.languages:
                ours[f"{LANGUAGES[language]}, {route}"] = (
                    InPython(arrayd.connect(addresses[route]))
                    if language == "python"
                    else stack.enter_context(InCpp(run.build, addresses[route]))
                )
        for size in options.sizes:
            found[size] = measure_size(run, size, {"NumPy": InPython(), **ours})
            if found[size]:
                report(run, size, found[size], list(ours))
    return found
