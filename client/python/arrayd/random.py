"""Seeded random numbers, drawn on the device.

A seed gives the same bits on every device and in every release, but not NumPy's. Where NumPy gives
a Python number, these give a Scalar.
"""

import operator
import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arguments import Array, Integers, axes, native_dtype
from ._devices import DeviceLike, session_for
from ._operands import upload
from ._upload import holds_arrays

__all__ = [
    "Generator",
    "RandomState",
    "choice",
    "default_rng",
    "exponential",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "seed",
    "shuffle",
    "standard_normal",
    "uniform",
]

_Seed: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None
# What a parameter may be without an upload.
_READY = (float, int, Array, complex, np.generic)


def _words(seed: _Seed) -> tuple[int, ...]:
    """Each integer of the seed in 64-bit words, lowest first."""
    if seed is None:
        return (secrets.randbits(64),)
    if isinstance(seed, Iterable) and not isinstance(seed, str) and getattr(seed, "ndim", 1) != 0:
        return tuple(word for part in seed for word in _words(operator.index(part)))
    number = operator.index(seed)  # type: ignore[arg-type]
    if number < 0:
        raise ValueError(f"a seed must not be negative, but is {number}")
    return tuple((number >> shift) % 2**64 for shift in range(0, number.bit_length() or 1, 64))


def _population(a: Any) -> Any:
    """An integer, which stands for its range, or else `a` itself."""
    if isinstance(a, (list, tuple, range)) or getattr(a, "ndim", 0) > 0:
        return a
    try:
        return operator.index(a)
    except TypeError:
        raise ValueError(f"expected an integer or an array with an axis, not {a!r}") from None


def _scale(scale: ArrayLike) -> ArrayLike:
    """The library checks a number, and cannot check an array without waiting for it."""
    is_on_host = isinstance(scale, (list, tuple, np.ndarray)) and not holds_arrays(scale)
    if is_on_host and np.less(scale, 0).any():
        raise ValueError("no scale may be negative")
    return scale


