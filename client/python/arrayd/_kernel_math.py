"""`math` and `cmath` in a kernel. They take their arguments as Python's numbers, and give those."""

import cmath
import functools
import math
from typing import Any

import numpy as np

from . import _elementwise
from ._kernel_builtins import accumulate, as_index, to_integer
from ._kernel_library import (
    TRANSLATIONS,
    Translation,
    as_python_number,
    translates,
)
from ._kernel_numpy import phase_of
from ._kernel_program import Program


def _of_python_numbers(kind: type, name: str) -> Translation:
    def translate(program: Program, /, *numbers: Any) -> Any:
        result = program.ufunc(name, *(program.weaken(each, kind) for each in numbers))
        if isinstance(result, tuple):
            return tuple(as_python_number(program, each) for each in result)
        return as_python_number(program, result)

    return translate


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
    TRANSLATIONS[_module.log] = functools.partial(_logarithm, _kind)
    for _name in _names.split():
        _ours = getattr(_elementwise, _name).__name__
        TRANSLATIONS[getattr(_module, _name)] = _of_python_numbers(_kind, _ours)
for _name in "floor", "ceil", "trunc":
    TRANSLATIONS[getattr(math, _name)] = functools.partial(to_integer, _name)


@translates(math.hypot)
def _hypot(program: Program, /, *coordinates: Any) -> Any:
    first, *others = coordinates
    length = program.operate("abs", program.weaken(first, float)) if not others else first
    return functools.reduce(
        functools.partial(_of_python_numbers(float, "hypot"), program), others, length
    )


def _gcd(program: Program, a: Any, b: Any) -> Any:
    return _of_python_numbers(int, "gcd")(program, a, b)


def _lcm(program: Program, a: Any, b: Any) -> Any:
    """With Python's operators, whose product is checked. NumPy's function would wrap around."""
    factor = program.operate("floor_divide", a, _gcd(program, a, b))
    return program.operate("abs", program.operate("multiply", factor, b))


def _of_integers(combine: Translation, identity: int, program: Program, /, *integers: Any) -> Any:
    first, *others = [as_index(program, each) for each in integers]
    return functools.reduce(functools.partial(combine, program), others or [identity], first)


TRANSLATIONS[math.gcd] = functools.partial(_of_integers, _gcd, 0)
TRANSLATIONS[math.lcm] = functools.partial(_of_integers, _lcm, 1)


@translates(math.prod)
def _prod(program: Program, items: Any, /, *, start: Any = 1) -> Any:
    return accumulate("multiply", program, items, start)


@translates(math.ldexp)
def _ldexp(program: Program, x: Any, i: Any, /) -> Any:
    exponent = program.cast(as_index(program, i), np.int64)
    return program.weaken(program.ufunc("ldexp", program.weaken(x, float), exponent), float)


@translates(math.isclose)
def _isclose(program: Program, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    x, y, relative, absolute = (program.weaken(each, float) for each in (a, b, rel_tol, abs_tol))
    f = program.ufunc
    gap = f("abs", f("subtract", x, y))
    allowed = f("fmax", f("multiply", relative, f("maximum", f("abs", x), f("abs", y))), absolute)
    are_finite = f("logical_and", f("isfinite", x), f("isfinite", y))
    are_near = f("logical_and", are_finite, f("less_equal", gap, allowed))
    return program.weaken(f("logical_or", f("equal", x, y), are_near), bool)


@translates(cmath.phase)
def _phase(program: Program, z: Any, /) -> Any:
    return program.weaken(phase_of(program, program.weaken(z, complex)), float)
