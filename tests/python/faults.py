"""Fails each allocation of a program in turn, and insists on NumPy's values or an error.

The oracle does this for the first comparisons at each place in a test that claims names, so the
gate of test_surface.py extends it to every public function.
"""

import contextlib
import itertools

import arrayd

NEVER = 2**62


def fail_allocation(number):
    """A daemon started with ARRAYD_INJECT_FAULTS fails that one from now, counting from 0."""
    arrayd.default_session().pool("fail allocation", number)


def faults_so_far():
    return arrayd.stats()["faults_injected"]


def read(array):
    """The elements, or None for a MemoryError."""
    with contextlib.suppress(MemoryError):
        return array.get()


def run_with_fault(number, run, bases):
    """The results, or None if the call raised, and a first reading of them and of the bases."""
    results = None
    fail_allocation(number)
    try:
        with contextlib.suppress(MemoryError):
            results = run()
        arrays = {id(each): each for each in (*(results or ()), *bases) if is_ours(each)}
        readings = {key: read(array) for key, array in arrays.items()}
    finally:
        fail_allocation(NEVER)
    failed_buffers = {arrays[key].gpudata for key in arrays if readings[key] is None}
    return results, readings, failed_buffers


def is_ours(value):
    return isinstance(value, arrayd.GPUArray | arrayd.Scalar)


def drop_unseen_errors():
    while True:
        with contextlib.suppress(MemoryError):
            return arrayd.synchronize()


def fail_each_allocation(prepare, expected, expected_bases, check):
    """`prepare()` gives the program on new arguments, and their buffers. Counts the faults."""
    for number in itertools.count():
        run, bases = prepare()
        originals = [base.get() for base in bases]
        before = faults_so_far()
        results, first, failed_buffers = run_with_fault(number, run, bases)
        try:
            unwritten = set()
            for base, original, final in zip(bases, originals, expected_bases, strict=True):
                if results is None or base.gpudata in failed_buffers:
                    # A failed write changes nothing, and the array is usable again.
                    unwritten.add(base.gpudata)
                    check_either(check, base.get(), final, original)
                else:
                    check(first[id(base)], final)
            for ours, theirs in zip(results, expected, strict=True) if results is not None else ():
                if not is_ours(ours):
                    assert repr(ours) == repr(theirs)
                elif ours.gpudata not in unwritten:
                    for reading in first[id(ours)], read(ours):
                        if reading is not None:
                            check(reading, theirs)
        except AssertionError as error:
            error.add_note(f"after allocation {number} had failed")
            raise
        finally:
            drop_unseen_errors()
        if faults_so_far() == before:
            return number


def check_either(check, actual, one, other):
    try:
        check(actual, one)
    except AssertionError:
        check(actual, other)