class Generator:
    """NumPy's Generator, as `default_rng` makes it.

    It draws on its `device`. Without one, it draws in the session of an array argument, or else in
    the default one.
    """

    def __init__(self, seed: _Seed = None, *, device: DeviceLike | None = None) -> None:
        self._seed = _words(seed)
        self._device = device
        self._native = _core.seeded_generator(self._seed)

    def __getstate__(self) -> tuple[tuple[int, ...], int]:
        """Like an array, a generator leaves its session behind."""
        return self._seed, self._native.position()

    def __setstate__(self, state: tuple[tuple[int, ...], int]) -> None:
        self._seed, position = state
        self._device = None
        self._native = _core.seeded_generator(self._seed)
        self._native.advance(position)

    def _bind(self, *parameters: Any) -> list[Any]:
        """The client's generator in the right session, and the parameters as numbers or arrays."""
        session = session_for(self._device, parameters)._native
        bound: list[Any] = [self._native.on(session)]
        for each in parameters:
            bound.append(each if isinstance(each, _READY) else upload(each, session, None))
        return bound

    def _standard(
        self,
        draw: Callable[..., Array],
        size: Integers | None,
        dtype: DTypeLike,
        out: Array | None,
    ) -> Array:
        element, shape = native_dtype(dtype), axes(size)
        if out is None:
            return draw(*self._bind(), shape, element)
        if not isinstance(out, Array) or out.dtype != element:
            raise TypeError(f"out must be an arrayd array of {element}")
        if shape not in (None, out.shape):
            raise ValueError(f"the size is {shape}, but out has shape {out.shape}")
        out[...] = draw(self._bind(out)[0], out.shape, element)
        return out

    def random(
        self,
        size: Integers | None = None,
        dtype: DTypeLike = np.float64,
        out: Array | None = None,
    ) -> Array:
        """Uniform floats in [0, 1)."""
        return self._standard(_core.draw_random, size, dtype, out)

    def standard_normal(
        self,
        size: Integers | None = None,
        dtype: DTypeLike = np.float64,
        out: Array | None = None,
    ) -> Array:
        """Normal floats of mean 0 and standard deviation 1."""
        return self._standard(_core.draw_standard_normal, size, dtype, out)

    def standard_exponential(
        self,
        size: Integers | None = None,
        dtype: DTypeLike = np.float64,
        *,
        out: Array | None = None,
    ) -> Array:
        """Exponential floats of mean 1."""
        return self._standard(_core.draw_standard_exponential, size, dtype, out)

    def uniform(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Integers | None = None
    ) -> Array:
        """Uniform floats from `low` up to `high`."""
        generator, low, high = self._bind(low, high)
        return _core.draw_uniform(generator, low, high, axes(size))

    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Integers | None = None
    ) -> Array:
        """Normal floats. A negative element of a `scale` on the device gives NaN."""
        generator, loc, scale = self._bind(loc, _scale(scale))
        return _core.draw_normal(generator, loc, scale, axes(size))

    def exponential(self, scale: ArrayLike = 1.0, size: Integers | None = None) -> Array:
        """Exponential floats of mean `scale`. A negative one on the device gives NaN."""
        generator, scale = self._bind(_scale(scale))
        return _core.draw_exponential(generator, scale, axes(size))

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Integers | None = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> Array:
        """Integers from `low` up to `high`, or from 0 up to a lone `low`.

        Waits to check bounds that are arrays.
        """
        generator, low, high = self._bind(0, low) if high is None else self._bind(low, high)
        element = native_dtype(dtype)
        return _core.draw_integers(generator, low, high, axes(size), element, bool(endpoint))

    def choice(
        self,
        a: ArrayLike,
        size: Integers | None = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Array:
        """Entries of `a` along an axis, or integers below it, with the probabilities `p`.

        Waits to check `p`. Without `shuffle` any order is right, and here it is random either way.
        """
        generator, a, *weights = self._bind(_population(a), *(() if p is None else (p,)))
        if weights and not isinstance(weights[0], Array):
            raise TypeError(f"p must be an array, not {p!r}")
        p = weights[0] if weights else None
        return _core.draw_choice(generator, a, axes(size), bool(replace), p, operator.index(axis))

    def permutation(self, x: ArrayLike, axis: int = 0) -> Array:
        """The entries of `x` along an axis, or the integers below it, in random order."""
        generator, x = self._bind(_population(x))
        return _core.draw_permutation(generator, x, operator.index(axis))

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Puts the entries of an array along an axis in random order."""
        if not isinstance(x, Array) or x.ndim == 0:
            raise TypeError("shuffle takes an arrayd array with at least one axis")
        _core.shuffle(self._bind(x)[0], x, operator.index(axis))


def default_rng(seed: _Seed | Generator = None, *, device: DeviceLike | None = None) -> Generator:
    """A generator. Without a seed, the operating system gives one."""
    if not isinstance(seed, Generator):
        return Generator(seed, device=device)
    if device is not None:
        raise ValueError("an existing generator cannot be given a device")
    return seed


class RandomState:
    """NumPy's older spellings. It draws what a `Generator` of the same seed does."""

    def __init__(self, seed: _Seed = None) -> None:
        self.seed(seed)

    def seed(self, seed: _Seed = None) -> None:
        """Starts anew."""
        self._generator = Generator(seed)
        self._is_seeded = seed is not None

    def random(self, size: Integers | None = None) -> Array:
        """Uniform floats in [0, 1)."""
        return self._generator.random(size)

    random_sample = random

    def rand(self, *shape: SupportsIndex) -> Array:
        """`random`, with an argument for each extent."""
        return self._generator.random(shape)

    def standard_normal(self, size: Integers | None = None) -> Array:
        """Normal floats of mean 0 and standard deviation 1."""
        return self._generator.standard_normal(size)

    def randn(self, *shape: SupportsIndex) -> Array:
        """`standard_normal`, with an argument for each extent."""
        return self._generator.standard_normal(shape)

    def uniform(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Integers | None = None
    ) -> Array:
        """See `Generator.uniform`."""
        return self._generator.uniform(low, high, size)

    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Integers | None = None
    ) -> Array:
        """See `Generator.normal`."""
        return self._generator.normal(loc, scale, size)

    def exponential(self, scale: ArrayLike = 1.0, size: Integers | None = None) -> Array:
        """See `Generator.exponential`."""
        return self._generator.exponential(scale, size)

    def randint(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Integers | None = None,
        dtype: DTypeLike = int,
    ) -> Array:
        """See `Generator.integers`."""
        return self._generator.integers(low, high, size, dtype)

    def choice(
        self,
        a: ArrayLike,
        size: Integers | None = None,
        replace: bool = True,
        p: ArrayLike | None = None,
    ) -> Array:
        """See `Generator.choice`."""
        return self._generator.choice(a, size, replace, p)

    def permutation(self, x: ArrayLike) -> Array:
        """See `Generator.permutation`."""
        return self._generator.permutation(x)

    def shuffle(self, x: Array) -> None:
        """See `Generator.shuffle`."""
        self._generator.shuffle(x)


def _reseed_unless_seeded() -> None:
    if not _shared._is_seeded:
        _shared.seed()


_shared = RandomState()
# Or else forked workers would all draw the same numbers.
os.register_at_fork(after_in_child=_reseed_unless_seeded)

choice = _shared.choice
exponential = _shared.exponential
normal = _shared.normal
permutation = _shared.permutation
rand = _shared.rand
randint = _shared.randint
randn = _shared.randn
random = _shared.random
random_sample = _shared.random_sample
seed = _shared.seed
shuffle = _shared.shuffle
standard_normal = _shared.standard_normal
uniform = _shared.uniform
