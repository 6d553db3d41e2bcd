"""In a kernel, the elementwise functions of NumPy and arrayd that are no ufuncs."""

import functools
import math
from typing import Any

import numpy as np

from . import _dtypes, _functions, _numeric
from ._kernel_library import (
    is_integer,
    is_weak,
    part,
    translates,
)
from ._kernel_program import Program, Value, is_number, settled


@translates(np.where, _functions.where)
def _where(program: Program, condition: Any, x: Any, y: Any, /) -> Any:
    return program.ufunc("where", condition, x, y)


@translates(np.real, _functions.real)
def _real(program: Program, val: Any) -> Any:
    return part(program, "real", val)


@translates(np.imag, _functions.imag)
def _imag(program: Program, val: Any) -> Any:
    return part(program, "imag", val)


@translates(np.angle, _numeric.angle)
def phase_of(program: Program, z: Any, deg: bool = False) -> Any:
    angle = program.ufunc("atan2", program.ufunc("imag", z), program.ufunc("real", z))
    return program.operate("multiply", angle, 180 / math.pi) if _flag(deg) else angle


@translates(_functions.astype)
def _astype(program: Program, x: Any, dtype: Any, /) -> Any:
    return program.cast(x, dtype)


@translates(np.clip, _numeric.clip)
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


@translates(np.fix, _numeric.fix)
def _fix(program: Program, x: Any) -> Any:
    return program.ufunc("trunc", x)


@translates(np.sinc, _numeric.sinc)
def _sinc(program: Program, x: Any) -> Any:
    f = program.ufunc
    turned = f("multiply", x, math.pi)
    return f("where", f("equal", turned, 0), 1, f("divide", f("sin", turned), turned))


def _is_infinity(infinity: float, program: Program, x: Any) -> Any:
    return program.ufunc("equal", program.weaken(x, float), infinity)


translates(np.isposinf, _numeric.isposinf)(functools.partial(_is_infinity, math.inf))
translates(np.isneginf, _numeric.isneginf)(functools.partial(_is_infinity, -math.inf))


@translates(np.nan_to_num, _numeric.nan_to_num)
def _nan_to_num(
    program: Program, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    f, dtype = program.ufunc, program.dtype(x)
    if dtype.kind == "c":
        each = functools.partial(_nan_to_num, program, nan=nan, posinf=posinf, neginf=neginf)
        return settled(program.builder.complex(each(f("real", x)), each(f("imag", x))))
    result = program.cast(x, dtype)
    if is_integer(program, x):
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


@translates(np.isclose, _numeric.isclose)
def _numpy_isclose(
    program: Program, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False
) -> Any:
    f, operate = program.ufunc, program.operate
    b = operate("multiply", b, 1.0) if is_integer(program, b) else b
    allowed = operate("add", atol, operate("multiply", rtol, operate("abs", b)))
    are_near = f("less_equal", operate("abs", operate("subtract", a, b)), allowed)
    are_close = f("logical_or", f("logical_and", are_near, f("isfinite", b)), f("equal", a, b))
    are_nan = f("logical_and", f("isnan", a), f("isnan", b))
    return f("logical_or", are_close, f("logical_and", are_nan, equal_nan))


@translates(np.round, np.around, _numeric.round)
def rounded_to(program: Program, a: Any, decimals: Any = 0) -> Any:
    dtype = program.dtype(a)
    if not isinstance(decimals, int | np.integer) or dtype.kind == "b":
        raise TypeError("a kernel rounds a number to a constant number of decimals")
    if dtype.kind == "c":
        parts = (rounded_to(program, program.ufunc(name, a), decimals) for name in ("real", "imag"))
        return settled(program.builder.complex(*map(program.value, parts)))
    if is_integer(program, a):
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
