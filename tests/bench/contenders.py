"""Each library in a process of its own. Run as a program, this is that process."""

import contextlib
import gc
import os
import pickle
import select
import subprocess
import sys
import time
from pathlib import Path

import libraries
import numpy as np
import processes
from gpu_cases import CASES
from kernel_cases import KERNELS
from workloads import WORKLOADS

PROGRAMS = {name: case[-1] for name, case in (WORKLOADS | CASES).items()} | KERNELS


class ContenderError(Exception):
    """A library is missing, has failed or has given a wrong answer."""


class Worker:
    """What a contender's process does."""

    def open(self, opener, *arguments):
        self.library = opener(*arguments)
        return self.library.description

    def load(self, name, paths):
        self.program = self.library.bind(PROGRAMS[name])
        self.inputs = [self.library.upload(np.load(path)) for path in paths]
        for array in self.inputs:
            self.library.wait(array)
        gc.collect()  # JAX holds on to the host's copies until then.

    def time(self, calls):
        """The seconds that the last call takes."""
        for _ in range(calls):
            self.result = None
            start = time.perf_counter()
            self.result = self.program(*self.inputs)
            self.library.wait(self.result)
        return time.perf_counter() - start

    def repeat(self, seconds, pause):
        """The seconds of each call that begins within that time."""
        samples, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            samples.append(self.time(calls=1))
            if pause:
                time.sleep(pause)
        return samples

    def apply(self, function, *arguments):
        return function(self.library, *arguments)

    def pick(self, places):
        return self.library.download(self.result).flat[places]

    def check(self, path):
        answer = self.library.download(self.result)
        self.result = self.inputs = None
        self.library.trim()
        return libraries.difference(answer, np.load(path))


def serve():
    worker = Worker()
    # Whatever a library prints must stay out of the answers.
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            pickle.dump((getattr(worker, method)(*arguments), ""), answers)
        except Exception as error:
            pickle.dump((None, f"{type(error).__name__}: {error}"), answers)


class Contender(contextlib.AbstractContextManager):
    """`holder` is the process that has the arrays, if that is not the library's own.

    One that owes an answer for `patience` seconds is ended.
    """

    def __init__(self, python, opener, *arguments, holder=None, on_gpu=False, patience=None):
        self._on_gpu, self._patience = on_gpu, patience
        try:
            self._process = subprocess.Popen(
                [python, Path(__file__)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        except OSError as error:
            raise ContenderError(error) from error
        self._holder = holder or self._process.pid
        try:
            self.description = self._ask("open", opener, *arguments)
        except ContenderError:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def load(self, name, paths):
        self._ask("load", name, paths)

    def watch_memory(self):
        processes.forget_peak(self._holder)
        self._loaded = self._peak_without_code()

    def time(self, calls):
        return self._ask("time", calls)

    def repeat(self, seconds, pause=0):
        return self._ask("repeat", seconds, pause)

    def apply(self, function, *arguments):
        """Calls a module's function with the library and the arguments, in that process."""
        return self._ask("apply", function, *arguments)

    def memory_rise(self):
        """How far resident memory has been above what it was at `watch_memory`."""
        return max(self._peak_without_code() - self._loaded, 0)

    def pick(self, places):
        """The elements of the last result at these row-major places."""
        return self._ask("pick", places)

    def check(self, path):
        """Compares the last result with a file, and drops the arrays."""
        if fault := self._ask("check", path):
            raise ContenderError(f"wrong answer: {fault}")

    def _peak_without_code(self):
        return processes.memory(self._holder, "VmHWM") - processes.memory(self._holder, "RssFile")

    def _ask(self, method, *arguments):
        try:
            pickle.dump((method, arguments), self._process.stdin)
            self._process.stdin.flush()
            if not select.select([self._process.stdout], [], [], self._patience)[0]:
                self._process.kill()
                raise ContenderError(f"no answer within {self._patience:g} s")
            answer, fault = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            raise ContenderError(f"its process ended with {self._process.wait()}") from None
        if fault:
            raise ContenderError(fault)
        for pid in () if self._on_gpu else {self._process.pid, self._holder}:
            processes.wait_until_asleep(pid)
        return answer


if __name__ == "__main__":
    serve()
