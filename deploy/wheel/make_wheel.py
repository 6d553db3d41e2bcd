"""Makes a wheel that needs no system package, from a finished build. Use `./run package`."""

import argparse
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
OPENBLAS_PACKAGE, OPENBLAS = "libopenblas0-pthread", "libopenblas.so.0"
# Their code is compiled into the programs, where auditwheel does not see it.
HEADER_ONLY_PACKAGES = ("libcli11-dev", "libxbyak-dev", "nlohmann-json3-dev")
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/([\w.-]*\w)")


def run(*command: str | Path) -> str:
    # auditwheel needs a newer patchelf than Debian's, and this environment has one.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def tool(*arguments: str | Path) -> None:
    run(sys.executable, "-m", *arguments)


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def unpack(folder: Path) -> Path:
    """Unpacks the folder's one wheel, and returns the root of its files."""
    tool("wheel", "unpack", only(folder, "*.whl"), "--dest", folder / "files")
    return only(folder / "files", "*")


def python_part(folder: Path) -> Path:
    """The Python files and the metadata, under this interpreter's tag."""
    options = ("--no-deps", "--no-build-isolation", "--wheel-dir", str(folder))
    settings = ("wheel.cmake=false", "wheel.platlib=true", "build-dir=")
    tool("pip", "wheel", *options, *(f"--config-settings={each}" for each in settings), SOURCE)
    return unpack(folder)


def add_compiled_part(root: Path, build: Path) -> None:
    run("cmake", "--install", build, "--component", "python", "--strip", "--prefix", root)
    # No program links OpenBLAS. The daemon's dlopen looks where auditwheel puts the libraries.
    files = map(Path, run("dpkg", "--listfiles", OPENBLAS_PACKAGE).splitlines())
    (root / "arrayd.libs").mkdir()
    shutil.copy(next(file for file in files if file.name == OPENBLAS), root / "arrayd.libs")


def with_libraries(root: Path, folder: Path) -> Path:
    tool("wheel", "pack", root, "--dest-dir", root.parent)
    tool("auditwheel", "repair", only(root.parent, "*.whl"), "-z", "0", "--wheel-dir", folder)
    return unpack(folder)


def add_licences(root: Path) -> None:
    metadata = only(root, "*.dist-info")
    bill = json.loads((metadata / "sboms/auditwheel.cdx.json").read_text())
    grafted = {each["name"] for each in bill["components"] if each["purl"].startswith("pkg:deb/")}

    folder = metadata / "licenses"
    folder.mkdir(exist_ok=True)
    for package in {*grafted, OPENBLAS_PACKAGE, *HEADER_ONLY_PACKAGES}:
        notice = Path("/usr/share/doc", package, "copyright")
        shutil.copy(notice, folder / f"{package}.copyright")
        for cited in COMMON_LICENCE.finditer(notice.read_text()):
            shutil.copy(cited[0], folder / cited[1])
    for file in importlib.metadata.files("nanobind") or ():
        if file.name == "LICENSE":
            (folder / "nanobind.copyright").write_text(file.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("output", type=Path, help="the folder that gets the wheel")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = python_part(Path(scratch, "plain"))
        add_compiled_part(root, arguments.build)
        root = with_libraries(root, Path(scratch, "repaired"))
        add_licences(root)
        tool("wheel", "pack", root, "--dest-dir", arguments.output)


if __name__ == "__main__":
    main()
