"""The oracle for a kernel: the same function, run by Python for each element."""

import linecache
import math
import warnings

import numpy as np
from oracle import assert_same

import arrayd


def defined(source, name="f", **names):
    """A function of `source`, whose lines are kept as a notebook keeps those of a cell."""
    file = f"<cell {len(linecache.cache)} {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace = {"np": np, "math": math, "arrayd": arrayd, "__name__": "cell", **names}
    exec(compile(source, file, "exec"), namespace)
    return namespace[name]


def quietly(function, *arguments, **keywords):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return function(*arguments, **keywords)


def by_element(function, *arguments, **whole):
    """An array of objects for each result. An argument that is no array is passed as it is."""
    shape = np.broadcast_shapes(*map(np.shape, arguments))
    spread = [np.broadcast_to(a, shape) if isinstance(a, np.ndarray) else a for a in arguments]

    def results_at(place):
        given = [a[place] if isinstance(a, np.ndarray) else a for a in spread]
        results = function(*given, **whole)
        return results if isinstance(results, tuple) else (results,)

    rows = quietly(lambda: [*map(results_at, np.ndindex(shape))])
    return shape, [*zip(*rows, strict=True)]


def check(function, *arguments, dtypes=None, roundings=0, **whole):
    """The kernel gives Python's values. Its dtypes are `dtypes`, or else Python's promoted."""
    shape, columns = by_element(function, *arguments, **whole)
    results = arrayd.kernel(function, whole=whole)(*arguments, **whole)
    results = results if isinstance(results, tuple) else (results,)
    assert len(results) == len(columns)
    for place, (result, column) in enumerate(zip(results, columns, strict=True)):
        kinds = {type(each): each for each in column}.values()
        dtype = np.dtype(dtypes[place]) if dtypes else np.result_type(*kinds)
        expected = quietly(np.array, column, dtype).reshape(shape)
        assert_same(result.get(), expected, roundings, scale=1)
