"""The commands that pip puts on PATH. Each becomes the program of its name in the package arrayd.

They stand apart from that package so as not to wait for NumPy to be imported.
"""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).parent.with_name("arrayd") / name
    os.execv(program, (program, *sys.argv[1:]))


def arrayd() -> NoReturn:
    _become("arrayd")


def arrayctl() -> NoReturn:
    _become("arrayctl")
