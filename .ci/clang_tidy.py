"""Runs clang-tidy in parallel, on the files whose inputs have changed since they last passed."""

import functools
import hashlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import precompiled

# Outside the checkout, and free of its path, so that a fresh clone starts warm.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "arrayd/clang-tidy"


def digest(texts: Iterable[str]) -> str:
    joined = "\0".join(texts).replace(str(Path.cwd()), "")
    return hashlib.sha256(joined.encode()).hexdigest()


@functools.cache
def content_digest(file: str) -> str:
    try:
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    except FileNotFoundError:
        return "absent"


def read_dependencies(rule: Path) -> list[str]:
    """The prerequisites in a make rule, with those inside the checkout made relative to it."""
    words = re.findall(r"(?:\\.|[^\s\\])+", rule.read_text().partition(": ")[2])
    return [re.sub(r"\\(.)", r"\1", word).removeprefix(f"{Path.cwd()}/") for word in words]


class Unit:
    """A source file, and the record of the last time that it passed."""

    def __init__(self, source: Path, settings: Sequence[str]) -> None:
        self.source = source
        self._settings = digest(
            [*settings, *(content_digest(str(folder / ".clang-tidy")) for folder in source.parents)]
        )
        self._record = CACHE / digest([str(source), *settings])

    def _fingerprint(self, inputs: Sequence[str]) -> str:
        return digest([self._settings, *map(content_digest, inputs)])

    def passed_before(self) -> bool:
        try:
            fingerprint, *inputs = self._record.read_text().splitlines()
        except (FileNotFoundError, ValueError):
            return False
        return fingerprint == self._fingerprint(inputs)

    def passes(self, command: Sequence[str], unchanged_since: float) -> bool:
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            rule = Path(scratch, "rule")
            # clang-tidy drops a plain -MD, but not one that is addressed to the preprocessor.
            result = subprocess.run(
                [*command, f"--extra-arg=-Wp,-MD,{rule}", self.source],
                capture_output=True,
                text=True,
                errors="replace",
                check=False,
            )
            if result.returncode != 0:
                print(f"{result.stdout}{result.stderr}{self.source}: failed", flush=True)
                return False
            # The precompiled headers are made anew by each run.
            inputs = [file for file in read_dependencies(rule) if not file.startswith(str(CACHE))]
            # A file that was saved during the run may not be the one that passed.
            if all(Path(file).stat().st_mtime < unchanged_since for file in inputs):
                record = Path(scratch, "record")
                record.write_text("\n".join([self._fingerprint(inputs), *inputs]))
                record.replace(self._record)
        return True


def check(program: str, build: Path, sources: Sequence[Path], jobs: int) -> bool:
    started = time.time()
    CACHE.mkdir(parents=True, exist_ok=True)
    command = [program, "--quiet", "-p", str(build)]
    version = subprocess.check_output([program, "--version"], text=True)
    flags = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        flags[Path(entry["file"]).resolve()].append(entry["command"])

    unbuilt = [source for source in sources if source.resolve() not in flags]
    for source in unbuilt:
        print(f"{source}: no CMake target compiles it")
    units = [
        Unit(source, [version, *command, *flags[source.resolve()]])
        for source in sources
        if source not in unbuilt
    ]
    changed = [unit for unit in units if not unit.passed_before()]
    print(f"  {len(changed)} to check, {len(units) - len(changed)} unchanged", flush=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder, ThreadPoolExecutor(jobs) as pool:
        headers = precompiled.Headers(program, Path(folder))

        def passes(unit: Unit) -> bool:
            extra = headers.arguments_for(unit.source, flags[unit.source.resolve()])
            return unit.passes([*command, *extra], started)

        results = list(pool.map(passes, changed))
    return all(results) and not unbuilt
