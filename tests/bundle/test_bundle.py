"""The bundle, moved elsewhere and run over the driver stand-in. It must not pass by doing less."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import stages

GLIBC = re.compile(r"\slib(c|m|mvec|dl|rt|pthread)\.so")


class Bundle:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "moved here"
        shutil.copytree(os.environ["ARRAYD_TEST_BUNDLE"], self.path, symlinks=True)
        (folder / "tools").mkdir()
        # The real tool needs a real driver.
        self.plant("../tools/compute-sanitizer", '"${@:5}"')

    def plant(self, name, script):
        (self.path / name).write_text(f"#!/bin/bash\n{script}\n")
        (self.path / name).chmod(0o755)

    def append(self, name, line):
        with (self.path / name).open("a") as file:
            print(line, file=file)

    def run(self, run, *arguments, passes, **environment):
        """Its report."""
        environment = os.environ | {"PATH": f"{self.folder}/tools:/usr/bin:/bin"} | environment
        environment.pop("PYTHONPATH", None)
        command = [sys.executable, self.path / "run.py", run, "--quick", "--output", "out"]
        status = subprocess.call([*command, *arguments], cwd=self.folder, env=environment)
        assert status == (0 if passes else 1)
        written = {path.name for path in (self.folder / "out").iterdir()}
        assert written == {f"{run}.{kind}" for kind in ("txt", "log", "json")}
        return (self.folder / f"out/{run}.txt").read_text()


@pytest.fixture
def bundle(tmp_path):
    return Bundle(tmp_path)


def verdicts(report):
    return dict(re.findall(r"^([\w-]+): (.*)", report.partition("== Summary")[2], re.MULTILINE))


def rehearsed_targets(report):
    summary = report.partition("== Summary")[2]
    assert not re.search(r"\d (GB/s|[mµn]s|us)\b|\d\.\d\dx(?! \| no figure)", report)
    return re.findall(
        r"^\| `([\w-]+)`.* \| at least (\S+)x \|.* \| rehearsed \|$", summary, re.MULTILINE
    )


def test_it_is_small_and_needs_only_glibc_from_the_machine(bundle):
    packed = subprocess.check_output(["tar", "-c", "-I", "gzip -1", "-C", bundle.path, "."])
    programs = [*bundle.path.glob("bin/*"), *bundle.path.glob("python/arrayd/_core.*.so")]

    assert len(packed) < 32 << 20
    assert not list(bundle.path.rglob("libcuda.*"))
    for program in programs:
        needs = subprocess.check_output(["ldd", program], text=True).splitlines()
        outside = [line for line in needs if "=>" in line and str(bundle.path) not in line]
        assert [line for line in outside if not GLIBC.search(line)] == []


def test_every_pattern_of_its_samples_names_a_test(bundle):
    samples = [
        *stages.QUICK_SAMPLES.items(),
        ("cuda_tuned_test", stages.TUNED_SAMPLE),
        ("device_test", stages.ROUTINE_SAMPLE),
    ]
    for program, sample in samples:
        for pattern in sample.split(":"):
            command = [
                bundle.path / "bin" / program,
                "--gtest_list_tests",
                f"--gtest_filter={pattern}",
            ]
            assert b"\n  " in subprocess.check_output(command), pattern


def test_right_passes_with_nvrtc_from_a_wheel(bundle):
    stand_in = os.environ["LD_LIBRARY_PATH"].split(":")[0]

    report = bundle.run(
        "right", passes=True, LD_LIBRARY_PATH=stand_in, GPUSIM_DRIVER_VERSION="12010"
    )

    assert "NVRTC 12." in report
    assert "Exchange with the driver API: right" in report
    names = "setup", "exchange", "compute-sanitizer", "device", "python"
    assert verdicts(report) == dict.fromkeys(names, "passed")


def test_fast_reaches_every_target_and_gives_no_simulated_speed(bundle):
    report = bundle.run("fast", passes=True)

    assert rehearsed_targets(report) == [
        ("workloads", "2"),
        ("workloads", "0.8"),
        ("large", "3"),
        ("large", "1"),
        ("kernels", "0.9"),
        ("user-kernels", "0.9"),
        ("user-kernels", "0.9"),
        ("operations", "0.95"),
        ("operations", "0.7"),
        ("transfers", "0.7"),
    ]
    assert verdicts(report)["switches"] == "passed"


def test_shared_passes(bundle):
    report = bundle.run("shared", passes=True)

    assert rehearsed_targets(report) == [("clients", "2")]
    assert "beside endless loops and large kernels | under 0.01 s | no figure" in report
    names = "setup", "clients", "neighbours", "full-card", "tenants"
    assert verdicts(report) == dict.fromkeys(names, "passed")


def test_a_peer_that_cannot_be_imported_fails_the_run(bundle):
    for name in "cupy", "jax", "torch", "triton":
        bundle.append(f"python/{name}.py", "raise OSError('broken')" if name == "jax" else "")

    report = bundle.run("fast", "setup", passes=False, ARRAYD_TEST_STAND_IN="")

    assert "jax cannot be imported: OSError('broken')" in report


def test_a_peer_that_fails_a_workload_leaves_its_target_unmeasured(bundle):
    bundle.append(
        "tests/bench/libraries.py", "def open_numpy(): return Library('', None, None, None)"
    )

    report = bundle.run("fast", "large", passes=False)

    assert "| a peer failed | not measured |" in report


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("echo '[  PASSED  ] 1 test.'; [[ $2 != racecheck ]]", "FAILED"),
        ("echo '[  PASSED  ] 0 tests.'", "FAILED (skipped)"),
        ("exec sleep 600", "FAILED (out of time)"),
        (None, "FAILED"),
    ],
    ids=["a race", "no tests", "a hang", "no tool"],
)
def test_a_stage_that_fails_or_does_nothing_fails_the_run(bundle, script, verdict):
    tool = "../tools/compute-sanitizer"
    bundle.plant(tool, script) if script else (bundle.path / tool).unlink()
    seconds = "9" if "time" in verdict else "480"

    report = bundle.run(
        "right", "compute-sanitizer", "--seconds", seconds, passes=False, CUDA_HOME="/none"
    )

    assert verdicts(report)["compute-sanitizer"] == verdict


def test_a_wrong_answer_fails_the_run(bundle):
    wrong = 'WORKLOADS["chain"] = (None, lambda xp, a, *_: a * (1.001 if xp is np else 1))'
    bundle.append("tests/bench/workloads.py", wrong)

    report = bundle.run("fast", "large", passes=False)

    assert "chain, arrayd: wrong answer: an error of 1.0e-03" in report
    assert "The end of the log of" in report.partition("wrong answer")[0]


def test_a_faulty_device_fails_every_stage_and_the_daemons_log_says_why(bundle):
    names = "setup", "exchange", "device", "python"

    report = bundle.run("right", *names, passes=False, GPUSIM_STICKY_AT_LAUNCH="1")

    assert [verdicts(report)[name] for name in names] == ["FAILED"] * len(names)
    for heading in "The log of a private daemon", "The end of the log of":
        assert "CUDA_ERROR_ILLEGAL_ADDRESS" in report.partition(heading)[2][:4000]


def test_a_machine_without_a_gpu_fails_the_run(bundle):
    report = bundle.run("shared", passes=False, GPUSIM_DEVICES="0")

    assert "CUDA_ERROR_NO_DEVICE" in report
    assert set(verdicts(report).values()) == {"not run"}
