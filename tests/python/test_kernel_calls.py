"""Calling a kernel: its arguments, what it reads from outside, its source, and what it costs."""

import concurrent.futures
import copy
import gc
import importlib
import inspect
import math
import pickle
import subprocess
import sys
import types
import weakref

import numpy as np
import pytest
from by_element import check, defined
from oracle import assert_same

import arrayd

X = np.linspace(-3, 3, 13)


@arrayd.kernel
def leaky(x, slope=0.5):
    """A rectifier."""
    return x if x > 0 else slope * x


def expected_of_leaky(x, slope=0.5):
    return np.where(x > 0, x, slope * x)


def test_a_kernel_looks_like_its_function():
    assert (leaky.__name__, leaky.__doc__) == ("leaky", "A rectifier.")
    assert str(inspect.signature(leaky)) == "(x, slope=0.5)"
    assert leaky.__wrapped__(-2) == -1


def test_arguments_may_be_arrays_of_either_library_lists_or_numbers():
    x = X.astype(np.float32)
    for slope in 0.25, np.float64(0.25), [[1], [2]], arrayd.asarray(X), arrayd.asarray(X).sum():
        host = (
            slope
            if np.isscalar(slope) and not isinstance(slope, arrayd.Scalar)
            else np.asarray(slope)
        )
        assert_same(leaky(x, slope).get(), expected_of_leaky(x, host))
        assert_same(leaky(slope=slope, x=arrayd.asarray(x)).get(), expected_of_leaky(x, host))


def test_numbers_alone_give_a_scalar_and_an_empty_array_gives_an_empty_one():
    result = leaky(-2, np.float32(3))

    assert (isinstance(result, arrayd.Scalar), result.dtype, result.item()) == (True, "f", -6)
    assert leaky(np.zeros((0, 3))).shape == (0, 3)


def test_a_selection_whose_size_is_pending_is_an_argument_like_any_other():
    x = arrayd.asarray(X)

    assert_same(leaky(x[x < 1]).get(), expected_of_leaky(X[X < 1]))


def test_host_arguments_follow_the_arrays_into_their_session(session):
    assert leaky(X, session.asarray(X)).session == session


def test_a_result_is_never_the_argument_itself():
    x = arrayd.asarray(X)
    first, second = arrayd.kernel(lambda x: (x, x))(x)
    first[:] = 0

    assert_same(x.get(), X)
    assert_same(second.get(), X)


def launches(session, work):
    before = session.stats()["kernels_launched"]
    result = work().get()
    return result, session.stats()["kernels_launched"] - before


def horner(x, n):
    total = 0
    for coefficient in (0.5, -1, 2):
        total = total * x + coefficient
    return math.sqrt(abs(total)) + n * 3


@pytest.mark.parametrize("function", [horner, leaky.__wrapped__])
def test_a_kernel_without_loops_fuses_with_the_expression_around_it(session, function):
    host = np.arange(-500, 500, dtype=np.int32)
    x, kernel = session.asarray(host), arrayd.kernel(function)
    x.wait()

    result, count = launches(session, lambda: (kernel(x + 1, 3) * 2).max())

    assert (result, count) == (max(function(each + 1, 3) for each in host) * 2, 1)


def statements(kernel, *arguments):
    lines = kernel.code(*arguments).splitlines()
    return [line.split(" = ")[-1].split()[0] for line in lines[:-1] if ":" not in line]


def test_the_code_has_nothing_needless():
    def straight(x, n):
        unused = math.exp(x)  # noqa: F841
        y = copied = float(x) * (2 * math.pi / 2)
        return y / 4 + copied**2 + x * math.pi, n // 8 * 1

    def looping(x):
        while x > 1:
            x = x - 1
        return x

    assert statements(arrayd.kernel(straight), X, np.arange(3)) == [
        *("multiply", "multiply", "multiply", "add", "add", "bitwise_right_shift")
    ]
    assert statements(arrayd.kernel(looping), X) == [
        *("move", "loop", "greater", "logical_not", "if", "leave", "end", "subtract", "end")
    ]


