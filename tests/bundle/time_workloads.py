"""Checks the workloads against NumPy on a GPU, and times them beside CuPy and PyTorch.

Only a wrong answer or a failure of arrayd's gives a nonzero status; a missed target does not.
"""

import argparse
import functools
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from libraries import Host, Library, difference, open_arrayd, open_cupy, open_torch
from reduced_workloads import REDUCED
from workloads import WORKLOADS

ROUNDS = 7
TARGET_OVER_CUPY = 2.0
SAMPLE = ("chain", "heat", "dense_layer")


class Contender:
    """A library in a process of its own, clear of the others' crashes and shared objects."""

    library: Library  # Set only in that process.

    def __init__(self, opener: Callable[[], Library]) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.description = self._process.submit(self._open, opener).result()
        self.seconds: dict[str, float] = {}

    def attempt(self, name: str, inputs: list[Host], expected: Host, rounds: int) -> str:
        """Checks a workload and times `rounds` runs of it. Returns what is wrong, or nothing."""
        try:
            answer, samples = self._process.submit(self._run, name, inputs, rounds).result()
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        if fault := difference(answer, expected):
            return fault
        if samples:
            self.seconds[name] = statistics.median(samples)
        return ""

    @classmethod
    def _open(cls, opener: Callable[[], Library]) -> str:
        cls.library = opener()
        return cls.library.description

    @classmethod
    def _run(cls, name: str, inputs: list[Host], rounds: int) -> tuple[Host, list[float]]:
        library, program = cls.library, cls.library.bind(WORKLOADS[name][1])
        arrays = [library.upload(host) for host in inputs]
        for array in arrays:
            library.wait(array)
        samples = []
        # The first run compiles kernels, and does not count.
        for _ in range(1 + rounds):
            start = time.perf_counter()
            result = program(*arrays)
            library.wait(result)
            samples.append(time.perf_counter() - start)
        return library.download(result), samples[1:]


def open_peers() -> dict[str, Contender]:
    peers = {}
    for label, opener in (("CuPy", open_cupy), ("PyTorch", open_torch)):
        try:
            peers[label] = Contender(functools.partial(opener, "cuda:0"))
            print(f"{label} {peers[label].description}")
        except Exception as error:
            print(f"{label} is left out: {error}")
    return peers


def print_speedup(ours: Contender, label: str, peer: Contender) -> None:
    ratios = [
        peer.seconds[name] / own for name, own in ours.seconds.items() if name in peer.seconds
    ]
    if not ratios:
        return
    mean = statistics.geometric_mean(ratios)
    print(f"Geometric mean of {len(ratios)} workloads: {mean:.2f}x the speed of {label}.")
    if label == "CuPy" and len(ratios) == len(WORKLOADS):
        verdict = "met" if mean >= TARGET_OVER_CUPY else "MISSED"
        print(f"The target of {TARGET_OVER_CUPY:g}x CuPy is {verdict}.")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run a sample of the workloads")
    parser.add_argument("daemon_arguments", nargs="*", help="after --, for the private daemon")
    options = parser.parse_args()

    ours = Contender(
        functools.partial(open_arrayd, "private", daemon_arguments=options.daemon_arguments)
    )
    print(f"arrayd on {ours.description}; Python {sys.version.split()[0]}, NumPy {np.__version__}")
    simulated = "gpusim" in ours.description
    if simulated:
        print("This is the driver stand-in, so sizes are reduced and no speed is given.")
    else:
        print(f"Each time is the median of {ROUNDS} runs.")
    peers = {} if simulated else open_peers()

    passed = True
    for name in SAMPLE if options.quick else WORKLOADS:
        make_inputs, program = WORKLOADS[name]
        inputs = (REDUCED[name] if simulated else make_inputs)()
        expected = np.asarray(program(np, *inputs))
        cells = []
        for label, contender in {"arrayd": ours, **peers}.items():
            if fault := contender.attempt(name, inputs, expected, 0 if simulated else ROUNDS):
                cells.append(f"{label} WRONG ({fault})")
                passed = passed and contender is not ours
            elif simulated:
                cells.append(f"{label} right")
            else:
                cells.append(f"{label} right {contender.seconds[name] * 1e3:9.3f} ms")
        print(f"{name:<16}", " | ".join(cells))

    for label, peer in peers.items():
        print_speedup(ours, label, peer)
    return passed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
