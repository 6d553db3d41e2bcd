"""A client that keeps sending endless loops and ever new large kernels, until its input closes."""

import importlib
import itertools
import os
import sys
import tempfile
import threading
from pathlib import Path

import arrayd as xp

# Five statements each, so near the limit of 4,096.
LARGE_LINES = 700


def endless(x):
    while x >= 0:
        x = x * 0.5 + 1
    return x


def large(number, folder):
    lines = [f"        x = abs(x * 0.5 - {number}.{line}) + turn" for line in range(LARGE_LINES)]
    source = ["def large(x):", "    for turn in range(1000):", *lines, "    return x", ""]
    Path(folder, f"large{number}.py").write_text("\n".join(source))
    importlib.invalidate_caches()
    return importlib.import_module(f"large{number}").large


def send(functions, count):
    session = xp.connect(os.environ["ADDRESS"], token=os.environ["TOKEN"])
    x = session.ones(count)
    for function in functions:
        try:
            xp.kernel(function)(x).wait()
            outcome = "ended"
        except ValueError as error:
            outcome = "stopped" if "steps" in str(error) else str(error)
        # One write, so that the threads' lines do not mix.
        os.write(sys.stdout.fileno(), f"{outcome}\n".encode())


def main():
    with tempfile.TemporaryDirectory() as folder:
        sys.path.append(folder)
        for first in range(2):
            programs = (large(number, folder) for number in itertools.count(first, 2))
            for work in ((itertools.repeat(endless), 1 << 20), (programs, 1 << 10)):
                threading.Thread(target=send, args=work, daemon=True).start()
        sys.stdin.read()


if __name__ == "__main__":
    main()
