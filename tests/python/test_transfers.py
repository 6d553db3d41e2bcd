"""Watching and cancelling transfers, by either route."""

import contextlib
import os
import signal
import socket
import struct
from pathlib import Path

import numpy as np
import pytest

import arrayd as xp

# More than the ring or a socket holds.
HOST = np.arange(6_000_000, dtype=np.int32)


@pytest.fixture(scope="module", params=["shared", "streamed"])
def route(request):
    return request.param


@pytest.fixture(scope="module")
def remote(connect, route):
    first = connect()  # The daemon lasts as long as this does.
    if route == "streamed":
        Path(first.address.removeprefix("unix:") + ".fd").unlink()
    yield xp.connect(first.address)


@contextlib.contextmanager
def stopped(session):
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(session.address.removeprefix("unix:"))
        pid, _, _ = struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    os.kill(pid, signal.SIGSTOP)
    os.waitid(os.P_PID, pid, os.WSTOPPED)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_progress_ends_with_every_byte_and_stats_name_the_route(remote, route):
    before = remote.stats()

    a = remote.to_gpu_async(HOST)
    back = a.get_async()

    for transfer in (xp.transfer_to(a), xp.transfer_to(back), a.set_async(HOST)):
        transfer.wait()
        assert isinstance(transfer, xp.Transfer)
        assert transfer.query()
        assert transfer.progress() == (HOST.nbytes, HOST.nbytes)
        assert not transfer.cancel()
    assert np.array_equal(back, HOST)
    for name, times in ((f"bytes_uploaded_{route}", 2), (f"bytes_downloaded_{route}", 1)):
        assert remote.stats()[name] - before[name] == times * HOST.nbytes


def test_a_cancelled_upload_leaves_an_error_in_its_array(remote):
    with stopped(remote):
        a = remote.to_gpu_async(HOST)
        assert xp.transfer_to(a).progress()[0] < HOST.nbytes
        assert xp.transfer_to(a).cancel()

    with pytest.raises(RuntimeError, match="cancelled"):
        a[:1].get()


def test_a_cancelled_set_changes_nothing(remote):
    a = remote.to_gpu(HOST)
    with stopped(remote):
        transfer = a.set_async(HOST + 1)
        assert transfer.cancel()

    with pytest.raises(RuntimeError, match="cancelled"):
        transfer.wait()
    assert np.array_equal(a.get(), HOST)


@pytest.mark.parametrize("direct", [True, False])
def test_a_cancelled_download_is_raised_once(remote, direct):
    a = remote.to_gpu(HOST)
    with stopped(remote):
        back = a.get_async()
        transfer = xp.transfer_to(back)
        assert transfer.cancel()

    with pytest.raises(RuntimeError, match="cancelled"):
        transfer.wait() if direct else remote.synchronize()
    remote.synchronize()


def test_other_arrays_have_nothing_under_way():
    vectors = np.zeros(2, xp.vec.float2)
    for array in (np.ones(2), xp.ones(2), xp.to_gpu_async(vectors)):
        assert xp.transfer_to(array).progress() == (16, 16)
        assert not xp.transfer_to(array).cancel()
    with pytest.raises(TypeError, match="list"):
        xp.transfer_to([1])
