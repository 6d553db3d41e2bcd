"""What only running shows stays with the array that it spoils, and no check holds up a session."""

import numpy as np
import pytest
from backend import DEVICE

import arrayd as xp


def past_the_end(session):
    return session.arange(2) * 9


def badly_written(session):
    array = session.zeros(4)
    array[past_the_end(session)] = 1
    return array


READS = {
    "get": lambda a: a.get(),
    "wait": lambda a: a.wait(),
    "element": lambda a: float(a[0]),
    "view": lambda a: a[::2].get(),
    "sum": lambda a: float((a + 1).sum()),
    "join": lambda a: xp.concatenate([a, a]).get(),
    "publish": lambda a: a.publish("table"),
    "synchronize": lambda a: a.session.synchronize(),
}


@pytest.mark.parametrize("read", READS)
def test_a_failed_write_is_raised_once_and_by_its_own_array(read):
    session = xp.default_session()
    earlier = session.zeros(4)
    before = earlier + 1
    earlier[past_the_end(session)] = 1
    later = badly_written(session)
    xp.Event().record().wait()

    assert before.tolist() == session.ones(4).tolist()
    with pytest.raises(IndexError, match="index 9 is out of bounds for axis 0 with size 4"):
        READS[read](earlier)
    assert not session.published()
    assert earlier.tolist() == [0] * 4
    with pytest.raises(IndexError):
        later.get()
    session.synchronize()


def test_a_write_that_lands_takes_no_error_from_its_operand(session):
    operand, total = badly_written(session), session.ones(4)

    total += operand

    assert total.tolist() == [1] * 4
    with pytest.raises(IndexError):
        operand.get()


def test_many_failed_writes_to_one_array_are_all_counted_in_one_error(session):
    array, indices = session.zeros(4), past_the_end(session)
    for _ in range(200):
        array[indices] = 1

    with pytest.raises(IndexError, match="the first of 200 failed writes"):
        array.get()
    session.synchronize()


def test_synchronize_raises_for_arrays_that_are_gone(session):
    badly_written(session)
    badly_written(session)

    for _ in range(2):
        with pytest.raises(IndexError):
            session.synchronize()
    session.synchronize()


def test_a_failed_result_holds_its_error_for_good(session):
    failed = session.zeros(4)[past_the_end(session)]
    failed[...] = 1

    for array in (failed, failed, failed + 1, failed[:0].sum()):
        with pytest.raises(IndexError):
            array.get()


@pytest.mark.parametrize("bad", [False, True])
def test_a_write_lands_only_if_every_check_before_it_passes(session, bad):
    size = 1 << (18 if DEVICE == "cpu" else 10)
    x, target = session.arange(size), session.zeros(size, int)
    for turn in range(9):
        x = x[session.arange(size)[::-1] + int(bad and turn == 2)]

    target += x
    target[x[:2]] = -1

    expected = np.zeros(size, int)
    if bad:
        with pytest.raises(IndexError, match="the first of 2 failed writes"):
            target.wait()
    else:
        expected = np.arange(size)[::-1].copy()
        expected[-2:] = -1
    np.testing.assert_array_equal(target.get(), expected)
