"""Scalars that the client has compute there, and elements come from kept pages."""

import ctypes
import ctypes.util
import itertools
import operator
import platform
import random

import numpy as np
import pytest
from backend import DEVICE
from samples import DTYPES, values

import arrayd

BINARY = [
    getattr(operator, name)
    for name in [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
        "lt",
        "le",
        "eq",
        "ne",
    ]
] + [arrayd.maximum, arrayd.minimum, arrayd.logical_xor, arrayd.hypot]
UNARY = [
    operator.neg,
    abs,
    operator.invert,
    lambda x: x**2,
    lambda x: x**0.5,
    lambda x: x + 300,
] + [
    getattr(arrayd, name)
    for name in ["sqrt", "sign", "floor", "ceil", "trunc", "rint", "isnan", "isinf", "conj", "exp"]
]
# On CUDA each pair of dtypes compiles a kernel.
PERIOD = 1 if DEVICE == "cpu" else 23


def operations(session):
    return session.stats()["operations"]


def pending(host):
    """A scalar that only the daemon has."""
    return arrayd.asarray(host[None]).copy().reshape(()).max()


def known(host):
    scalar = pending(host)
    scalar.item()
    return scalar


def bits(function, *operands):
    try:
        result = function(*operands)
        return result.dtype, np.asarray(result).tobytes()
    except (TypeError, ValueError, OverflowError) as error:
        return type(error)


def read_all(a):
    return [each.item() for each in a]


def test_no_result_depends_on_whether_its_operands_were_known():
    draw = random.Random(5)
    pairs = [*zip(DTYPES, DTYPES, strict=True)] * 6 + [*itertools.product(DTYPES, DTYPES)]
    for number, dtypes in enumerate(pairs):
        a, b = (values(dtype, (), draw.getrandbits(32), special=True) for dtype in dtypes)
        x, y, known_x, known_y = pending(a), pending(b), known(a), known(b)
        row = arrayd.asarray(values(dtypes[0], (3,), number, special=True))
        for function in BINARY[number % PERIOD :: PERIOD]:
            expected = bits(function, x, y)
            assert bits(function, known_x, known_y) == expected, (function, a, b)
            assert bits(function, row, known_y) == bits(function, row, y), (function, row, b)
        for function in UNARY[number % PERIOD :: PERIOD]:
            assert bits(function, known_x) == bits(function, x), (function, a)


def test_a_known_nan_is_stored_with_all_its_bits():
    for dtype, pattern in (("f2", 0x7C01), ("f4", 0xFF800123), ("f8", 0x7FF0000000000123)):
        host = np.array([pattern], dtype.replace("f", "u")).view(dtype)
        element, target = arrayd.asarray(host)[0], arrayd.zeros(1, dtype)
        element.item()

        target[0] = element

        assert target.get().tobytes() == host.tobytes()


def test_exact_operations_on_known_scalars_send_nothing(session):
    with session.device:
        count, half = known(np.array(7)), known(np.array(0.5))
    before = operations(session)

    result = (count * 3 >> 1) + arrayd.sqrt(half / 2) if count % 2 else None

    assert (result.item(), result.dtype) == (10.5, np.float64)
    assert operations(session) == before + 1  # The question itself.


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_list_of_scalars_sends_its_known_ones_together(session, dtype):
    host = values(dtype, (30,), 3, special=True)
    with session.device:
        items = [(pending if i == 7 else known)(host[i, ...]) for i in range(30)]
    expected = np.array([each.copy().item() for each in items], dtype)
    before = operations(session)

    listed = arrayd.array(items)

    assert operations(session) - before <= 3
    assert (listed.device, listed.dtype) == (session.device, dtype)
    np.testing.assert_array_equal(listed.get(), expected)


def test_a_list_that_holds_a_failed_scalar_is_spoiled_for_good():
    a = arrayd.arange(4)
    listed = arrayd.array([a[0], a[arrayd.asarray([9])].sum()])

    for _ in range(2):
        with pytest.raises(IndexError, match="9"):
            listed.get()


