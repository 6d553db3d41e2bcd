"""What a call of a built-in function, or of `math`, NumPy or arrayd, comes to in a kernel.

Each translation takes the Program, and then the function's own arguments.
"""

import cmath
import functools
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core, _dtypes, _elementwise, _functions, _numeric
from ._kernel_program import Program, Value, Variable, computed, is_known, is_number, settled
from ._kernel_sequences import Range, Series, as_series, for_each, items_of, length_of

Translation = Callable[..., Any]

_TRANSLATIONS: dict[object, Translation] = {}
# These are only ever called by Python itself, with known arguments.
_FOR_KNOWN_ARGUMENTS: set[object] = {
    *(each for module in (math, cmath) for each in vars(module).values() if callable(each)),
    *(np.dtype, np.finfo, np.iinfo, _dtypes.finfo, _dtypes.iinfo, np.issubdtype, np.result_type),
}
_MAKE_SEQUENCES = range, enumerate, zip, reversed, tuple
_OTHER_ARGUMENTS: dict[object, str] = {
    pow: "no modulus: write `a ** b % m` if the power fits in 64 bits, or else square in a loop",
    min: "no `key` or `default`: compare with `if`, as in `b if abs(b) < abs(a) else a`",
    max: "no `key` or `default`: compare with `if`, as in `b if abs(b) > abs(a) else a`",
}


def _translates(*functions: object) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        _TRANSLATIONS.update(dict.fromkeys(functions, translation))
        return translation

    return register


def translation_of(function: Any) -> Translation | None:
    """None unless it is a library's function that a kernel has."""
    if isinstance(function, np.ufunc | _core.ufunc):
        ours = getattr(_elementwise, name := getattr(function, "__name__", ""), None)
        if ours is None or function not in (ours, getattr(np, name, None)):
            return None
        return functools.partial(_ufunc, function, ours.__name__)
    if isinstance(function, type) and issubclass(function, np.generic):
        return _folding(function, lambda program, x=0, /: program.cast(x, function))
    if type(function).__hash__ is None:
        return None
    if function in _FOR_KNOWN_ARGUMENTS:
        return _folding(function, _TRANSLATIONS.get(function))
    if (translation := _TRANSLATIONS.get(function)) is None:
        return None
    is_ours = getattr(function, "__module__", "").startswith(__package__)
    return (_checking if is_ours or function in _MAKE_SEQUENCES else _folding)(
        function, translation
    )


def refusal_of(function: Any) -> TypeError:
    name = getattr(function, "__name__", type(function).__name__)
    if function is print:
        return TypeError("a kernel cannot print: return the value as one more result")
    return TypeError(
        f"a kernel cannot call {name}: compute this outside and pass it as an argument, or write "
        "it as a function of numbers"
    )


def _folding(function: Any, translation: Translation | None) -> Translation:
    def translate(program: Program, /, *arguments: Any, **keywords: Any) -> Any:
        if (result := computed(function, *arguments, **keywords)) is not NotImplemented:
            return result
        if translation is not None:
            return _checking(function, translation)(program, *arguments, **keywords)
        if is_known((*arguments, *keywords.values())):
            return function(*arguments, **keywords)  # For its own error.
        raise TypeError(
            f"a kernel can call {function.__name__} only with constant arguments: look the value "
            "up in a table that is made outside, or compute it in a function of your own"
        )

    return translate


