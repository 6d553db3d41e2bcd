"""A daemon over the driver stand-in as it records an H100, and the calls that it makes there."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

# An H100's, from NVIDIA's data sheet: 132 multiprocessors of 128 lanes, and about 3 TB/s.
MULTIPROCESSORS = 132
INSTRUCTIONS_A_SECOND = 128 * 1.755e9
SECTORS_A_SECOND = 3e12 / 32 / MULTIPROCESSORS

HEADER = Path(__file__).parents[1] / "gpusim/gpusim.h"


class Sample(NamedTuple):
    kernel: str
    blocks: int
    # Of its first block, which the stand-in runs.
    instructions: int
    sectors: int

    @property
    def seconds(self):
        """An estimate that owes nothing to the back end's own, and credits no cache."""
        block = max(self.instructions / INSTRUCTIONS_A_SECOND, self.sectors / SECTORS_A_SECOND)
        return block * math.ceil(self.blocks / MULTIPROCESSORS)


class Stretch(NamedTuple):
    """What the daemon has done between two moments."""

    counts: dict[str, int]  # By the names in GpusimCounters.
    trace: list[str]

    @property
    def launches(self):
        return [line for line in self.trace if line.startswith("cuLaunchKernel")]

    @property
    def samples(self):
        found = []
        for line in self.launches:
            if "sampled=0" not in line:
                details = dict(word.split("=") for word in line.split()[1:])
                numbers = (int(details[name]) for name in Sample._fields[1:])
                found.append(Sample(details["kernel"], *numbers))
        return found


class Recorder:
    def __init__(self, folder):
        self._counters, self._trace = folder / "counters", folder / "trace"
        self._names = re.findall(r"^  uint64_t (\w+);", HEADER.read_text(), re.MULTILINE)
        self.environment = {
            "GPUSIM_RECORD": "1",
            "GPUSIM_SAMPLE": "1",
            "GPUSIM_ARCH": "200",
            "GPUSIM_COUNTERS": str(self._counters),
            "GPUSIM_TRACE": str(self._trace),
        }

    def during(self, action):
        counts, traced = np.fromfile(self._counters, np.int64), self._trace.stat().st_size
        action()
        counts = np.fromfile(self._counters, np.int64) - counts
        with self._trace.open() as trace:
            trace.seek(traced)
            lines = trace.read().splitlines()
        return Stretch(dict(zip(self._names, counts.tolist(), strict=True)), lines)
