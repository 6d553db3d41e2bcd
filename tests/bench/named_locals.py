"""A long function, in which no temporary is released before the function returns."""

OPERATIONS = 400
MOST_KERNELS = 5

_STEPS = ("{last} * 0.75", "{last} + a", "{last} * b", "{last} - {earlier}")


def _source():
    lines = ["def long_function(a, b):", "t0 = a - b"]
    for number in range(1, OPERATIONS):
        step = _STEPS[number % len(_STEPS)]
        names = {"last": f"t{number - 1}", "earlier": f"t{max(number - 3, 0)}"}
        lines.append(f"t{number} = {step.format(**names)}")
    return "\n    ".join([*lines, f"return t{OPERATIONS - 1}"])


_namespace = {}
exec(_source(), _namespace)
long_function = _namespace["long_function"]
