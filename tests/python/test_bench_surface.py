"""`./run bench surface` leaves out no public function, and its cases are right and computed."""

import re
from pathlib import Path

import numpy as np
import pytest
from backend import DEVICE
from surface_cases import CASES, UNTIMED, make_inputs
from surface_figures import SIDES, InPython, fault_of
from test_surface import public, uncovered

import arrayd

pytestmark = pytest.mark.skipif(DEVICE != "cpu", reason="this group measures only the CPU")

ROOT = Path(__file__).parents[2]
TIMED = {name for case in CASES.values() for name in case.names()}
# They differ from a function that is timed only in name.
CPP_ALIASES = {"concatenate"}
# The headers that declare no function of NumPy's, or only ufuncs and members.
UNTIMED_HEADERS = """array arrayd arrow arrow_abi connect_options device dlpack dtype error
    functions kernel kernel_control kernel_value mapping named npy operand pool profile random
    safetensors session shape stream type_info typed_array typed_math vec version"""


def loaded(session=None):
    contender = InPython(session)
    contender.load(SIDES["tiny"], make_inputs(SIDES["tiny"]), None)
    return contender


def test_every_public_name_has_a_case_or_a_reason():
    draws = {*arrayd.random.__all__, *(n for n in dir(arrayd.random.Generator) if n[0] != "_")}

    assert uncovered(TIMED | UNTIMED) == []
    assert {f"random.{name}" for name in draws} - TIMED - UNTIMED == set()


def test_a_reason_is_given_only_for_a_name_that_needs_one():
    known = public().keys() | {f"random.{name}" for name in arrayd.random.__all__}

    assert UNTIMED - (known - TIMED) == set()


@pytest.mark.skipif(not (ROOT / "client/include").exists(), reason="the GPU bundle has no headers")
def test_every_function_of_the_cpp_library_has_a_case_that_python_asks_for():
    table = "".join(path.read_text() for path in ROOT.glob("tests/bench/surface/*.cc"))
    headers = [
        path
        for path in ROOT.glob("client/include/arrayd/*.h")
        if path.stem not in UNTIMED_HEADERS.split()
    ]
    declaration = r"\n(?:(?:inline )?[\w:<>]+ |ARRAYD_[A-Z]+\()([a-z_0-9]+)[()]"
    declared = {name for path in headers for name in re.findall(declaration, path.read_text())}
    texts = re.findall(r'(?:GIVES|DOES)\(\s*"(.*?)",|SAME\((.*)\);', table)

    calls = set(re.findall(r"(\w+)\(", re.sub(r'".*?"', "", table)))
    assert len(declared) > 100
    assert declared - calls == CPP_ALIASES
    assert {"".join(text) for text in texts} - CASES.keys() == set()


def test_every_case_gives_numpys_answer():
    ours, numpy = loaded(arrayd.default_session()), loaded()

    faults = {text: fault_of(c, ours.answer(c), numpy.answer(c)) for text, c in CASES.items()}

    assert {text: fault for text, fault in faults.items() if fault} == {}


def test_a_wrong_answer_is_noticed_even_where_many_are_right():
    exact, loose = CASES["sort(v)"], CASES["rng.random(n)"]

    assert fault_of(exact, [np.ones(3)], [np.zeros(3) + 2])
    assert not fault_of(loose, [np.ones(3)], [np.zeros(3) + 2])
    assert fault_of(loose, [np.ones(3)], [np.ones(4)])


def test_every_result_of_a_timed_loop_is_computed(session):
    previous = arrayd.default_session()
    contender = InPython(session)
    contender.load(SIDES["cache"], make_inputs(SIDES["cache"]), None)
    try:
        contender.answer(CASES["v + w"])
        before = session.stats()["bytes_allocated"]
        contender.time(waits=2, calls=5)
    finally:
        arrayd.set_default_session(previous)

    assert session.stats()["bytes_allocated"] - before >= 10 * 8 * SIDES["cache"] ** 2
