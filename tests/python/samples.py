"""Hypothesis strategies for arrays, scalars and subscripts."""

import math

import numpy as np
from hypothesis import strategies as st
from oracle import Sample

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
DTYPES = [np.dtype(bool), *INTEGERS, *map(np.dtype, ("f2", "f4", "f8", "c8", "c16"))]
WRITABLE = ("c", "fortran", "strided", "reversed", "permuted")
LAYOUTS = (*WRITABLE, "broadcast")

dtypes = st.sampled_from(DTYPES)
orders = st.sampled_from("CFKA")


def shapes(min_rank=0, max_rank=4):
    extents = st.sampled_from([3, 2, 4, 1, 5, 3, 2, 1, 7, 0])
    return st.lists(extents, min_size=min_rank, max_size=max_rank).map(tuple)


def values(dtype, shape, seed, special):
    """Without `special`: small, positive and exact in every dtype."""
    random = np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind == "c":
        parts = random.integers(1, 9, (2, *shape)) / 4
        return np.asarray(parts[0] + 1j * (parts[1] - 1.125), dtype)
    if not special:
        return np.asarray(random.integers(1, 9, shape) / (4 if dtype.kind == "f" else 1)).astype(
            dtype
        )
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        odd = [0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan, limits.max, limits.tiny / 4]
        plain = random.normal(0, 3, shape)
    else:
        limits = np.iinfo(dtype)
        odd = [0, 1, limits.max, limits.min, limits.max - 1]
        plain = random.integers(-9, 70, shape)
    chosen = random.choice(np.array(odd, dtype), shape)
    return np.where(random.random(shape) < 0.4, chosen, np.asarray(plain).astype(dtype))


def laid_out(layout, shape, make):
    """A sample of `shape`, whose buffer `make(shape)` fills."""
    if layout == "c" or not shape:
        return Sample(make(shape))
    if layout == "fortran":
        return Sample(np.asfortranarray(make(shape)), layout)
    if layout == "strided":
        odd = (slice(1, None, 2),) * len(shape)
        return Sample(make(tuple(2 * n + 1 for n in shape)), layout, lambda xp, base: base[odd])
    if layout == "reversed":
        return Sample(make(shape), layout, lambda xp, base: base[..., ::-1])
    if layout == "permuted":
        axes = (*range(1, len(shape)), 0)
        return Sample(make((shape[-1], *shape[:-1])), layout, lambda xp, base: base.transpose(axes))
    return Sample(make((1, *shape[1:])), layout, lambda xp, base: xp.broadcast_to(base, shape))


@st.composite
def arrays(draw, dtype=None, shape=None, special=True, layouts=LAYOUTS):
    dtype = draw(dtypes) if dtype is None else np.dtype(dtype)
    shape = draw(shapes()) if shape is None else shape
    seed = draw(st.integers(0, 999))
    layout = draw(st.sampled_from(layouts))
    return laid_out(layout, shape, lambda shape: values(dtype, shape, seed, special))


@st.composite
def broadcastable(draw, shape):
    """Mostly a shape that broadcasts to `shape`, and now and then any."""
    choice = draw(st.integers(0, 9))
    if choice < 4:
        return shape
    if choice == 9:
        return draw(shapes())
    return tuple(draw(st.sampled_from([n, 1])) for n in shape[draw(st.integers(0, len(shape))) :])


TAME_NUMBERS = [2, 1.5, True, 3, 0.5, 1 + 0.5j]
ODD_NUMBERS = [0, -1, -0.0, 300, -200, 2**31, 2**62, 1e300, math.inf, math.nan, False]


@st.composite
def operands(draw, shape, special=True, dtype=None):
    """What may stand beside an array of `shape`: ours, NumPy's, a sequence or a scalar."""
    kind = draw(st.sampled_from(["ours", "ours", "ours", "number", "numpy", "scalar", "list"]))
    if kind == "number":
        real = TAME_NUMBERS[:-1] + ODD_NUMBERS
        return draw(st.sampled_from(real if special else TAME_NUMBERS))
    if dtype is None:
        dtype = draw(dtypes.filter(lambda dtype: not special or dtype.kind != "c"))
    sample = draw(arrays(dtype, () if kind == "scalar" else draw(broadcastable(shape)), special))
    if kind == "list" and sample.host.ndim:
        small = values(dtype, sample.host.shape, 0, special=False).tolist()
        return draw(st.sampled_from([small, tuple(small)]))
    return {"numpy": sample.host, "scalar": sample.host[()]}.get(kind, sample)


def axis_of(rank):
    """Now and then one that is out of range."""
    return st.sampled_from([*range(-rank, rank)] * 4 + [rank + 1, -rank - 2])


def axes_of(rank):
    return st.one_of(st.none(), axis_of(rank), st.lists(axis_of(rank), max_size=rank).map(tuple))


def slices(extent):
    bounds = st.none() | st.integers(-extent - 2, extent + 2)
    return st.builds(slice, bounds, bounds, st.sampled_from([None, None, 2, -1, -2, 3]))


@st.composite
def positions(draw, extent, shape, stray=False):
    """Indices into an axis, in any integer dtype. With `stray`, some are out of range."""
    dtype = draw(st.sampled_from(INTEGERS))
    reach = max(extent, 1) + (3 if stray else 0)
    random = np.random.default_rng(draw(st.integers(0, 999)))
    low = -reach if dtype.kind == "i" else 0
    return laid_out(
        draw(st.sampled_from(WRITABLE)),
        shape,
        lambda shape: np.asarray(random.integers(low, reach, shape)).astype(dtype),
    )


@st.composite
def subscripts(draw, shape, advanced=True):
    kinds = ["slice", "slice", "all", "integer", "none", "ellipsis"]
    kinds += ["array", "array", "array", "list", "0-d", "mask", "mask", "flag"] if advanced else []
    common = draw(shapes(1, 2))
    parts = []
    rest = list(shape)
    for kind in draw(st.lists(st.sampled_from(kinds), max_size=len(shape) + 1)):
        if kind == "none":
            parts.append(None)
        elif kind == "flag":
            parts.append(draw(st.booleans()))
        elif kind == "ellipsis":
            parts.append(...)
            del rest[: draw(st.integers(0, len(rest)))]
        elif kind == "mask":
            count = draw(st.integers(1, 2))
            parts.append(draw(arrays(bool, tuple(rest[:count]))))
            del rest[:count]
        else:
            parts.append(draw(along(kind, rest.pop(0) if rest else 1, common)))
    return parts[0] if len(parts) == 1 and draw(st.booleans()) else tuple(parts)


@st.composite
def along(draw, kind, extent, common):
    if kind == "all":
        return slice(None)
    if kind == "slice":
        return draw(slices(extent))
    stray = draw(st.integers(0, 11)) == 11
    if kind == "integer":
        return extent if stray else draw(st.integers(-extent, max(extent - 1, 0)))
    sample = draw(positions(extent, () if kind == "0-d" else draw(broadcastable(common)), stray))
    return sample.host.tolist() if kind == "list" else sample
