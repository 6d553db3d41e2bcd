"""unravel_index and ravel_multi_index, against NumPy."""

import numpy as np
import pytest
from oracle import agree


@pytest.mark.compares("unravel_index")
def test_unravel_index():
    cases = [
        (7, (3, 4)),
        ([[0, 23], [5, 17]], (2, 3, 4)),
        ([0, 23, 5], (2, 3, 4), "F"),
        (np.uint8([255]), (300, 2)),
        (np.zeros(0, int), (2, 3)),
        (3, 5),
        (12, (3, 4)),
        (-1, (3, 4)),
        (0, (3, 0)),
        (1.0, (3, 4)),
        (1, (3, 4), "K"),
        (1, (2**40, 2**40)),
    ]
    for case in cases:
        agree(lambda xp, case=case: xp.unravel_index(*case), strides=False)


@pytest.mark.compares("ravel_multi_index")
def test_ravel_multi_index():
    cases = [
        ((1, 2), (3, 4)),
        (([[0], [2]], [1, 3]), (3, 4)),
        (np.int8([[100, 2], [1, 3]]), (101, 4), "raise", "F"),
        (([-1, 5], [9, -2]), (3, 4), "wrap"),
        (([-1, 5], [9, -2]), (3, 4), ("clip", "wrap")),
        ((1, 4), (3, 4)),
        ((-1, 0), (3, 4)),
        ((0, 0), (3, 0), "wrap"),
        ((1,), (3, 4)),
        ((1.0, 1), (3, 4)),
        ((1, 1), (3, 4), "bend"),
    ]
    for case in cases:
        agree(lambda xp, case=case: xp.ravel_multi_index(*case), strides=False)