def test_a_warm_call_runs_no_python_even_with_other_numbers():
    x, calls = arrayd.asarray(X), []
    kernel = arrayd.kernel(horner)
    kernel(x, 1)

    sys.setprofile(lambda frame, event, _: calls.append(frame) if event == "call" else None)
    try:
        kernel(x, 2)
    finally:
        sys.setprofile(None)

    assert calls == []


def test_whatever_changes_outside_the_function_is_seen_by_the_next_call():
    source = """
def helper(x, by=1, *, more=2):
    return x + by + more
def f(x):
    listed = weights[0] + sum(weights) + options["gain"] + settings.level
    return abs(helper(x)) * scale + listed + table[1] + table[int(x)], math.copysign(x, zero)
"""
    settings, table = types.SimpleNamespace(level=1), np.arange(9.0)
    weights, options = [1, 2], {"gain": 3}
    function = defined(
        source, scale=2, zero=0.0, weights=weights, options=options, settings=settings, table=table
    )
    names, kernel = function.__globals__, arrayd.kernel(function)
    helper = names["helper"]
    changes = [
        lambda: None,
        lambda: names.update(scale=2.5),
        lambda: names.update(zero=-0.0),
        lambda: weights.append(7),
        lambda: weights.reverse(),
        lambda: options.update(gain=4),
        lambda: setattr(settings, "level", 5),
        lambda: table.fill(3),
        lambda: setattr(helper, "__defaults__", (9,)),
        lambda: helper.__kwdefaults__.update(more=-20),
        lambda: setattr(helper, "__code__", defined("def f(x, by, *, more): return x").__code__),
        lambda: names.update(helper=lambda x: x - 1),
        lambda: names.update(abs=lambda x: -x),
    ]
    for change in changes:
        change()
        assert_same([each.get() for each in kernel(X)], np.transpose([*map(function, X)]))
    del names["scale"]
    with pytest.raises(NameError, match="scale"):
        kernel(X)


def test_closed_over_variables_and_device_arrays_are_read_at_each_call():
    level, table = 1, arrayd.arange(4.0)
    total = table.sum()
    kernel = arrayd.kernel(lambda i: table[i] * level + total)
    assert kernel([1, 2]).tolist() == [7, 8]

    table[1] = 10
    assert kernel([1, 2]).tolist() == [16, 8]
    level, total = 2, table.max()
    assert kernel([1, 2]).tolist() == [30, 14]


def test_nested_lists_take_computed_indices_and_are_never_stale():
    weights = [[1, 2, 1], (2, 4, 2), [1, 2, 1]]

    def f(x):
        return sum(weights[i][j] * x**j for i in range(3) for j in range(3))

    kernel, x = arrayd.kernel(f), np.arange(4)
    for change in tuple, weights[0].reverse, lambda: weights[2].__setitem__(1, 9), weights.reverse:
        change()
        assert kernel(x).tolist() == [*map(f, x)]


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    @arrayd.kernel(whole="table")
    def scaled(self, i, table):
        return table[i] * self.factor


def test_a_kernel_in_a_class_is_a_method():
    first, second = Scaler(2), Scaler(3)

    assert [each.scaled(1, [5, 7]).item() for each in (first, second, first)] == [14, 21, 14]
    first.factor = 4
    assert pickle.loads(pickle.dumps(first.scaled))(0, table=[5]).item() == 20
    assert arrayd.kernel(lambda i: first.scaled(i, X) + second.scaled(i, X))(0).item() == -21


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is newer")
def test_a_function_may_have_type_parameters():
    check(defined("def f[T: float](x: T) -> T:\n    return x + 1"), X)
    with pytest.raises(TypeError, match="cannot have `type`"):
        arrayd.kernel(defined("def f(x):\n    type T = int\n    return x"))


def test_a_kernel_that_refers_to_itself_is_collected():
    function = defined("f = lambda x: x + 1")
    kernel = function.__globals__["kernel"] = arrayd.kernel(function)
    kernel(X)
    reference = weakref.ref(function)

    del function, kernel
    gc.collect()

    assert reference() is None


