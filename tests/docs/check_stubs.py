"""Checks the Python client's declarations against the compiled module.

mypy's stubtest does not take nanobind's functions for functions, so this compares them itself.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import arrayd
from arrayd import _core

# What a class or module has without our asking.
IMPLICIT = {"__doc__", "__module__", "__new__", "__init__", "__hash__", "__repr__"}
IMPLICIT |= {"__name__", "__package__", "__loader__", "__spec__", "__file__", "__weakref__"}


def parameter_count(signature: str) -> int:
    inside = re.fullmatch(r"def \w+\((.*)\)( -> .*)?", signature)[1]
    return sum(word not in ("", "/", "*") for word in inside.split(", "))


def faults(path: str, declarations: list[ast.stmt], runtime: object) -> Iterator[str]:
    declared = {
        node.name: node for node in declarations if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
    for name in sorted((declared.keys() ^ vars(runtime).keys()) - IMPLICIT):
        yield f"{path}.{name} is only in the {'stub' if name in declared else 'module'}"
    for name in declared.keys() & vars(runtime).keys():
        node, member = declared[name], vars(runtime)[name]
        if isinstance(node, ast.ClassDef):
            yield from faults(f"{path}.{name}", node.body, member)
        elif signatures := getattr(member, "__nb_signature__", None):
            stated = sum(isinstance(each, ast.arg) for each in ast.walk(node.args))
            if stated != parameter_count(signatures[0][0]):
                yield f"{path}.{name} has {stated} parameters in the stub: {signatures[0][0]}"


def main() -> int:
    stub = ast.parse(Path(arrayd.__file__).with_name("_core.pyi").read_text())
    found = list(faults("_core", stub.body, _core))
    table = {*_core.ufunc_names()}
    found += [f"{name} is a ufunc in C++, but not exported" for name in table - {*arrayd.__all__}]
    print(*found, sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
