"""A plugin for pytest that shows, with each failure, the logs of the private daemons that run."""

import contextlib
from pathlib import Path

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    # The client keeps each log in a file in memory.
    for descriptor in Path("/proc/self/fd").iterdir() if report.failed else ():
        with contextlib.suppress(OSError):  # It has been closed.
            if "memfd:arrayd-log" in str(descriptor.readlink()):
                log = descriptor.read_text(errors="replace")[-4000:]
                report.sections.append(("The log of a private daemon", log or "It is empty."))
    return report
