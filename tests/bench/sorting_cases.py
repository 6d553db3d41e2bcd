"""Sorts, searches and counts. Each case is (make_inputs, program), as in workloads.py."""

import numpy as np

SIZE = 4 << 20


def scattered(dtype, length=SIZE):
    """Rows of `length` values that nearly all differ."""
    values = np.random.default_rng(7).uniform(-1e15, 1e15, SIZE // length * length).astype(dtype)
    return values if length == SIZE else values.reshape(-1, length)


def sort(dtype, length=SIZE):
    return lambda: [scattered(dtype, length)], lambda xp, a, **how: xp.sort(a, **how)


def argsort(dtype, length=SIZE):
    return lambda: [scattered(dtype, length)], lambda xp, a, **how: xp.argsort(a, **how)


def searchsorted(dtype, length):
    def make():
        keys = scattered(dtype)
        return [np.sort(keys[:length]), keys[-SIZE // 4 :]]

    return make, lambda xp, edges, keys, **_: xp.searchsorted(edges, keys)


def bincount(bins, weighted=False):
    def make():
        rng = np.random.default_rng(7)
        # Sums of whole numbers are exact, whatever their order.
        weights = [rng.integers(0, 100, SIZE).astype(np.float64)] if weighted else []
        return [rng.integers(0, bins, SIZE), *weights]

    return make, lambda xp, *operands, **_: xp.bincount(*operands)


DTYPES = ("float32", "float64", "int64")

# With stable=True, NumPy's answer is the only right one.
CASES = {
    **{f"{case.__name__} {dtype}": case(dtype) for case in (sort, argsort) for dtype in DTYPES},
    **{
        f"{case.__name__} {dtype}, rows of {length}": case(dtype, length)
        for case in (sort, argsort)
        for dtype, length in (("float64", 10), ("float32", 100), ("int64", 1000))
    },
    "searchsorted float32, in 1000": searchsorted("float32", 1000),
    "searchsorted float64, in 4 Mi": searchsorted("float64", SIZE),
    "searchsorted int64, in 64 Ki": searchsorted("int64", 64 << 10),
    "bincount, 1000 bins": bincount(1000),
    "bincount with weights, 1000 bins": bincount(1000, weighted=True),
    "bincount, 1 Mi bins": bincount(1 << 20),
}
