"""Seeded random kernels give what the same Python function gives for each element."""

import os

import numpy as np
import pytest
from backend import DEVICE
from by_element import check, defined, quietly
from random_kernels import TABLE, RandomKernel, samples

SEEDS = int(os.environ.get("ARRAYD_TEST_EXAMPLES", 120 if DEVICE == "cpu" else 6))
ELEMENTS = 70


def has_answer(function, element):
    try:
        quietly(function, *element, TABLE)
    except ZeroDivisionError:  # Of Python's own numbers.
        return False
    return True


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_kernel_gives_pythons_results(seed):
    for attempt in range(10):
        program = RandomKernel(f"{seed} {attempt}")
        function, generator = defined(program.source), np.random.default_rng(seed)
        columns = [samples(kind, ELEMENTS, generator) for kind in program.kinds]
        kept = [has_answer(function, element) for element in zip(*columns, strict=True)]
        if sum(kept) > ELEMENTS // 4:
            break
    print(program.source)

    check(function, *(each[kept] for each in columns), dtypes=program.dtypes, table=TABLE)
