"""Seeded random Python functions, of which a kernel has to give every bit.

They use only exact operations. A variable that is read keeps one type, since a kernel promotes
where paths meet and Python does not. The totals, which are only returned, do widen.
"""

import math
import random

import numpy as np
from by_element import quietly

TYPED = [np.bool_, np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64]
TYPED += [np.float16, np.float32, np.float64, np.float64]
BINARY = "+ - * + - * / // % & | ^ < <= > >= == !=".split()  # noqa: SIM905
UNARY = "-{} ~{} abs({}) ({}&7)**3 {}>>1 {}<<2 {}//4 {}%8 {}/2 not({}) np.floor({}) np.rint({})"
UNARY += " np.sqrt({}) np.sign({}) np.isnan({}) np.square({}) float({}) math.fabs({})"
# Adding 0 hides which of two zeros is the greater, on which NumPy's dtypes disagree.
CALLS = (
    "np.maximum({},{})+0 np.minimum({},{})+0 np.fmod({},{}) divmod({},{})[1] np.logical_xor({},{})"
)
TABLE = np.arange(-9, 12, dtype=np.int16).reshape(3, 7) ** 3


def samples(kind, count, generator):
    if kind is np.bool_:
        return generator.random(count) < 0.5
    if issubclass(kind, np.floating):
        odd = generator.choice([0.0, -0.0, 1.0, np.inf, np.nan, 2.5], count)
        return np.where(generator.random(count) < 0.2, odd, generator.normal(0, 9, count)).astype(
            kind
        )
    wide = generator.integers(np.iinfo(kind).min, np.iinfo(kind).max, count, kind, endpoint=True)
    return np.where(
        generator.random(count) < 0.3, wide, generator.integers(-9, 9, count).astype(kind)
    )


