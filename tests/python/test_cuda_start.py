"""What a daemon on CUDA finds when it starts: libraries, and the kernels of earlier runs."""

import os
import re
import shutil
import stat
import subprocess
import sysconfig
from pathlib import Path

import pytest
from backend import DEVICE

import arrayd

pytestmark = pytest.mark.skipif(DEVICE == "cpu", reason="needs a CUDA device")
on_stand_in = pytest.mark.skipif(
    os.environ.get("ARRAYD_TEST_STAND_IN") != "1", reason="needs the stand-in's driver versions"
)


def compute_on_a_private_daemon(*flags):
    session = arrayd.connect("private", timeout=60, daemon_arguments=["--device", DEVICE, *flags])
    assert (session.asarray([1.0, 2.0]) + 1).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("cache_home", "folder"),
    [("", "home/.cache"), ("relative", "home/.cache"), ("{}/elsewhere", "elsewhere")],
)
def test_a_private_daemon_keeps_its_kernels_for_the_next(monkeypatch, tmp_path, cache_home, folder):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", cache_home.format(tmp_path))

    compute_on_a_private_daemon()
    (kernel,) = tmp_path.rglob("*.kernel")
    first = kernel.stat()
    compute_on_a_private_daemon()

    assert kernel.parent == tmp_path / folder / "arrayd/kernels"
    assert stat.S_IMODE(kernel.parent.stat().st_mode) == 0o700
    assert kernel.stat().st_ino == first.st_ino, "it was compiled again"


def test_a_state_folder_takes_the_place_of_the_users_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    compute_on_a_private_daemon("--state-dir", str(tmp_path / "state"))

    assert [path.parent for path in tmp_path.rglob("*.kernel")] == [tmp_path / "state/kernels"]


@pytest.mark.parametrize("entry", ["poll=5", "poll-us", "poll-us=-1", "cublas=no"])
def test_a_switch_that_is_misspelled_stops_the_daemon(monkeypatch, entry):
    monkeypatch.setenv("ARRAYD_CUDA_TUNING", f"scratch-mib=2,{entry}")

    with pytest.raises(ConnectionError, match=f'ARRAYD_CUDA_TUNING: "{entry}" is not'):
        compute_on_a_private_daemon()


@on_stand_in
def test_a_driver_from_before_cuda_12_1_is_refused(monkeypatch):
    monkeypatch.setenv("GPUSIM_DRIVER_VERSION", "12000")

    with pytest.raises(ConnectionError, match=r"lacks CUDA 12\.1: install version 530"):
        compute_on_a_private_daemon()


@on_stand_in
def test_an_installed_daemon_finds_the_wheel_of_nvrtc_12(tmp_path):
    (tmp_path / "nvidia").symlink_to(Path(sysconfig.get_path("platlib"), "nvidia"))
    (tmp_path / "arrayd").mkdir()
    (tmp_path / "arrayd/__init__.py").touch()
    program = shutil.copy(Path(arrayd.__file__).with_name("arrayd"), tmp_path / "arrayd")
    stand_in = os.environ["LD_LIBRARY_PATH"].split(":")[0]

    log = subprocess.run(
        [program, "--device", DEVICE, "--listen", "127.0.0.1:0", "--exit-with-fd", "0"],
        env=os.environ | {"LD_LIBRARY_PATH": stand_in, "GPUSIM_DRIVER_VERSION": "12010"},
        input=b"",
        capture_output=True,
        timeout=60,
    ).stderr.decode()

    assert re.search(r"NVRTC 12\.\d+ for", log), log


@on_stand_in
def test_a_cuda_12_1_driver_loads_the_machine_code_of_nvrtc_12(monkeypatch, connect):
    wheel = Path(sysconfig.get_path("platlib"), "nvidia/cuda_nvrtc/lib")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{os.environ['LD_LIBRARY_PATH']}:{wheel}")
    monkeypatch.setenv("GPUSIM_DRIVER_VERSION", "12010")
    monkeypatch.setenv("GPUSIM_RECORD", "1")
    session = connect()
    x = session.ones((4096, 4096), "float32").wait()

    for result in x / x.sum(axis=1, keepdims=True), x + x.T, x.max(axis=0), x @ x, arrayd.sort(x):
        result.wait()

    assert re.search(r"NVRTC 12\.\d+ for sm_90", session.device.description)