def test_a_process_that_rounds_otherwise_gets_the_daemons_result():
    third, expected = known(np.array(1.0)), 1 / 3
    library = ctypes.CDLL(ctypes.util.find_library("m"))
    upward = {"x86_64": 0x800}.get(platform.machine())
    if upward is None:
        pytest.skip("only x86-64 checks the rounding mode")

    library.fesetround(upward)
    third /= 3
    library.fesetround(0)

    assert third.item() == expected


@pytest.mark.parametrize("dtype", ["?", "i2", "f8", "c16"])
def test_a_loop_over_elements_reads_each_page_once(session, dtype):
    host = (np.arange(20_000) % 7).astype(dtype)
    with session.device:
        a = arrayd.asarray(host)
    before = operations(session)

    assert read_all(a) == host.tolist()
    assert operations(session) - before < len(host) / 40


WRITES = {
    "a known element": lambda xp, a: a.__setitem__(3, a[4] * 2),
    "a number that is converted": lambda xp, a: a.__setitem__(3, 7.9),
    "a pending element": lambda xp, a: a.__setitem__(3, a.sum()),
    "an element of a view": lambda xp, a: a[::-2].__setitem__(2, -1),
    "half an element": lambda xp, a: a.view("i4").__setitem__(5, 1),
    "an array without axes": lambda xp, a: a[3, ...].__iadd__(5),
    "a slice": lambda xp, a: a[2:9].__imul__(3),
    "an out": lambda xp, a: xp.negative(a, out=a),
    "a list": lambda xp, a: a.__setitem__([1, 5], 9),
    "a mask": lambda xp, a: a.__setitem__(a % 2 == 0, 1),
    "a sort": lambda xp, a: a[::-1].sort(),
    "the host": lambda xp, a: a.__setitem__(..., np.ones(40, int)),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_kept_page_shows_every_write(write):
    def program(xp):
        a = xp.asarray(np.arange(40))
        before = read_all(a), a[3]
        WRITES[write](xp, a)
        return before, read_all(a), a.tolist()

    assert program(arrayd) == program(np)


def test_random_reads_and_writes_of_elements_agree_with_numpy():
    def program(xp):
        draw = random.Random(11)
        arrays = [xp.asarray(np.arange(size) % 11) for size in (5, 600, 1500)]
        seen = []
        for _ in range(4000 // PERIOD):
            a, b = draw.choices(arrays, k=2)
            i, j = draw.randrange(len(a)), draw.randrange(len(b))
            kind = draw.random()
            if kind < 0.5:
                seen.append(int(a[i] - b[j]))
            elif kind < 0.97:
                a[i] = (a[i] + b[j]) % 13
            else:
                a[i:] += b[j] % 2
        return seen, [each.tolist() for each in arrays]

    assert program(arrayd) == program(np)


def test_fetching_a_page_does_not_swallow_a_failed_write():
    a = arrayd.asarray(np.arange(40))
    for _ in range(20):
        read_all(a)
    a[arrayd.asarray([99])] = 1

    elements = [a[i] for i in range(40)]

    with pytest.raises(IndexError, match="99"):
        int(elements[-1])
    assert read_all(a) == list(range(40))


def test_an_array_that_others_can_write_has_no_pages(connect, tmp_path):
    address = f"unix:{tmp_path}/socket"
    with connect("--listen", address).device:
        a = arrayd.asarray(np.arange(40))
        read_all(a)
        a.publish("row")
        read_all(a)
        theirs = arrayd.connect(address).attach("row")

        theirs[3] = -1
        theirs.wait()

        assert read_all(a)[3] == -1
        a[3] = 3  # What the page had.
        a.wait()
        assert theirs[3] == 3


@pytest.mark.skipif(DEVICE != "cpu", reason="the host cannot write a GPU's mapping")
def test_a_mapped_array_has_no_pages():
    a = arrayd.asarray(np.arange(40))
    read_all(a)
    mapped = np.from_dlpack(a)
    read_all(a)

    mapped[3] = -1

    assert read_all(a)[3] == -1


def test_a_page_is_not_worth_storing_a_large_constant_for(session):
    with session.device:
        a = arrayd.ones(1 << 30)

    assert sum(a[i].item() for i in range(100)) == 100
    assert session.stats()["session_peak_bytes"] < 1 << 20
