"""Checks that includes point one way, and that heavy libraries stay where they belong."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

# What an include belongs to, by the first pattern that matches its start.
OWNERS = {
    "protobuf": r"google/protobuf/|arrayd/v\d+/|.*\.pb\.h$",
    "gRPC": r"grpc(pp|\+\+)?/",
    "Abseil": r"absl/",
    "CUDA": r"cuda|nvrtc|cublas",
    "the public client": r"arrayd/|client/include/",
    "client": r"client/",
    "server": r"server/",
    "kernels": r"kernels/",
    "proto/model": r"proto/model/",
    "proto/scalar": r"proto/scalar/",
    "proto/ir": r"proto/ir/",
    "proto": r"proto/",
    "tests": r"tests/",
}

WIRE = {"proto", "proto/model", "proto/scalar", "proto/ir", "protobuf", "gRPC", "Abseil"}

# Which of those a folder may include, by the first folder that holds the file.
ALLOWED = {
    "client/include": {"the public client"},
    "client": {"the public client", "client", *WIRE},
    "server": {"server", "kernels", *WIRE},
    "kernels": {"kernels", "proto/model", "proto/scalar", "proto/ir", "Abseil", "CUDA"},
    "proto/model": {"proto/model", "Abseil"},
    "proto/scalar": {"proto/scalar", "proto/model"},
    "proto/ir": {"proto/ir", "proto/model", "Abseil"},
    "proto": WIRE,
}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def violations(file: Path) -> Iterator[str]:
    folder = next((folder for folder in ALLOWED if file.is_relative_to(folder)), None)
    if folder is None:
        return
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        if not (include := INCLUDE.match(line)):
            continue
        target = include[1]
        owner = next((name for name, start in OWNERS.items() if re.match(start, target)), None)
        if {".", ".."} & set(target.split("/")):
            yield f"{file}:{number}: include {target} by its path from the root"
        elif owner is not None and owner not in ALLOWED[folder]:
            yield f"{file}:{number}: {folder} may not include {owner} ({target})"


def check(files: Sequence[Path]) -> bool:
    found = [violation for file in files for violation in violations(file)]
    for violation in found:
        print(violation)
    return not found
