"""Lists what a ctest run skipped, and why. With CI=true, fails unless the CUDA suites ran."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

NO_REASON = "no reason given"

# GoogleTest prints "FILE:LINE: Skipped", the reason, and then the verdict of each test skipped.
REASON = re.compile(r"^\S.*: Skipped\n((?:(?!\[ *[A-Z-]+ *\]).*\n)*)", re.MULTILINE)
VERDICT = re.compile(r"^\[  SKIPPED \] ([^\s,]+).* \(\d+ ms\)$", re.MULTILINE)
# The summary, which brief output has too.
SOME_PASSED = re.compile(r"^\[  PASSED  \] [1-9]", re.MULTILINE)
# pytest prints "SKIPPED [COUNT] FILE:LINE: REASON", and ends with its counts.
PYTEST_SKIP = re.compile(r"^SKIPPED \[(\d+)\] (\S+): (.*)$", re.MULTILINE)
PYTEST_NONE_PASSED = re.compile(r"^\d+ skipped(, \d+ warnings?)? in ", re.MULTILINE)


@dataclass
class Suite:
    """One test of ctest's, which is usually a GoogleTest program."""

    name: str
    skips: list[tuple[str, str]]  # What was skipped, and why.
    ran_nothing: bool


def one_line(text: str) -> str:
    return " ".join(text.split()) or NO_REASON


def skips_within(suite: str, output: str) -> list[tuple[str, str]]:
    skips = []
    start = 0
    for verdict in VERDICT.finditer(output):
        reasons = REASON.findall(output[start : verdict.start()])
        skips.append((f"{suite}: {verdict[1]}", one_line(reasons[-1] if reasons else "")))
        start = verdict.end()
    for count, place, reason in PYTEST_SKIP.findall(output):
        skips += [(f"{suite}: {place}", one_line(reason))] * int(count)
    return skips


def read_suite(case: ElementTree.Element) -> Suite:
    name = case.attrib["name"]
    output = case.findtext("system-out", default="")
    status = case.get("status")
    if status in ("notrun", "disabled"):
        last_line = output.strip().rpartition("\n")[2].removeprefix("SKIPPED: ")
        return Suite(name, [(name, one_line(last_line))], ran_nothing=True)
    skips = skips_within(name, output)
    gtest_ran_nothing = "[==========]" in output and not SOME_PASSED.search(output)
    ran_nothing = status == "run" and (gtest_ran_nothing or bool(PYTEST_NONE_PASSED.search(output)))
    if ran_nothing and not skips:
        skips = [(name, "the program ran none of its tests")]
    return Suite(name, skips, ran_nothing)


def cuda_suite_names(build: Path) -> set[str]:
    listing = subprocess.check_output(["ctest", "--show-only=json-v1", "-L", "^cuda$"], cwd=build)
    return {test["name"] for test in json.loads(listing)["tests"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("report", type=Path, help="the file of ctest's --output-junit")
    arguments = parser.parse_args()
    suites = [read_suite(case) for case in ElementTree.parse(arguments.report).iter("testcase")]

    skipped_for = defaultdict(list)
    for suite in suites:
        for name, reason in suite.skips:
            skipped_for[reason].append(name)
    print(f"\nSkipped tests: {sum(len(suite.skips) for suite in suites)}")
    for reason, names in skipped_for.items():
        print(f"  {len(names)} x {reason}", *names, sep="\n      ")

    if os.environ.get("CI") != "true":
        return 0
    cuda = cuda_suite_names(arguments.build)
    if not cuda:
        print("FAILED: CI must run the CUDA suites, and no test has the label `cuda`.")
        return 1
    if idle := [suite.name for suite in suites if suite.name in cuda and suite.ran_nothing]:
        print(f"FAILED: CI must run the CUDA suites, and skipped {', '.join(idle)}.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
