"""No public name goes untested."""

import re
from pathlib import Path

import numpy as np

import arrayd

SOURCES = "".join(
    path.read_text() for path in Path(__file__).parent.glob("*.py") if path.name != "cases.py"
)


def is_tested(name):
    return re.search(rf'[."]{name}\b|import .*\b{name}\b', SOURCES) is not None


def test_every_public_name_is_numpys_own_or_has_a_test():
    def is_covered(name):
        value = getattr(arrayd, name)
        # test_elementwise.py enumerates the ufuncs.
        return value is getattr(np, name, ...) or isinstance(value, arrayd.ufunc) or is_tested(name)

    assert [name for name in arrayd.__all__ if not is_covered(name)] == []


def test_every_public_member_of_an_array_has_a_test():
    members = [name for name in dir(arrayd.GPUArray) if not name.startswith("_")]

    assert [name for name in members if not is_tested(name)] == []
