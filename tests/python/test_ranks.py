"""Partitions, medians and quantiles of lines that are long enough to be selected from."""

import numpy as np
import pytest

import arrayd as xp

LONG = 2051


def lines(dtype, shape=(3, LONG), gaps=0):
    random = np.random.default_rng(5)
    host = (random.random(shape) * 200 - 70).astype(dtype)
    host[0, random.choice(LONG, gaps, replace=False)] = np.nan if gaps else 0
    return host


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i4", "i1", "c8"])
@pytest.mark.parametrize("kth", [0, -10, [1000, 3, 1000], range(0, 2000, 100)], ids=str)
def test_a_partition_splits_each_line_at_every_kth(dtype, kth):
    host = lines(dtype, gaps=20 if dtype[0] == "f" else 0).T
    ordered = np.sort(host, 0)
    a = xp.asarray(host)

    parts, positions = xp.partition(a, kth, 0), xp.argpartition(a, kth, 0)

    assert parts.strides == np.partition(host, kth, 0).strides
    assert (np.arange(LONG) == np.sort(positions.get(), 0).T).all()
    for result in parts.get(), np.take_along_axis(host, positions.get(), 0):
        for k in np.ravel(kth) % LONG:
            np.testing.assert_array_equal(result[k], ordered[k])
            np.testing.assert_array_equal(np.sort(result[:k], 0), ordered[:k])
        np.testing.assert_array_equal(np.sort(result, 0), ordered)


@pytest.mark.parametrize(("dtype", "gaps"), [("f8", 0), ("f8", 1), ("f4", 30), ("i8", 0)])
@pytest.mark.parametrize("axis", [1, None])
@pytest.mark.parametrize("keepdims", [False, True])
def test_medians_and_quantiles_are_numpys(dtype, gaps, axis, keepdims):
    host = lines(dtype, (4, LONG), gaps)

    def summaries(module, a):
        options = {"axis": axis, "keepdims": keepdims}
        return [
            module.median(a, **options),
            module.nanmedian(a, **options),
            module.quantile(a, 0.3, **options),
            module.quantile(a, 1, **options),
            module.percentile(a, [[0, 25], [99.9, 100]], **options),
            module.quantile(a, np.linspace(0, 1, 9), **options),
        ]

    for ours, theirs in zip(summaries(xp, xp.asarray(host)), summaries(np, host), strict=True):
        np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True)


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_a_line_of_nothing_but_nan_has_no_median():
    host = lines("f8", gaps=LONG)

    np.testing.assert_array_equal(xp.nanmedian(xp.asarray(host), 1).get(), np.nanmedian(host, 1))


@pytest.mark.parametrize("summary", [xp.median, xp.nanmedian, lambda a: xp.quantile(a, [0.1, 0.5])])
def test_a_summary_makes_no_sorted_copy(session, summary):
    a = session.asarray(lines("f8", (20, LONG))).wait()

    summary(a).wait()

    assert session.stats()["bytes_allocated"] < 1.5 * a.nbytes
