"""The jobs of the bundle's three runs, in the order of their importance."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

DEVICE = "cuda:0"
CORES = len(os.sched_getaffinity(0))
ON_STAND_IN = os.environ.get("ARRAYD_TEST_STAND_IN") == "1"

GTEST_PASSED = re.compile(r"^\[  PASSED  \] [1-9].*", re.MULTILINE)
PYTEST_PASSED = re.compile(r"^.*\d+ passed.*", re.MULTILINE)

# Every kernel family with both widths of index, the transfers, and the routines.
TUNED_SAMPLE = "Tiles.*:WideIndices.Work*:Packets/*/float32:UserSlices.ResumeInner*"
DEVICE_SAMPLE = "Device.Allocations*:Stream.Await*:Stream.Copies*:Kernel.AProduct*"
ROUTINE_SAMPLE = (
    "*.GatherCopies*:*.ScatterLeaves*:Nonzero.*:Scan.Carries*:Matmul.Sizes*"
    ":*.Sorts*Stably/float32:Bincount.Counts*:Compress.Takes*:UserKernel.ReportsTheFault*"
)
QUICK_SAMPLES = {
    "cuda_tuned_test": "Tiles.MayBe*:Packets.Carry*:UserSlices.ResumeInner*",
    "device_test": DEVICE_SAMPLE,
}
QUICK_CASES = (
    "^(chain|dense_layer|100 round trips|product float32|sort float32|heavy sort)$|4 Ki|ring-mib"
    "|^(mandelbrot|barrier_paths|newton|interpolate|csr_product|ray_march)$"
)
# These judge a tenant's share of the GPU, or need all the cores.
LONE_TENANT_TESTS = ("test_fair_share.py", "test_soak.py")


@dataclass
class Setting:
    bundle: Path
    work: Path
    is_quick: bool
    # Of the daemon that runs throughout.
    address: str = ""
    daemon_pid: int = 0


@dataclass
class Job:
    stage: str
    name: str  # The shards of a suite have the same.
    command: list
    outcome: re.Pattern  # What shows that it has done some work.
    environment: dict = field(default_factory=dict)
    is_alone: bool = False  # Or else there is one on every core.
    shows_all: bool = False


def shards(setting):
    count = 1 if setting.is_quick else CORES
    return [{"GTEST_TOTAL_SHARDS": str(count), "GTEST_SHARD_INDEX": str(i)} for i in range(count)]


def gtest(setting, program, sample):
    chosen = QUICK_SAMPLES[program] if setting.is_quick else sample
    return [setting.bundle / "bin" / program, "--gtest_brief=1", f"--gtest_filter={chosen}"]


def pytest(setting, path, *options):
    flags = ["-q", "-rsfE", "--tb=short", "-p", "no:cacheprovider"]
    return [sys.executable, "-m", "pytest", *flags, *options, setting.bundle / "tests" / path]


def script(setting, stage, name, outcome, *arguments):
    command = [sys.executable, setting.bundle / "tests" / name, *arguments]
    return Job(stage, Path(name).name, command, re.compile(outcome), shows_all=True)


def setup(setting, *modules):
    arguments = setting.address, str(setting.daemon_pid), *modules
    job = script(setting, "setup", "bundle/check_setup.py", "cuBLAS is ", *arguments)
    job.is_alone = True
    return job


def peers(*modules):
    """None of them runs over the stand-in."""
    return () if ON_STAND_IN else modules


def figures(setting, group):
    arguments = [setting.bundle, group, "--device", DEVICE, "--peers", sys.executable]
    arguments += ["--output", setting.work / group, *["--rehearse"] * ON_STAND_IN]
    arguments += ["--only", QUICK_CASES] * setting.is_quick
    job = script(setting, group, "bench/report.py", f"{group} took ", *arguments)
    job.is_alone = True
    return job


def right(setting):
    needs = "pytest", "hypothesis", "pyarrow", "nanoarrow", *peers("cupy", "torch")
    jobs = [
        setup(setting, *needs),
        script(
            setting,
            "exchange",
            "bundle/check_exchange.py",
            ": right",
            setting.address,
            *peers("cupy", "torch"),
        ),
    ]
    # The sanitizer's jobs are long and cannot be divided, so they start first.
    tools = ("memcheck", "racecheck", "synccheck", "initcheck")
    sanitized = [(tool, "cuda_tuned_test", TUNED_SAMPLE) for tool in tools]
    sanitized += [("memcheck", "device_test", f"{DEVICE_SAMPLE}:{ROUTINE_SAMPLE}")]
    sanitized += [("racecheck", "device_test", ROUTINE_SAMPLE)]
    for tool, program, sample in sanitized:
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        command += gtest(setting, program, sample)
        jobs.append(Job("compute-sanitizer", f"{tool} of {program}", command, GTEST_PASSED))
    for program in QUICK_SAMPLES:
        command = gtest(setting, program, "*")
        jobs += [Job("device", program, command, GTEST_PASSED, each) for each in shards(setting)]
    sample = ["-k", "test_workload_stays and chain"] * setting.is_quick
    command = pytest(setting, "python", "-p", "daemon_logs", *sample)
    return jobs + [
        Job("python", "pytest", command, PYTEST_PASSED, each) for each in shards(setting)
    ]


def fast(setting):
    program = [setting.bundle / "bin/cuda_benchmark"]
    kernels = Job("kernels", "cuda_benchmark", program, re.compile(" right"), {}, True, True)
    first, last = ("workloads", "large"), ("user-kernels", "operations", "transfers", "switches")
    return [
        setup(setting, *peers("cupy", "jax", "torch", "triton")),
        *(figures(setting, group) for group in first),
        kernels,
        *(figures(setting, group) for group in last),
    ]


def shared(setting):
    names = sorted(path.name for path in (setting.bundle / "tests/tenants").glob("test_*.py"))
    if setting.is_quick:
        names = ["test_session_wire.py"]
    tenants = [
        Job(
            "tenants",
            name,
            pytest(setting, f"tenants/{name}"),
            PYTEST_PASSED,
            is_alone=name in LONE_TENANT_TESTS,
        )
        for name in names
    ]
    full = pytest(setting, "bundle/full_card/test_full_card.py")
    small_card = {"GPUSIM_MEMORY": "64MiB", "GPUSIM_PAGES": "1"}
    return [
        setup(setting, "pytest", "grpc", "google.protobuf", *peers("cupy")),
        figures(setting, "clients"),
        figures(setting, "neighbours"),
        Job("full-card", "pytest", full, PYTEST_PASSED, small_card, is_alone=True),
        *sorted(tenants, key=lambda job: job.is_alone),
    ]


RUNS = {"right": right, "fast": fast, "shared": shared}
