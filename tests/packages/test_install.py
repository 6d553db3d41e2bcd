"""`cmake --install`, and what a source build says about a library that the system lacks."""

import os
import subprocess
from pathlib import Path

from outside import SOURCE, SYSTEM_PATH, readme_block, run, version

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(example CXX)
find_package(arrayd {version} REQUIRED)
add_executable(example main.cc)
target_link_libraries(example PRIVATE arrayd::client)
"""


def with_private_daemon(prefix):
    return {"ARRAYD_ADDRESS": "private", "PATH": f"{prefix}/bin:{SYSTEM_PATH}"}


def library(prefix):
    (found,) = prefix.rglob("libarrayd.so")
    return found


def test_a_cmake_project_builds_and_runs_the_example(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(version=version()))
    (tmp_path / "main.cc").write_text(readme_block("cpp"))

    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)

    run(tmp_path / "build/example", env=with_private_daemon(prefix))


def test_pkg_config_builds_the_example(prefix, example):
    run(example, env=with_private_daemon(prefix) | {"LD_LIBRARY_PATH": library(prefix).parent})


def test_the_library_keeps_the_wire_to_itself(prefix):
    exported = run("nm", "--dynamic", "--defined-only", "--demangle", library(prefix))

    assert " T arrayd::connect(" in exported
    assert " T arrayd::v1::" not in exported


def test_both_programs_are_installed(prefix):
    for name in "arrayd", "arrayctl":
        assert run(prefix / "bin" / name, "--version").split() == [name, version()]


def test_the_installed_protocol_compiles_by_itself(prefix, tmp_path):
    services = "arrayd/v1/service.proto", "arrayd/v1/admin.proto"

    run("protoc", "-I", prefix / "include", "-o", "descriptors", *services, cwd=tmp_path)


def test_missing_libraries_are_named_together(tmp_path):
    folders = run("pkg-config", "--variable", "pc_path", "pkg-config").strip().split(":")
    modules = {file.name: file for folder in folders for file in Path(folder).glob("*.pc")}
    for name in modules.keys() - {"sleef.pc", "libhwy.pc"}:
        (tmp_path / name).symlink_to(modules[name])
    environment = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}

    command = ["cmake", "-S", SOURCE, "-B", tmp_path / "build", "-G", "Ninja"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert done.returncode != 0
    assert "apt-get install libhwy-dev libsleef-dev\n" in done.stderr
