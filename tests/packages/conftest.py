import os
import tempfile
from pathlib import Path

import pytest
from outside import BUILD, Root, readme_block, run


@pytest.fixture(scope="module")
def root():
    with tempfile.TemporaryDirectory(prefix="arrayd-root-") as folder:
        yield Root(Path(folder))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation, moved so that no path in it can be absolute."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def example(prefix, tmp_path_factory):
    """The README's C++ example, built as pkg-config says. It names no library folder."""
    folder = tmp_path_factory.mktemp("example")
    (folder / "main.cc").write_text(readme_block("cpp"))
    (module,) = prefix.rglob("arrayd.pc")
    environment = os.environ | {"PKG_CONFIG_LIBDIR": str(module.parent)}
    line = "c++ -std=c++20 main.cc $(pkg-config --cflags --libs arrayd) -o example"
    run("sh", "-c", line, cwd=folder, env=environment)
    return folder / "example"
