"""Fills the whole GPU, so nothing else may use it meanwhile."""

from ctypes import byref, c_size_t, c_void_p

import cuda_peer
import numpy as np
import pytest

PARTS = 32


@pytest.mark.parametrize("taken_parts", [0, 1], ids=["alone", "beside another program"])
def test_tenants_that_hold_more_than_the_card_get_right_answers(daemon, taken_parts):
    sessions = [daemon.connect(tenant) for tenant in ("alice", "bob")]
    free, total, taken = c_size_t(), c_size_t(), c_void_p()
    with cuda_peer.context():
        cuda_peer.call("cuMemGetInfo_v2", byref(free), byref(total))
        part_bytes = total.value // PARTS
        # The daemon has counted on this memory, so now the driver refuses before the pool does.
        cuda_peer.call("cuMemAlloc_v2", byref(taken), c_size_t(1 + taken_parts * part_bytes))
    length = part_bytes // 8

    held = [
        (sessions[number % 2].arange(length, dtype=np.int64) + number).wait()
        for number in range(PARTS + 1)
    ]

    assert sessions[0].stats()["bytes_spilled_now"] > 0
    # From the last, so that only those that were spilled have to move.
    for number, array in reversed(list(enumerate(held))):
        assert int(array.sum()) == length * (length - 1) // 2 + length * number
        assert array[-2:].tolist() == [length - 2 + number, length - 1 + number]
    with cuda_peer.context():
        cuda_peer.call("cuMemFree_v2", taken)
