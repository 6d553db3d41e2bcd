"""Functions of scalars with loops and branches of their own, as users' kernels are written."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


def mandelbrot(re, im):
    x = y = 0.0
    for turn in range(256):
        if x * x + y * y > 4.0:
            return turn
        x, y = x * x - y * y + re, 2.0 * x * y + im
    return 256


def mandelbrot_inputs(count):
    side = math.isqrt(count)
    return np.linspace(-2.1, 0.7, side)[None, :], np.linspace(-1.2, 1.3, side)[:, None]


MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
SPARE_BITS = np.uint64(11)


def barrier_paths(state):
    """A call option's payoff on one random path, which ends when it falls to a barrier."""
    price = 100.0
    for _ in range(64):
        state = state * MULTIPLIER + INCREMENT
        radius = math.sqrt(-2.0 * math.log((float(state >> SPARE_BITS) + 1.0) * 2.0**-53))
        state = state * MULTIPLIER + INCREMENT
        angle = float(state >> SPARE_BITS) * (2.0 * math.pi * 2.0**-53)
        price *= math.exp(0.0002 + 0.03 * radius * math.cos(angle))
        if price < 85.0:
            return 0.0
    return max(price - 100.0, 0.0)


def barrier_inputs(count):
    return (np.random.default_rng(1).integers(1 << 64, size=count, dtype=np.uint64),)


def newton(a, b):
    """The real root of x**3 + a * x = b."""
    x = b
    for _ in range(100):
        step = (x * x * x + a * x - b) / (3.0 * x * x + a)
        x -= step
        if abs(step) <= 1e-13 * abs(x):
            break
    return x


def newton_inputs(count):
    random = np.random.default_rng(2)
    return random.uniform(0.1, 10, count), random.uniform(-100, 100, count)


def interpolate(x, knots, values):
    low, high = 0, len(knots) - 1
    if x <= knots[low]:
        return values[low]
    if x >= knots[high]:
        return values[high]
    while high - low > 1:
        middle = (low + high) // 2
        if knots[middle] <= x:
            low = middle
        else:
            high = middle
    share = (x - knots[low]) / (knots[high] - knots[low])
    return values[low] + share * (values[high] - values[low])


def interpolate_inputs(count):
    random = np.random.default_rng(3)
    knots = np.sort(random.uniform(0, 1, 4000))
    return random.uniform(-0.02, 1.02, count), knots, np.sin(9 * knots)


def csr_product(start, stop, columns, entries, vector):
    total = 0.0
    for k in range(start, stop):
        total += entries[k] * vector[columns[k]]
    return total


def csr_inputs(count):
    """About 16 entries in a row, mostly near the diagonal."""
    random = np.random.default_rng(4)
    lengths = random.integers(1, 32, count)
    bounds = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    offsets = random.normal(0, 2000, bounds[-1]).astype(np.int64)
    columns = ((np.repeat(np.arange(count), lengths) + offsets) % count).astype(np.int32)
    return bounds[:-1], bounds[1:], columns, random.random(columns.size), random.random(count)


def ray_march(u, v):
    """How far a ray goes until it meets a ball, a ring or the floor."""
    scale = 1.0 / math.sqrt(u * u + v * v + 2.25)
    dx, dy, dz = u * scale, v * scale, 1.5 * scale
    travelled = 0.0
    for _ in range(128):
        x, y, z = dx * travelled, 1.0 + dy * travelled, dz * travelled - 4.0
        ball = math.sqrt((x + 1.0) ** 2 + (y - 1.0) ** 2 + z * z) - 0.9
        around = math.sqrt((x - 1.2) ** 2 + z * z) - 0.8
        ring = math.sqrt(around * around + (y - 0.6) ** 2) - 0.25
        distance = min(ball, ring, y)
        if distance < 1e-4:
            break
        travelled += distance
        if travelled > 30.0:
            return 30.0
    return travelled


def ray_inputs(count):
    side = math.isqrt(count)
    return np.linspace(-1, 1, side)[None, :], np.linspace(-1, 1, side)[:, None]


@dataclass(frozen=True)
class Case:
    function: Callable[..., Any]
    inputs: Callable[[int], tuple[np.ndarray, ...]]
    count: int  # Of elements, at full size.
    whole: tuple[str, ...] = ()  # The last parameters.

    def __call__(self, xp, *arrays):
        return kernel_of(xp, self)(*arrays)

    def by_element(self, inputs, places):
        """What Python itself makes of the elements at these row-major places."""
        spread = len(inputs) - len(self.whole)
        elements = [array.flat[places] for array in np.broadcast_arrays(*inputs[:spread])]
        with np.errstate(over="ignore"):
            each = zip(*elements, strict=True)
            return np.array([self.function(*element, *inputs[spread:]) for element in each])


@functools.cache
def kernel_of(xp, case):
    return xp.kernel(case.function, whole=case.whole)


KERNELS = {
    "mandelbrot": Case(mandelbrot, mandelbrot_inputs, 1 << 20),
    "barrier_paths": Case(barrier_paths, barrier_inputs, 1 << 17),
    "newton": Case(newton, newton_inputs, 1 << 21),
    "interpolate": Case(interpolate, interpolate_inputs, 1 << 21, ("knots", "values")),
    "csr_product": Case(csr_product, csr_inputs, 1 << 19, ("columns", "entries", "vector")),
    "ray_march": Case(ray_march, ray_inputs, 1 << 19),
}
