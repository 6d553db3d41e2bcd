"""What a kernel cannot do is an error that names the line, and says what to write."""

import re

import numpy as np
import pytest
from by_element import defined

import arrayd

X = np.linspace(-3, 3, 7)


def function_of(body, **names):
    """The line that is at fault is marked with `#`."""
    lines = ["def f(x, table):", *(f"    {line}" for line in body.splitlines())]
    function = defined("\n".join(lines), **names)
    line = next((number for number, text in enumerate(lines, 1) if "#" in text), 1)
    return function, re.escape(f"{function.__code__.co_filename}:{line}: ")


AT_DECORATION = {
    "try:  #\n  return x\nexcept ValueError:\n  return 0": "`try`: test for the case with `if`",
    "y = 1\ntable[0] = x  #\nreturn y": "assignment to an element.*return the value",
    "global g  #\ng = x": "cannot set them",
    "return sum([x for _ in range(3)])  #": "write a `for` loop",
    "import math  #\nreturn math.sin(x)": "move it out",
    "yield x  #": "return one value",
    "match x:  #\n  case 1: return 2": "write `if` and `elif`",
    "y = x\nprint(y)  #\nreturn y": "cannot print: return the value",
    "return x + np.random.rand()  #": "cannot call rand.*pass it as an argument",
    "return np.sum(table)  #": "cannot call sum",
    "return arrayd.mean(table)  #": "cannot call mean",
    "return table @ table  #": "in a `for` loop",
}


@pytest.mark.parametrize("body", AT_DECORATION)
def test_what_no_types_could_mend_is_refused_at_decoration(body):
    function, place = function_of(body)

    with pytest.raises(TypeError, match=f"^{place}.*{AT_DECORATION[body]}"):
        arrayd.kernel(function, whole=["table"])


AT_THE_CALL = {
    "if x > 0:\n  y = 1\nreturn y  #": (UnboundLocalError, "`y` may be read before it is assigned"),
    "for i in range(int(x)):\n  pass\nreturn i  #": (UnboundLocalError, "`i` may be read"),
    "for i in range(3):\n  if i:\n    x = y  #\n  y = x\nreturn x": (UnboundLocalError, "`y`"),
    "return x + unknown  #": (NameError, "'unknown' is not defined"),
    "return math.nothing  #": (AttributeError, "nothing"),
    "if x > 0:\n  return 1": (TypeError, "every path of f end in a `return`"),
    "x += 1": (TypeError, "must return a number.*None"),
    "return x, (x, x)": (TypeError, "flat tuple"),
    "y = (x, x) if x else x  #\nreturn y": (TypeError, "a number on every path"),
    "return x[0]  #": (TypeError, "name it in `whole`"),
    "return x.shape  #": (TypeError, "name it in `whole`"),
    "return x + table  #": (TypeError, "this is an array: index it"),
    "return table[x]  #": (IndexError, "must be an integer, not float64"),
    "return table[0, 0]  #": (IndexError, "has 1 axes"),
    "return table[1:][0]  #": (TypeError, "integers only"),
    "return table.sum()  #": (TypeError, "loop over its elements"),
    "return x & 1  #": (TypeError, "bitwise_and: not defined for float64"),
    "return np.int8(x) + 300  #": (OverflowError, "300 is out of bounds for int8"),
    "for i in range(x):  #\n  pass\nreturn x": (TypeError, r"convert it with int\(\)"),
    "return f(x - 1, table) if x > 0 else x  #": (TypeError, "from within itself: write a loop"),
    "return math.gamma(x)  #": (TypeError, "gamma only with constant arguments: look"),
    "return x + math.factorial(-1)  #": (ValueError, "negative"),
    "return max(x, 1, key=abs)  #": (TypeError, "no `key` or `default`: compare with `if`"),
    "return arrayd.clip(x, 0, 1, out=x)  #": (TypeError, "clip takes just these arguments: `a`, "),
    "return (int(x) * 3) & 0xFFFFFFFFFFFFFFFF  #": (OverflowError, "convert with np.uint64"),
    "return (int(x) * 3) % 2**64  #": (OverflowError, "convert with np.uint64"),
    "return tuple(a for a in (x, 1) if a > 0)  #": (TypeError, "number of items unknown"),
    "return tuple(a for a in table)  #": (TypeError, "length of an array is not known"),
    "return ((1, 2), (3,))[int(x)][0]  #": (TypeError, "of one length: pad them"),
    "if x > 1:\n  return np.uint64(x)\nreturn -1": (TypeError, r"the result may be a uint64.*\)\n"),
    "return round(float(x), 2)  #": (TypeError, "use numpy.round"),
    "return np.add(x, 1, dtype=int)  #": (TypeError, "2 operands and nothing else"),
    "return pow(int(x), 2, 5)  #": (TypeError, "pow takes no modulus: write"),
    "return float(x * 1j)  #": (TypeError, "take its real part"),
    "a, b = x, x, x  #\nreturn a": (ValueError, "3 values to unpack for 2 names"),
    "return x is True  #": (TypeError, "use `==`"),
    "pairs = zip(table, table)  #\nreturn x": (TypeError, "cannot keep an iterator"),
}


