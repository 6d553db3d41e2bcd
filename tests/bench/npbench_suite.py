"""A checkout of NPBench: its programs, their inputs, and what counts as a right answer."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

PRESETS = ("S", "M", "L", "paper")
# The suite's versions of a program for each peer, by how their files' names end. Numba's versions
# in object mode are left out: they run NumPy's own functions.
VERSIONS = {"Numba": ("numba_n", "numba_np", "numba_npr"), "JAX": ("jax", "jax_lib")}
# The suite's own bounds, which a program's description may widen.
BOUNDS = {"rtol": 1e-5, "atol": 1e-8, "norm_error": 1e-5}


class SuiteError(Exception):
    """The folder is no checkout, or lacks a part."""


@dataclass
class Program:
    name: str
    folder: Path
    facts: dict

    def path(self, version=None):
        """Without a version, the file that makes the inputs."""
        stem = "_".join(filter(None, [self.facts["module_name"], version]))
        return self.folder / f"{stem}.py"

    def versions(self, peer):
        return [version for version in VERSIONS[peer] if self.path(version).exists()]

    def function(self, version):
        """The version "arrayd" is NumPy's, with the import changed."""
        path = self.path("numpy" if version == "arrayd" else version)
        source = path.read_text()
        if version == "arrayd":
            source, count = re.subn(r"(?m)^(\s*(?:import|from)) numpy\b", r"\1 arrayd", source)
            if not count:
                raise SuiteError(f"{path} does not import numpy")
        return _defined(source, path)[self.facts["func_name"]]

    def arguments(self, preset):
        if preset not in self.facts["parameters"]:
            raise SuiteError(f"it has no preset {preset}")
        values = dict(self.facts["parameters"][preset])
        if maker := self.facts.get("init"):
            make = _defined(self.path().read_text(), self.path())[maker["func_name"]]
            made, names = make(*map(values.get, maker["input_args"])), maker["output_args"]
            values |= zip(names, made if len(names) > 1 else [made], strict=True)
        return [values[name] for name in self.facts["input_args"]]

    def difference(self, answer, expected):
        """What is wrong with one array of an answer, or nothing."""
        if answer.shape != expected.shape:
            return f"the shape {answer.shape} instead of {expected.shape}"
        rtol, atol, most = (self.facts.get(name, bound) for name, bound in BOUNDS.items())
        if np.array_equal(answer, expected) or np.allclose(answer, expected, rtol, atol, True):
            return ""
        wide = np.result_type(answer, expected, float)
        error = np.linalg.norm(answer.astype(wide) - expected) / np.linalg.norm(expected)
        return "" if error < most else f"an error of {error:.1e}"


def _defined(source, path):
    """Unlike an import, this leaves no file in the checkout."""
    name = f"npbench_{path.stem}"
    sys.modules[name] = module = ModuleType(name)  # Numba looks for a function's module.
    exec(compile(source, path, "exec"), vars(module))
    return vars(module)


def read(checkout):
    """Its programs, by name."""
    programs = {}
    for path in sorted(checkout.glob("bench_info/*.json")):
        try:
            facts = json.loads(path.read_text())["benchmark"]
            folder = checkout / "npbench/benchmarks" / facts["relative_path"]
        except (ValueError, KeyError, TypeError) as error:
            raise SuiteError(f"{path} does not describe a program: {error!r}") from None
        programs[path.stem] = Program(path.stem, folder, facts)
    if not programs or not (checkout / "npbench/benchmarks").is_dir():
        raise SuiteError(
            f"{checkout} is no checkout of spcl/npbench, which has the folders bench_info and "
            "npbench/benchmarks"
        )
    return programs
