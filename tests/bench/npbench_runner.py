"""What a contender's process does with one program of NPBench."""

import importlib
import pickle
import time
import warnings

import numpy as np

MOST_CALLS_IN_A_TURN = 10


def _listed(returned):
    if returned is None:
        return []
    return list(returned) if isinstance(returned, tuple | list) else [returned]


def _write(values, path):
    """Arrays get files of their own, which all the contenders then map."""
    entries = list(values)
    for place, value in enumerate(values):
        if isinstance(value, np.ndarray):
            entries[place] = path.with_name(f"{path.name} {place}.npy")
            np.save(entries[place], value)
    path.write_bytes(pickle.dumps(entries))


def _read(path):
    return [
        np.asarray(np.load(entry, mmap_mode="r")) if isinstance(entry, type(path)) else entry
        for entry in pickle.loads(path.read_bytes())
    ]


class Runner:
    """Runs a version that computes in NumPy's arrays."""

    def __init__(self, program, version):
        warnings.simplefilter("ignore")  # Some programs overflow on purpose.
        self.program, self.function = program, program.function(version)
        self.description = version

    def place(self, array):
        return np.array(array)

    def finish(self, values):
        """Returns when they are computed."""

    def make_inputs(self, preset, folder):
        _write(self.program.arguments(preset), folder / "inputs")

    def call(self, folder):
        """The seconds, the results, and the arguments as the call left them."""
        inputs = _read(folder / "inputs")
        arguments = [self.place(x) if isinstance(x, np.ndarray) else x for x in inputs]
        self.finish(arguments)
        start = time.perf_counter()
        results = _listed(self.function(*arguments))
        self.finish(results)
        return time.perf_counter() - start, results, arguments

    def take_turn(self, folder, seconds):
        """The time of each call that begins within those seconds."""
        end, samples = time.monotonic() + seconds, []
        while not samples or (time.monotonic() < end and len(samples) < MOST_CALLS_IN_A_TURN):
            samples.append(self.call(folder)[0])
        return samples

    def set_answer(self, folder):
        """A first call, whose results and changed arguments are the right ones. Its seconds."""
        seconds, results, arguments = self.call(folder)
        pairs = zip(arguments, _read(folder / "inputs"), strict=True)
        _write(results, folder / "results")
        _write([None if np.array_equal(a, b) else a for a, b in pairs], folder / "changed")
        return seconds

    def check(self, folder):
        """The seconds of a first call, and what is wrong with its answer."""
        seconds, results, arguments = self.call(folder)
        return seconds, self.fault(
            results, arguments, _read(folder / "results"), _read(folder / "changed")
        )

    def difference(self, answer, expected):
        return self.program.difference(np.asarray(answer), np.asarray(expected))

    def fault(self, results, arguments, right_results, changed):
        if len(results) != len(right_results):
            return f"{len(results)} results instead of {len(right_results)}"
        names = [f"result {n + 1}" for n in range(len(results))] + self.program.facts["input_args"]
        rows = zip(names, results + arguments, right_results + changed, strict=True)
        for name, answer, expected in rows:
            if expected is not None and (fault := self.difference(answer, expected)):
                return f"{name} has {fault}"
        return ""


class ArraydRunner(Runner):
    def __init__(self, program, address):
        self.xp = importlib.import_module("arrayd")
        self.xp.set_default_session(self.xp.connect(address, timeout=60))
        super().__init__(program, "arrayd")

    def place(self, array):
        return self.xp.asarray(array)

    def finish(self, values):
        """This computes every array that is still held, and so the changed arguments too."""
        self.xp.synchronize()

    def difference(self, answer, expected):
        answer, expected = np.asarray(answer), np.asarray(expected)
        if answer.dtype != expected.dtype:
            return f"the dtype {answer.dtype} instead of {expected.dtype}"
        return super().difference(answer, expected)


class JaxRunner(Runner):
    def __init__(self, program, version):
        self.jax = importlib.import_module("jax")
        self.jax.config.update("jax_enable_x64", True)
        super().__init__(program, version)

    def place(self, array):
        return self.jax.numpy.array(array)

    def finish(self, values):
        self.jax.block_until_ready(values)

    def fault(self, results, arguments, right_results, changed):
        """JAX changes no argument, so its versions return some of them, in any order."""
        expected = right_results + [each for each in changed if each is not None]
        found = sum(any(not self.difference(r, each) for r in results) for each in expected)
        needed = max(min(len(expected), len(results)), 1)
        return "" if found >= needed else f"only {found} of {needed} arrays agree with NumPy's"