def test_lambdas_on_one_line_and_within_each_other_are_told_apart():
    functions = [lambda x: x + 1, lambda x: x + 1.0, (lambda k: lambda x: x * k)(3), lambda x: -x]

    for function in functions:
        check(function, np.arange(3))


def test_an_indented_function_may_have_lines_that_are_not():
    # fmt: off
    def f(x):
        """
At the margin.
"""
        return (x +
1)
    # fmt: on

    check(f, X)


@pytest.fixture
def module_with(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield (tmp_path / "edited.py").write_text
    sys.modules.pop("edited", None)


def test_a_file_that_was_edited_after_its_import_never_gives_another_function(module_with):
    module_with("def f(x):\n    return x + 1\n\ndef g(x):\n    return x * 2\n")
    module = importlib.import_module("edited")
    module_with("# A comment.\n\ndef f(x):\n    return x + 100\n\ndef g(x):\n    return x * 2\n")

    with pytest.raises(TypeError, match=r"edited.py:1: the source of f has changed.*reload"):
        arrayd.kernel(module.f)
    check(module.g, X)
    module_with("def f(x):\n    return x + 1000\n")
    check(importlib.reload(module).f, X)


def test_a_kernel_keeps_working_once_its_file_is_edited(module_with):
    module_with("def helper(x):\n    return x - 17\n\ndef f(x):\n    return helper(x) + 4\n")
    kernel = arrayd.kernel(importlib.import_module("edited").f)
    module_with("broken (")
    importlib.import_module("linecache").checkcache()

    assert_same(kernel(X).get(), X - 13)


def test_a_function_under_ipythons_time_magic_is_found_in_the_history():
    text = "f = lambda x: x + 777 if x else 0\n"
    names = {"In": ["", f"get_ipython().run_cell_magic('time', '', {text!r})", "f(1)"]}
    exec(compile(text, "<timed exec>", "exec"), names)

    check(names["f"], X)


def test_a_function_without_source_is_refused_with_advice():
    with pytest.raises(TypeError, match="define the function in a file or in a notebook"):
        arrayd.kernel(eval("lambda x: x + 12345"))


def test_a_kernel_pickles_by_name_or_by_its_function():
    assert pickle.loads(pickle.dumps(leaky)) is leaky is copy.deepcopy(leaky)

    restored = pickle.loads(pickle.dumps(arrayd.kernel(horner)))

    assert_same(restored(X, 1).get(), [horner(x, 1) for x in X])


SENDER = """
from __future__ import annotations
import math, pickle, sys, arrayd, cloudpickle

def helper(x):
    def inner(y: Unknown): return math.floor(y)
    return inner(x)

@arrayd.kernel(whole="table")
def f(x, table):
    return table[helper(x)]

assert pickle.loads(pickle.dumps(f)).code(0.5, [1]) == f.code(0.5, [1])
sys.stdout.buffer.write(cloudpickle.dumps(f))
"""


def test_a_kernel_of_a_script_takes_its_source_to_a_process_that_lacks_it(monkeypatch):
    pytest.importorskip("cloudpickle")
    monkeypatch.setenv("ARRAYD_ADDRESS", "private")
    sent = subprocess.run([sys.executable, "-c", SENDER], stdout=subprocess.PIPE, check=True).stdout

    assert pickle.loads(sent)([1.5, -0.5], [10, 20, 30]).tolist() == [20, 30]


def test_threads_may_make_the_first_calls_at_once():
    kernel = arrayd.kernel(leaky.__wrapped__)
    cases = [(X.astype(dtype), slope) for dtype in "fd" for slope in (2, 0.5)] * 8

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            results = list(pool.map(lambda case: kernel(*case).get(), cases))
    finally:
        sys.setswitchinterval(interval)

    for case, result in zip(cases, results, strict=True):
        assert_same(result, expected_of_leaky(*case))
