"""Builds of the last commit, as a new user makes them. They share this machine's compiler cache."""

import os
import sys

from outside import SOURCE, SYSTEM_PATH, python_example, readme_block, run


def test_pip_installs_from_git(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    # pip builds under TMPDIR. The cache knows the compiler by the name that CMake would choose.
    cached = {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path), "CXX": "c++"}

    run(python, "-m", "pip", "install", f"git+file://{SOURCE}", env=os.environ | cached)

    environment = {"ARRAYD_ADDRESS": "private", "PATH": SYSTEM_PATH}
    run(python, *python_example(), cwd=tmp_path, env=environment)
    run(tmp_path / "venv/bin/arrayctl", "doctor", env=environment)


def test_the_readmes_commands_work_on_a_fresh_debian(root):
    run("git", "clone", SOURCE, root.path / "src")
    root.shared["root/.cache/ccache"] = run("ccache", "--get-config=cache_dir").strip()

    root.run("sh", "-ec", "cd /src\n" + readme_block("sh"))
