"""What needs an operator shows in the log, the doctor and the metrics."""

import os
import re
import shutil
import time

import backend
import pytest
from ctl import Ctl, has_nvidia_card
from scrape import METRICS, Scrape

import arrayd

DAY = 86400

on_stand_in = pytest.mark.skipif(
    os.environ.get("ARRAYD_TEST_STAND_IN") != "1", reason="needs a driver that can be made to fail"
)


def doctor(daemon, *words):
    """As a tenant that is no admin."""
    return Ctl(daemon, "alice").findings(*words, status=None)


def test_a_damaged_array_shows_until_its_files_are_removed(start):
    daemon = start(*METRICS)
    daemon.connect("alice").arange(1000).publish("table", persist=True)
    assert doctor(daemon)["state"]["verdict"] == "ok"
    daemon.kill()
    (file,) = daemon.state.glob("arrays/*.npy")
    file.write_bytes(file.read_bytes()[:-1] + b"!")

    for _ in "the start that finds it", "a later one":
        daemon.start()
        finding = Ctl(daemon, "alice").findings(status=1)["state"]
        assert finding["detail"] == "1 persisted array is damaged"
        assert Scrape(daemon)("damaged_arrays") == 1
        daemon.kill()

    daemon.start()
    shutil.rmtree(daemon.state / "damaged")
    assert doctor(daemon)["state"]["verdict"] == "ok"
    assert Scrape(daemon)("damaged_arrays") == 0
    daemon.kill()


def test_damage_shows_even_where_it_cannot_be_set_aside(start):
    daemon = start(*METRICS)
    daemon.connect("alice").arange(1000).publish("table", persist=True)
    daemon.kill()
    daemon.start()
    (daemon.state / "damaged").touch()
    next(daemon.state.glob("arrays/*.npy")).write_bytes(b"")

    with pytest.raises((OSError, KeyError)):
        daemon.connect("alice").attach("table").get()

    assert Scrape(daemon)("damaged_arrays") == 1
    daemon.kill()


def test_an_array_that_cannot_be_read_shows_too(start):
    daemon = start(*METRICS)
    daemon.kill()
    record = daemon.state / "arrays" / f"{'0' * 64}.record"
    record.symlink_to(record)

    daemon.start()

    assert doctor(daemon)["state"]["detail"] == "1 persisted array is unreadable"
    assert Scrape(daemon)("unreadable_arrays") == 1
    daemon.kill()


def test_the_certificate_in_use_shows_as_it_nears_its_end(start):
    daemon = start(*METRICS, client_ca=True)

    for days, verdict, words in (3, "note", "expires"), (-1, "failed", "expired"), (15, "ok", ""):
        daemon.authority.issue("daemon", days=days)
        logged = len(daemon.log())
        daemon.reload("reloaded the certificates")
        daemon.authority.issue("daemon", days=40)  # It is not in use before the next reload.

        findings = doctor(daemon)
        assert (findings["tls-cert"]["verdict"], findings["tls-ca"]["verdict"]) == (verdict, "ok")
        assert f'"CN=daemon" {words}' in findings["tls-cert"]["detail"]
        assert ('certificate "CN=daemon" expire' in daemon.log()[logged:]) == (verdict != "ok")
        end = Scrape(daemon)("certificate_expiry_time_seconds", setting="tls-cert")
        assert end == pytest.approx(time.time() + days * DAY, abs=600)
    daemon.kill()


def test_the_doctor_minds_the_clients_own_certificate(start):
    daemon = start(client_ca=True)
    cert, key = daemon.authority.issue("carol", days=3)
    files = ["--tls-ca", daemon.authority.cert, "--tls-cert", cert, "--tls-key", key]

    findings = doctor(daemon, "--address", daemon.tcp, *files)

    assert (findings["own-cert"]["verdict"], findings["own-ca"]["verdict"]) == ("note", "ok")


@pytest.fixture
def start_on(start, monkeypatch):
    """Starts a daemon with another --device than that of the suite."""

    def start_on(device, env):
        monkeypatch.setattr(backend, "DEVICE", device)
        return start(*METRICS, env=env)

    return start_on


def check_fall_to_the_cpu(daemon, cause):
    assert daemon.connect("alice").device.name == "cpu"
    assert re.search(rf"warning.*chose the CPU.*{cause}", daemon.log())
    assert cause in Ctl(daemon, "alice").findings(status=1)["GPU"]["detail"]
    assert Scrape(daemon)("gpu_failed") == 1
    daemon.kill()


@on_stand_in
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"GPUSIM_FAILURES": "cuDevicePrimaryCtxRetain=2"}, "cuda:0 ran out of"),
        ({"GPUSIM_DEVICES": "0"}, "CUDA_ERROR_NO_DEVICE"),
        ({"GPUSIM_DRIVER_VERSION": "12000"}, "too old"),
        ({"GPUSIM_ARCH": "70"}, "compute capability 7.0"),
    ],
)
def test_a_driver_that_fails_is_no_quiet_fall_to_the_cpu(start_on, fault, cause):
    check_fall_to_the_cpu(start_on("auto", fault), cause)


@on_stand_in
def test_nor_is_one_that_does_not_load(start_on, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("half an upgrade")
    daemon = start_on("auto", {"LD_LIBRARY_PATH": str(tmp_path)})

    check_fall_to_the_cpu(daemon, "does not load")


@pytest.mark.skipif(has_nvidia_card(), reason="this machine has a GPU")
@pytest.mark.parametrize(
    ("device", "env"), [("auto", {"CUDA_VISIBLE_DEVICES": ""}), ("cpu", {"GPUSIM_DEVICES": "0"})]
)
def test_the_cpu_is_no_finding_where_no_gpu_is_meant_to_be_used(start_on, device, env):
    daemon = start_on(device, env)

    assert not re.search("warning.*CPU", daemon.log())
    assert "GPU" not in doctor(daemon)
    assert Scrape(daemon)("gpu_failed") == 0
    daemon.kill()


@on_stand_in
def test_a_private_daemon_tells_its_program_of_the_fall(monkeypatch, capfd):
    monkeypatch.setenv("GPUSIM_DRIVER_VERSION", "12000")

    with arrayd.connect("private") as session:
        assert session.device.name == "cpu"

    assert re.search("chose the CPU.*too old", capfd.readouterr().err)
