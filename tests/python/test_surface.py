"""Every public function and member of an array is compared with NumPy's, or excused here.

A test claims names with the `compares` mark, and conftest.py fails it unless it does compare them.
"""

import importlib
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import arrayd

# Names that NumPy cannot be the oracle for, by the file that tests them instead.
EXCUSED = {
    # NumPy has no daemon.
    "test_process.py": {"Device", "Session", "connect", "default_session", "ndarray.session"},
    "conftest.py": {"set_default_session"},
    "test_profile.py": {"Profile", "profile"},
    # Its oracle is the function itself, which Python runs for each element.
    "by_element.py": {"kernel"},
    # NumPy has no transfers.
    "test_transfers.py": {"Transfer", "transfer_to"},
    # PyCUDA's API, which NumPy lacks.
    "test_gpuarray.py": {
        *("DeviceAllocation", "Event", "MemoryPool", "Stream", "gpuarray", "stats"),
        *("synchronize", "to_gpu", "to_gpu_async", "vec"),
        *("ndarray.from_array", "ndarray.get", "ndarray.get_async", "ndarray.gpudata"),
        *("ndarray.offset", "ndarray.ptr", "ndarray.set", "ndarray.set_async", "ndarray.wait"),
    },
    # NumPy has one place.
    "test_places.py": {
        *("clone", "devices", "force", "memory_accessible", "move_to", "to_numpy"),
        *("shared_array", "ndarray.clone", "ndarray.copy_from"),
    },
    # NumPy's memory is always the caller's own.
    "test_exchange.py": {"ndarray.map"},
    # NumPy's arrays end with their process.
    "../tenants/test_names.py": {
        *("NamedArray", "attach", "published", "unpublish", "ndarray.publish"),
    },
    # NumPy does not speak Arrow.
    "test_arrow.py": {"ArrowStream", "arrow_place", "from_arrow", "resolve_arrow_device"},
    # What is compared with NumPy's is the file.
    "test_npy.py": {"load", "save"},
    "test_archives.py": {"load_safetensors", "save_safetensors", "savez", "savez_compressed"},
    # CuPy's and PyCUDA's names, and those that give nothing to compare.
    "test_habits.py": {
        *("asnumpy", "cumath", "show_config", "testing"),
        *(f"make_{kind}{count}" for kind in ("float", "int") for count in (2, 3, 4)),
    },
    # NumPy's only device is the string "cpu".
    "test_namespace.py": {"ndarray.device"},
    # The type of the scalars, which the oracle expects wherever NumPy gives one.
    "test_scalars.py": {"Scalar"},
    # The type of the elementwise functions, each of which is compared.
    "test_elementwise.py": {"ufunc"},
    # Its streams are not NumPy's: see test_every_way_to_draw_random_numbers_has_a_test.
    "test_random.py": {"random"},
}
HERE = Path(__file__).parent


def marks_of(test):
    for mark in getattr(test, "pytestmark", ()):
        yield mark
        if mark.name == "parametrize":
            yield from (each for case in mark.args[1] for each in getattr(case, "marks", ()))


@pytest.fixture(scope="module")
def claimed():
    """Read from the modules, and not from this run's tests, which may be only a shard of them."""
    modules = [importlib.import_module(path.stem) for path in HERE.glob("test_*.py")]
    tests = [test for each in modules for name, test in vars(each).items() if name[:5] == "test_"]
    marks = [mark for test in tests for mark in marks_of(test) if mark.name == "compares"]
    return {name for mark in marks for name in mark.args}


def names_in(ours, theirs, prefix=""):
    """A submodule that NumPy has too stands for its names, such as linalg.solve."""
    names = {}
    for name in ours.__all__:
        value, twin = getattr(ours, name), getattr(theirs, name, ...)
        if value is twin:
            continue
        if inspect.ismodule(value) and inspect.ismodule(twin) and name not in ("random", "testing"):
            names |= names_in(value, twin, f"{prefix}{name}.")
        else:
            names[prefix + name] = value
    return names


def public():
    """Each public name with its object, but for what is NumPy's very own."""
    members = [name for name in dir(arrayd.ndarray) if not name.startswith("_")]
    return names_in(arrayd, np) | {
        f"ndarray.{name}": getattr(arrayd.ndarray, name) for name in members
    }


def uncovered(covered):
    """An alias is covered by any of its names."""
    objects = public()
    known = {id(value) for name, value in objects.items() if name in covered}
    return sorted(name for name, value in objects.items() if id(value) not in known)


def test_every_public_name_is_compared_with_numpy(claimed):
    assert uncovered(claimed.union(*EXCUSED.values())) == []


def test_every_way_to_draw_random_numbers_has_a_test():
    """Their streams are not NumPy's, so only shapes, dtypes and errors can be compared."""
    files = "test_random.py", "test_random_state.py", "test_distributions.py"
    source = "".join((HERE / file).read_text() for file in files)
    owners = arrayd.random.Generator, arrayd.random.RandomState
    methods = [name for owner in owners for name in dir(owner) if not name.startswith("_")]

    names = [*arrayd.random.__all__, *methods]
    assert [name for name in names if not re.search(rf'[."]{name}\b', source)] == []


def test_the_gate_notices_a_new_function_and_a_new_method(claimed, monkeypatch):
    covered = claimed.union(*EXCUSED.values())
    monkeypatch.setattr(arrayd, "__all__", [*arrayd.__all__, "novel"])
    monkeypatch.setattr(arrayd, "novel", lambda: None, raising=False)
    monkeypatch.setattr(arrayd.ndarray, "novel", lambda self: None, raising=False)

    assert {"novel", "ndarray.novel"} <= {*uncovered(covered)}


@pytest.mark.parametrize("file", EXCUSED)
def test_an_excuse_is_needed_and_names_the_right_file(file, claimed):
    source = (HERE / file).read_text()

    assert EXCUSED[file] <= public().keys() - claimed
    assert [name for name in EXCUSED[file] if name.rpartition(".")[2] not in source] == []


def test_an_alias_here_is_one_in_numpy_or_is_compared_under_its_own_name(claimed):
    """Or else `round` could pass for `rint`."""
    objects = {name: value for name, value in public().items() if hasattr(np, name)}

    def is_vouched_for(name):
        twins = [other for other in claimed & objects.keys() if objects[other] is objects[name]]
        return not twins or any(getattr(np, twin) is getattr(np, name) for twin in twins)

    assert [name for name in objects if not is_vouched_for(name)] == []
