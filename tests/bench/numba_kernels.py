"""Each of kernel_cases in a parallel loop, as Numba's users write one."""

import numba
import numpy as np


def over_grid(function, dtype):
    @numba.njit(parallel=True)
    def run(across, down):
        out = np.empty((down.size, across.size), dtype)
        for row in numba.prange(down.size):
            for column in range(across.size):
                out[row, column] = function(across[0, column], down[row, 0])
        return out

    return run


def over_one(function):
    @numba.njit(parallel=True)
    def run(a, *whole):
        out = np.empty(a.size)
        for i in numba.prange(a.size):
            out[i] = function(a[i], *whole)
        return out

    return run


def over_two(function):
    @numba.njit(parallel=True)
    def run(a, b, *whole):
        out = np.empty(a.size)
        for i in numba.prange(a.size):
            out[i] = function(a[i], b[i], *whole)
        return out

    return run


LOOPS = {
    "mandelbrot": lambda function: over_grid(function, np.int64),
    "barrier_paths": over_one,
    "newton": over_two,
    "interpolate": over_one,
    "csr_product": over_two,
    "ray_march": lambda function: over_grid(function, np.float64),
}


def parallel(case):
    """It divides as NumPy does, and so has no test for zero to slow it."""
    return LOOPS[case.function.__name__](numba.njit(case.function, error_model="numpy"))