def _checking(function: Any, translation: Translation) -> Translation:
    def translate(program: Program, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return translation(program, *arguments, **keywords)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            signature = inspect.signature(functools.partial(translation, program))
            names = ", ".join(f"`{name}`" for name in signature.parameters)
            takes = _OTHER_ARGUMENTS.get(function, f"just these arguments: {names}")
            raise TypeError(f"in a kernel, {function.__name__} takes {takes}") from None

    return translate


def _ufunc(function: Any, name: str, program: Program, /, *operands: Any, **keywords: Any) -> Any:
    if keywords or len(operands) != function.nin:
        raise TypeError(f"in a kernel, {name} takes its {function.nin} operands and nothing else")
    result = computed(function, *operands) if isinstance(function, np.ufunc) else NotImplemented
    return program.ufunc(name, *operands) if result is NotImplemented else result


def is_weak(program: Program, number: object) -> bool:
    return program.value(number).weak


def _is_integer(program: Program, number: object) -> bool:
    return program.dtype(number).kind in "biu"


def as_python_number(program: Program, number: object) -> Any:
    kinds = {"b": bool, "i": int, "u": int, "c": complex}
    return program.weaken(number, kinds.get(program.dtype(number).kind, float))


def stored_as(program: Program, number: object, dtype: np.dtype[Any]) -> Any:
    """As NumPy converts an object, which has to fit."""
    if dtype.kind in "iuf" and not _is_integer(program, number) and program.dtype(number) != dtype:
        number = program.weaken(number, float)
        if dtype.kind != "f":
            whole, limits = program.ufunc("trunc", number), np.iinfo(dtype)
            fits = program.ufunc(
                "logical_and",
                program.operate("greater_equal", whole, float(limits.min)),
                program.operate("less", whole, float(limits.max + 1)),
            )
            program.branch(
                fits, tuple, lambda: program.fail(f"a result is out of bounds for {dtype}")
            )
            number = whole
    elif dtype.kind == "i":  # NumPy lets its own integers wrap into an unsigned dtype.
        number = program.weaken(number, int)
    return program.cast(number, dtype)


def part(program: Program, name: str, number: object) -> Any:
    """`number.real`, `number.imag` or, by the name "conj", `number.conjugate()`."""
    if is_weak(program, number):
        return settled(program.builder.operate(name, [program.value(number)]))
    return program.ufunc(name, number)


def positive(program: Program, number: object) -> Any:
    if not is_weak(program, number):
        return program.ufunc("positive", number)
    return program.weaken(number, int) if _is_integer(program, number) else number


# Python's built-in functions.


def _convert(kind: type) -> Translation:
    return lambda program, x, /: program.weaken(x, kind)


_TRANSLATIONS |= {int: _convert(int), float: _convert(float), bool: Program.truth, len: length_of}
_TRANSLATIONS[abs] = lambda program, x, /: program.operate("abs", x)
_TRANSLATIONS[pow] = lambda program, base, exp: program.operate("pow", base, exp)
_TRANSLATIONS[tuple] = lambda program, items=(), /: items_of(program, items)


@_translates(complex)
def _complex(program: Program, real: Any, imag: Any = None) -> Any:
    if imag is None:
        return program.weaken(real, complex)
    parts = (program.value(program.weaken(each, float)) for each in (real, imag))
    return program.weaken(program.builder.complex(*parts), complex)


@_translates(divmod)
def _divmod(program: Program, a: Any, b: Any, /) -> Any:
    return program.operate("floor_divide", a, b), program.operate("remainder", a, b)


@_translates(round)
def _round(program: Program, number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _to_integer("rint", program, number)
    if is_weak(program, number) and not _is_integer(program, number):
        raise TypeError(
            "a kernel cannot round a Python float in decimal, as `round` does: use numpy.round, "
            "which may take a tie the other way"
        )
    rounded = _around(program, number, ndigits)
    return as_python_number(program, rounded) if is_weak(program, number) else rounded


def _extreme(is_better: str, program: Program, /, *candidates: Any) -> Any:
    """As in Python, the first stays unless another is better, even if it is NaN."""
    best, is_empty = Variable(program, "the best"), Variable(program, "the lack of items")
    best.assign(False)  # It takes any dtype that it meets.
    is_empty.assign(True)

    def consider(item: object) -> None:
        so_far = best.read()
        wins = program.choose(is_empty.read(), True, program.operate(is_better, item, so_far))
        best.assign(program.choose(wins, item, so_far))
        is_empty.assign(False)

    for_each(program, candidates[0] if len(candidates) == 1 else candidates, consider)
    program.branch(is_empty.read(), lambda: program.fail("min() or max() of no items"))
    return best.read()


_TRANSLATIONS[min] = functools.partial(_extreme, "less")
_TRANSLATIONS[max] = functools.partial(_extreme, "greater")


def _accumulate(op: str, program: Program, items: Any, start: Any) -> Any:
    total = Variable(program, "the total")
    total.assign(start)
    for_each(program, items, lambda item: total.assign(program.operate(op, total.read(), item)))
    return total.read()


_TRANSLATIONS[sum] = lambda program, items, /, start=0: _accumulate("add", program, items, start)


def _has_truth(wanted: bool, program: Program, items: Any, /) -> Any:
    """`wanted` as soon as an item has that truth, and otherwise the opposite."""
    answer = Variable(program, "the answer")

    def search(scope: int) -> None:
        def found() -> None:
            answer.assign(wanted)
            program.builder.leave(scope)

        def test(item: object) -> None:
            program.branch(item if wanted else program.negation(item), found)

        for_each(program, items, test)
        answer.assign(not wanted)

    program.block(search)
    return answer.read()


_TRANSLATIONS[any] = functools.partial(_has_truth, True)
_TRANSLATIONS[all] = functools.partial(_has_truth, False)


@_translates(range)
def _range(program: Program, /, *bounds: Any) -> Range:
    if not 1 <= len(bounds) <= 3:
        raise TypeError("range takes 1 to 3 arguments")
    given = [_index(program, each) for each in bounds]
    return Range(*(given if len(given) > 1 else [0, *given]), *([1] if len(given) < 3 else []))


@_translates(operator.index)
def _index(program: Program, number: Any, /) -> Any:
    dtype = program.dtype(number)
    if dtype.kind not in "iu" and not (dtype.kind == "b" and is_weak(program, number)):
        raise TypeError(f"this must be an integer, not {dtype}: convert it with int()")
    return program.weaken(number, int)


@_translates(enumerate)
def _enumerate(program: Program, iterable: Any, start: Any = 0) -> Series:
    series, first = as_series(program, iterable), _index(program, start)
    return Series(
        series.length,
        lambda i: (program.operate("add", first, i), series.item(i)),
        series.is_unrolled,
    )


@_translates(reversed)
def _reversed(program: Program, sequence: Any, /) -> Series:
    series = as_series(program, sequence)
    last = program.operate("subtract", series.length, 1)
    return Series(
        series.length,
        lambda i: series.item(program.operate("subtract", last, i)),
        series.is_unrolled,
    )


@_translates(zip)
def _zip(program: Program, /, *iterables: Any, strict: bool = False) -> Series:
    each = [as_series(program, iterable) for iterable in iterables]
    lengths = tuple(series.length for series in each) or (0,)
    for other in lengths[1:] if strict else ():
        differs = program.operate("not_equal", other, lengths[0])
        program.branch(differs, lambda: program.fail("zip() got sequences of different lengths"))
    length = _extreme("less", program, lengths)
    is_unrolled = any(series.is_unrolled for series in each) and not isinstance(length, Value)
    return Series(length, lambda i: tuple(series.item(i) for series in each), is_unrolled)


# `math` and `cmath` convert their arguments to Python's numbers, and give those.


def _of_python_numbers(kind: type, name: str) -> Translation:
    def translate(program: Program, /, *numbers: Any) -> Any:
        result = program.ufunc(name, *(program.weaken(each, kind) for each in numbers))
        if isinstance(result, tuple):
            return tuple(as_python_number(program, each) for each in result)
        return as_python_number(program, result)

    return translate


def _to_integer(name: str, program: Program, number: Any, /) -> Any:
    whole = number if _is_integer(program, number) else program.ufunc(name, number)
    return program.weaken(whole, int)


def _logarithm(kind: type, program: Program, x: Any, base: Any = None, /) -> Any:
    log = _of_python_numbers(kind, "log")
    if base is None:
        return log(program, x)
    return program.operate("divide", log(program, x), log(program, base))


_COMPLEX = "acos acosh asin asinh atan atanh cos cosh exp log10 sin sinh sqrt tan tanh"
_COMPLEX += " isfinite isinf isnan"
_REAL = "atan2 cbrt copysign degrees erf erfc exp2 expm1 fabs fmod frexp log1p log2 modf nextafter"
_REAL += " pow radians"
for _module, _kind, _names in (math, float, f"{_COMPLEX} {_REAL}"), (cmath, complex, _COMPLEX):
    _TRANSLATIONS[_module.log] = functools.partial(_logarithm, _kind)
    for _name in _names.split():
        _ours = getattr(_elementwise, _name).__name__
        _TRANSLATIONS[getattr(_module, _name)] = _of_python_numbers(_kind, _ours)
for _name in "floor", "ceil", "trunc":
    _TRANSLATIONS[getattr(math, _name)] = functools.partial(_to_integer, _name)


@_translates(math.hypot)
def _hypot(program: Program, /, *coordinates: Any) -> Any:
    first, *others = coordinates
    length = program.operate("abs", program.weaken(first, float)) if not others else first
    return functools.reduce(
        functools.partial(_of_python_numbers(float, "hypot"), program), others, length
    )


def _of_integers(name: str, identity: int, program: Program, /, *integers: Any) -> Any:
    first, *others = [_index(program, each) for each in integers]
    combine = functools.partial(_of_python_numbers(int, name), program)
    return functools.reduce(combine, others or [identity], first)


_TRANSLATIONS[math.gcd] = functools.partial(_of_integers, "gcd", 0)
_TRANSLATIONS[math.lcm] = functools.partial(_of_integers, "lcm", 1)


@_translates(math.prod)
def _prod(program: Program, items: Any, /, *, start: Any = 1) -> Any:
    return _accumulate("multiply", program, items, start)


@_translates(math.ldexp)
def _ldexp(program: Program, x: Any, i: Any, /) -> Any:
    exponent = program.cast(_index(program, i), np.int64)
    return program.weaken(program.ufunc("ldexp", program.weaken(x, float), exponent), float)


@_translates(math.isclose)
def _isclose(program: Program, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    x, y, relative, absolute = (program.weaken(each, float) for each in (a, b, rel_tol, abs_tol))
    f = program.ufunc
    gap = f("abs", f("subtract", x, y))
    allowed = f("fmax", f("multiply", relative, f("maximum", f("abs", x), f("abs", y))), absolute)
    are_finite = f("logical_and", f("isfinite", x), f("isfinite", y))
    are_near = f("logical_and", are_finite, f("less_equal", gap, allowed))
    return program.weaken(f("logical_or", f("equal", x, y), are_near), bool)


@_translates(cmath.phase)
def _phase(program: Program, z: Any, /) -> Any:
    return program.weaken(_angle(program, program.weaken(z, complex)), float)


# The elementwise functions of NumPy and arrayd that are no ufuncs.


@_translates(np.where, _functions.where)
def _where(program: Program, condition: Any, x: Any, y: Any, /) -> Any:
    return program.ufunc("where", condition, x, y)


@_translates(np.real, _functions.real)
def _real(program: Program, val: Any) -> Any:
    return part(program, "real", val)


@_translates(np.imag, _functions.imag)
def _imag(program: Program, val: Any) -> Any:
    return part(program, "imag", val)


@_translates(np.angle, _numeric.angle)
def _angle(program: Program, z: Any, deg: bool = False) -> Any:
    angle = program.ufunc("atan2", program.ufunc("imag", z), program.ufunc("real", z))
    return program.operate("multiply", angle, 180 / math.pi) if _flag(deg) else angle


@_translates(_functions.astype)
def _astype(program: Program, x: Any, dtype: Any, /) -> Any:
    return program.cast(x, dtype)


@_translates(np.clip, _numeric.clip)
def _clip(
    program: Program,
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    result = program.cast(a, dtype := program.dtype(a))
    given = ("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max)
    bounds = [(name, bound) for name, bound in given if bound is not None]
    for name, bound in bounds:  # All three promote together, so those with dtypes come first.
        if not isinstance(bound, int) and not is_weak(program, bound):
            result = program.cast(result, program.dtype(program.ufunc(name, result, bound)))
    for name, bound in bounds:
        is_ignored = False
        if dtype.kind in "iu" and (
            type(bound) is int or (is_weak(program, bound) and program.dtype(bound).kind in "iu")
        ):
            is_ignored = (
                program.operate("less", bound, np.iinfo(dtype).min)
                if name == "maximum"
                else program.operate("greater", bound, np.iinfo(dtype).max)
            )
        bounded = program.ufunc(name, result, program.choose(is_ignored, 0, bound))
        result = program.choose(is_ignored, result, bounded)
    return result


@_translates(np.fix, _numeric.fix)
def _fix(program: Program, x: Any) -> Any:
    return program.ufunc("trunc", x)


@_translates(np.sinc, _numeric.sinc)
def _sinc(program: Program, x: Any) -> Any:
    f = program.ufunc
    turned = f("multiply", x, math.pi)
    return f("where", f("equal", turned, 0), 1, f("divide", f("sin", turned), turned))


def _is_infinity(infinity: float, program: Program, x: Any) -> Any:
    return program.ufunc("equal", program.weaken(x, float), infinity)


_translates(np.isposinf, _numeric.isposinf)(functools.partial(_is_infinity, math.inf))
_translates(np.isneginf, _numeric.isneginf)(functools.partial(_is_infinity, -math.inf))


@_translates(np.nan_to_num, _numeric.nan_to_num)
def _nan_to_num(
    program: Program, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    f, dtype = program.ufunc, program.dtype(x)
    if dtype.kind == "c":
        each = functools.partial(_nan_to_num, program, nan=nan, posinf=posinf, neginf=neginf)
        return settled(program.builder.complex(each(f("real", x)), each(f("imag", x))))
    result = program.cast(x, dtype)
    if _is_integer(program, x):
        return result
    largest = float(_dtypes.finfo(dtype).max)
    for is_odd, given, default in (
        (f("isnan", x), nan, 0.0),
        (f("equal", x, math.inf), posinf, largest),
        (f("equal", x, -math.inf), neginf, -largest),
    ):
        result = f(
            "where", is_odd, program.cast(default if given is None else given, dtype), result
        )
    return result


@_translates(np.isclose, _numeric.isclose)
def _numpy_isclose(
    program: Program, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False
) -> Any:
    f, operate = program.ufunc, program.operate
    b = operate("multiply", b, 1.0) if _is_integer(program, b) else b
    allowed = operate("add", atol, operate("multiply", rtol, operate("abs", b)))
    are_near = f("less_equal", operate("abs", operate("subtract", a, b)), allowed)
    are_close = f("logical_or", f("logical_and", are_near, f("isfinite", b)), f("equal", a, b))
    are_nan = f("logical_and", f("isnan", a), f("isnan", b))
    return f("logical_or", are_close, f("logical_and", are_nan, equal_nan))


@_translates(np.round, np.around, _numeric.round)
def _around(program: Program, a: Any, decimals: Any = 0) -> Any:
    dtype = program.dtype(a)
    if not isinstance(decimals, int | np.integer) or dtype.kind == "b":
        raise TypeError("a kernel rounds a number to a constant number of decimals")
    if dtype.kind == "c":
        parts = (_around(program, program.ufunc(name, a), decimals) for name in ("real", "imag"))
        return settled(program.builder.complex(*map(program.value, parts)))
    if _is_integer(program, a):
        if decimals < 0:
            raise TypeError("a kernel cannot round an integer to tens: use `//`")
        return program.cast(a, dtype)
    scale = 10.0 ** abs(int(decimals))
    there, back = ("multiply", "divide") if decimals >= 0 else ("divide", "multiply")
    return program.ufunc(back, program.ufunc("rint", program.ufunc(there, a, scale)), scale)


def _flag(given: object) -> bool:
    if isinstance(given, Value) or not is_number(given):
        raise TypeError("this argument must be the constant True or False")
    return bool(given)
