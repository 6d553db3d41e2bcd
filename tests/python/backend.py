"""The back end under test."""

import os
from pathlib import Path

DEVICE = os.environ.get("ARRAYD_TEST_DEVICE", "cpu")


def daemon_flags(state):
    """For a daemon on that back end, whose state folder shares the suites' compiled kernels."""
    kernels = state / "kernels"
    if (cache := os.environ.get("ARRAYD_TEST_KERNEL_CACHE")) and not kernels.exists():
        kernels.symlink_to(Path(cache))
    return ["--device", DEVICE, "--state-dir", str(state)]
