"""Views with chosen strides, and questions about the memory of arrays."""

import io
import pickle

import numpy as np
import pytest
from backend import DEVICE
from calls import calling, each
from hypothesis import given
from hypothesis import strategies as st
from oracle import Sample, agree, assert_same
from samples import DTYPES, WRITABLE, arrays, axes_of, axis_of, shapes, slices, values

import arrayd
from arrayd.lib.stride_tricks import as_strided, sliding_window_view

GRID = Sample(np.arange(24.0).reshape(4, 6))
SECOND_ROW = Sample(GRID.base, "row", lambda xp, base: base[1])


@pytest.mark.compares("lib.stride_tricks.sliding_window_view")
@given(st.data(), arrays())
def test_sliding_window_view(data, a):
    axes = data.draw(axes_of(a.host.ndim))
    count = a.host.ndim if axes is None else np.size(axes)
    window = data.draw(st.tuples(*[st.sampled_from([2, 1, 2, 1, 3, 0, -1])] * count))

    agree(calling("lib.stride_tricks.sliding_window_view", window, axes), a)


def test_windows_are_views_that_numpy_finds_and_that_can_be_reduced():
    line = arrayd.arange(6.0) * 2

    windows = np.lib.stride_tricks.sliding_window_view(line, 3)
    line[0] = 30

    assert_same(windows.mean(axis=-1), [12.0, 4, 6, 8])


def test_only_windows_that_do_not_overlap_can_be_written():
    line = arrayd.zeros(4)
    windows = sliding_window_view(line, 2, writeable=True)

    windows[::2] = [1, 2]

    for refused in windows, sliding_window_view(line, 2)[0]:
        with pytest.raises(ValueError, match=r"read-only|overlap|more than once|repeat"):
            refused[...] = 7
    assert line.tolist() == [1, 2, 1, 2]


@pytest.mark.compares("lib.stride_tricks.as_strided")
def test_as_strided():
    for layout in (
        (),
        ((2, 3),),
        ((3, 3), (8, 8)),
        ((2, 4), (-48, 0)),
        (None, (16,)),
        ((2,), (8, 8)),
    ):
        agree(calling("lib.stride_tricks.as_strided", *layout), SECOND_ROW)


@pytest.mark.parametrize(
    "layout",
    [((19,), (8,)), ((8,), (-8,)), ((2,), (4,)), ((3, 3), (2**62, 2**62)), ((-1,), (8,))],
    ids=["past the end", "before the start", "misaligned", "overflowing", "negative"],
)
def test_as_strided_stays_within_the_buffer(layout):
    with pytest.raises(ValueError, match="as_strided"):
        as_strided(arrayd.asarray(GRID.base)[1], *layout)


@pytest.mark.compares("rollaxis", "dsplit")
@given(st.data(), shapes(2, 4))
def test_rollaxis_and_dsplit(data, shape):
    a, rank = data.draw(arrays(shape=shape)), len(shape)

    agree(calling("rollaxis", data.draw(axis_of(rank)), data.draw(axis_of(rank + 1))), a)
    agree(calling("dsplit", data.draw(st.sampled_from([1, 2, [1], [1, 3]]))), a)


@each("may_share_memory", "shares_memory")
@given(keys=st.tuples(*[slices(4), slices(6)] * 2), work=st.sampled_from([(), (), (0,), (-1,)]))
def test_whether_views_share_memory(name, keys, work):
    # NumPy gives up on an exact answer that may take no work.
    work = (-1,) if (name, work) == ("shares_memory", (0,)) else work

    def program(xp, a):
        ask, first, second = getattr(xp, name), a[keys[:2]], a[keys[2:]]
        others = second, second.T, second.copy(), a.view("u1")[1, 3::16], a[0, 0], np.ones(3), [1]
        return tuple(ask(first, other, *work) for other in others)

    agree(program, GRID)


def test_sharing_is_exact_for_strides_that_have_nothing_in_common():
    host, rng = np.zeros(10**6, "u1"), np.random.default_rng(1)
    ours, answers = arrayd.asarray(host), []

    for _ in range(20):
        start, strides = rng.integers(1, 9999), rng.integers(9000, 40000, (2, 4)).tolist()
        for xp, a in (np, host), (arrayd, ours):
            view = xp.lib.stride_tricks.as_strided
            pair = view(a, (4,) * 4, strides[0]), view(a[start:], (4,) * 4, strides[1])
            answers.append(np.shares_memory(*pair))

    assert answers[::2] == answers[1::2]
    assert set(answers) == {False, True}


def test_a_host_array_shares_memory_only_with_the_array_that_it_maps():
    a = arrayd.zeros(6)
    assert not np.may_share_memory(np.zeros(6), a)

    if DEVICE == "cpu":
        mapped = a.map()
        assert np.shares_memory(mapped[:3], a[2:])
        assert not np.shares_memory(a[3:], mapped[:3])


def test_the_base_is_the_very_array_and_outlives_its_first_object():
    a = arrayd.arange(6)
    view = a[1:].reshape(5, 1).T

    assert view.base is a
    a.shape = 2, 3
    assert view.base.shape == (6,)
    del a
    other = arrayd.zeros(2)  # It takes the place of a dead object.
    assert view.base is not other
    assert view.base.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.compares("ndarray.base", "isfortran", "require", "asarray_chkfinite")
@given(
    arrays(layouts=WRITABLE),
    st.sets(st.sampled_from(["C", "F", "W", "O", "aligned", "E"]), max_size=2),
)
def test_demands_on_memory(a, flags):
    def program(xp, a):
        result = xp.require(a, requirements=flags)
        return result, result is a, xp.isfortran(a), a[...].base is None, a.copy().base is None

    agree(program, a, strides=False)
    agree(lambda xp, a: xp.require(a.diagonal(), None, flags), GRID, strides=False)
    agree(calling("require", "c16", flags), a, strides=False)
    agree(calling("asarray_chkfinite"), a)


def test_the_base_of_a_view_is_the_whole_array():
    a = arrayd.arange(4)

    a[1:][1:].base[0] = 9

    assert a.tolist() == [9, 1, 2, 3]
    assert (a.flags.owndata, a[1:].flags["OWNDATA"], a.sum().base) == (True, False, None)


@pytest.mark.compares("ndarray.byteswap")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_byteswap(dtype):
    def program(xp, a):
        swapped = a[:, ::2].byteswap()
        return swapped.view("u1"), swapped.byteswap(), a.T.byteswap().strides

    a = Sample(values(dtype, (2, 3), 0, special=False))
    agree(program, a)
    agree(lambda xp, a: a.byteswap(inplace=True) is a, a)


@pytest.mark.compares("ndarray.dump", "ndarray.dumps", "ndarray.tofile", "flatiter")
def test_writing_elements_to_files(tmp_path):
    def program(xp, a):
        stream = io.BytesIO()
        a.dump(stream)
        a.dump(tmp_path / "pickle")
        a.T.tofile(tmp_path / "raw")
        a.tofile(tmp_path / "text", sep=",", format="%.1f")
        pickles = a.dumps(), stream.getvalue(), (tmp_path / "pickle").read_bytes()
        files = (tmp_path / "raw").read_bytes(), (tmp_path / "text").read_text()
        return *map(pickle.loads, pickles), *files, isinstance(a.flat, xp.flatiter)

    agree(program, GRID)
