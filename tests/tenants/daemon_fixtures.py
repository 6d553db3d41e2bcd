"""Daemons and proxies that end with their test. A folder's pytest.ini loads this plugin."""

import contextlib
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("daemons", "wire")

from daemons import Daemon  # noqa: E402
from proxy import Proxy  # noqa: E402


@contextlib.contextmanager
def _daemons():
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            # pytest's own folders are too deep for a socket's path.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="arrayd-"))
            daemon = stack.enter_context(Daemon(Path(folder), *flags, **options))
            daemon.start()
            return daemon

        yield start


@pytest.fixture
def start():
    """Starts a daemon; takes the arguments of Daemon after its folder."""
    with _daemons() as start:
        yield start


@pytest.fixture(scope="module")
def start_for_module():
    with _daemons() as start:
        yield start


@pytest.fixture
def daemon(start):
    return start()


@pytest.fixture
def proxy_to():
    """Starts a Proxy to an address."""
    with contextlib.ExitStack() as stack:
        yield lambda address: stack.enter_context(Proxy(address))
