"""What every measurement on a GPU starts with: a daemon, its clients, the peers and the inputs."""

import contextlib
import functools
import os
import sys
import tempfile
from pathlib import Path

import libraries
import processes
from contenders import Contender, ContenderError
from gpu_cases import CASES
from races import prepare, side_by_side

TENANTS = [f"client{number}" for number in range(8)]
OPENERS = {
    "CuPy": libraries.open_cupy,
    "jax.jit": libraries.open_jax,
    "torch.compile": libraries.open_compiled_torch,
}
REHEARSED_SIZE = 64
# NumPy's answer to the largest workload takes about this much.
BYTES_PER_THREAD = 10 << 30


def spare_threads():
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // BYTES_PER_THREAD))


def open_peer(run, label):
    if run.is_rehearsal:
        return Contender(sys.executable, libraries.open_numpy, on_gpu=True)
    try:
        return Contender(run.peers_python, OPENERS[label], run.device, on_gpu=True)
    except ContenderError as error:
        sys.exit(f"{label} cannot be used: {error}")


@contextlib.contextmanager
def open_peers(run, labels):
    with contextlib.ExitStack() as stack:
        yield side_by_side(lambda label: stack.enter_context(open_peer(run, label)), labels)


@contextlib.contextmanager
def inputs_folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def prepare_all(makers, folder):
    trials = side_by_side(lambda n: prepare(n, makers[n](), folder), makers, spare_threads())
    return dict(zip(makers, trials, strict=True))


def prepare_cases(run, names, folder):
    def maker(size, make_inputs, _):
        return functools.partial(make_inputs, REHEARSED_SIZE if run.is_rehearsal else size)

    return prepare_all({name: maker(*CASES[name]) for name in names}, folder)


class Arena(contextlib.ExitStack):
    """A daemon with this further environment. Its clients end with it."""

    def __init__(self, run, environment=None):
        super().__init__()
        self._run = run
        self.address, self.tokens = self.enter_context(
            processes.daemon_of(TENANTS, run.build, run.device, environment=environment)
        )

    def clients(self, count):
        """Each is a process, and a tenant."""
        clients = side_by_side(self._client, TENANTS[:count])
        device = clients[0].description
        if ("gpusim" in device) != self._run.is_rehearsal:
            sys.exit("the driver stand-in says nothing about speed, and --rehearse is only for it")
        if device not in self._run.machine:
            self._run.machine += f". The device is {device}"
        return clients

    def _client(self, tenant):
        token = self.tokens[tenant]
        return self.enter_context(
            Contender(sys.executable, libraries.open_arrayd, self.address, token, on_gpu=True)
        )
