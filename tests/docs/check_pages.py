"""Runs the pycon blocks of the given pages, and checks that they name all of the Python API."""

import doctest
import os
import re
import sys
import tempfile
from pathlib import Path

import arrayd

BLOCK = re.compile(r"^```pycon\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples_pass(page: Path) -> bool:
    """A page's blocks run in order, and share their variables."""
    text = page.read_text()
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    variables = {}
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(1))
        test = doctest.DocTestParser().get_doctest(block[1], variables, page.name, str(page), line)
        runner.run(test, clear_globs=False)
        variables = test.globs
    print(f"{page.name}: {runner.failures} of {runner.tries} examples failed")
    return runner.tries > 0 and runner.failures == 0


def names_everything(pages: list[Path]) -> bool:
    words = set(re.findall(r"\w+", " ".join(page.read_text() for page in pages)))
    classes = arrayd.GPUArray, arrayd.Session, arrayd.Stream, arrayd.Event, arrayd.MemoryPool
    members = {name for each in classes for name in dir(each) if not name.startswith("_")}
    if missing := sorted({*arrayd.__all__, *members} - words):
        print("Not documented:", *missing)
    return not missing


def main() -> int:
    pages = [Path(argument).resolve() for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        return 0 if all([*map(examples_pass, pages), names_everything(pages)]) else 1


if __name__ == "__main__":
    sys.exit(main())