@pytest.mark.parametrize("body", AT_THE_CALL)
def test_what_depends_on_types_or_on_globals_is_refused_by_the_call_itself(body):
    function, place = function_of(body)
    kernel, (kind, message) = arrayd.kernel(function, whole=["table"]), AT_THE_CALL[body]

    with pytest.raises(kind, match=f"^{place}.*{message}"):
        kernel(X, X)


def test_an_error_in_a_helper_shows_its_line_and_the_call_that_led_there():
    helper = defined("def f(y):\n    return y << 1")
    function, place = function_of("return helper(x)  #", helper=helper)

    with pytest.raises(TypeError, match=r":2: bitwise_left_shift.*\n    return y << 1") as caught:
        arrayd.kernel(function)(X, X)

    assert re.match(f"called at {place}", caught.value.__notes__[0] + ": ")
    assert len(caught.traceback) < 6


def test_arguments_are_checked_as_python_and_ufuncs_check_them():
    kernel = arrayd.kernel(lambda x, y, table: x + y + table[0], whole="table")

    with pytest.raises(TypeError, match="missing a required argument: 'table'"):
        kernel(X, X)
    with pytest.raises(TypeError, match="unexpected keyword argument 'out'"):
        kernel(X, X, X, out=X)
    with pytest.raises(ValueError, match="broadcast"):
        kernel(X, X[:2], X)
    with pytest.raises(ValueError, match="needs 1 to 8 axes, not 0"):
        kernel(X, X, 1.0)
    with pytest.raises(TypeError, match="NoneType as `y`"):
        kernel(X, None, X)
    with pytest.raises(TypeError, match=r"str as `y`.*Close over"):
        kernel(X, y="b", table=X)
    with pytest.raises(ValueError, match="'tabel', which is no parameter"):
        arrayd.kernel(lambda table: 0, whole=["tabel"])
    with pytest.raises(TypeError, match="takes a function, not int"):
        arrayd.kernel(3)


@pytest.mark.parametrize("index", [7, -8, np.uint64(2**64 - 1)])
def test_an_index_out_of_range_is_an_index_error_of_the_result(index):
    function, place = function_of("y = table[x]  #\nreturn 1")
    result = arrayd.kernel(function, whole=["table"])(np.array([0, index], type(index)), X)

    with pytest.raises(IndexError, match=f"{place[:-3]} in f: index .* axis 0 with size 7"):
        result.get()


def test_an_endless_loop_is_an_error_that_names_its_line_and_the_limit(connect):
    session = connect("--tenant-kernel-steps", "10000")
    function, place = function_of("while x > 0:  #\n  x += 1\nreturn x")

    with pytest.raises(ValueError, match=f"{place[:-3]} in f: this loop .* 10000 steps"):
        arrayd.kernel(function)(session.asarray(X), 0).get()


def test_a_kernel_beyond_the_daemons_limits_is_refused_by_the_call():
    long, _ = function_of("x = x * x + 0.5\n" * 2100 + "return x")
    wide, _ = function_of("return x, x, x, x, x, x, x, x, x")

    with pytest.raises(ValueError, match="4200 statements, but the limit is 4096"):
        arrayd.kernel(long)(X, X)
    with pytest.raises(ValueError, match="9 results, but the limit is 8"):
        arrayd.kernel(wide)(X, X)


def test_a_long_message_in_any_script_is_cut_between_characters():
    for pad in "", "a", "aa":
        function, _ = function_of(f"assert x < 0, '{pad}{'語' * 300}'\nreturn x")
        with pytest.raises(ValueError, match=r"語{100,}$"):
            arrayd.kernel(function)(X, X).get()
