"""What a call of a built-in function, or of `math`, NumPy or arrayd, comes to in a kernel.

Each translation takes the Program, and then the function's own arguments. _kernel_builtins,
_kernel_math and _kernel_numpy enter theirs here.
"""

import cmath
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core, _dtypes, _elementwise
from ._kernel_program import Program, computed, is_known, settled

Translation = Callable[..., Any]

TRANSLATIONS: dict[object, Translation] = {}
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


def translates(*functions: object) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(functions, translation))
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
        return _folding(function, TRANSLATIONS.get(function))
    if (translation := TRANSLATIONS.get(function)) is None:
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


def is_integer(program: Program, number: object) -> bool:
    return program.dtype(number).kind in "biu"


def as_python_number(program: Program, number: object) -> Any:
    kinds = {"b": bool, "i": int, "u": int, "c": complex}
    return program.weaken(number, kinds.get(program.dtype(number).kind, float))


def stored_as(program: Program, number: object, dtype: np.dtype[Any]) -> Any:
    """As NumPy converts an object, which has to fit."""
    if dtype.kind in "iuf" and not is_integer(program, number) and program.dtype(number) != dtype:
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
    return program.weaken(number, int) if is_integer(program, number) else number
