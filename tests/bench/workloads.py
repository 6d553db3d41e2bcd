"""The benchmark programs: ordinary NumPy code, written against a namespace `xp`.

Each entry of WORKLOADS is (make_inputs, program). Inputs are NumPy arrays, moved to
`xp` before the clock starts. The clock stops when every returned array is computed.
The right answer is the program's result with xp = numpy.
"""

from dataclasses import dataclass

import numpy as np

MI = 1 << 20


@dataclass
class Uniform:
    """Makes random inputs of these shapes."""

    dtype: type
    shapes: tuple

    def __call__(self):
        rng = np.random.default_rng(7)
        return [rng.uniform(0.5, 1.5, shape).astype(self.dtype) for shape in self.shapes]


def uniform(dtype, *shapes):
    return Uniform(dtype, shapes)


def chain(xp, a, b, c, d):
    return 2.5 * a + b * c - d / (1.0 + a * a)


def black_scholes(xp, spot, strike, years):
    def normal_cdf(x):
        k = 1.0 / (1.0 + 0.2316419 * xp.abs(x))
        series = k * (
            0.31938153
            + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
        )
        tail = 0.3989422804 * xp.exp(-0.5 * x * x) * series
        return xp.where(x > 0, 1.0 - tail, tail)

    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    return spot * normal_cdf(d1) - strike * xp.exp(-rate * years) * normal_cdf(d1 - spread)


def haversine(xp, lat1, lon1, lat2, lon2):
    h = (
        xp.sin((lat2 - lat1) / 2) ** 2
        + xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) / 2) ** 2
    )
    return 2 * 6371.0 * xp.asin(xp.sqrt(h))


def heat(xp, start):
    grid = start.copy()
    for _ in range(10):
        grid[1:-1, 1:-1] = 0.2 * (
            grid[1:-1, 1:-1] + grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        )
    return grid


def softmax(xp, x):
    e = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return e / xp.sum(e, axis=1, keepdims=True)


def standardize(xp, x):
    return (x - xp.mean(x, axis=0)) / xp.std(x, axis=0)


def rms_error(xp, a, b):
    return xp.sqrt(xp.mean((a - b) ** 2))


def nearest_centre(xp, points, centres):
    return xp.min(xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=2), axis=1)


def transposed_add(xp, a, b):
    return a + b.T


def small_steps(xp, position, velocity):
    for _ in range(5000):
        velocity = velocity - 0.001 * position
        position = position + 0.001 * velocity
    return position


def power_iteration(xp, matrix, vector):
    for _ in range(30):
        vector = matrix @ vector
        vector = vector / float(xp.sqrt(xp.sum(vector * vector)))
    return vector


def dense_layer(xp, x, weights, bias):
    return xp.tanh(x @ weights / 2048.0 + bias)


WORKLOADS = {
    "chain": (uniform(np.float32, *[16 * MI] * 4), chain),
    "black_scholes": (uniform(np.float32, *[8 * MI] * 3), black_scholes),
    "haversine": (uniform(np.float64, *[4 * MI] * 4), haversine),
    "heat": (uniform(np.float64, (2048, 2048)), heat),
    "softmax": (uniform(np.float32, (4096, 4096)), softmax),
    "standardize": (uniform(np.float64, (131072, 64)), standardize),
    "rms_error": (uniform(np.float32, 32 * MI, 32 * MI), rms_error),
    "nearest_centre": (uniform(np.float32, (65536, 16), (32, 16)), nearest_centre),
    "transposed_add": (uniform(np.float32, (4096, 4096), (4096, 4096)), transposed_add),
    "small_steps": (uniform(np.float64, 256, 256), small_steps),
    "power_iteration": (uniform(np.float64, (2048, 2048), 2048), power_iteration),
    "dense_layer": (uniform(np.float32, (1024, 2048), (2048, 1024), 1024), dense_layer),
}
