"""Checks that each folder includes only what docs/architecture.md lets it touch."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

# Each is a pattern for the start of an include. The standard library and the rest are free to all.
WIRE = r"google/protobuf/|grpc(pp|\+\+)?/|arrayd/v\d+/|.*\.pb\.h$|proto/codec/"
ABSEIL = r"absl/"
CUDA = r"cuda|nvrtc|cublas"
PUBLIC = r"arrayd/\w+\.h$"
GOVERNED = "|".join((WIRE, ABSEIL, CUDA, PUBLIC, r"(client|kernels|proto|server|tests)/"))

MODEL = (ABSEIL, "proto/model/")
PROGRAMS = (*MODEL, "proto/ir/", "proto/scalar/")
DEVICE = (*MODEL, r"kernels/(work/)?\w+\.h$")  # The interface, and no back end.
VERBS = (
    r"server/engine/(buffer|engine|recorder|short_path|step)\.h$",
    r"server/plan/(effort|recipes)\.h$",
)
KERNELS = ("proto/ir/", r"proto/codec/function\.h$")  # Users' own, and their bytes.
PROFILES = r"proto/codec/profile\.h$"
CLIENT = (*MODEL, PUBLIC, "client/src/", "proto/local/", "proto/npy/")

# What a folder may include beside its own files, by the first folder that holds the file.
ROOMS = {
    "proto/model": (ABSEIL,),
    "proto/scalar": ("proto/model/",),
    "proto/ir": MODEL,
    "proto/codec": (*MODEL, WIRE, "proto/ir/"),
    "proto": MODEL,
    "kernels/cpu": (*PROGRAMS, *DEVICE),
    "kernels/cuda": (*PROGRAMS, *DEVICE, CUDA),
    "kernels": PROGRAMS,
    "server/memory": DEVICE,
    "server/plan": (*PROGRAMS, *DEVICE),
    "server/schedule": (*DEVICE, "server/memory/"),
    "server/tenant": (*DEVICE, "server/memory/"),
    "server/engine": (*DEVICE, "server/(memory|plan|schedule|tenant)/"),
    "server/ops": (*MODEL, *VERBS, "proto/ir/"),
    "server/store": (*MODEL, WIRE, "proto/npy/", "server/(memory|tenant)/"),
    "server/session": (
        *DEVICE,
        *VERBS,
        *KERNELS,
        PROFILES,
        "server/(memory|ops|schedule|store|tenant)/",
    ),
    "server/auth": (*MODEL, WIRE, "proto/token/", "server/tenant/"),
    "server/transport": (*MODEL, WIRE, "proto/local/", "server/(auth|session|store)/"),
    "server/metrics": (*MODEL, "server/transport/"),
    "server": (ABSEIL, WIRE, "kernels/", "proto/"),
    "client/include": (PUBLIC,),
    "client/src/transport": (ABSEIL, WIRE, "proto/", r"arrayd/(connect_options|error|stream)\.h$"),
    "client/src": (*CLIENT, *KERNELS, PROFILES, "proto/scalar/"),
    "client/python": (
        *MODEL,
        PUBLIC,
        "client/src/(array/|exchange/|kernel/|ops/|profile/|transport/at_exit)",
    ),
    "client/cli": (ABSEIL, WIRE, PUBLIC, "client/src/", "proto/"),
    "client": (PUBLIC,),
}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def violations(file: Path) -> Iterator[str]:
    folder = next((folder for folder in ROOMS if file.is_relative_to(folder)), None)
    if folder is None:
        return
    allowed = "|".join((f"{folder}/", *ROOMS[folder]))
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        if not (include := INCLUDE.match(line)):
            continue
        target = include[1]
        if {".", ".."} & set(target.split("/")):
            yield f"{file}:{number}: include {target} by its path from the root"
        elif re.match(GOVERNED, target) and not re.match(allowed, target):
            yield f"{file}:{number}: {folder} may not include {target}"


def check(files: Sequence[Path]) -> bool:
    found = [violation for file in files for violation in violations(file)]
    for violation in found:
        print(violation)
    return not found