class RandomKernel:
    """`source` defines `f`, whose parameters have `kinds` and are followed by `table`."""

    def __init__(self, seed):
        self._random, self._count, self._lines, self._helpers = random.Random(seed), 0, [], []
        self._calls = 0
        for _ in range(self._random.randint(0, 2)):
            self._helpers.append(self._function(self._fresh("helper"), 1))
        _, self.kinds, _ = self._function("f", 3)
        self.dtypes = [*self._results, np.int64, np.float64]
        self.source = "\n".join(self._lines) + "\n"

    def _fresh(self, prefix):
        self._count += 1
        return f"{prefix}{self._count}"

    def _function(self, name, result_count):
        pick = self._random.choice
        kinds = [pick(TYPED) for _ in range(3)]
        scope = dict(zip("abc", kinds, strict=True))
        self._results = [pick([*TYPED, int, float]) for _ in range(result_count)]
        self._is_main = name == "f"
        self._lines += [f"def {name}(a, b, c, table):", "    whole = real = 0"]
        for kind in (int, float, pick(TYPED)):
            variable = self._fresh("v")
            self._lines.append(f"    {variable} = {self._as(kind, scope, 1)}")
            scope[variable] = kind
        scope = self._block(scope, 1, False, 5 if self._is_main else 2)
        self._return(scope, "    ")
        return name, kinds, self._results[0]

    def _return(self, scope, indent):
        results = [self._as(kind, scope, 1) for kind in self._results]
        totals = ["whole", "real + 0.0"] if self._is_main else []
        self._lines.append(f"{indent}return {', '.join(results + totals)}")

    def _block(self, scope, depth, in_loop, most=3):
        scope = dict(scope)
        for _ in range(self._random.randint(1, most)):
            self._statement(scope, depth, in_loop)
        return scope

    def _statement(self, scope, depth, in_loop):
        pick, indent, add = self._random.choice, "    " * depth, self._lines.append
        names = [name for name in scope if name[0] != "n"]
        target = pick(names)
        form = pick(
            ["new", "set", "set", "swap", "total"]
            + ["if", "if", "for", "while"] * (depth < (4 if self._is_main else 2))
        )
        if form == "new":
            text, kind = self._expression(scope, 2)
            add(f"{indent}{(name := self._fresh('v'))} = {text}")
            scope[name] = kind
        elif form == "set":
            add(f"{indent}{target} = {self._as(scope[target], scope, 2)}")
        elif form == "swap":
            alike = [name for name in names if scope[name] is scope[target]]
            add(f"{indent}{', '.join(alike)} = {', '.join(pick(alike) for _ in alike)}")
        elif form == "total":
            name, kinds = pick([("whole", [np.int64, int]), ("real", [np.float64, float, int])])
            add(f"{indent}{name} += {self._as(pick(kinds), scope, 1)}")
        elif form == "if":
            self._branches(scope, depth, in_loop)
        else:
            self._loop(form, scope, depth, in_loop)

    def _branches(self, scope, depth, in_loop):
        indent = "    " * depth
        for word in ["if"] + ["elif"] * self._random.choice([0, 0, 0, 1, 2, 7 // depth**3]):
            self._lines.append(f"{indent}{word} {self._condition(scope)}:")
            inner = self._block(scope, depth + 1, in_loop, 2)
            ending = self._random.choice(["", "", "", "return"] + ["break", "continue"] * in_loop)
            if ending == "return":
                self._return(inner, indent + "    ")
            elif ending:
                self._lines.append(f"{indent}    {ending}")
        self._maybe_else(scope, depth, in_loop)

    def _loop(self, form, scope, depth, in_loop):
        indent, counter, pick = "    " * depth, self._fresh("n"), self._random.choice
        if form == "for":
            few = f"{self._as(int, scope, 1)} % 5"
            steps = [f"{few}, 4", f"{few}, -2, -2", f"1, 9, {few} + 2", f"1, {few}, {few} * 2 - 3"]
            self._lines.append(f"{indent}for {counter} in range({pick(['3', '1', few, *steps])}):")
            self._lines.append(f"{indent}    {counter} %= 100")
        else:
            self._lines.append(f"{indent}{counter} = 0")
            self._lines.append(f"{indent}while {counter} < 4 and ({self._condition(scope)}):")
            self._lines.append(f"{indent}    {counter} += 1")
        self._block(scope | {counter: int}, depth + 1, True)
        self._maybe_else(scope, depth, in_loop)

    def _maybe_else(self, scope, depth, in_loop):
        if self._random.random() < 0.35:
            self._lines.append(f"{'    ' * depth}else:")
            self._block(scope, depth + 1, in_loop, 2)

    def _condition(self, scope):
        a, b, c = (self._expression(scope, 1)[0] for _ in range(3))
        forms = [f"{a} < {b}", f"{a} >= {b}", a, f"{a} < {b} <= {c}", f"{a} > {b} and not {c}"]
        return self._random.choice([*forms, f"{a} == {b} or {c} > 2"])

    def _as(self, kind, scope, depth):
        text, own = self._expression(scope, depth)
        if own is kind:
            return text
        # NumPy leaves it open what a float that does not fit becomes.
        if issubclass(own, float | np.floating) and issubclass(kind, int | np.integer):
            text = f"np.fmin(abs(float({text})), 99.0)"
        if kind is int:
            return f"int(np.int64({text}) % 100)"
        return f"{'' if kind in (bool, float) else 'np.'}{kind.__name__}({text})"

    def _expression(self, scope, depth):
        """Its text and its type. A Python integer stays from 0 to 99, which every dtype holds."""
        pick = self._random.choice
        if depth == 0 or self._random.random() < 0.15:
            constant = pick([0, 1, 2, 3, 7, 0.5, -1.25, 0.1, True])
            return pick([*scope.items(), *scope.items(), (f"({constant})", type(constant))])
        (a, kind), (b, other) = (self._expression(scope, depth - 1) for _ in range(2))
        form = pick(["binary"] * 5 + ["unary", "unary", "call", "choice", "gather", "helper"])
        if form == "choice":
            b = self._as(kind, scope, depth - 1)
            choices = [f"min({a}, {b})", f"max({a}, {b})", f"({a} or {b})", f"({a} and {b})"]
            return pick([*choices, f"({a} if {self._expression(scope, 1)[0]} else {b})"]), kind
        if form == "gather":
            row, column = (self._as(int, scope, depth - 1) for _ in range(2))
            return f"table[{row} % len(table), {column} % 14 - table.shape[1]]", np.int16
        if form == "helper" and self._helpers and self._is_main and self._calls < 4:
            self._calls += 1
            name, kinds, result = pick(self._helpers)
            return f"{name}({', '.join(self._as(k, scope, 0) for k in kinds)}, table)", result
        forms = {"unary": UNARY, "call": CALLS}.get(form)
        pattern = f"({pick(forms.split()) if forms else f'{{}} {pick(BINARY)} {{}}'})"
        try:
            names = {"np": np, "math": math, "x": kind(1), "y": other(1)}
            result = type(quietly(eval, pattern.format("x", "y"), names))
        except TypeError:
            return self._expression(scope, depth)
        text = pattern.format(a, b)
        return f"({text} % 100)" if result is int else text, result
