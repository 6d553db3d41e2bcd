"""Single operations. Each case is (make_inputs, program), as in workloads.py."""

import functools

import numpy as np

# Of each operand, at least: enough that the round trip is a small part of the time.
ELEMENTS = 4 << 20
BYTES = 16 << 20
COLUMNS = 2048


@functools.lru_cache(maxsize=2)
def operand(dtype, seed):
    """A matrix of values that no operation here overflows on or divides by zero with."""
    rng = np.random.default_rng(seed)
    shape = (max(ELEMENTS, BYTES // np.dtype(dtype).itemsize) // COLUMNS, COLUMNS)
    match np.dtype(dtype).kind:
        case "b":
            return rng.integers(0, 2, shape, dtype)
        case "i" | "u":
            return rng.integers(1, min(np.iinfo(dtype).max, 1 << 20), shape, dtype)
        case "c":
            return (rng.uniform(0.5, 1.5, shape) + 1j * rng.uniform(0.5, 1.5, shape)).astype(dtype)
    return rng.uniform(0.5, 1.5, shape).astype(dtype)


def on(dtype, program):
    return lambda: [operand(dtype, 1), operand(dtype, 2)], program


def vector(dtype, program):
    return lambda: [operand(dtype, 1).ravel()], program


def take(dtype, length):
    def make():
        positions = np.random.default_rng(7).integers(0, length, ELEMENTS)
        return [operand(dtype, 1).ravel()[:length], positions]

    return make, lambda xp, a, positions: xp.take(a, positions)


def take_rows(dtype, length):
    def make():
        rows = operand(dtype, 1).reshape(-1, length)
        return [rows, np.random.default_rng(7).permutation(len(rows))]

    return make, lambda xp, a, positions: xp.take(a, positions, axis=0)


def select(dtype, share):
    def make():
        values = operand(dtype, 1).ravel()
        return [values, np.random.default_rng(7).random(values.size) < share]

    return make, lambda xp, a, mask: a[mask]


def cast(source, target):
    return vector(source, lambda xp, a: a.astype(target))


CASTS = [
    ("float32", "float16"),
    ("float16", "float32"),
    ("float64", "float16"),
    ("float16", "float64"),
    ("float32", "float64"),
    ("float64", "float32"),
    ("float32", "int32"),
    ("float64", "int64"),
    ("int64", "float64"),
    ("int64", "int32"),
    ("uint8", "float32"),
    ("float32", "uint8"),
    ("bool", "int32"),
]

PRIMITIVES = {
    **{f"sort {t}": vector(t, lambda xp, a: xp.sort(a)) for t in ("int32", "float32")},
    **{
        f"cumsum {t}": vector(t, lambda xp, a: xp.cumsum(a))
        for t in ("int64", "float32", "float64")
    },
    "cumsum float64, along rows": on("float64", lambda xp, a, _: xp.cumsum(a, axis=1)),
    "cumsum float64, down columns": on("float64", lambda xp, a, _: xp.cumsum(a, axis=0)),
    "take float32, from 1000": take("float32", 1000),
    "take float64, from 4 Mi": take("float64", ELEMENTS),
    "take float32, rows of 16": take_rows("float32", 16),
    "mask float32, half": select("float32", 0.5),
    "mask float64, 1%": select("float64", 0.01),
    "mask float32, 0.1%": select("float32", 0.001),
    "mask int64, 99%": select("int64", 0.99),
    **{
        f"argmax {t}": vector(t, lambda xp, a: xp.argmax(a))
        for t in ("uint8", "int32", "float32", "float64")
    },
    "argmax float32, along rows": on("float32", lambda xp, a, _: xp.argmax(a, axis=1)),
    "argmax float32, down columns": on("float32", lambda xp, a, _: xp.argmax(a, axis=0)),
    **{f"cast {source} to {target}": cast(source, target) for source, target in CASTS},
}

DTYPES = "bool uint8 int16 int32 int64 float16 float32 float64 complex64".split()  # noqa: SIM905
# The kinds of dtype that each takes.
OPERATIONS = {
    "a + b": ("buifc", lambda xp, a, b: a + b),
    "a * b": ("buifc", lambda xp, a, b: a * b),
    "a / b": ("fc", lambda xp, a, b: a / b),
    "a // 7": ("ui", lambda xp, a, b: a // 7),
    "a ^ b": ("bui", lambda xp, a, b: a ^ b),
    "a < b": ("buif", lambda xp, a, b: a < b),
    "maximum(a, b)": ("buif", lambda xp, a, b: xp.maximum(a, b)),
    "where(a < b, a, b)": ("uif", lambda xp, a, b: xp.where(a < b, a, b)),
    "abs(a)": ("ifc", lambda xp, a, b: xp.abs(a)),
    "sqrt(a)": ("f", lambda xp, a, b: xp.sqrt(a)),
    "exp(a)": ("f", lambda xp, a, b: xp.exp(a)),
    "log(a)": ("f", lambda xp, a, b: xp.log(a)),
    "sin(a)": ("f", lambda xp, a, b: xp.sin(a)),
    "tanh(a)": ("f", lambda xp, a, b: xp.tanh(a)),
    "a ** b": ("f", lambda xp, a, b: a**b),
    "sum(a, axis=1)": ("buifc", lambda xp, a, b: xp.sum(a, axis=1)),
    "max(a)": ("uif", lambda xp, a, b: xp.max(a)),
}

LAYOUT_DTYPES = ["uint8", "int32", "float32", "float64"]
LAYOUTS = {
    "a.T + b.T": lambda xp, a, b: a.T + b.T,
    "ascontiguousarray(a.T)": lambda xp, a, b: xp.ascontiguousarray(a.T),
    "a[:, 1:] + b[:, :-1]": lambda xp, a, b: a[:, 1:] + b[:, :-1],
    "a[:, ::2] + b[:, ::2]": lambda xp, a, b: a[:, ::2] + b[:, ::2],
    "a[:, ::-1] + b": lambda xp, a, b: a[:, ::-1] + b,
    "a + b[0]": lambda xp, a, b: a + b[0],
    "a + b[:, :1]": lambda xp, a, b: a + b[:, :1],
    "a.reshape(-1, 4) + b[0, :4]": lambda xp, a, b: a.reshape(-1, 4) + b[0, :4],
    "sum(a, axis=0)": lambda xp, a, b: xp.sum(a, axis=0),
    "max(a, axis=0)": lambda xp, a, b: xp.max(a, axis=0),
    "max(a[:, ::2])": lambda xp, a, b: xp.max(a[:, ::2]),
    "sum(a.reshape(-1, 4), axis=1)": lambda xp, a, b: xp.sum(a.reshape(-1, 4), axis=1),
    "max(a.reshape(-1, 4), axis=0)": lambda xp, a, b: xp.max(a.reshape(-1, 4), axis=0),
}
